"""The quantized operators, one node at a time."""

import ml_dtypes
import numpy as np
import pytest
from capi import Device, Error, Session
from graphs import assert_close, run_onnxruntime
from one_node import noise, run_reference, single, spoil
from onnx import TensorProto, helper
from onnx.numpy_helper import from_array

U8, S8, F32 = np.uint8, np.int8, np.float32
MICROSOFT = {"domain": "com.microsoft"}


def codes(dtype, *shape):
    info = ml_dtypes.iinfo(dtype)
    return np.random.default_rng([*shape, 1]).integers(info.min, info.max + 1, shape).astype(dtype)


def scales(*shape):
    return np.asarray(0.01 + np.abs(noise(*shape)) / 50)


def affine(dtype, scale, zero):
    return F32(scale), dtype(zero + (128 if dtype is U8 else 0))


def model_of(op, *inputs, softmax_opset=None, **attributes):
    model, feeds = single(op, *inputs, **attributes)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    if softmax_opset:
        model.graph.node[0].attribute.append(helper.make_attribute("opset", softmax_opset))
    return model, feeds


def run(op, *inputs, **attributes):
    """Also checks that threads change no bit."""
    model, feeds = model_of(op, *inputs, **attributes)
    alone, shared = (Session(model, Device(threads=count)).run(feeds) for count in (1, 3))
    assert [x.tobytes() for x in alone] == [x.tobytes() for x in shared]
    return alone


def as_weights(model, feeds):
    """ONNX Runtime cannot be fed the types that NumPy lacks, and wants some inputs constant."""
    model.graph.initializer.extend(from_array(x, name) for name, x in feeds.items())
    del model.graph.input[:]
    return run_onnxruntime(model, {})


def check(op, *inputs, oracle=as_weights, **attributes):
    expected = oracle(*model_of(op, *inputs, **attributes))
    for actual, wanted in zip(run(op, *inputs, **attributes), expected, strict=True):
        assert_close(actual, wanted)
        assert wanted.dtype.kind == "f" or actual.tobytes() == wanted.tobytes()


def check_but_for_ties(op, *inputs, **attributes):
    """ONNX Runtime folds the scales together first, which moves a few values across a tie."""
    (actual,) = run(op, *inputs, **MICROSOFT, **attributes)
    (expected,) = as_weights(*model_of(op, *inputs, **MICROSOFT, **attributes))
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    difference = np.abs(actual.astype(int) - expected)
    assert difference.max() <= 1 and difference.mean() < 0.005 and np.ptp(expected.astype(int)) > 9


GRANULARITIES = [
    ((), {}),
    ((5,), {"axis": 0}),
    ((70,), {}),
    ((61,), {"axis": -1}),
    ((5, 5, 61), {"axis": 1, "block_size": 16}),
    ((5, 70, 9), {"axis": 2, "block_size": 7}),
    ((5, 70, 61), {"axis": 2, "block_size": 1}),
]
INTEGERS = [U8, S8, np.uint16, np.int16, ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.int2]
MINIFLOATS = ["float8_e4m3fn", "float8_e5m2fnuz", "float4_e2m1fn", "float6_e2m3fn"]


@pytest.mark.parametrize(("shape", "attributes"), GRANULARITIES)
@pytest.mark.parametrize("dtype", INTEGERS)
def test_linear_maps_at_every_granularity(dtype, shape, attributes):
    mapping, options = (scales(*shape), codes(dtype, *shape)), {"opset": 25, **attributes}
    check("QuantizeLinear", noise(5, 70, 61), *mapping, oracle=run_reference, **options)
    check("DequantizeLinear", codes(dtype, 5, 70, 61), *mapping, oracle=run_reference, **options)


@pytest.mark.parametrize("dtype", [U8, S8])
def test_whole_blocks_of_the_last_axis(dtype):
    mapping = scales(5, 70, 3), codes(dtype, 5, 70, 3)
    options = {"opset": 25, "axis": -1, "block_size": 21, "oracle": run_reference}
    check("QuantizeLinear", noise(5, 70, 63), *mapping, **options)
    check("DequantizeLinear", codes(dtype, 5, 70, 63), *mapping, **options)


@pytest.mark.parametrize("name", MINIFLOATS)
def test_linear_maps_to_small_floats(name):
    dtype = helper.np_dtype_to_tensor_dtype(np.dtype(getattr(ml_dtypes, name)))
    x, options = noise(9, 40) * 9, {"opset": 28, "oracle": run_reference}
    check("QuantizeLinear", x, scales(40), output_dtype=dtype, **options)
    check("DequantizeLinear", noise(9, 40).astype(name), scales(40), **options)


def test_the_division_has_the_scales_precision_from_opset_23():
    x, scale = noise(4000, dtype=np.float16), np.float16(0.013)
    check("QuantizeLinear", x, scale, S8(0), opset=21)
    check("QuantizeLinear", x, scale, S8(0), opset=23, oracle=run_reference)
    precise = {"opset": 23, "precision": TensorProto.FLOAT, "oracle": run_reference}
    check("QuantizeLinear", x, scale, S8(0), **precise)


def test_ties_go_to_even_before_the_zero_point_and_extremes_saturate():
    x = F32([0.5, 1.5, 2.5, -0.5, -1.5, 3e38, -3e38, np.inf, -np.inf, np.nan, 2**23, -(2**23)] * 3)
    (y,) = run("QuantizeLinear", x, F32(1), S8(3))
    assert y.tolist() == [3, 5, 5, 3, 1, 127, -128, 127, -128, -128, 127, -128] * 3


@pytest.mark.parametrize("shape", [(), (7,), (3, 20001)])
def test_dynamic_quantization(shape):
    check("DynamicQuantizeLinear", noise(*shape), outputs=3)


def test_an_empty_tensor_has_a_dynamic_scale_of_one():
    y, scale, zero = run("DynamicQuantizeLinear", noise(0, 3), outputs=3)
    assert (y.shape, scale, zero) == ((0, 3), 1, 0)


@pytest.mark.parametrize(
    ("a", "b", "a_zero", "b_zero"),
    [
        ((131, 1030), (1030, 70), (131,), (70,)),
        ((2, 1, 5, 9), (3, 9, 7), (2, 1, 5, 1), (3, 1, 7)),
        ((37,), (2, 37, 5), (), ()),
        ((3, 4, 37), (37,), (1,), ()),
        ((3, 0), (0, 4), (), (4,)),
        ((3, 1), (1, 4), (3,), (4,)),
    ],
)
@pytest.mark.parametrize(("left", "right"), [(U8, S8), (S8, U8)])
def test_integer_products_are_exact(a, b, a_zero, b_zero, left, right):
    a, a_zero = codes(left, *a), codes(left, *a_zero)
    b, b_zero = codes(right, *b), codes(right, *b_zero)
    by_row = a_zero[:, None] if a_zero.ndim == 1 else a_zero
    expected = (a.astype(int) - by_row) @ (b.astype(int) - b_zero)
    assert_close(run("MatMulInteger", a, b, a_zero, b_zero)[0], expected.astype(np.int32))


def test_sums_wrap_and_never_saturate():
    a = np.full(40000, 255, U8)
    assert run("MatMulInteger", a, a)[0] == 40000 * 255 * 255 - 2**32


@pytest.mark.parametrize(
    ("image", "weights", "attributes"),
    [
        ((2, 60, 13, 11), (130, 60, 3, 3), {"pads": [1, 0, 2, 1]}),
        ((2, 6, 21, 17), (6, 1, 3, 3), {"group": 6, "strides": [2, 1], "auto_pad": "SAME_UPPER"}),
        ((1, 6, 90), (9, 2, 4), {"group": 3, "dilations": [3], "pads": [11, 2]}),
        ((1, 5, 4, 5, 6), (3, 5, 1, 2, 3), {}),
        ((3, 8, 1, 1), (4, 8, 1, 1), {}),
    ],
)
def test_convolutions(image, weights, attributes):
    # With both sides unsigned, ONNX Runtime's sums cannot saturate.
    x, w, filters = codes(U8, *image), codes(U8, *weights), weights[0]
    check("ConvInteger", x, w, U8(120), U8(131), **attributes)
    bias = codes(np.int16, filters).astype(np.int32)
    output = affine(U8, 0.05 * w[0].size ** 0.5, 5)
    inputs = [x, *affine(U8, 0.03, -8), w, scales(filters), np.full(filters, 125, U8)]
    check("QLinearConv", *inputs, *output, bias, **attributes)
    zeros = codes(S8, filters)
    centered = w.view(S8) - zeros.reshape(-1, *[1] * (w.ndim - 1)).astype(float)
    (exact,) = run("Conv", x.view(S8) - 7.0, centered, **attributes)
    (actual,) = run("ConvInteger", x.view(S8), w.view(S8), S8(7), zeros, **attributes)
    assert_close(actual, exact.astype(np.int32))


@pytest.mark.parametrize("seed", range(4))
def test_scaled_products(seed):
    a, b, zeros = codes(U8, 19, 40), codes(U8, 40, 70), codes(U8, 70)
    left, right, output = affine(U8, 0.02, 3), (scales(70), zeros), affine(U8, 0.4, -9)
    flips = {"transA": seed % 2, "transB": seed // 2, "alpha": 0.7, **MICROSOFT}
    bias = codes(np.int16, *[(70,), (19, 1), (19, 70), ()][seed]).astype(np.int32)
    gemm = [a.T.copy() if seed % 2 else a, *left, b.T.copy() if seed // 2 else b, *right, bias]
    check("QGemm", *gemm, **flips)
    check("QGemm", *gemm, *output, **flips)
    a = codes(U8, seed + 1, 19, 40)
    check("QLinearMatMul", a, *left, b, *right, *output)
    check("MatMulIntegerToFloat", a, b, left[0], right[0], left[1], zeros, noise(70), **MICROSOFT)
    check("DynamicQuantizeMatMul", noise(seed + 1, 3, 40), b, *right, noise(70), **MICROSOFT)


@pytest.mark.parametrize("zeros", [None, "packed", "float"])
@pytest.mark.parametrize("bits", [2, 4, 8])
def test_weights_of_a_few_bits(bits, zeros):
    n, k, blocks = 37, 75, 3
    a, b, scale = noise(3, 3, k), codes(U8, n, blocks, 4 * bits), scales(n, blocks)

    def unpack(packed):
        fields = packed[..., None] >> np.arange(0, 8, bits) & 2**bits - 1
        return fields.reshape(*packed.shape[:-1], -1)

    zero = {"packed": codes(U8, n, -(-blocks * bits // 8)), "float": noise(n, blocks)}.get(zeros)
    offsets = np.full((n, blocks), 2 ** (bits - 1)) if zero is None else zero
    offsets = unpack(zero) if zeros == "packed" else offsets
    options = {"K": k, "N": n, "bits": bits, "block_size": 32, **MICROSOFT}
    for groups in (None, np.arange(k, dtype=np.int32) % blocks):
        block = np.arange(k) // 32 if groups is None else groups
        weights = (unpack(b).reshape(n, -1)[:, :k] - offsets[:, block]) * scale[:, block]
        (y,) = run("MatMulNBits", a, b, scale, zero, groups, noise(n), **options)
        assert_close(y, F32(a @ weights.T + noise(n)))
    if zeros != "float" or bits == 4:
        check("MatMulNBits", a, b, scale, zero, **options)
    (y,) = run("MatMulNBits", a, b[:0], scale[:0], None, None, noise(n), **options)
    assert_close(y, np.broadcast_to(noise(n), (3, 3, n)))


@pytest.mark.parametrize("quant_type", [0, 1])
def test_bnb4_weights(quant_type):
    options = {"K": 45, "N": 19, "block_size": 16, "quant_type": quant_type, **MICROSOFT}
    weights = codes(U8, 428), scales(54)
    check("MatMulBnb4", noise(2, 3, 45), *weights, **options)
    (transposed,) = run("MatMulBnb4", np.eye(45, dtype=F32), *weights, **options)
    (y,) = run("MatMulBnb4", noise(3, 19), *weights, transB=0, **options)
    assert_close(y, noise(3, 19) @ transposed.T)


@pytest.mark.parametrize("has_zeros", [False, True])
def test_gathering_blocks(has_zeros):
    def gather(data, scale, zeros, **attributes):
        inputs = data, np.array([[0, -1], [4, 2]]), scale, zeros if has_zeros else None
        check("GatherBlockQuantized", *inputs, block_size=16, **attributes, **MICROSOFT)

    for bits in (2, 4, 8):
        gather(codes(U8, 9, 6 * bits), scales(9, 3), codes(U8, 9, -(-3 * bits // 8)), bits=bits)
    for dtype in (ml_dtypes.int4, ml_dtypes.uint4):
        gather(codes(dtype, 9, 40), scales(9, 3), codes(dtype, 9, 3))
        for axis in range(3):
            gather(codes(dtype, 5, 20, 6), scales(5, 2, 6), codes(dtype, 5, 2, 6), gather_axis=axis)


def test_gathering_blocks_out_of_range_gives_zeros():
    inputs = codes(U8, 3, 64), np.array([3, -4, -(2**63)]), scales(3, 1)
    assert_close(run("GatherBlockQuantized", *inputs, **MICROSOFT)[0], np.zeros((3, 128), F32))


@pytest.mark.parametrize("dtype", [U8, S8])
def test_qlinear_operators(dtype):
    x = codes(dtype, 2, 9, 31, 37), *affine(dtype, 0.0317, 3)
    output, unit = affine(dtype, 0.0473, -6), affine(dtype, 1 / 256, -128)
    for shape in [(2, 9, 31, 37), (9, 1, 1), (37,), ()]:
        y = codes(dtype, *shape[::-1]).reshape(shape), *affine(dtype, 0.0129, 41)
        check_but_for_ties("QLinearAdd", *x, *y, *output)
        check_but_for_ties("QLinearMul", *y, *x, *output)
        check_but_for_ties("QLinearWhere", noise(31, 1) > 0, *x, *y, *output)
    check_but_for_ties("QLinearSigmoid", *x, *unit)
    check_but_for_ties("QLinearLeakyRelu", *x[:2], None, *output, alpha=0.2)
    other = codes(dtype, 2, 9, 3, 37), *output
    check_but_for_ties("QLinearConcat", *output, *x, *other, *x, axis=-2)
    check_but_for_ties("QLinearSoftmax", *x, *unit, axis=1, softmax_opset=13)
    small = codes(dtype, 50, 3, 4), *x[1:]
    check_but_for_ties("QLinearSoftmax", *small, *unit, axis=1, softmax_opset=11)
    for last in (0, 1):
        fine = affine(dtype, 0.00213, 1)
        check_but_for_ties("QLinearGlobalAveragePool", *x, *fine, channels_last=last)
        window = {"kernel_shape": [3, 2], "strides": [2, 1], "pads": [1, 0, 1, 1]}
        window |= {"channels_last": last, "count_include_pad": last}
        check_but_for_ties("QLinearAveragePool", *x, *output, **window)


@pytest.mark.parametrize("word", [TensorProto.UINT8, TensorProto.UINT32])
@pytest.mark.parametrize(("radix", "group"), [(2, 1), (256, 1), (3, 5), (3, 39), (200, 7)])
def test_unpack_undoes_pack(radix, group, word):
    x = (codes(U8, 2, 83, 3).astype(int) % radix).astype(U8)
    options = {"radix": radix, "group_size": group, "axis": 1, "opset": 29}
    check("Pack", x, output_type=word, oracle=run_reference, **options)
    (packed,) = run("Pack", x, output_type=word, **options)
    assert_close(run("Unpack", packed, np.int64(83), **options)[0], x)


GGUF_BLOCKS = """
    q1_0:128:18 q2_0:64:18 q4_0:32:18 q4_1:32:20 q5_0:32:22 q5_1:32:24 q8_0:32:34 q8_1:32:36
    q2_k:256:84 q3_k:256:110 q4_k:256:144 q5_k:256:176 q6_k:256:210 q8_k:256:292 iq4_nl:32:18
    iq4_xs:256:136 tq1_0:256:54 tq2_0:256:66 mxfp4:32:17 nvfp4:64:36
"""


@pytest.mark.parametrize("block", GGUF_BLOCKS.split())
def test_gguf_blocks_decode_exactly(block):
    name, elements, size = block.split(":")
    options = {"format": f"gguf:{name}", "shape": [40, int(elements)], "opset": 29}
    x = codes(U8, 40 * int(size))
    with np.errstate(all="ignore"):
        (expected,) = run_reference(*single("DequantizePacked", x, **options))
    np.testing.assert_array_equal(run("DequantizePacked", x, **options)[0], expected)


ONE, MATRIX, IMAGE = (np.array(0.1, F32), np.array(3, U8)), codes(U8, 4, 4), codes(U8, 1, 2, 4, 4)
BIAS, NBITS = np.arange(4, dtype=np.int32), {"K": 4, "N": 4, "block_size": 16, **MICROSOFT}
FILTERS, COLUMNS = codes(U8, 4, 2, 3, 3), (scales(4), codes(U8, 4))
EXAMPLES = {
    "QuantizeLinear": ([noise(4, 4), scales(4, 2), codes(U8, 4, 2)], {"block_size": 2}),
    "DequantizeLinear": ([MATRIX, *COLUMNS], MICROSOFT),
    "QLinearMatMul": ([MATRIX, *COLUMNS, MATRIX, *COLUMNS, *ONE], {}),
    "QLinearConv": ([IMAGE, *ONE, FILTERS, *COLUMNS, *ONE, BIAS], {"pads": [1] * 4}),
    "QGemm": ([MATRIX, *ONE, MATRIX, *COLUMNS, BIAS, *ONE], {"transA": 1, **MICROSOFT}),
    "DynamicQuantizeMatMul": ([noise(4, 4), MATRIX, *COLUMNS, noise(4)], MICROSOFT),
    "MatMulNBits": ([noise(3, 4), codes(U8, 4, 1, 8), *COLUMNS, BIAS * 0, noise(4)], NBITS),
    "MatMulBnb4": ([noise(3, 4), codes(U8, 8), scales(1)], {"quant_type": 1, **NBITS}),
    "GatherBlockQuantized": ([MATRIX, BIAS, scales(4, 1), codes(U8, 4, 1)], MICROSOFT),
    "QLinearAdd": ([MATRIX, *ONE, IMAGE, *ONE, *ONE], MICROSOFT),
    "QLinearWhere": ([MATRIX > 9, MATRIX, *ONE, IMAGE, *ONE, *ONE], MICROSOFT),
    "QLinearConcat": ([*ONE, MATRIX, *ONE, MATRIX, *ONE], {"axis": 1, **MICROSOFT}),
    "QLinearGlobalAveragePool": ([IMAGE, *ONE, *ONE], {"channels_last": 1, **MICROSOFT}),
    "QLinearSoftmax": ([IMAGE, *ONE, *ONE], {"softmax_opset": 13, **MICROSOFT}),
    "Pack": ([MATRIX % 8], {"bits": 3, "opset": 29}),
    "Unpack": ([MATRIX, np.array(10)], {"bits": 3, "opset": 29}),
}


@pytest.mark.parametrize("op", EXAMPLES)
def test_spoiled_inputs_run_or_are_refused(op):
    inputs, attributes = EXAMPLES[op]
    device = Device(threads=1, memory_limit=1 << 26)
    run(op, *inputs, **attributes)
    for index, x in enumerate(inputs):
        for spoiled in spoil(x.astype(np.int64) if x.dtype.kind in "iub" else x):
            spoiled = spoiled if spoiled.dtype == bool else spoiled.astype(x.dtype)
            changed = [*inputs[:index], spoiled, *inputs[index + 1 :]]
            model, feeds = model_of(op, *changed, **attributes)
            try:
                Session(model, device).run(feeds)
            except Error as error:
                assert error.status != "FRL_INTERNAL", error


@pytest.mark.parametrize(
    ("message", "op", "changes"),
    [
        ("axis 1 of .* needs", "QuantizeLinear", {"block_size": 4}),
        ("quantized type is int8", "QuantizeLinear", {"output_dtype": TensorProto.INT8}),
        ("precision float64", "QuantizeLinear", {"precision": TensorProto.DOUBLE}),
        ("does not fit the weights", "QLinearConv", {"group": 2}),
        ("3 bits", "MatMulNBits", {"bits": 3}),
        ("weight_prepacked", "MatMulNBits", {"weight_prepacked": 1}),
        ("power of two", "MatMulNBits", {"block_size": 24}),
        ("N and K", "MatMulBnb4", {"N": 2**40, "K": 2**40}),
        ("is not below 4", "Pack", {"bits": 2}),
        ("either bits", "Pack", {"radix": 3}),
        ("int64", "Pack", {"bits": None, "radix": 2, "group_size": 2**62}),
        ("10 codes", "Unpack", {"bits": 4}),
    ],
)
def test_bad_attributes_are_named(message, op, changes):
    inputs, attributes = EXAMPLES[op]
    with pytest.raises(Error, match=message):
        run(op, *inputs, **attributes | changes)


def test_codebook_formats_are_refused_by_name():
    with pytest.raises(Error, match="gguf:iq2_xxs") as failure:
        run("DequantizePacked", codes(U8, 66), format="gguf:iq2_xxs", shape=[256], opset=29)
    assert failure.value.status == "FRL_UNSUPPORTED"
