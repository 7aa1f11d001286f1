"""Layers that go through large images together, a band at a time, give what they give alone."""

import numpy as np
import pytest
from capi import ON_GPU, UNDER_ASAN, Device, Session
from graphs import Builder
from random_layers import check, normal, pick

pytestmark = pytest.mark.skipif(ON_GPU, reason="bands are for a CPU's cache")
CHANNELS = 24


def window(random):
    kernel = [pick(random, 1, 2, 3, 3, 5, 7), pick(random, 1, 3, 5)]
    return {
        "kernel_shape": kernel,
        "strides": [pick(random, 1, 1, 1, 2), 1],
        "pads": [int(random.integers(size)) for size in kernel * 2],
    }


def conv(random, g, x, depth=CHANNELS, **attributes):
    weights = normal(random, CHANNELS, depth, *attributes.get("kernel_shape", [1, 1]))
    return g.Conv(x, weights / weights[0].size ** 0.5, normal(random, CHANNELS), **attributes)


def inverted_residual(random, g, x):
    y = g.Relu(conv(random, g, x))
    y = conv(
        random, g, y, 1, group=CHANNELS, kernel_shape=[3, 3], dilations=[2, 1], pads=[2, 1] * 2
    )
    return g.Add(x, conv(random, g, g.HardSwish(y)))


def joined(random, g, x):
    pooled = g.MaxPool(x, kernel_shape=[3, 3], pads=[1] * 4)
    return conv(random, g, g.Concat(pooled, x, axis=1), 2 * CHANNELS)


def upsampled(random, g, x):
    stride = [pick(random, 2, 3), 1]
    x = g.AveragePool(x, kernel_shape=stride, strides=stride)
    if random.integers(2):
        return g.ConvTranspose(x, normal(random, CHANNELS, CHANNELS, *stride) / 5, strides=stride)
    scales = np.float32([1, 1, pick(random, 2, 2.7), 1])
    return g.Resize(x, None, scales, mode=pick(random, "nearest", "linear", "cubic"))


LAYERS = [
    lambda random, g, x: conv(random, g, x, **window(random)),
    lambda random, g, x: conv(random, g, x, pads=[4, 0, 5, 0]),
    lambda random, g, x: conv(random, g, x, 1, group=CHANNELS, **window(random)),
    lambda random, g, x: g.MaxPool(x, **window(random)),
    lambda random, g, x: g.Tanh(g.Mul(x, normal(random, CHANNELS, 1, 1))),
    inverted_residual,
    joined,
    upsampled,
]


@pytest.mark.parametrize("seed", range(3 if UNDER_ASAN else 16))
def test_any_chain_of_layers(engine, seed):
    random, g = np.random.default_rng(seed), Builder()
    image = normal(random, pick(random, 1, 3), 3, *random.integers([300, 50], [500, 90]))
    x = conv(random, g, g.input(image), 3, **window(random))
    outputs = []
    for _ in range(4):
        x = pick(random, *LAYERS)(random, g, x)
        outputs += [x] * pick(random, 0, 0, 0, 0, 0, 1)
    check(engine, g, *outputs, g.Neg(x))


def test_what_lies_between_is_never_whole():
    random, g = np.random.default_rng(0), Builder()
    image = normal(random, 1, 3, 1000, 100)
    x = inverted_residual(random, g, conv(random, g, g.input(image), 3))
    device = Device("cpu", 2)
    Session(g.model(g.Conv(x, normal(random, 1, CHANNELS, 1, 1))), device).run(g.feeds)
    assert device.memory.host_peak_bytes < image.nbytes * CHANNELS / 3 / 2


@pytest.mark.parametrize("seed", range(4))
def test_bands_change_no_bit_in_bf16(engine, seed):
    """A layer whose result is an output is computed whole."""
    random, g = np.random.default_rng(seed), Builder()
    layers = [conv(random, g, g.input(normal(random, 2, 3, 300, 50)), 3)]
    for make in (LAYERS[0], LAYERS[1], LAYERS[0]):
        layers.append(make(random, g, layers[-1]))
    last = g.Neg(layers[-1])
    banded, whole = (
        engine.session(g.model(last, *more), precision="bf16").run(g.feeds)[0]
        for more in ([], layers)
    )
    assert np.array_equal(banded, whole)
