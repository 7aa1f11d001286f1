"""Element-wise operators and their chains run as one tuned step, in any type and layout."""

import numpy as np
import pytest
from capi import ON_GPU, Error, Session
from graphs import Builder, assert_close, run_onnxruntime
from onnx import TensorProto, helper

pytestmark = pytest.mark.skipif(ON_GPU, reason="the GPU takes fewer operators whole")

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
TYPES = ["float32", "float64", "float16", "bool", *INTEGERS]
EDGES = [0, -0.0, 1, -1, 0.5, 2.5, np.nan, np.inf, -np.inf, 300, -3e4]


def code_of(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def draw(random, dtype, *shape):
    if np.dtype(dtype).kind == "f":
        return np.asarray(random.standard_normal(shape) * 2, dtype)
    if dtype == "bool":
        return np.asarray(random.integers(0, 2, shape), dtype)
    return np.asarray(random.integers(-100, 100, shape) * 2 + 1).astype(dtype)


def with_edges(random, dtype, *shape):
    x = draw(random, dtype, *shape)
    if x.dtype.kind != "b":
        ends = EDGES if x.dtype.kind == "f" else [np.iinfo(dtype).min + 1, np.iinfo(dtype).max]
        x.flat[random.choice(x.size, len(ends), replace=False)] = ends
    return x


def check(engine, g, *outputs, steps=1, tolerance=0.0, threads=()):
    """Against the portable kernels, element by element. Copies do not count as steps."""
    model = g.model(*outputs)
    session = engine.session(model, 1)
    results = session.run(g.feeds)
    for actual, expected in zip(results, Session(model, reference=True).run(g.feeds), strict=True):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if tolerance and actual.dtype.kind == "f":
            np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)
        else:
            np.testing.assert_array_equal(actual, expected)
    for count in threads:
        for again, first in zip(engine.session(model, count).run(g.feeds), results, strict=True):
            assert again.tobytes() == first.tobytes()
    kernels = [step["kernel"] for step in session.steps(g.feeds) if step["op"] != "Copy"]
    assert kernels == ["pointwise"] * (len(outputs) * steps)
    return results


FUNCTIONS = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Celu Cos Cosh Elu Erf Exp Floor HardSigmoid
    HardSwish IsInf IsNaN LeakyRelu Log Mish Neg Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin
    Sinh Softplus Softsign Sqrt Tan Tanh ThresholdedRelu""".split()


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-6), ("float64", 0)])
def test_every_function_has_a_tuned_step(engine, dtype, tolerance):
    g = Builder()
    x = g.input(with_edges(np.random.default_rng(0), dtype, 3, 411))
    check(engine, g, *(getattr(g, op)(x) for op in FUNCTIONS), tolerance=tolerance)


@pytest.mark.parametrize("dtype", ["float32", "float64", *INTEGERS])
def test_arithmetic_and_comparisons_are_exact(engine, dtype):
    random, g = np.random.default_rng(0), Builder()
    x, y = (g.input(with_edges(random, dtype, *shape)) for shape in [(5, 3, 67), (3, 67)])
    ops = "Add Sub Mul Div Mod Min Max Equal Less LessOrEqual Greater GreaterOrEqual".split()
    if dtype in INTEGERS:
        ops += ["BitwiseAnd", "BitwiseOr", "BitwiseXor"]
    operands = [(x, y), (x, np.array(4, dtype)), (np.array([3], dtype), y)]
    outputs = [getattr(g, op)(*pair) for op in ops for pair in operands]
    check(engine, g, *outputs, g.Max(x, y, np.array(2, dtype), g.Abs(x)), g.Min(x))


@pytest.mark.parametrize("source", TYPES)
def test_casts_round_saturate_and_wrap_as_the_portable_ones(engine, source):
    g = Builder()
    x = g.input(with_edges(np.random.default_rng(0), source, 3, 211))
    check(engine, g, *(g.Cast(x, to=code_of(to)) for to in TYPES))


@pytest.mark.parametrize("half", [TensorProto.FLOAT16, TensorProto.BFLOAT16])
def test_a_cast_to_a_half_type_rounds_inside_a_chain(engine, half):
    g = Builder()
    x = g.input(draw(np.random.default_rng(0), "float32", 700))
    (lost,) = check(engine, g, g.Sub(x, g.Cast(g.Cast(x, to=half), to=TensorProto.FLOAT)))
    assert np.count_nonzero(lost) > 690


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64"])
def test_powers_with_known_exponents(engine, dtype):
    g = Builder()
    x = g.input(with_edges(np.random.default_rng(0), dtype, 300))
    exponents = [np.int64(n) for n in (0, 1, 2, 3, 7, 9, -1, -2)] + [0.5, -0.5, 1.7, -0.3, 3.5, 4.0]
    check(engine, g, *(g.Pow(x, exponent) for exponent in exponents), tolerance=1e-6)


def test_tanh_of_doubles_is_right_to_its_last_digits(engine):
    random, g = np.random.default_rng(0), Builder()
    x = np.append(random.standard_normal(4000) * 10 ** random.uniform(-9, 3, 4000), EDGES)
    (y,) = check(engine, g, g.Tanh(g.input(x)))
    np.testing.assert_allclose(y, np.tanh(x), rtol=1e-15, atol=0)
    np.testing.assert_array_equal(np.signbit(y[x == 0]), [False, True])


def test_a_remainder_of_floats_is_exact(engine):
    random, g = np.random.default_rng(0), Builder()
    x, y = (random.normal(size=(2, 9000)) * 10 ** random.uniform(-6, 6, (2, 9000))).astype(
        "float32"
    )
    x[:999] = y[:999] * random.integers(-(2**24), 2**24, 999)
    x[-121:], y[-121:] = np.repeat(EDGES, 11), np.tile(EDGES, 11)
    (rest,) = check(engine, g, g.Mod(g.input(x), g.input(y), fmod=1))
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(rest, np.fmod(x, y))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_a_shift_takes_any_distance(engine, dtype):
    random, g = np.random.default_rng(0), Builder()
    x = g.input(with_edges(random, dtype, 700))
    distances = g.input(random.integers(-3, 70, 700).astype(dtype))
    check(engine, g, *(g.BitShift(x, distances, direction=side) for side in ("LEFT", "RIGHT")))


def test_large_angles_keep_their_precision(engine):
    random, g = np.random.default_rng(0), Builder()
    angles = (random.standard_normal(4000) * 10 ** random.uniform(2, 9, 4000)).astype(np.float32)
    x = g.input(angles)
    sines, cosines = check(engine, g, g.Sin(x), g.Cos(x), tolerance=3e-7)
    np.testing.assert_allclose(sines, np.sin(angles.astype(np.float64)), rtol=0, atol=2e-7)
    np.testing.assert_allclose(cosines, np.cos(angles.astype(np.float64)), rtol=0, atol=2e-7)


def laid_out(random, g, dtype, shape):
    """A constant, or a view of an input that is broadcast, transposed, or sliced with a step."""
    shape = [size if random.random() < 0.7 else 1 for size in shape]
    kind, axis = random.integers(4), random.integers(len(shape))
    if kind == 0:
        return g.weight(draw(random, dtype, *shape[axis:]))
    if kind == 1:
        order = random.permutation(len(shape))
        x = g.input(draw(random, dtype, *np.array(shape)[order]))
        return g.Transpose(x, perm=np.argsort(order).tolist())
    if kind == 2:
        step, size = random.choice([1, 2, -1]), shape[axis]
        shape[axis] = 2 * size + 2
        first = size + 1 if step < 0 else 1
        bounds = [first, first + step * size, axis, step]
        return g.Slice(g.input(draw(random, dtype, *shape)), *np.array(bounds)[:, None])
    return g.input(draw(random, dtype, *shape))


SHAPES = [(9, 700, 3), (3, 16, 7, 7), (2, 37, 1100), (40, 5, 2, 2, 2), (3, 130, 300), (2, 3, 5)]


@pytest.mark.parametrize("seed", range(36))
def test_a_chain_takes_operands_as_they_lie(engine, seed):
    random, g = np.random.default_rng(seed), Builder()
    shape, dtype = SHAPES[seed % len(SHAPES)], random.choice(["float32"] * 3 + INTEGERS[1::3])
    x = g.input(draw(random, dtype, *shape[::-1]))
    a, b, c, d = (laid_out(random, g, dtype, shape) for _ in range(4))
    y = g.Add(g.Mul(g.Transpose(x), a), g.Max(b, c))
    y = g.Where(g.Xor(g.Less(y, d), laid_out(random, g, "bool", shape)), y, g.Sub(d, y))
    check(engine, g, g.Cast(y, to=TensorProto.DOUBLE), threads=[3])


@pytest.mark.parametrize("shape", [(9, 24), (2, 5, 301), (2, 96, 14, 14), (1, 3, 4, 5, 6)])
@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("constant", [False, True])
def test_batch_norm_and_relu_are_one_step(engine, shape, channels_last, constant):
    random, g = np.random.default_rng(0), Builder()
    order = [0, *range(2, len(shape)), 1] if channels_last else list(range(len(shape)))
    x = g.input(draw(random, "float32", *np.array(shape)[order]))
    figures = [draw(random, "float32", shape[1]) for _ in range(4)]
    figures[3] = np.abs(figures[3]) + 0.5
    figures = figures if constant else [g.input(figure) for figure in figures]
    y = g.BatchNormalization(g.Transpose(x, perm=np.argsort(order).tolist()), *figures)
    y = g.Transpose(g.Relu(y), perm=order)
    (result,) = check(engine, g, y, tolerance=4e-6)
    assert_close(result, run_onnxruntime(g.model(y), g.feeds)[0], 1e-6)
    assert len(engine.session(g.model(y)).steps(g.feeds)) == 1


def test_a_value_that_is_read_twice_stays_inside_its_chain(engine):
    random, g = np.random.default_rng(0), Builder()
    x, spread = g.input(draw(random, "float32", 1, 48, 3001)), draw(random, "float32", 1, 48, 1)
    x = g.Div(x, g.Sqrt(g.Add(g.Abs(g.input(spread)), 1.0)))
    y = g.Add(x, g.Mul(g.Reciprocal(spread), g.Pow(g.Sin(g.Mul(spread, x)), 2.0)))
    check(engine, g, y, tolerance=2e-6, threads=[2, 5])


def test_a_chain_that_is_too_long_goes_on_in_another(engine):
    random, g = np.random.default_rng(0), Builder()
    total = g.input(draw(random, "int32", 50, 30))
    for _ in range(40):
        total = g.Sub(g.input(draw(random, "int32", 30)), total)
    check(engine, g, total, steps=2)


@pytest.mark.parametrize("op", ["Div", "Mod"])
def test_a_chain_reports_a_division_by_zero(engine, op):
    g = Builder()
    x = g.input(np.arange(100_000, dtype=np.int32))
    model = g.model(getattr(g, op)(x, g.Sub(x, np.int32(99_999))))
    with pytest.raises(Error, match="an integer is divided by zero"):
        engine.session(model).run(g.feeds)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (lambda g, x: g.Add(x, g.Cast(x, to=TensorProto.INT32)), "is int32, but"),
        (lambda g, x: g.Sin(g.Cast(x, to=TensorProto.INT32)), "int32 are not supported"),
        (lambda g, x: g.Clip(g.Sin(x), x), "must be one number"),
        (lambda g, x: g.PRelu(g.Sin(x), np.ones((2, 4, 6), np.float32)), "does not broadcast"),
        (lambda g, x: g.BatchNormalization(g.Sin(x), *np.ones((4, 4), np.float32)), "must be"),
    ],
)
def test_a_chain_refuses_what_its_operators_refuse(wrong, message):
    g = Builder()
    model = g.model(wrong(g, g.input(np.ones((4, 6), np.float32))))
    with pytest.raises(Error, match=message):
        Session(model).run(g.feeds)


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize(("packed", "rotated"), [(False, 40), (False, 26), (True, 26)])
def test_rotary_embedding_takes_heads_as_they_lie(engine, interleaved, packed, rotated):
    random, g = np.random.default_rng(0), Builder(opset=23)
    x = g.input(draw(random, "float32", 2, 50, 3 * 6 * 40))
    x = g.Split(x, axis=2, num_outputs=3, outputs=3)[1]
    if not packed:
        x = g.Transpose(g.Reshape(x, np.array([2, 50, 6, 40])), perm=[0, 2, 1, 3])
    caches = draw(random, "float32", 2, 64, rotated // 2)
    positions = g.input(random.integers(0, 64, (2, 50)))
    y = g.RotaryEmbedding(
        x, *caches, positions, interleaved=interleaved, num_heads=6, rotary_embedding_dim=rotated
    )
    model = g.model(y if packed else g.Transpose(y, perm=[0, 2, 1, 3]))
    session = engine.session(model, 3)
    (result,) = session.run(g.feeds)
    assert_close(result, run_onnxruntime(model, g.feeds)[0], 1e-6)
    assert result.tobytes() == engine.session(model, 1).run(g.feeds)[0].tobytes()
    assert [step["kernel"] for step in session.steps(g.feeds)] == ["rotary"]
    g.feeds[positions][1, 7] = 64
    with pytest.raises(Error, match=r"position 64 is out of range.*limit the context to 64"):
        session.run(g.feeds)


def test_a_chain_between_convolutions_runs_in_bands(engine):
    random, g = np.random.default_rng(0), Builder()
    x = g.Conv(
        g.input(draw(random, "float32", 2, 3, 130, 70)), draw(random, "float32", 40, 3, 1, 1)
    )
    figures = np.abs(draw(random, "float32", 4, 40)) + 1
    x = g.Mish(g.BatchNormalization(g.PRelu(x, figures[0, :, None, None]), *figures))
    x = g.Mul(x, g.input(draw(random, "float32", 2, 40, 1, 1)))
    model = g.model(g.Conv(x, draw(random, "float32", 4, 40, 1, 1)))
    (result,) = engine.session(model, 1).run(g.feeds)
    assert_close(result, run_onnxruntime(model, g.feeds)[0])
    assert result.tobytes() == engine.session(model, 2).run(g.feeds)[0].tobytes()
    assert [step["kernel"] for step in engine.session(model).steps(g.feeds)].count("pointwise") == 1


def random_node(random, g, dtype, x, y, z):
    number, other = draw(random, dtype), random.choice(TYPES[:2] + TYPES[3:])
    return random.choice(
        [
            lambda: getattr(g, random.choice(["Add", "Sub", "Mul", "Min", "Max"]))(x, y),
            lambda: getattr(g, random.choice(["Add", "Sub", "Mul"]))(x, number),
            lambda: getattr(g, random.choice(["Add", "Sub"]))(number, g.Mul(x, number)),
            lambda: g.Clip(g.Add(g.Mul(x, y), z), np.array(1, dtype), np.array(50, dtype)),
            lambda: g.Where(g.Or(g.Greater(x, y), g.Equal(y, z)), z, x),
            lambda: g.Cast(g.Cast(x, to=code_of(other)), to=code_of(dtype)),
            lambda: g.Div(x, np.array(random.choice([2, 3]), dtype)),
        ]
    )()


@pytest.mark.parametrize("seed", range(48))
def test_joining_nodes_changes_no_result(engine, seed):
    random, g = np.random.default_rng(seed), Builder()
    shape = SHAPES[seed % len(SHAPES)]
    dtype = random.choice(["float32"] * 5 + ["float64", *INTEGERS])
    values = [laid_out(random, g, dtype, shape) for _ in range(6)]
    for _ in range(random.integers(1, 40)):
        values.append(random_node(random, g, dtype, *map(str, random.choice(values[-6:], 3))))
    model = g.model(values[-1])
    session = engine.session(model)
    np.testing.assert_array_equal(
        session.run(g.feeds)[0], Session(model, reference=True).run(g.feeds)[0]
    )
    assert all(step["kernel"] != "portable" for step in session.steps(g.feeds))
