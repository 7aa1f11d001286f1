"""Depthwise, small-group and transposed convolutions, pools and LRN, of every geometry."""

import numpy as np
import pytest
from capi import ON_GPU, Session
from graphs import Builder, assert_close

pytestmark = pytest.mark.skipif(ON_GPU, reason="names the CPU's kernels")


def normal(random, *shape):
    return random.standard_normal(shape).astype(np.float32)


def pick(random, *choices):
    return choices[random.integers(len(choices))]


def check(engine, g, outputs, *kernels):
    """Against the portable kernels; and the bits do not depend on the threads."""
    model = g.model(*outputs)
    session = engine.session(model, 1)
    results = session.run(g.feeds)
    for actual, wanted in zip(results, Session(model, reference=True).run(g.feeds), strict=True):
        assert_close(actual, wanted)
    for again, first in zip(engine.session(model, 3).run(g.feeds), results, strict=True):
        assert again.tobytes() == first.tobytes()
    steps = [step["kernel"] for step in session.steps(g.feeds) if step["op"] != "Copy"]
    assert steps == list(kernels)
    return session


def laid_out(g, random, array, layout=None):
    """An input that lies row-major, channels-last, or as some of a wider image's channels."""
    layout = layout or pick(random, "rows", "pixels", "slice")
    if layout == "rows":
        return g.input(array)
    channels, rank = array.shape[1], array.ndim
    if layout == "slice":
        array = np.concatenate([np.full_like(array[:, :1], np.nan), array], 1)
    x = g.Transpose(
        g.input(np.moveaxis(array, 1, -1).copy()), perm=[0, rank - 1, *range(1, rank - 1)]
    )
    return g.Slice(x, [1], [channels + 1], [1]) if layout == "slice" else x


def random_window(random, rank):
    """Its attributes, and an input's size that it fits."""
    kernel = [pick(random, 1, 2, 3, 3, 4, [31, 7, 3][rank - 1]) for _ in range(rank)]
    dilations = [pick(random, 1, 1, 1, 2, [64, 6, 5][rank - 1]) for _ in range(rank)]
    extents = [(k - 1) * d + 1 for k, d in zip(kernel, dilations, strict=True)]
    window = {
        "kernel_shape": kernel,
        "dilations": dilations,
        "strides": [pick(random, 1, 1, 2, 2, 3, 4) for _ in range(rank)],
        "pads": [int(random.integers(extent + 1)) for extent in extents * 2],
    }
    return window, [extent + int(random.integers([300, 24, 5][rank - 1])) for extent in extents]


def finish(g, random, y):
    """A bias is the convolution's own. This adds a residual and an activation, or not."""
    if random.random() < 0.3:
        shape = Session(g.model(y)).run(g.feeds)[0].shape
        y = g.Add(y, g.input(normal(random, *shape)))
    return pick(random, lambda y: y, g.Relu, g.Tanh)(y)


def convolve(engine, random, op, sizes, kernel):
    groups, depth, filters = sizes
    g, (window, size) = Builder(), random_window(random, pick(random, 1, 2, 2, 3))
    shape = (groups * filters, depth) if op == "Conv" else (groups * depth, filters)
    if op == "ConvTranspose":
        window["output_padding"] = [int(random.integers(stride)) for stride in window["strides"]]
        window["pads"] = [pad // 2 for pad in window["pads"]]
        size = [length // 3 + 2 for length in size]
    x = laid_out(g, random, normal(random, pick(random, 1, 2), groups * depth, *size))
    weights = normal(random, *shape, *window["kernel_shape"])
    weights /= np.float32(np.sqrt(weights.size / groups / filters))
    bias = pick(random, None, normal(random, groups * filters))
    is_constant = random.random() < 0.75
    y = getattr(g, op)(
        x, weights if is_constant else g.input(weights), bias, group=groups, **window
    )
    check(engine, g, [finish(g, random, y) if is_constant else y], kernel)


@pytest.mark.parametrize(
    "sizes",
    [(32, 1, 1), (3, 1, 1), (45, 1, 1), (130, 1, 1), (7, 1, 3), (2, 1, 20), (9, 4, 4), (5, 3, 2)],
)
@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
def test_small_groups_of_any_geometry(engine, op, sizes):
    random = np.random.default_rng([len(op), *sizes])
    plain = "depthwise" if sizes[1] == 1 else "conv_small_groups"
    for _ in range(5):
        convolve(engine, random, op, sizes, plain if op == "Conv" else "conv_transpose_depthwise")


@pytest.mark.parametrize("sizes", [(1, 1, 5), (1, 3, 24), (1, 4, 70), (3, 2, 17), (2, 17, 8)])
def test_shallow_convolutions_of_any_geometry(engine, sizes):
    random, (groups, depth, filters) = np.random.default_rng(sizes), sizes
    for size in [(1000,), (31, 40), (60, 21), (9, 700), (4, 23, 25)]:
        g, kernel = Builder(), [pick(random, 1, 2, 3) for _ in size]
        kernel[0] = min(kernel[0], 2)
        window = {
            "strides": [pick(random, 1, 2) for _ in size],
            "dilations": [pick(random, 1, 1, 2) for _ in size],
            "pads": [pick(random, 0, 0, 1) for _ in size * 2],
        }
        if len(size) == 3:
            window["pads"][::3] = 0, 0
        x = laid_out(g, random, normal(random, 2, groups * depth, *size))
        weights = normal(random, groups * filters, depth, *kernel) / np.float32(depth)
        bias = pick(random, None, normal(random, groups * filters))
        y = g.Conv(x, weights, bias, group=groups, **window)
        check(engine, g, [finish(g, random, y)], "conv_shallow")


def test_a_first_layer_reads_a_picture_as_it_lies(engine):
    random, g = np.random.default_rng(0), Builder()
    x = g.input(normal(random, 1, 3, 230, 400))
    y = g.Conv(x, normal(random, 16, 3, 7, 7), strides=[2, 2], pads=[3] * 4)
    y = g.MaxPool(y, kernel_shape=[2, 2], strides=[2, 2])
    assert check(engine, g, [y], "conv_shallow", "pool").steps(g.feeds)[0]["op"] == "Conv"


@pytest.mark.parametrize("sizes", [(1, 5, 1), (1, 9, 35), (3, 17, 6), (1, 2, 192)])
def test_transposed_convolutions_of_any_geometry(engine, sizes):
    random = np.random.default_rng(sizes)
    for _ in range(6):
        convolve(engine, random, "ConvTranspose", sizes, "conv_transpose")


@pytest.mark.parametrize("size", [(700,), (9, 11), (3, 4, 5)])
def test_upsampling_takes_its_batch_norm_residual_and_activation(engine, size):
    random, g = np.random.default_rng(size), Builder()
    x, strides = g.input(normal(random, 2, 12, *size)), [2] * len(size)
    y = g.ConvTranspose(x, normal(random, 12, 10, *strides), normal(random, 10), strides=strides)
    y = g.BatchNormalization(y, *normal(random, 3, 10), 1 + normal(random, 10) ** 2)
    y = g.Add(y, g.input(normal(random, 2, 10, *np.multiply(size, 2))))
    check(engine, g, [g.Mul(y, g.Sigmoid(y))], "conv_transpose")


def test_a_transposed_convolution_may_reach_past_its_windows_or_have_no_input(engine):
    random = np.random.default_rng(0)
    for groups, kernel in [(1, "conv_transpose"), (6, "conv_transpose_depthwise")]:
        for size in [(5, 4), (5, 0), (0, 4)]:
            g = Builder()
            operands = g.input(normal(random, 1, 6, *size)), normal(random, 6, 2, 3, 3)
            bias = normal(random, 2 * groups)
            y = g.ConvTranspose(
                *operands, bias, group=groups, strides=[2, 2], output_shape=[40, 30]
            )
            check(engine, g, [y], kernel)


def test_windows_run_in_bands(engine):
    random, g = np.random.default_rng(0), Builder()
    x = g.Conv(g.input(normal(random, 1, 16, 200, 48)), normal(random, 16, 16, 1, 1))
    x = g.Conv(x, normal(random, 16, 1, 3, 3), group=16, dilations=[2, 1], pads=[2, 1] * 2)
    x = g.ConvTranspose(x, normal(random, 16, 1, 4, 3), group=16, strides=[2, 1], pads=[1] * 4)
    x = g.MaxPool(x, kernel_shape=[3, 3], strides=[2, 1], pads=[1] * 4)
    x = g.ConvTranspose(x, normal(random, 16, 16, 5, 1), strides=[3, 1], pads=[2, 0, 0, 0])
    x = g.AveragePool(x, kernel_shape=[4, 2], strides=[4, 2])
    kernels = "depthwise", "conv_transpose_depthwise", "pool", "conv_transpose", "pool"
    check(engine, g, [x], "conv_shallow", *kernels)


POOLS = [
    ("MaxPool", {}),
    ("AveragePool", {}),
    ("AveragePool", {"count_include_pad": 1}),
    ("LpPool", {"p": 1}),
    ("LpPool", {}),
    ("LpPool", {"p": 3}),
]


@pytest.mark.parametrize("layout", ["rows", "pixels"])
@pytest.mark.parametrize("seed", range(6))
def test_pools_of_any_geometry(engine, layout, seed):
    random, rank = np.random.default_rng(seed), 1 + seed % 3
    for op, attributes in POOLS:
        g, (window, size) = Builder(), random_window(random, rank)
        array = normal(random, 2, pick(random, 1, 3, 8, 45), *size)
        x, is_odd = laid_out(g, random, array, layout), int(random.integers(2))
        check(engine, g, [getattr(g, op)(x, ceil_mode=is_odd, **window, **attributes)], "pool")


@pytest.mark.parametrize("seed", range(6))
def test_a_maximum_passes_over_nan_and_is_found_first_among_equals(engine, seed):
    random, g = np.random.default_rng(seed), Builder()
    window, size = random_window(random, 1 + seed % 3)
    numbers = np.float32([np.nan, np.nan, -np.inf, -np.inf, 1, 2])
    x = laid_out(g, random, random.choice(numbers, (2, 19, *size)))
    found = g.MaxPool(x, outputs=2, storage_order=seed % 2, **window)
    check(engine, g, [*found, g.MaxPool(x, **window)], "pool_indices", "pool")


@pytest.mark.parametrize("shape", [(2, 5, 9000), (1, 3, 40, 50), (1, 2, 3, 4, 70)])
def test_a_row_major_pool_needs_no_copy(engine, shape):
    g, twos = Builder(), [2] * (len(shape) - 2)
    x = g.input(normal(np.random.default_rng(0), *shape))
    pools = g.AveragePool(x, kernel_shape=twos, strides=twos), g.GlobalMaxPool(x), g.GlobalLpPool(x)
    assert len(check(engine, g, pools, "pool", "reduce", "pool").steps(g.feeds)) == 3


@pytest.mark.parametrize("layout", ["rows", "pixels"])
@pytest.mark.parametrize(("size", "beta"), [(5, 0.75), (4, 0.5), (1, 1.0), (99, 0.6)])
def test_local_response(engine, layout, size, beta):
    random, g = np.random.default_rng(size), Builder()
    x = laid_out(g, random, normal(random, 2, 21, 47, 45), layout)
    check(engine, g, [g.LRN(x, size=size, alpha=0.5, beta=beta, bias=2.0)], "local_response")
