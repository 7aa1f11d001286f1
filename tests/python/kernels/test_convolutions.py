"""The cheaper ways of multiplying give the plain way's answers."""

import numpy as np
import pytest
from capi import ON_GPU
from graphs import Builder, assert_close, run_onnxruntime
from random_layers import check, normal

pytestmark = pytest.mark.skipif(ON_GPU, reason="these are the CPU's kernels")


def conv(engine, image, filters, kernel, fed=False, **window):
    random, g = np.random.default_rng([*image, *kernel]), Builder()
    weights = normal(random, filters, image[1] // window.get("group", 1), *kernel)
    weights /= weights[0].size ** 0.5
    x = g.input(normal(random, *image))
    x = g.Conv(x, g.input(weights) if fed else weights, normal(random, filters), **window)
    if not fed:
        x = g.Add(x, g.input(normal(random, *run_onnxruntime(g.model(x), g.feeds)[0].shape)))
        x = g.Tanh(x) if filters % 2 else g.Relu(x)
    (step,) = check(engine, g, x, ops=["Conv" if fed else "FusedConv"])
    return step["kernel"]


@pytest.mark.parametrize("length", range(3, 15))
def test_a_kernel_of_any_length_takes_winograds_way_along_its_axis(engine, length):
    window = {"dilations": [1 + length % 3], "pads": [length // 2, length % 4]}
    image = (1 + length % 2, 141, 150 + 41 * (length % 5))
    assert conv(engine, image, 140 + length, [length], **window) == "winograd_line"


@pytest.mark.parametrize(
    ("image", "kernel", "window"),
    [
        ((1, 50, 21, 24), [5, 5], {"pads": [2, 1, 2, 3]}),
        ((2, 90, 20, 9), [7, 1], {"pads": [3, 0, 3, 0]}),
        ((1, 70, 31, 40), [3, 3], {"pads": [2] * 4, "dilations": [2, 2]}),
        ((1, 70, 24, 31), [5, 3], {"strides": [1, 2]}),
        ((1, 48, 5, 8, 12), [3, 3, 3], {"pads": [1] * 6}),
    ],
)
def test_the_other_axes_of_such_a_kernel_may_be_anything(engine, image, kernel, window):
    assert conv(engine, image, 76, kernel, **window) == "winograd_line"


@pytest.mark.parametrize(("channels", "filters"), [(5, 20), (60, 101), (210, 40)])
@pytest.mark.parametrize("dilation", [8, 14, 30])
def test_taps_that_read_only_padding_are_left_out(engine, channels, filters, dilation):
    window = {"dilations": [dilation] * 2, "pads": [dilation] * 4}
    assert conv(engine, (2, channels, 13, 19), filters, [3, 3], **window) == "conv"


@pytest.mark.parametrize(
    ("image", "filters", "kernel", "groups"),
    [((2, 3, 17, 11), 70, [3, 5], 1), ((1, 12, 40), 54, [4], 3), ((1, 34, 4, 5, 6), 6, [2] * 3, 2)],
)
def test_weights_may_come_at_run_time(engine, image, filters, kernel, groups):
    window = {"pads": [1] * 2 * len(kernel), "group": groups}
    assert conv(engine, image, filters, kernel, fed=True, **window) == "conv"


def test_a_large_product_is_crossed_where_adders_are_free(engine):
    random, g = np.random.default_rng(0), Builder()
    x = g.MatMul(g.input(normal(random, 231, 420)), normal(random, 420, 403))
    x = g.Relu(g.Add(g.Add(x, normal(random, 403)), g.input(normal(random, 231, 403))))
    (step,) = check(engine, g, x, ops=["FusedDense"])
    assert step["kernel"] == ("gemm_crossed" if engine.name.endswith("zen") else "gemm")
    kernel = conv(engine, (1, 20, 41, 41), 400, [3, 3], strides=[2, 2], pads=[1] * 4)
    assert kernel == ("conv_crossed" if engine.name.endswith("zen") else "conv")


def test_features_of_very_different_sizes_keep_their_digits(engine):
    random, g = np.random.default_rng(1), Builder()
    sizes = np.float32(10 ** random.uniform(-6, 6, 300))
    x, weights = normal(random, 200, 300) * sizes, normal(random, 300, 400) / sizes[:, None]
    (y,) = engine.session(g.model(g.MatMul(g.input(x), weights))).run(g.feeds)
    assert_close(y, np.float32(np.float64(x) @ weights), 2e-6)


def test_a_filter_bank_keeps_its_quiet_bands(engine):
    random, g = np.random.default_rng(2), Builder()
    power = np.float32(10 ** random.uniform(-10, 4, (1, 400)) * random.uniform(1, 2, (200, 400)))
    bank = np.float32(np.maximum(2 - abs(np.arange(400)[:, None] - np.arange(400)), 0))
    (y,) = engine.session(g.model(g.MatMul(g.input(power), bank))).run(g.feeds)
    np.testing.assert_allclose(y, np.float64(power) @ bank, rtol=1e-6)


@pytest.mark.parametrize(
    ("image", "kernel", "groups"),
    [((2, 200, 9, 7), 1, 1), ((1, 160, 24, 22), 3, 1), ((2, 256, 5, 1), 3, 2), ((1, 200, 3), 2, 1)],
)
def test_some_of_a_tensors_channels_are_read_where_they_lie(engine, image, kernel, groups):
    random, g, axes = np.random.default_rng(0), Builder(), len(image) - 2
    half = image[1] // 2
    mixer = normal(random, image[1], image[1], *[1] * axes) / image[1] ** 0.5
    x = g.Conv(g.input(normal(random, *image)), mixer)
    x = g.Slice(x, *np.array([[3], [3 + half], [1]]))
    weights = normal(random, 144, half // groups, *[kernel] * axes) / image[1]
    model = g.model(g.Tanh(g.Conv(x, weights, pads=[kernel // 2] * 2 * axes, group=groups)))
    session = engine.session(model)
    assert_close(session.run(g.feeds)[0], run_onnxruntime(model, g.feeds)[0])
    assert "Copy" not in [step["op"] for step in session.steps(g.feeds)[1:-1]]
