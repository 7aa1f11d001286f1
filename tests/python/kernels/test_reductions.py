"""Reductions, ranking and norms take their inputs as they lie, and give the reference's answers."""

import numpy as np
import pytest
from capi import ON_GPU, Session
from graphs import Builder, assert_close
from random_layers import ACTIVATIONS, normal, pick

pytestmark = pytest.mark.skipif(ON_GPU, reason="these are the CPU's kernels")

NUMBERS = ["float32", "float64", "int32", "int64"]
REDUCTIONS = ["Sum", "Mean", "Max", "Min", "Prod", "L1", "SumSquare", "L2", "LogSum", "LogSumExp"]


def laid_out(g, array, order):
    """An input that is `array`, with its axes nested in memory as `order` lists them."""
    stored = g.input(np.ascontiguousarray(array.transpose(order)))
    return g.Transpose(stored, perm=np.argsort(order).tolist())


def image(g, array, channels_last):
    return laid_out(g, array, [0, *range(2, array.ndim), 1] if channels_last else range(array.ndim))


def check(engine, g, *outputs, kernels, tolerance=2e-6):
    """Also that threads change no bit, and that nothing is copied before the first kernel."""
    model = g.model(*outputs)
    session = engine.session(model, 1)
    results = session.run(g.feeds)
    expected = Session(model, reference=True).run(g.feeds)
    for actual, wanted in zip(results, expected, strict=True):
        assert_close(actual, wanted, tolerance)
    for again, first in zip(engine.session(model, 3).run(g.feeds), results, strict=True):
        assert again.tobytes() == first.tobytes()
    steps = session.steps(g.feeds)
    assert [step["kernel"] for step in steps if step["op"] != "Copy"] == kernels
    assert steps[0]["op"] != "Copy"
    return results


def random_shape(random):
    shape = [pick(random, 1, 2, 3, 5, 9) for _ in range(random.integers(1, 6))]
    shape[random.integers(len(shape))] = pick(random, 1, 17, 70, 300)
    return shape


def with_ties(random, shape, dtype):
    """Few different values; and among floats, some that are not finite."""
    x = random.integers(-20, 20, shape).astype(dtype)
    if x.dtype.kind == "f":
        x.flat[random.integers(x.size, size=4)] = [np.nan, np.inf, -np.inf, -0.0]
    return x


@pytest.mark.parametrize("kind", REDUCTIONS)
def test_a_reduction_takes_any_axes_in_any_layout(engine, kind):
    random = np.random.default_rng(list(kind.encode()))
    dtypes = NUMBERS[: {"L2": 2, "LogSum": 2, "LogSumExp": 2}.get(kind, 4)]
    for dtype in dtypes * (12 // len(dtypes)):
        g, shape = Builder(), random_shape(random)
        x = (
            random.uniform(0.99, 1.01, shape)
            if "float" in dtype
            else random.integers(1, 1e9, shape)
        )
        x = x * (1 if kind == "LogSum" else random.choice([-1, 1, 1], shape))
        source = laid_out(g, x.astype(dtype), random.permutation(len(shape)))
        axes = np.flatnonzero(random.integers(0, 2, len(shape)))
        flags = {"keepdims": pick(random, 0, 1), "noop_with_empty_axes": pick(random, 0, 1)}
        check(engine, g, getattr(g, f"Reduce{kind}")(source, axes, **flags), kernels=["reduce"])


@pytest.mark.parametrize("shape", [(1 << 20, 1), (1 << 18, 3), (9000, 70), (300, 1100)])
def test_a_long_sum_keeps_its_digits(engine, shape):
    g = Builder()
    x = g.input(np.full(shape, 0.1, np.float32) + np.float32(np.arange(shape[1]) % 5))
    totals = g.ReduceSum(x, np.array([0])), g.ReduceMean(x), g.ReduceLogSumExp(x, np.array([0]))
    check(engine, g, *totals, kernels=["reduce"] * 3)


@pytest.mark.parametrize("channels_last", [False, True])
def test_a_global_average_is_a_reduction(engine, channels_last):
    g = Builder()
    x = image(g, normal(np.random.default_rng(0), 2, 19, 30, 31) + 1, channels_last)
    check(engine, g, g.GlobalAveragePool(x), kernels=["reduce"])


@pytest.mark.parametrize("opset", [11, 21])
def test_softmax_takes_any_axis_in_any_layout(engine, opset):
    random = np.random.default_rng(opset)
    for shape in [[3, 70001], [70001, 2], *(random_shape(random) for _ in range(12))]:
        g, axis = Builder(opset), int(random.integers(len(shape)))
        order = random.permutation(len(shape)) if opset > 11 else range(len(shape))
        x = laid_out(g, normal(random, *shape, scale=3), order)
        outputs = g.Softmax(x, axis=axis), g.LogSoftmax(x, axis=axis)
        check(engine, g, *outputs, kernels=["softmax"] * 2)


def test_softmax_of_doubles_keeps_their_digits(engine):
    random = np.random.default_rng(0)
    for shape in [[3, 7001], [7001, 2], *(random_shape(random) for _ in range(6))]:
        g, axis = Builder(), int(random.integers(len(shape)))
        x = laid_out(g, random.normal(0, 30, shape), random.permutation(len(shape)))
        outputs = g.Softmax(x, axis=axis), g.LogSoftmax(x, axis=axis)
        check(engine, g, *outputs, kernels=["softmax"] * 2, tolerance=1e-14)


@pytest.mark.parametrize("dtype", ["uint8", "int8", "bool"])
def test_bytes_have_tuned_extremes(engine, dtype):
    random = np.random.default_rng(list(dtype.encode()))
    for shape in [[7, 9000], [9000, 7], *(random_shape(random) for _ in range(8))]:
        g, axis = Builder(), int(random.integers(len(shape)))
        x = (
            random.random(shape) < 0.9
            if dtype == "bool"
            else random.normal(0, 30, shape) // 1 % 256
        )
        x = laid_out(g, x.astype("uint8").view(dtype), random.permutation(len(shape)))
        outputs = [g.ReduceMax(x, np.array([axis])), g.ReduceMin(x, np.array([axis]))]
        for op in (g.ArgMax, g.ArgMin) * (dtype != "bool"):
            outputs.append(op(x, axis=axis, select_last_index=pick(random, 0, 1)))
        check(engine, g, *outputs, kernels=(["reduce"] * 2 + ["arg_extreme"] * 2)[: len(outputs)])


@pytest.mark.parametrize("dtype", NUMBERS[:2])
def test_hardmax_marks_the_first_of_the_best(engine, dtype):
    random = np.random.default_rng(list(dtype.encode()))
    for shape in [[7, 9000], [9000, 7], *(random_shape(random) for _ in range(8))]:
        g, axis = Builder(), int(random.integers(len(shape)))
        x = laid_out(g, with_ties(random, shape, dtype), random.permutation(len(shape)))
        check(engine, g, g.Hardmax(x, axis=axis), kernels=["hardmax"], tolerance=0)


def test_an_old_hardmax_breaks_ties_in_the_order_of_its_axes(engine):
    g = Builder(11)
    x = laid_out(g, np.random.default_rng(0).integers(0, 3, (9, 5, 6)).astype("float32"), [0, 2, 1])
    model = g.model(g.Hardmax(x))
    assert_close(
        engine.session(model).run(g.feeds)[0], Session(model, reference=True).run(g.feeds)[0]
    )


def test_log_softmax_keeps_the_digits_of_a_sure_class(engine):
    g = Builder()
    y = g.LogSoftmax(g.input(np.float32([[30] + [0] * 19])))
    (result,) = check(engine, g, y, kernels=["softmax"])
    assert result[0, 0] == pytest.approx(-19 * np.exp(-30), rel=1e-5, abs=0)


@pytest.mark.parametrize("dtype", [*NUMBERS, "uint32"])
def test_ranking_breaks_ties_as_the_reference_does(engine, dtype):
    random = np.random.default_rng(list(dtype.encode()))
    for shape in [[7, 9000], *(random_shape(random) for _ in range(10))]:
        g, axis = Builder(), int(pick(random, np.argmax(shape), random.integers(len(shape))))
        x = laid_out(g, with_ties(random, shape, dtype), random.permutation(len(shape)))
        k = np.array([min(shape[axis], pick(random, 1, 3, 16, 17, 100, 9000))])
        flags = {"keepdims": pick(random, 0, 1), "select_last_index": pick(random, 0, 1)}
        outputs = [op(x, axis=axis, **flags) for op in (g.ArgMax, g.ArgMin)]
        outputs += g.TopK(x, k, axis=axis, largest=pick(random, 0, 1), outputs=2)
        check(engine, g, *outputs, kernels=["arg_extreme"] * 2 + ["top_k"], tolerance=0)


@pytest.mark.parametrize("k", [5, 40, 700])
def test_top_k_of_a_line_that_keeps_rising(engine, k):
    g = Builder()
    x = g.input(np.arange(5000, dtype=np.float32) // 3)
    check(engine, g, *g.TopK(x, np.array([k]), outputs=2), kernels=["top_k"], tolerance=0)


@pytest.mark.parametrize("dtype", NUMBERS)
def test_a_running_total_takes_any_axis_and_direction(engine, dtype):
    random = np.random.default_rng(list(dtype.encode()))
    for case in range(8):
        g, shape = Builder(), random_shape(random)
        x = laid_out(g, with_ties(random, shape, dtype), random.permutation(len(shape)))
        axis = np.array(random.integers(len(shape)))
        y = g.CumSum(x, axis, exclusive=case % 2, reverse=case // 2 % 2)
        check(engine, g, y, kernels=["running_total"], tolerance=0)


def test_norms_without_weights_take_any_axes(engine):
    random = np.random.default_rng(0)
    for _ in range(12):
        g, shape = Builder(), [pick(random, 2, 5, 70), 3, pick(random, 4, 300)]
        x = laid_out(g, normal(random, *shape) + 1, random.permutation(3))
        unit = g.LpNormalization(x, axis=pick(random, 0, 1, 2), p=pick(random, 1, 2))
        standard = g.MeanVarianceNormalization(x, axes=pick(random, [2], [0, 2], [0, 1], [1, 2]))
        check(engine, g, unit, standard, kernels=["unit_length", "layer_norm"])


def spelled_out_norm(g, x, axes):
    centered = g.Sub(x, g.ReduceMean(x, np.array(axes)))
    variance = g.ReduceMean(g.Mul(centered, centered), np.array(axes))
    return g.Div(centered, g.Sqrt(g.Add(variance, 1e-5)))


def exported_group_norm(g, x, groups, restored):
    ones = np.ones(groups, np.float32)
    grouped = g.Reshape(x, np.array([0, groups, -1]))
    return g.Reshape(g.InstanceNormalization(grouped, ones, 0 * ones), restored)


IMAGES = [(1, 24, 60, 50), (3, 12, 5, 3), (2, 1100, 7), (1, 6, 9000), (4, 6, 3, 4, 5)]


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("form", ["instance", "group", "per group", "shape", "constant"])
def test_a_group_norm_is_one_kernel_with_its_activation(engine, form, channels_last):
    random = np.random.default_rng(list(form.encode()))
    for shape in IMAGES:
        g, channels = Builder(18 if form == "per group" else 21), shape[1]
        x, groups = image(g, normal(random, *shape), channels_last), pick(random, 1, 2, channels)
        weights = [normal(random, groups if form == "per group" else channels) for _ in range(2)]
        if form == "instance":
            y = g.InstanceNormalization(x, *weights)
        elif "group" in form:
            y = g.GroupNormalization(x, *weights, num_groups=groups)
        else:
            y = exported_group_norm(
                g, x, groups, g.Shape(x) if form == "shape" else np.array(shape)
            )
            scale, bias = (weight.reshape(-1, *[1] * (len(shape) - 2)) for weight in weights)
            y = g.Add(g.Mul(y, scale), bias)
        y = ACTIVATIONS[pick(random, "relu", "swish", "gelu_torchscript")](g, y)
        check(engine, g, y, kernels=["group_norm"])


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("axes", ["channels", "pixels", "all"])
def test_a_spelled_out_norm_takes_any_axes_and_weights_made_in_the_run(engine, axes, channels_last):
    random = np.random.default_rng(0)
    for shape in IMAGES:
        g, pixels = Builder(), list(range(2 - len(shape), 0))
        x = g.Add(*(image(g, normal(random, *shape), channels_last) for _ in range(2)))
        y = spelled_out_norm(g, x, {"channels": [1], "pixels": pixels, "all": [1, *pixels]}[axes])
        scale, bias = (
            g.input(normal(random, n, shape[1], *[1] * len(pixels))) for n in (shape[0], 1)
        )
        check(engine, g, g.Add(g.Mul(scale, y), bias), kernels=["layer_norm"], tolerance=1e-5)


@pytest.mark.parametrize("op", ["LayerNormalization", "RMSNormalization"])
@pytest.mark.parametrize("axis", [0, -2, 2])
def test_a_layer_norm_spans_all_axes_from_its_own(engine, op, axis):
    random, g = np.random.default_rng(0), Builder(23)
    x = normal(random, 5, 40, 130)
    y = getattr(g, op)(g.input(x), normal(random, *x.shape[axis:]), axis=axis)
    check(engine, g, y, kernels=["layer_norm"])


@pytest.mark.parametrize("channels_last", [False, True])
def test_a_norm_is_right_under_a_large_mean(engine, channels_last):
    """The mean is a float32, as the input is: it may be off by half a step, which is 2^-11."""
    random, g = np.random.default_rng(0), Builder()
    x = image(g, normal(random, 1, 8, 200, 200) + 10000, channels_last)
    y = g.InstanceNormalization(x, np.ones(8, np.float32), np.zeros(8, np.float32))
    check(engine, g, y, kernels=["group_norm"], tolerance=2**-11 / 4)


@pytest.mark.parametrize(("groups", "restored"), [(4, (1, 6, 4)), (2, (1, 4, 6)), (2, (6, 4))])
def test_reshapes_that_make_no_group_norm_run_as_written(engine, groups, restored):
    g = Builder()
    x = g.input(normal(np.random.default_rng(0), 1, 6, 4))
    check(engine, g, exported_group_norm(g, x, groups, np.array(restored)), kernels=["group_norm"])
