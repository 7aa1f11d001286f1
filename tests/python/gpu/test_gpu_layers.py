"""Layers on a GPU, against the CPU."""

import numpy as np
import pytest
from capi import ON_GPU, Device, Error, Session
from graphs import Builder, assert_close
from onnx import helper
from test_integer_layers import codes
from test_layers import normal, pick, random_window

pytestmark = pytest.mark.skipif(not ON_GPU, reason="FERRULE_TEST_DEVICE is not a GPU")

TOLERANCES = {"fp32": 1e-4, "fp16": 2e-2}
EXACT = {"fp32": 1e-6, "fp16": 1e-6}


def model_of(g, outputs):
    model = g.model(*([outputs] if isinstance(outputs, str) else outputs))
    model.opset_import.extend(
        [helper.make_opsetid("com.microsoft", 1), helper.make_opsetid("ai.onnx.ml", 3)]
    )
    return model


def check(g, outputs, kernel=None, tolerances=TOLERANCES):
    """Also that every step is on the GPU, and that recording and replay change no bit."""
    model = model_of(g, outputs)
    expected = Session(model, Device("cpu"), reference=True).run(g.feeds)
    for precision, tolerance in tolerances.items():
        session = Session(model, precision=precision)
        first = session.run(g.feeds)
        for actual, wanted in zip(first, expected, strict=True):
            assert_close(actual, wanted, tolerance)
        for _ in range(2):
            assert [x.tobytes() for x in session.run(g.feeds)] == [x.tobytes() for x in first]
        steps = session.steps(g.feeds)
        assert [step["op"] for step in steps if not step["on_gpu"]] == []
        assert kernel is None or kernel in [step["kernel"] for step in steps]


def either_layout(g, x):
    last = g.input(np.moveaxis(x, 1, -1).copy())
    return g.input(x), g.Transpose(last, perm=[0, x.ndim - 1, *range(1, x.ndim - 1)])


def weight_or_input(g, seed, array):
    return g.input(array) if seed % 2 else array


@pytest.mark.parametrize(
    ("groups", "depth", "filters"), [(1, 3, 5), (1, 16, 24), (3, 5, 2), (2, 16, 8), (8, 1, 1)]
)
@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
@pytest.mark.parametrize("seed", range(6))
def test_a_convolution_of_any_rank_groups_and_weights(op, groups, depth, filters, seed):
    random, g, rank = np.random.default_rng(seed), Builder(), seed // 2 + 1
    window = random_window(random, rank)
    sides = random.integers(9, 12, rank)
    shape = (groups * filters, depth) if op == "Conv" else (groups * depth, filters)
    if op == "ConvTranspose":
        sides -= 3 * (rank - 1)
        window["output_padding"] = [int(random.integers(n)) for n in window["strides"]]
    x = g.input(normal(random, 2, groups * depth, *sides))
    weights = weight_or_input(g, seed, normal(random, *shape, *window["kernel_shape"], scale=0.2))
    bias = weight_or_input(g, seed, normal(random, groups * filters)) if seed % 3 else None
    check(g, g.Relu(getattr(g, op)(x, weights, bias, group=groups, **window)))


@pytest.mark.parametrize(
    ("depth", "kernel"), [(4, "conv_transpose"), (16, "conv_transpose_product")]
)
def test_a_large_transposed_convolution_makes_packs_of_filters(depth, kernel):
    random, g = np.random.default_rng(0), Builder()
    x, weights = g.input(normal(random, 1, 2 * depth, 48, 48)), normal(random, 2 * depth, 8, 3, 3)
    check(g, g.ConvTranspose(x, weights, normal(random, 16), strides=[2, 2], group=2), kernel)


def test_a_large_3d_convolution_is_unfolded_in_parts():
    random, g = np.random.default_rng(0), Builder()
    x, weights = g.input(normal(random, 1, 64, 9, 33, 35)), normal(random, 1, 64, 3, 3, 3)
    check(g, g.Conv(x, weights, pads=[1] * 6), "conv_unfolded", {"fp32": 1e-4})


@pytest.mark.parametrize("kind", ["average", "maximum", "indices", "int8", "uint8"])
@pytest.mark.parametrize("seed", range(6))
def test_a_pool_of_any_rank(kind, seed):
    random, g, rank = np.random.default_rng(seed), Builder(), seed // 2 + 1
    x = normal(random, 2, 5, *random.integers(9, 12, rank))
    window = random_window(random, rank) | {"ceil_mode": seed % 2}
    if kind == "average":
        check(g, g.AveragePool(g.input(x), count_include_pad=seed % 3 == 0, **window))
    elif kind == "indices":
        check(g, g.MaxPool(g.input(x.round()), outputs=2, storage_order=seed % 2, **window))
    else:
        x = x if kind == "maximum" else (x * 60).astype(int).astype(kind)
        check(g, g.MaxPool(g.input(x), **window))


@pytest.mark.parametrize("shape", [(2, 70, 7, 7), (1, 3, 130, 140), (2, 40, 5, 9, 11), (3, 1, 300)])
@pytest.mark.parametrize("op", ["GlobalAveragePool", "GlobalMaxPool"])
def test_a_global_pool_takes_either_layout(op, shape):
    g, x = Builder(), normal(np.random.default_rng(0), *shape) - 1
    check(g, [getattr(g, op)(image) for image in either_layout(g, x)], "global_pool")


@pytest.mark.parametrize(
    ("dtype", "mode", "transform"),
    [
        (np.float32, "linear", "half_pixel"),
        (np.float32, "cubic", "tf_crop_and_resize"),
        (np.uint8, "nearest", "asymmetric"),
        (np.int64, "nearest", "half_pixel"),
    ],
)
def test_resize_along_three_axes(dtype, mode, transform):
    g, x = Builder(), np.random.default_rng(0).uniform(0, 99, (2, 3, 4, 5, 6)).astype(dtype)
    region = np.float32([0, 0, 0.1, -0.3, 0.2, 1, 1, 0.9, 0.8, 1.4])
    settings = {"coordinate_transformation_mode": transform, "extrapolation_value": 7.0}
    check(g, g.Resize(g.input(x), region, None, np.array([2, 3, 7, 3, 9]), mode=mode, **settings))


@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
@pytest.mark.parametrize("seed", range(8))
def test_a_recurrent_layer_with_any_options(op, gates, seed):
    random, g = np.random.default_rng(seed), Builder()
    direction, count = [("forward", 1), ("reverse", 1), ("bidirectional", 2)][seed % 3]
    steps, batch, size, hidden = 5, [1, 3, 6, 27][seed % 4], 7, 3 if seed % 4 == 3 else 35
    settings = {"direction": direction, "layout": seed // 4, "clip": pick(random, 0.7, 99.0)}

    def rows(outer, inner):
        x = normal(random, outer, batch, inner)
        return g.input(x.swapaxes(0, 1).copy() if settings["layout"] else x)

    weights = [normal(random, count, gates * hidden, n, scale=n**-0.5) for n in (size, hidden)]
    lengths = g.input(np.int32(random.integers(0, steps + 1, batch))) if seed > 1 else None
    optional = [normal(random, count, 2 * gates * hidden), lengths, rows(count, hidden)]
    if op == "LSTM":
        optional += [rows(count, hidden), normal(random, count, 3 * hidden)]
        settings["input_forget"] = seed == 3
    if op == "GRU":
        settings["linear_before_reset"] = seed % 2
    if seed == 5:
        settings["activations"] = ["HardSigmoid", "Softsign", "Elu"][: max(gates - 1, 1)] * count
    inputs = [rows(steps, size), *(weight_or_input(g, seed, x) for x in weights)]
    outputs = getattr(g, op)(*inputs, *optional * (seed > 0), outputs=2 + gates // 4, **settings)
    check(g, outputs, "recurrent")


def test_a_bad_sequence_length_is_an_error_that_the_next_run_survives():
    g, x = Builder(), np.ones((3, 1, 2), np.float32)
    weights = np.ones((1, 2, 2), np.float32)
    y = g.RNN(g.input(x), weights, weights, None, g.input(np.int32([0])), direction="reverse")
    session = Session(g.model(y))
    for length in (-5, 4, 1 << 30):
        with pytest.raises(Error, match=f"sequence_lens holds {length}, but X has 3 steps"):
            session.run([x, np.int32([length])])
        assert session.run([x, np.int32([3])])[0].all()


@pytest.mark.parametrize(
    "equation",
    "bij,bjk->bik bij,bkj->bik bci,bcj->bij qc,bchw->bqhw i,j->ji i,i-> ij,ij->ij ii->i bii->b "
    "cw->c ij->ji ijw,jk->k ij,jk,kc->ci ...ij,...jk bhic,hjc,b->bij oi,ij->oj".split(),
)
def test_einsum(equation):
    random, g = np.random.default_rng(0), Builder()
    sizes = dict(zip("bchijkoqw", (2, 16, 3, 5, 8, 7, 1, 4, 70), strict=True))
    terms = equation.split("->")[0].replace("...", "bh", 1).replace("...", "o").split(",")
    inputs = [g.input(normal(random, *(sizes[label] for label in term))) for term in terms]
    check(g, g.Einsum(*inputs, equation=equation), "einsum")


@pytest.mark.parametrize("addend", [None, (), (9,), (5, 1), (5, 9)])
@pytest.mark.parametrize("seed", range(4))
def test_gemm_with_weights_that_come_at_run_time(addend, seed):
    random, g = np.random.default_rng(seed), Builder()
    a, b = normal(random, 5, 24), normal(random, 24, 9)
    settings = {"transA": seed % 2, "transB": seed // 2, "alpha": pick(random, 1.0, 0.5)}
    inputs = [a.T.copy() if seed % 2 else a, b.T.copy() if seed // 2 else b]
    inputs += [] if addend is None else [np.asarray(normal(random, *addend))]
    check(g, g.Gemm(*map(g.input, inputs), beta=-2.0, **settings), "gemm")


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((5, 7), (7, 3)),
        ((2, 1, 300), (300, 40)),
        ((3, 37, 144), (144, 33)),
        ((2, 1, 9, 32), (3, 32, 5)),
        ((20,), (2, 20, 6)),
        ((4, 20), (20,)),
        ((770, 16), (16, 710)),
    ],
)
@pytest.mark.parametrize("seed", range(2))
def test_an_integer_product_is_exact(left, right, seed):
    random, g = np.random.default_rng([seed, *left]), Builder()
    a, b = codes(random, *left), codes(random, *right)
    a_zero = codes(random, *left[-2:-1] * seed, dtype=a.dtype.type)
    b_zero = codes(random, *right[1:][-1:], dtype=b.dtype.type)
    y = g.MatMulInteger(g.input(a), weight_or_input(g, seed, b), g.input(a_zero), b_zero)
    check(g, y, "integer_product", {"fp32": 0})


@pytest.mark.parametrize(
    ("groups", "depth", "filters"), [(1, 3, 5), (1, 32, 40), (3, 5, 2), (2, 16, 8), (8, 1, 1)]
)
@pytest.mark.parametrize("seed", range(6))
def test_an_integer_convolution_is_exact(groups, depth, filters, seed):
    random, g, rank = np.random.default_rng([seed, depth]), Builder(), seed // 2 + 1
    window = random_window(random, rank) | {"group": groups}
    x = codes(random, 2, groups * depth, *random.integers(9, 12, rank))
    w = codes(random, groups * filters, depth, *window["kernel_shape"])
    x_zero, w_zero = codes(random, dtype=x.dtype.type), codes(random, len(w), dtype=w.dtype.type)
    scales = np.float32(random.uniform(0.5, 1, len(w)) / w[0].size ** 0.5)
    bias = np.int32(random.integers(-9999, 9999, len(w)))
    x, w = g.input(x), weight_or_input(g, seed, w)
    quantized = g.QLinearConv(x, 0.01, x_zero, w, scales, w_zero, 2.0, x_zero, bias, **window)
    check(g, [g.ConvInteger(x, w, x_zero, w_zero, **window), quantized], "integer_product", EXACT)


@pytest.mark.parametrize("rows", [0, 3, 150])
def test_a_dynamically_quantized_product(rows):
    random, g = np.random.default_rng(0), Builder()
    x, w = g.input(normal(random, 2, rows, 48)), codes(random, 48, 20, dtype=np.int8)
    operands = w, normal(random, 20) ** 2, codes(random, 20, dtype=np.int8), normal(random, 20)
    check(g, g.DynamicQuantizeMatMul(x, *operands, domain="com.microsoft"), tolerances=EXACT)


@pytest.mark.parametrize("quantized", [False, True])
def test_an_integer_product_takes_its_bias_residual_and_activation(quantized):
    random, g = np.random.default_rng(0), Builder()
    a, b = g.input(codes(random, 2, 9, 40)), codes(random, 40, 24)
    y = g.MatMulIntegerToFloat(a, b, 2**-7, 2**-8, domain="com.microsoft")
    y = g.Relu(g.Add(y, normal(random, 24)))
    residual = g.input(normal(random, 2, 9, 24))
    if quantized:
        y = g.DequantizeLinear(g.QuantizeLinear(y, 0.125, np.int8(-99)), 0.125, np.int8(-99))
        residual = g.DequantizeLinear(
            g.input(codes(random, 2, 9, 24, dtype=np.uint8)), 2**-6, np.uint8(9)
        )
    y = g.Relu(g.Add(y, residual))
    y = g.QuantizeLinear(y, 2**-4, np.uint8(3)) if quantized else y
    check(g, y, tolerances=EXACT)
    steps = Session(model_of(g, y)).steps(g.feeds)
    assert [step["op"] for step in steps if step["op"] != "Copy"] == ["FusedInteger"]


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_what_lies_between_quantized_products(dtype):
    random, g, ms = np.random.default_rng(0), Builder(), {"domain": "com.microsoft"}
    result, window = (0.03, dtype(40)), {"kernel_shape": [3, 2], "pads": [1, 1, 0, 1]}
    other, outputs = (g.input(codes(random, 5, 1, 1, dtype=dtype)), 0.011, None), []
    for x in either_layout(g, codes(random, 2, 5, 6, 7, dtype=dtype)):
        triple = x, 0.021, dtype(9)
        outputs += [op(*triple, *other, *result, **ms) for op in (g.QLinearAdd, g.QLinearMul)]
        outputs += [op(*triple, *result, **ms) for op in (g.QLinearSigmoid, g.QLinearLeakyRelu)]
        outputs += [
            g.QLinearGlobalAveragePool(*triple, 0.004, None, **ms),
            g.QLinearAveragePool(*triple, *triple[1:], **window, **ms),
            g.QLinearConcat(*result, *triple, outputs[-1], *result, axis=1, **ms),
        ]
    check(g, outputs, "qlinear", {"fp32": 0})


@pytest.mark.parametrize(("rows", "depth"), [(1, 1072), (6, 96), (20, 96), (2, 75)])
@pytest.mark.parametrize("zeros", [None, "codes", "floats"])
@pytest.mark.parametrize("bits", [2, 4, 8])
def test_weights_of_a_few_bits(bits, zeros, rows, depth):
    random, g, blocks = np.random.default_rng(0), Builder(), -(-depth // 32)
    weights = codes(random, 11, blocks, 4 * bits, dtype=np.uint8), normal(random, 11, blocks) / 9
    packed = codes(random, 11, -(-blocks * bits // 8), dtype=np.uint8)
    zeros = {"codes": packed, "floats": normal(random, 11, blocks)}.get(zeros)
    sizes = {"K": depth, "N": 11, "bits": bits, "block_size": 32, "domain": "com.microsoft"}
    x = g.input(normal(random, 1, rows, depth))
    y = g.MatMulNBits(x, *weights, zeros, None, normal(random, 11), **sizes)
    check(g, y, "low_bit_rows" if rows < 9 and depth % 16 == 0 else "low_bit_decoded")


@pytest.mark.parametrize("length", [1, 20, 74, 400, 1031, 4096 + 2048])
@pytest.mark.parametrize(("inverse", "onesided"), [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_a_fourier_transform_of_any_length(length, inverse, onesided):
    g, parts = Builder(), 1 if onesided and not inverse else 2
    x = g.input(normal(np.random.default_rng(0), 2, min(length + 3, 300), 2, parts))
    y = g.DFT(x, np.array(length), np.array(1), inverse=inverse, onesided=onesided)
    check(g, y, "fourier", {"fp32": 1e-6})


def test_stft_cuts_frames_under_a_window():
    random, g = np.random.default_rng(0), Builder()
    y = g.STFT(g.input(normal(random, 2, 900, 1)), np.array(160), normal(random, 400))
    check(g, y, "fourier", EXACT)


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("mode", ["linear", "nearest", "cubic"])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_grid_sample(mode, padding, rank):
    random, g = np.random.default_rng(rank), Builder()
    grid = normal(random, 2, *[5] * rank, rank)
    grid.flat[:3] = np.nan, np.inf, -1e30
    settings = {"mode": mode, "padding_mode": padding, "align_corners": rank % 2}
    images, grid = either_layout(g, normal(random, 2, 11, *[6, 4, 3][:rank])), g.input(grid)
    check(g, [g.GridSample(x, grid, **settings) for x in images], "grid_sample")


@pytest.mark.parametrize("samples", [0, 2])
@pytest.mark.parametrize("mode", ["avg", "max"])
def test_roi_align(mode, samples):
    random, g = np.random.default_rng(0), Builder()
    regions = np.float32([[1, 2, 15, 12], [-9, -9, 40, 40], [8, 8, 3, 3], [-1e9, 0, 1e9, 5]])
    places = g.input(regions), g.input(np.array([1, 0, 1, 0]))
    settings = {"output_height": 3, "output_width": 4, "spatial_scale": 0.5, "mode": mode}
    images = either_layout(g, normal(random, 2, 11, 9, 10))
    check(g, [g.RoiAlign(x, *places, sampling_ratio=samples, **settings) for x in images])


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
@pytest.mark.parametrize(("trees", "classes"), [(1, 2), (5, 11), (150, 3)])
def test_a_forest_of_stumps_between_a_scaler_and_a_normalizer(trees, classes, dtype):
    random, g, ml = np.random.default_rng(trees), Builder(), {"domain": "ai.onnx.ml"}
    x = g.input(normal(random, 37, 6, scale=5).astype(dtype))
    forest = {
        "nodes_treeids": np.arange(trees).repeat(3),
        "nodes_nodeids": [0, 1, 2] * trees,
        "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"] * trees,
        "nodes_featureids": random.integers(0, 6, 3 * trees),
        "nodes_values": normal(random, 3 * trees),
        "nodes_truenodeids": [1, 0, 0] * trees,
        "nodes_falsenodeids": [2, 0, 0] * trees,
        "class_treeids": np.arange(trees).repeat(2),
        "class_nodeids": [1, 2] * trees,
        "class_ids": random.integers(0, classes, 2 * trees),
        "class_weights": normal(random, 2 * trees),
    }
    scaled = g.Scaler(x, offset=normal(random, 6), scale=[0.3], **ml)
    shared = {"outputs": 2, "post_transform": "LOGISTIC", **ml}
    labels = np.arange(classes) * 10
    label, scores = g.TreeEnsembleClassifier(scaled, classlabels_int64s=labels, **forest, **shared)
    line = {"coefficients": normal(random, 6 * classes), "intercepts": normal(random, classes)}
    linear = g.LinearClassifier(x, classlabels_ints=labels, **line, **shared)
    check(g, [label, g.Normalizer(scores, norm="L2", **ml), *linear], "scores", EXACT)
