"""Quantized layers on the tuned kernels: exact sums, and the same bits on every instruction set."""

import numpy as np
import pytest
from capi import ON_GPU, Session
from engine import Engine
from graphs import Builder, assert_close, run_onnxruntime
from random_layers import normal, pick, random_window

pytestmark = pytest.mark.skipif(ON_GPU, reason="integer layers run on the CPU")


def codes(random, *shape, dtype=None):
    dtype = dtype or pick(random, np.uint8, np.int8)
    return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape).astype(dtype)


def check(engine, g, output, kernels, off_by=0):
    """Against the portable operators. A sum's float rounds differently, and so may its code."""
    model = g.model(output)
    (actual,) = engine.session(model).run(g.feeds)
    (expected,) = Session(model, reference=True).run(g.feeds)
    if off_by:
        distance = np.abs(actual.astype(int) - expected)
        assert distance.max() <= off_by and distance.mean() < 2e-3
        assert len(np.unique(actual)) > 3
    else:
        assert_close(actual, expected, 1e-6)
    for other in engine.session(model, 1), Engine("portable", 0).session(model, 5):
        assert other.run(g.feeds)[0].tobytes() == actual.tobytes()
    steps = engine.session(model).steps(g.feeds)
    assert [step["kernel"] for step in steps if step["op"] != "Copy"] == kernels


def conv_geometry(random, kind):
    rank = pick(random, 1, 2, 2, 2 if kind == "depthwise" else 3)
    window = random_window(random, rank)
    groups = {"grouped": 3, "depthwise": pick(random, 5, 32, 77)}.get(kind, 1)
    depth = {"few_channels": 3, "depthwise": 1}.get(kind, pick(random, 16, 21, 64, 72))
    filters = groups * (1 if kind == "depthwise" else pick(random, 1, 8, 19, 72))
    image = pick(random, 1, 2), groups * depth, *random.integers(9, 40 // rank, rank)
    return image, (filters, depth, *window["kernel_shape"]), window | {"group": groups}


@pytest.mark.parametrize("seed", range(10))
def test_products_of_any_bytes_never_saturate(engine, seed):
    random, g = np.random.default_rng(seed), Builder()
    rows, depth, columns = (int(n) for n in random.integers(1, 300, 3))
    x, weights = codes(random, 2, rows, depth), codes(random, depth, columns)
    if seed % 3 == 0:
        x[:], weights[:, ::2] = np.iinfo(x.dtype).max, np.iinfo(weights.dtype).min
    zeros = codes(random, dtype=x.dtype), codes(random, columns, dtype=weights.dtype)
    y = g.MatMulInteger(g.input(x), weights, *zeros[: seed % 3])
    check(engine, g, y, ["gemm_int8"])
    shifted = [
        a.astype(int) - (zeros[i] if i < seed % 3 else 0) for i, a in enumerate([x, weights])
    ]
    np.testing.assert_array_equal(engine.session(g.model(y)).run(g.feeds)[0], np.matmul(*shifted))


@pytest.mark.parametrize("kind", ["dense", "few_channels", "grouped", "depthwise"])
@pytest.mark.parametrize("seed", range(5))
def test_convolutions_pad_with_the_zero_point(engine, kind, seed):
    random, g = np.random.default_rng([seed, *kind.encode()]), Builder()
    image, filters, attributes = conv_geometry(random, kind)
    x, weights = codes(random, *image), codes(random, *filters)
    zeros = codes(random, dtype=x.dtype), codes(random, filters[0], dtype=weights.dtype)
    y = g.ConvInteger(g.input(x), weights, *zeros[: 1 + seed % 2], **attributes)
    check(engine, g, y, ["depthwise_int8" if kind == "depthwise" else "conv_int8"])


@pytest.mark.parametrize("seed", range(12))
def test_depthwise_layers_from_bytes_to_bytes(engine, seed):
    random, g = np.random.default_rng(seed), Builder()
    channels, kernel = pick(random, 5, 64, 150), [int(side) for side in random.integers(2, 10, 2)]
    window = {
        "strides": [pick(random, 1, 2, 3) for _ in kernel],
        "dilations": [pick(random, 1, 1, 2) for _ in kernel],
        "pads": [pick(random, 0, 1, 7) for _ in kernel * 2],
    }
    x, weights = (
        codes(random, 2, channels, 19, pick(random, 18, 150)),
        codes(random, channels, 1, *kernel),
    )
    # With the second, a weight less its zero point may not fit a byte.
    weight_zero = weights.dtype.type(np.iinfo(weights.dtype).min + pick(random, 128, 128, 100))
    zero, scale = x.dtype.type(np.iinfo(x.dtype).min + 117), np.float32(0.02)
    weight_scale = np.float32(0.02 / np.prod(kernel) ** 0.5)
    y = g.QLinearConv(
        g.input(x),
        scale,
        zero,
        weights,
        weight_scale,
        weight_zero,
        scale,
        zero,
        group=channels,
        **window,
    )
    check(engine, g, y, ["depthwise_int8"], off_by=1)


@pytest.mark.parametrize("kind", ["dense", "few_channels", "depthwise"])
@pytest.mark.parametrize("seed", range(6))
def test_a_qdq_block_is_one_kernel(engine, kind, seed):
    random, g = np.random.default_rng([seed, *kind.encode()]), Builder()
    image, filters, attributes = conv_geometry(random, kind)
    dtype = pick(random, np.uint8, np.int8)

    def affine(scale):
        return np.float32(scale), dtype(np.iinfo(dtype).min + random.integers(90, 160))

    scales = np.float32(random.uniform(0.5, 1, filters[0]) / 74 / np.prod(filters[1:]) ** 0.5)
    weights = g.DequantizeLinear(codes(random, *filters, dtype=np.int8), scales, axis=0)
    x = g.DequantizeLinear(g.input(codes(random, *image, dtype=dtype)), *affine(0.013))
    y = g.Conv(x, weights, normal(random, filters[0], scale=0.3), **attributes)
    if seed % 3:
        shape, middle = run_onnxruntime(g.model(y), g.feeds)[0].shape, affine(0.021)
        y = g.DequantizeLinear(g.QuantizeLinear(y, *middle), *middle) if seed % 3 == 1 else y
        y = g.Add(
            g.DequantizeLinear(g.input(codes(random, *shape, dtype=dtype)), *affine(0.0093)), y
        )
    y = g.QuantizeLinear(g.Relu(y) if seed % 2 else g.Clip(y, -0.5, 6.0), *affine(0.0237))
    check(engine, g, y, ["depthwise_int8" if kind == "depthwise" else "conv_int8"], off_by=1)


@pytest.mark.parametrize("seed", range(4))
def test_a_dynamically_quantized_layer_takes_its_bias_and_residual(engine, seed):
    random, g = np.random.default_rng(seed), Builder()
    x, scale, zero = g.DynamicQuantizeLinear(g.input(normal(random, 3, 50, 90 + seed)), outputs=3)
    weights = codes(random, 90 + seed, 70)
    y = g.Cast(g.MatMulInteger(x, weights, zero, codes(random, dtype=weights.dtype)), to=1)
    y = g.Mul(y, g.Mul(scale, np.abs(normal(random, *[70][: seed % 2], scale=0.01))))
    y = g.Add(g.Add(normal(random, 70), y), g.input(normal(random, 3, 50, 70)))
    check(engine, g, g.Relu(y), ["quantize_dynamic", "gemm_int8"])


def test_a_residual_that_broadcasts_is_added_apart(engine):
    random, g = np.random.default_rng(0), Builder()
    x = g.DequantizeLinear(g.input(codes(random, 9, 32, dtype=np.uint8)), 0.1, np.uint8(7))
    weights = g.DequantizeLinear(
        codes(random, 20, 32, dtype=np.int8), np.float32([0.01] * 20), axis=0
    )
    y = g.Add(g.Gemm(x, weights, transB=1), g.input(normal(random, 9, 1)))
    check(engine, g, y, ["gemm_int8", "pointwise"])


@pytest.mark.parametrize("seed", range(6))
def test_a_maximum_stays_in_bytes(engine, seed):
    random, g = np.random.default_rng(seed), Builder()
    x = codes(random, 2, 21, *random.integers(9, 30, 1 + seed % 2))
    affine = np.float32(0.1), codes(random, dtype=x.dtype)
    y = g.MaxPool(g.DequantizeLinear(g.input(x), *affine), **random_window(random, x.ndim - 2))
    check(engine, g, g.QuantizeLinear(y, *affine), ["pool_int8"])


@pytest.mark.parametrize(
    ("image", "window", "attributes"),
    [
        ((2, 1, 900), (37,), {"strides": [5], "pads": [30, 11]}),
        ((1, 3, 61, 47), (7, 7), {"strides": [2, 2], "auto_pad": "SAME_UPPER"}),
        ((3, 2, 5, 4), (3, 10), {"pads": [1, 3, 2, 3]}),
        ((2, 3, 6, 11, 9), (2, 3, 4), {"strides": [1, 2, 3], "auto_pad": "SAME_LOWER"}),
        ((1, 3, 0, 5), (2, 2), {"pads": [1, 0, 1, 0]}),
    ],
)
@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_windows_of_few_channels_are_unfolded(engine, image, window, attributes, dtype):
    random, g = np.random.default_rng(0), Builder()
    x, weights = codes(random, *image, dtype=dtype), codes(random, 21, image[1], *window)
    zeros = codes(random, dtype=dtype), codes(random, 21, dtype=weights.dtype)
    check(engine, g, g.ConvInteger(g.input(x), weights, *zeros, **attributes), ["conv_int8"])
