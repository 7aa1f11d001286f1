"""Element-wise work, folds and movement stay on the GPU, and give the CPU's answers."""

import numpy as np
import pytest
from capi import ON_GPU, Device, Error, Session
from graphs import Builder, assert_close
from one_node import ints, noise
from onnx import TensorProto, helper, numpy_helper

pytestmark = pytest.mark.skipif(not ON_GPU, reason="these are the GPU's kernels")

MS = "com.microsoft"
TOLERANCES = {"float16": 1e-3, "float32": 1e-5, "float64": 1e-12}
FLOATS = [np.float32, np.float16]
LAYOUTS = ["plain", "channels_last", "shifted", "reversed"]
EDGES = [0.0, -0.0, 0.5, -0.5, 1.0, -1.0, 1.5, 2.5, -2.5, np.inf, -np.inf, np.nan]


def whole(*shape, low=-9, high=10, dtype=np.int64):
    return np.random.default_rng(shape).integers(low, high, shape).astype(dtype)


def on_device(g, x):
    """A view of an input itself would be taken on the host."""
    return g.Tile(g.input(x.copy()), np.ones(x.ndim, np.int64))


def laid(g, x, layout):
    """Feeds `x` as a view, which reaches the next node with such strides."""
    if layout == "channels_last":
        order = [0, x.ndim - 1, *range(1, x.ndim - 1)]
        return g.Transpose(on_device(g, np.moveaxis(x, 1, -1)), perm=order)
    if layout == "shifted":
        padded = np.concatenate([x[..., :1], x], -1)
        return g.Slice(on_device(g, padded), ints(1), ints(1 << 30), ints(-1))
    if layout == "reversed":
        return g.Slice(on_device(g, x[..., ::-1]), ints(-1), ints(-1 << 30), ints(-1), ints(-1))
    return on_device(g, x)


def model_of(g, outputs):
    model = g.model(*outputs)
    model.opset_import.append(helper.make_opsetid(MS, 1))
    return model


def agree(g, *outputs, exact=False, precision="fp32", tolerance=None):
    """Compares with the CPU, and a replay with the first run. Returns the kernels' names."""
    model = model_of(g, outputs)
    session = Session(model, precision=precision)
    results = session.run(g.feeds)
    expected = Session(model, Device("cpu", 1), reference=True).run(g.feeds)
    for actual, wanted, again in zip(results, expected, session.run(g.feeds), strict=True):
        allowed = 0 if exact else tolerance or TOLERANCES.get(wanted.dtype.name, 0)
        assert_close(actual, wanted, allowed)
        assert actual.tobytes() == again.tobytes()
    steps = session.steps(g.feeds)
    assert all(step["on_gpu"] for step in steps), steps
    return [step["kernel"] for step in steps if step["kernel"] not in ("upload", "download")]


def node_agrees(op, x, *constants, layout="plain", exact=False, opset=21, **attributes):
    g = Builder(opset)
    names = getattr(g, op)(laid(g, x, layout), *constants, **attributes)
    return agree(g, *([names] if isinstance(names, str) else names), exact=exact)


UNARY = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu
HardSwish IsInf IsNaN LeakyRelu Log Mish Neg Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh
HardSigmoid Softplus Softsign Sqrt Tan Tanh ThresholdedRelu"""


@pytest.mark.parametrize("dtype", [*FLOATS, np.float64])
def test_unary_functions(dtype):
    g = Builder()
    x = g.input(np.concatenate([noise(291), EDGES]).astype(dtype))
    agree(g, g.Gelu(x, approximate="tanh"), *(getattr(g, op)(x) for op in UNARY.split()))


@pytest.mark.parametrize("dtype", [*FLOATS, np.float64, np.int64, np.int32, np.int8, np.uint16])
def test_binary_functions(dtype):
    g = Builder()
    x, y = g.input(whole(5, 3, 16, dtype=dtype)), g.input(whole(3, 1, low=1, dtype=dtype))
    ops = "Add Sub Mul Div Min Max Equal Less LessOrEqual Greater GreaterOrEqual".split()
    if np.issubdtype(dtype, np.integer):
        ops += ["Mod", "BitwiseAnd", "BitwiseOr", "BitwiseXor"]
    if dtype not in (np.int8, np.uint16):
        ops += ["Pow"]
    bounds = [g.input(dtype(bound)) for bound in (2, 5)]
    clips = [g.Clip(x, *bounds), g.Clip(x, None, bounds[1])]
    others = [g.Mod(x, y, fmod=1), g.Where(g.Xor(g.Less(x, y), g.Equal(x, y)), x, y)]
    agree(g, *clips, *others, *(getattr(g, op)(x, y) for op in ops))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(2, 16, 3, 8), (2, 12, 3, 4), (3, 5, 7, 3), (1, 1, 1, 1027)])
def test_a_chain_is_one_step_for_any_strides(shape, layout, dtype):
    g = Builder()
    x, y = (
        laid(g, noise(*shape, dtype=dtype), layout),
        g.input(noise(*shape, dtype=dtype)[::-1].copy()),
    )
    channels, scalar = g.input(noise(shape[1], 1, 1, dtype=dtype)), g.input(dtype(3))
    tree = g.Sub(g.Mul(g.Add(x, y), g.Add(x, channels)), g.Mul(g.Tanh(x), scalar))
    assert (
        agree(g, tree, g.Relu(x), tolerance=4 * TOLERANCES[np.dtype(dtype).name]).count("pointwise")
        == 2
    )


@pytest.mark.parametrize("op", ["Sum", "Mean", "Max"])
@pytest.mark.parametrize("count", [1, 3, 7, 8, 20])
def test_variadic_operators_take_any_number_of_inputs(op, count):
    g = Builder()
    agree(g, getattr(g, op)(*(g.input(noise(20, 6, 8)[i, : 1 + i % 2 * 5]) for i in range(count))))


@pytest.mark.parametrize(
    "dtype", [*FLOATS, np.float64, np.int64, np.int32, np.uint8, np.int8, bool]
)
def test_casts_have_the_bits_of_the_cpu(dtype):
    g = Builder()
    with np.errstate(all="ignore"):
        x = np.concatenate([noise(50) * 300, noise(9) * 1e10, EDGES]).astype(dtype)
    types = "FLOAT FLOAT16 DOUBLE INT64 INT32 UINT32 INT16 UINT8 INT8 BOOL".split()
    x = g.input(x)
    casts = [g.Cast(x, to=getattr(TensorProto, name)) for name in types]
    brain = g.Cast(g.Cast(x, to=TensorProto.BFLOAT16), to=TensorProto.FLOAT)
    agree(g, *casts, brain, g.CastLike(x, g.input(np.int8([1, 2]))), exact=True)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16])
def test_quantization_has_the_bits_of_the_cpu(dtype, layout):
    g = Builder()
    x = noise(2, 8, 3, 20) * 9
    x.flat[: len(EDGES)] = EDGES
    x = laid(g, x, layout)
    results = []
    for shape, form in [((), {}), ((8,), {}), ((2, 8, 3, 3), {"axis": 3, "block_size": 8})]:
        scale, zero = (
            np.abs(noise(*shape)) / 8 + np.float32(0.01),
            whole(*shape, low=0, dtype=dtype),
        )
        codes = g.QuantizeLinear(x, g.input(scale), g.input(zero), **form)
        results += [codes, g.DequantizeLinear(codes, g.input(scale), g.input(zero), **form)]
    agree(g, *results, exact=True)


@pytest.mark.parametrize("shape", [(3, 5), (2, 40000)])
def test_dynamic_quantization_has_the_bits_of_the_cpu(shape):
    node_agrees("DynamicQuantizeLinear", noise(*shape) + 1, outputs=3, exact=True)


@pytest.mark.parametrize("dtype", [*FLOATS, np.uint8, np.int64])
@pytest.mark.parametrize("order", [(0, 2, 1), (2, 1, 0), (1, 2, 0), (1, 0, 2)])
def test_transposed_copies(order, dtype):
    node_agrees("Transpose", whole(9, 70, 40, dtype=dtype), perm=order, exact=True)


@pytest.mark.parametrize("axis", [0, 1, 3])
@pytest.mark.parametrize(("count", "side"), [(3, 40), (15, 2), (33, 4)])
def test_concat_takes_pieces_of_any_layout(count, side, axis):
    g = Builder()
    pieces = [laid(g, noise(1, 12, side, side) + i, LAYOUTS[i % 4]) for i in range(count)]
    agree(g, g.Concat(*pieces, axis=axis), exact=True)


def test_concat_passes_over_empty_pieces():
    g = Builder()
    agree(g, g.Concat(*(g.input(noise(2, n, 4)) for n in (0, 3, 0, 1)), axis=1), exact=True)


@pytest.mark.parametrize("precision", ["fp16", "bf16"])
def test_values_that_are_stored_in_half_precision_mix_with_others(precision):
    g = Builder()
    plain = g.input(noise(1, 16, 12, 12))
    narrow = g.Conv(plain, noise(16, 16, 1, 1) / 4)
    scale, bias, mean = noise(3, 16)
    results = [
        g.Concat(narrow, plain, narrow, axis=1),
        g.BatchNormalization(narrow, scale, bias, mean, scale * scale + 1),
        g.GroupNormalization(narrow, scale, bias, num_groups=4),
        g.Pad(narrow, ints(0, 0, 1, 2, 0, 0, 2, 1), 2.5),
        g.Pad(narrow, ints(0, 0, 1, 2, 0, 0, 2, 1), g.input(np.float32(2.5))),
        g.ScatterND(plain, ints(0, 3)[None], g.ReduceMax(narrow, ints(1), keepdims=0)),
        g.ReduceSumSquare(g.Mul(narrow, 30.0)),
        g.Cast(narrow, to=TensorProto.DOUBLE),
        g.CumSum(narrow, np.int64(2)),
        g.Trilu(narrow),
        g.TopK(narrow, ints(3), axis=1, outputs=2)[0],
    ]
    agree(g, *results, precision=precision, tolerance=2e-2)


@pytest.mark.parametrize(
    "op", ["BatchNormalization", "InstanceNormalization", "Softmax", "LRN", "Pad"]
)
def test_channels_last_is_kept(op):
    g = Builder()
    x = laid(g, noise(2, 8, 5, 6), "channels_last")
    rest = {
        "BatchNormalization": np.abs(noise(4, 8)),
        "InstanceNormalization": noise(2, 8),
        "Pad": [ints(0, 0, 1, 1, 0, 0, 1, 1)],
    }
    y = getattr(g, op)(x, *rest.get(op, []), **({"size": 4} if op == "LRN" else {}))
    assert len(agree(g, g.Transpose(y, perm=(0, 2, 3, 1)))) == 2


REDUCTIONS = "Sum Mean Max Min L1 L2 SumSquare LogSumExp".split()
# Short lines, long ones, and ones that are split among blocks: along them, and side by side.
FOLDS = [
    ((3, 8, 5, 4), (1,)),
    ((3, 8, 5, 4), (2, 3)),
    ((3, 7, 5, 3), (0, 2)),
    ((3, 2, 5, 2, 4), (0, 2, 4)),
    ((600, 3, 1, 64), (3,)),
    ((2, 1, 3, 1500), (3,)),
    ((1, 2, 200, 260), (2, 3)),
    ((1, 8, 150, 100), (2, 3)),
    ((1, 3, 111, 101), (0, 1, 2, 3)),
]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("shape", "axes"), FOLDS)
def test_reductions(shape, axes, layout):
    g = Builder()
    x = laid(g, noise(*shape), layout)
    results = [getattr(g, f"Reduce{op}")(x, ints(*axes), keepdims=len(op) % 2) for op in REDUCTIONS]
    agree(g, *results, g.MeanVarianceNormalization(x, axes=axes))


@pytest.mark.parametrize("dtype", [np.float16, np.float64, np.int64, np.int32, np.uint8])
def test_reductions_of_other_types(dtype):
    g = Builder()
    x, few = g.input(whole(3, 9000, low=-1, high=2, dtype=dtype)), g.input(whole(4, 3, dtype=dtype))
    results = [getattr(g, f"Reduce{op}")(x, ints(1)) for op in REDUCTIONS]
    agree(g, *results, g.ReduceProd(few, ints(1)), g.ArgMin(x, axis=1))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(3, 8, 12), (2, 5, 7), (1, 20000, 4), (2, 1, 40000)])
def test_operators_along_one_axis(shape, layout):
    g = Builder()
    axis = int(np.argmax(shape))
    x = np.round(noise(*shape) * 2)
    x.flat[5] = -np.inf
    x, finite = laid(g, x, layout), laid(g, noise(*shape), layout)
    results = [getattr(g, op)(x, axis=axis) for op in ("Softmax", "LogSoftmax", "Hardmax")]
    for op in ("ArgMax", "ArgMin"):
        results += [getattr(g, op)(x, axis=axis, select_last_index=last) for last in (0, 1)]
    agree(g, *results, *(g.LpNormalization(finite, axis=axis, p=p) for p in (1, 2)))


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_folds_pass_on_what_is_not_finite(value):
    g = Builder()
    x = noise(3, 300)
    x[0], x[1, [7, 200]] = value, value
    x = g.input(x)
    results = [getattr(g, f"Reduce{op}")(x, ints(1)) for op in REDUCTIONS]
    ranks = [g.ArgMax(x, axis=1), g.ArgMin(x, axis=1), *g.TopK(x, ints(5), outputs=2)]
    agree(g, *results, *ranks, g.Softmax(x), g.LogSoftmax(x))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("layout", LAYOUTS[:3])
@pytest.mark.parametrize(
    ("shape", "groups"), [((2, 20, 6, 6), 2), ((2, 9, 5), 3), ((1, 8, 96, 96), 2)]
)
def test_norms_keep_their_digits_far_from_zero(shape, groups, layout, dtype):
    g = Builder()
    x = laid(g, (noise(*shape) + (1000 if dtype == np.float32 else 9)).astype(dtype), layout)
    scale, bias = noise(2, shape[1], dtype=dtype)
    layer = g.LayerNormalization(x, *noise(2, *shape[2:], dtype=dtype), axis=2, outputs=3)
    grouped = g.GroupNormalization(x, scale, bias, num_groups=groups)
    agree(g, grouped, g.InstanceNormalization(x, scale, bias), *layer)


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
@pytest.mark.parametrize("shape", [(3, 64, 2), (2, 65, 3), (1, 5000, 1)])
def test_cumulative_sums(shape, dtype):
    g = Builder()
    x = g.input(whole(*shape, dtype=dtype))
    forms = [{"exclusive": i % 2, "reverse": i // 2} for i in range(4)]
    agree(g, *(g.CumSum(x, np.int64(1), **form) for form in forms), exact=True)


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize(
    ("shape", "k"),
    [
        ((70, 1, 2), 1),
        ((9, 60, 3), 8),
        ((2, 513, 1), 513),
        ((1, 8400, 2), 300),
        ((1, 4700, 1), 4500),
    ],
)
def test_top_k_puts_the_first_of_equals_first(shape, k, largest, dtype):
    x = whole(*shape, low=-99, high=99, dtype=dtype)
    node_agrees("TopK", x, ints(k), axis=1, largest=largest, outputs=2, exact=True)


@pytest.mark.parametrize("dtype", [np.float32, np.uint8, np.int64])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_padding_tiling_and_blocks(layout, dtype):
    g = Builder()
    x = laid(g, whole(2, 16, 4, 8, dtype=dtype), layout)
    results = [g.Tile(x, ints(2, 1, 3, 2)), g.CenterCropPad(x, ints(7, 5), axes=(2, 3))]
    for pads in [
        ints(0, 0, 9, 4, 0, 0, 1, 4),
        ints(1, -4, 0, -1, 0, 2, -2, 3),
        ints(0, 0, 1, 0, 0, 0, 0, 0),
    ]:
        results += [g.Pad(x, pads, mode=mode) for mode in ("reflect", "edge", "wrap")]
        results += [g.Pad(x, pads, dtype(7)), g.Pad(x, pads, g.input(dtype(5)))]
    results += [g.DepthToSpace(x, blocksize=2, mode=mode) for mode in ("DCR", "CRD")]
    agree(g, *results, g.SpaceToDepth(x, blocksize=2), exact=True)


@pytest.mark.parametrize("dtype", [*FLOATS, np.int8])
def test_gathers(dtype):
    g = Builder()
    x = g.input(whole(3, 7, 5, 8, dtype=dtype))
    picks = whole(3, 9, 2, low=-5, high=5)
    results = [g.GatherND(x, g.input(picks), batch_dims=1), g.GatherND(x, g.input(picks % 3))]
    results += [g.Gather(x, g.input(np.int32(picks)), axis=axis) for axis in (1, 3)]
    results += [g.GatherElements(x, g.input(whole(2, 9, 5, 3, low=-7, high=7)), axis=1)]
    results += [g.ReverseSequence(x, g.input(ints(7, 0, 4)), batch_axis=0, time_axis=1)]
    agree(g, *results, g.ReverseSequence(x, g.input(whole(7, low=0, high=4))), exact=True)


@pytest.mark.parametrize("dtype", [*FLOATS, np.int32])
@pytest.mark.parametrize("reduction", ["none", "add", "mul", "max", "min"])
def test_scatters_apply_duplicates_in_order(reduction, dtype):
    g = Builder()
    x = g.input((noise(40, 6, 4) * 3).astype(dtype))
    rows = g.input(whole(700, 2, low=-6, high=6)), g.input((noise(700, 4) * 2).astype(dtype))
    cells = g.input(whole(30, 9, 3, low=-6, high=6)), g.input((noise(30, 9, 3) * 2).astype(dtype))
    by_cells = g.ScatterElements(x, *cells, axis=1, reduction=reduction)
    agree(g, g.ScatterND(x, *rows, reduction=reduction), by_cells, exact=True)


@pytest.mark.parametrize(("bits", "has_zeros"), [(2, True), (4, False), (4, True), (8, True)])
def test_quantized_embeddings(bits, has_zeros):
    g = Builder()
    table = whole(11, 48 * bits // 8, low=0, high=256, dtype=np.uint8)
    zeros = whole(11, -(-3 * bits // 8), low=0, high=256, dtype=np.uint8) if has_zeros else None
    picks = g.input(whole(2, 9, low=-13, high=13))
    rows = g.GatherBlockQuantized(
        table, picks, noise(11, 3), zeros, block_size=16, bits=bits, domain=MS
    )
    agree(g, rows, exact=True)


def test_dropout_passes_its_input_on():
    node_agrees("Dropout", noise(3, 5), 0.5, np.bool_(False), outputs=2, exact=True)


def test_operators_of_positions():
    g = Builder()
    x, large = g.input(noise(2, 5, 7)), g.input(noise(300, 230))
    shape, classes = g.Shape(large), g.input(whole(4, 3))
    results = [
        g.Trilu(x),
        g.Trilu(x, g.input(np.int64(-1)), upper=0),
        *(g.OneHot(classes, np.int64(6), np.float32([-1, 2]), axis=axis) for axis in (0, 1, -1)),
        g.EyeLike(large, k=-2),
        g.ConstantOfShape(shape, value=numpy_helper.from_array(np.int16([-3]))),
        g.Range(np.int64(-7), g.ReduceProd(shape, keepdims=0), np.int64(1)),
        g.Range(0.25, g.Cast(g.Size(large), to=TensorProto.FLOAT), 0.75),
    ]
    assert agree(g, *results, exact=True).count("generate") == len(results)


@pytest.mark.parametrize("unidirectional", [0, 1])
@pytest.mark.parametrize(
    "mask", [None, [3, 5], [4, 5, 1, 0], whole(2, 5, low=0, high=3), whole(2, 5, 5, low=0, high=3)]
)
def test_attention_masks(mask, unidirectional):
    g = Builder(17)
    x, bias = g.input(noise(2, 5, 8)), g.input(noise(24))
    mask = None if mask is None else g.input(np.int32(mask))
    y = g.MultiHeadAttention(
        x, x, x, bias, mask, num_heads=2, unidirectional=unidirectional, domain=MS
    )
    agree(g, y, tolerance=1e-4)


@pytest.mark.parametrize("op", ["RandomNormalLike", "RandomUniformLike"])
def test_each_run_draws_the_next_numbers_of_the_cpu(op):
    g = Builder()
    x = g.input(noise(3, 67))
    model = g.model(g.Add(getattr(g, op)(x, seed=3.0), x))
    session, oracle = Session(model), Session(model, Device("cpu"))
    for _ in range(4):
        assert_close(session.run(g.feeds)[0], oracle.run(g.feeds)[0])
    assert all(step["on_gpu"] for step in session.steps(g.feeds))


@pytest.mark.parametrize(
    ("op", "inputs", "message"),
    [
        ("Div", [ints(4, 5), ints(1, 0)], "divided by zero"),
        ("GatherElements", [noise(3), ints(1, 1 << 40)], "GatherElements: index 1099511627776"),
        ("ScatterND", [noise(3), ints(1, -4)[:, None], noise(2)], "index -4 is out of range"),
        ("ReverseSequence", [noise(3, 2), ints(1, 4)], "a length of 4"),
    ],
)
def test_bad_data_fails_one_run(op, inputs, message):
    g = Builder()
    session = Session(g.model(getattr(g, op)(*map(g.input, inputs))))
    with pytest.raises(Error, match=message):
        session.run(inputs)
    session.run([inputs[0], np.ones_like(inputs[1]), *inputs[2:]])
