"""Element-wise operators: what the node tests leave out."""

import numpy as np
import pytest
from capi import Device, Error, Session
from graphs import Builder, assert_close, assert_matches_onnxruntime
from onnx import TensorProto

INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]
LOWEST = np.iinfo(np.int64).min
EXACT = {
    "Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Min": np.minimum, "Max": np.maximum,
    "Equal": np.equal, "Less": np.less, "GreaterOrEqual": np.greater_equal,
}  # fmt: skip


def run(op, *inputs, opset=28, threads=1, **attributes):
    g = Builder(opset)
    output = getattr(g, op)(*(None if x is None else g.input(x) for x in inputs), **attributes)
    return Session(g.model(output), Device(threads=threads), reference=True).run(g.feeds)[0]


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, np.asarray(expected), strict=True)


def normal(shape, dtype=np.float32, seed=0):
    return np.asarray(np.random.default_rng(seed).normal(size=shape), dtype)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((), ()),
        ((), (3,)),
        ((0, 3), (1,)),
        ((5, 1), (1, 259)),
        ((2, 1, 3, 1), (4, 1, 5)),
        ((130, 517), (517,)),
        ((70001,), ()),
    ],
)
def test_broadcasting_is_exact_across_blocks_and_threads(left, right, dtype):
    x, y = normal(left, dtype), normal(right, dtype, seed=1)
    for op, function in (EXACT | {"Div": np.divide}).items():
        with np.errstate(all="ignore"):
            assert_same(run(op, x, y, threads=3), function(x, y))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_are_exact_and_wrap_at_the_ends_of_their_range(dtype):
    limits = np.iinfo(dtype)
    y = np.array([limits.min, limits.min + 1, 0, 1, 7, limits.max - 1, limits.max], dtype)
    x = y[:, None]
    for op, function in (EXACT | {"BitwiseXor": np.bitwise_xor}).items():
        assert_same(run(op, x, y), function(x, y))
    assert_same(run("Mod", x, y[y != 0]), np.mod(x, y[y != 0]))
    assert_same(run("Mod", x, y[y != 0], fmod=1), np.fmod(x, y[y != 0]))
    assert_same(run("BitShift", x, y, direction="LEFT"), x << y)
    assert_same(run("BitShift", x, y, direction="RIGHT"), x >> y)
    assert_same(run("Abs", y), np.abs(y))
    assert_same(run("Sign", y), np.sign(y))
    assert_same(run("Clip", y, y[1], y[-2]), np.clip(y, y[1], y[-2]))


def test_the_lowest_integer_divided_by_minus_one_wraps():
    assert_same(run("Div", [LOWEST, -11], [-1, 3]), [LOWEST, -3])
    assert_same(run("Mod", [LOWEST], [-1]), [0])


def test_integer_powers_are_exact():
    assert_same(run("Pow", [3, 2, -1, 1, 0], [39, -1, -3, -5, 0]), [3**39, 0, -1, 1, 1])


@pytest.mark.parametrize("op", ["Min", "Max", "Sum", "Mean"])
def test_any_number_of_inputs_broadcast_together(op):
    inputs = [normal(shape, seed=i) for i, shape in enumerate([(), (1,), (300,), (2, 1)] * 3)]
    expected = getattr(np, op.lower())(np.broadcast_arrays(*inputs), axis=0)
    assert_close(run(op, *inputs), expected)


def test_a_half_precision_mean_does_not_overflow_on_the_way():
    assert_same(run("Mean", *[np.float16([60000])] * 3), np.float16([60000]))


@pytest.mark.parametrize(
    "op",
    [
        "Celu",
        "Elu",
        "Gelu",
        "HardSigmoid",
        "HardSwish",
        "LeakyRelu",
        "Mish",
        "Relu",
        "Selu",
        "Sigmoid",
        "Softplus",
        "Softsign",
        "Swish",
        "Tanh",
    ],
)
def test_activations_stay_finite_for_large_inputs_and_keep_nan(op):
    result = run(op, np.float32([-1e4, -100, 100, 1e4, np.nan]))
    assert np.isfinite(result[:-1]).all()
    assert np.isnan(result[-1])


def test_min_max_and_clip_keep_nan():
    x, y = np.float32([np.nan, 1]), np.float32([1, np.nan])
    assert np.isnan([run("Min", x, y), run("Max", x, y)]).all()
    assert_same(run("Clip", x, np.float32(2), np.float32(3)), np.float32([np.nan, 2]))


@pytest.mark.parametrize("bounds", [{}, {"min": -0.5}, {"max": 0.5}, {"min": 0.0, "max": 1.0}])
def test_clip_takes_attributes_before_opset_11(bounds):
    g = Builder(9)
    assert_matches_onnxruntime(g, g.Clip(g.input(normal((3, 5))), **bounds))


@pytest.mark.parametrize("dtype", [bool, np.float16, np.float32, np.int64, np.complex128, object])
def test_where_takes_any_type(dtype):
    condition = normal((3, 1)) > 0
    x, y = np.arange(300).astype(dtype), np.zeros((), dtype)
    if dtype is object:
        x, y = x.astype(str).astype(object), np.array("", object)
    assert_same(run("Where", condition, x, y), np.where(condition, x, y))


def test_any_byte_but_zero_is_true():
    x, y = np.uint8([2, 2, 0]).view(bool), np.uint8([4, 0, 0]).view(bool)
    assert run("And", x, y).tolist() == [True, False, False]
    assert run("Xor", x, y).tolist() == [False, True, False]
    assert run("Equal", x, y).tolist() == [True, False, True]


def test_a_float_cast_to_an_integer_saturates():
    x = np.float32([np.nan, -np.inf, -1.9, 1.9, 1e30])
    assert_same(run("Cast", x, to=TensorProto.INT8), np.int8([0, -128, -1, 1, 127]))


@pytest.mark.parametrize(
    ("mode", "expected"), [("up", [1, 2, 2]), ("down", [1, 1, 1]), ("nearest", [1, 1, 2])]
)
def test_a_cast_to_a_power_of_two_follows_round_mode(mode, expected):
    result = run("Cast", np.float32([1, 1.25, 1.5]), to=TensorProto.FLOAT8E8M0, round_mode=mode)
    assert result.astype(float).tolist() == expected


def test_strings_are_cast_to_numbers():
    texts = ["3.14", " -1E-5 ", "+INF", "-inf", "NaN", ".5", "7.", "1e99999999999999999999", "0.1"]
    assert_same(run("Cast", texts, to=TensorProto.DOUBLE), [float(text) for text in texts])
    texts = ["9007199254740993", str(LOWEST), "100.5"]
    assert_same(run("Cast", texts, to=TensorProto.INT64), [2**53 + 1, LOWEST, 100])


@pytest.mark.parametrize("text", ["", "-", ".", "1e", "1,5", "0x10", "1\x002", "one", "1" * 500])
def test_a_string_that_is_no_number_is_an_error(text):
    with pytest.raises(Error, match="a number"):
        run("Cast", np.array([text], object), to=TensorProto.FLOAT)


@pytest.mark.parametrize(("opset", "dtype"), [(7, np.float32), (10, bool)])
def test_the_type_of_dropouts_mask_follows_the_opset(opset, dtype):
    g = Builder(opset)
    outputs = g.Dropout(g.input(normal(4)), outputs=2, ratio=0.3)
    result, mask = Session(g.model(*outputs)).run(g.feeds)
    assert_same(result, normal(4))
    assert_same(mask, np.ones(4, dtype))


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("Add", [normal(2), normal(3)], {}, "do not broadcast"),
        ("Add", [normal(2), [1, 2]], {}, "input 1 is int64"),
        ("Sqrt", [[4]], {}, "int64 are not supported"),
        ("Div", [[1, 2], [1, 0]], {}, "divided by zero"),
        ("Mod", [np.uint64([1]), np.uint64([0])], {}, "divided by zero"),
        ("Mod", [[1], [1]], {"fmod": 2}, "not 0 or 1"),
        ("Pow", [[0], [-1]], {}, "divided by zero"),
        ("Pow", [normal(1), ["2"]], {}, "exponent of type string"),
        ("PRelu", [normal(1), normal(2)], {}, "slope"),
        ("SwiGLU", [normal(2), normal(1)], {}, "differ in shape"),
        ("Gelu", [normal(1)], {"approximate": "fast"}, "approximate"),
        ("Clip", [normal(2), None, normal(0)], {}, "max must be one number"),
        ("Where", [[True], normal(1), [1]], {}, "input 2 is int64"),
        ("BitShift", [[1], [1]], {}, "direction"),
        ("Cast", [normal(1)], {}, "names no type"),
        ("BitCast", [normal(1)], {"to": TensorProto.INT64}, "cannot be read as"),
    ],
)
def test_bad_arguments_are_named(op, inputs, attributes, message):
    with pytest.raises(Error, match=message):
        run(op, *inputs, **attributes)
