"""Tuned kernels and fusions give ONNX Runtime's answers, on seeded random layers."""

import ml_dtypes
import numpy as np
import pytest
from capi import ON_GPU, Device, Session
from graphs import Builder, assert_close, run_onnxruntime
from random_layers import ACTIVATIONS, check, normal, pick, random_window

SEEDS = range(12)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_dense_takes_its_bias_residual_and_activation(engine, activation):
    random, g = np.random.default_rng(list(activation.encode())), Builder()
    rows, depth, columns = (int(n) for n in random.integers(1, 300, 3))
    x = g.MatMul(
        g.input(normal(random, 2, rows, depth)), normal(random, depth, columns, scale=depth**-0.5)
    )
    x = g.Add(g.input(normal(random, 2, rows, columns)), g.Add(normal(random, columns), x))
    check(engine, g, ACTIVATIONS[activation](g, x), ops=["FusedDense"])


def test_a_near_miss_of_gelu_is_not_taken_for_it(engine):
    g = Builder()
    x = g.input(normal(np.random.default_rng(0), 4, 50))
    check(engine, g, g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, 1.41)), 1.0)), 0.5))


@pytest.mark.parametrize("kind", ["dense", "few_channels", "grouped", "depthwise", "3x3", "1x1"])
@pytest.mark.parametrize("seed", range(6))
def test_conv_takes_its_batch_norm_residual_and_activation(engine, kind, seed):
    random, g = np.random.default_rng([seed, *kind.encode()]), Builder()
    rank = 2 if kind == "3x3" else pick(random, 1, 2, 2, 2 if ON_GPU or kind == "depthwise" else 3)
    window = random_window(random, rank)
    if kind in ("3x3", "1x1"):
        window = {
            "kernel_shape": [int(kind[0])] * rank,
            "pads": [seed % 2 * (kind == "3x3")] * 2 * rank,
        }
    groups = {"grouped": 3, "depthwise": pick(random, 5, 32, 77)}.get(kind, 1)
    depth = {"few_channels": 3, "depthwise": 1}.get(kind, pick(random, 16, 21, 40, 64))
    filters = groups * (1 if kind == "depthwise" else pick(random, 1, 8, 19, 32, 72))
    image = normal(
        random, pick(random, 1, 3), groups * depth, *random.integers(9, 60 // rank, rank)
    )
    weights = normal(random, filters, depth, *window["kernel_shape"])
    x = g.Conv(g.input(image), weights / weights[0].size ** 0.5, group=groups, **window)
    x = g.BatchNormalization(
        x, *(normal(random, filters) for _ in range(3)), 1 + normal(random, filters) ** 2
    )
    if seed % 3:
        x = g.Add(x, g.input(normal(random, *run_onnxruntime(g.model(x), g.feeds)[0].shape)))
    check(
        engine,
        g,
        ACTIVATIONS[["relu", "relu", "relu6", "swish"][seed % 4]](g, x),
        ops=["FusedConv"],
    )


@pytest.mark.parametrize(
    ("kernel", "image", "filters", "pads"),
    [
        ("winograd_4x4", (2, 70, 31, 26), 90, [1, 1, 1, 1]),
        ("winograd_4x4", (1, 64, 40, 45), 64, [0, 2, 1, 0]),
        ("winograd_2x2", (1, 200, 13, 10), 150, [1, 1, 1, 1]),
        ("conv", (1, 600, 4, 5), 100, [1, 1, 1, 1]),
    ],
)
@pytest.mark.parametrize("activation", ["relu", "swish"])
def test_a_3x3_conv_takes_the_cheapest_way(engine, kernel, image, filters, pads, activation):
    random, g = np.random.default_rng(image), Builder()
    weights = normal(random, filters, image[1], 3, 3, scale=(9 * image[1]) ** -0.5)
    x = g.Conv(g.input(normal(random, *image)), weights, normal(random, filters), pads=pads)
    x = g.Add(x, g.input(normal(random, *run_onnxruntime(g.model(x), g.feeds)[0].shape)))
    x = ACTIVATIONS[activation](g, x)
    check(engine, g, x, ops=["FusedConv"])
    assert ON_GPU or kernel in [
        step["kernel"] for step in engine.session(g.model(x)).steps(g.feeds)
    ]


def test_a_tight_memory_cap_does_without_winograds_weights():
    random, g = np.random.default_rng(0), Builder()
    x = g.Conv(
        g.input(normal(random, 1, 256, 16, 16)), normal(random, 256, 256, 3, 3), pads=[1] * 4
    )
    session = Session(g.model(x), Device("cpu", 1, memory_limit=10 << 20))
    for side in (8, 16, 40):
        kernels = {step["kernel"] for step in session.steps([normal(random, 1, 256, side, side)])}
        assert kernels & {"conv", "conv_crossed"}


def test_a_mean_over_a_large_image_keeps_its_digits(engine):
    g = Builder()
    model = g.model(g.GlobalAveragePool(g.input(np.full((1, 3, 400, 400), 0.1, np.float32))))
    assert_close(
        engine.session(model).run(g.feeds)[0],
        np.full((1, 3, 1, 1), 0.1, np.float32),
        engine.tolerance,
    )


def test_a_sum_behind_a_product_may_pass_what_float16_holds(engine):
    g = Builder()
    y = g.MatMul(g.input(np.full((600, 8), 25, np.float32)), np.ones((8, 8), np.float32))
    (total,) = engine.session(g.model(g.ReduceSum(y, np.array([0])))).run(g.feeds)
    assert_close(total, np.full((1, 8), 120_000, np.float32), engine.tolerance)


def test_a_deep_product_is_summed_in_slices_and_finished_once(engine):
    random, g = np.random.default_rng(0), Builder()
    x = g.MatMul(g.input(normal(random, 250, 1100)), normal(random, 1100, 150, scale=0.03))
    x = g.Add(g.input(normal(random, 250, 150)), g.Add(normal(random, 150), x))
    check(engine, g, g.Relu(x), g.Gelu(g.MatMul(x, normal(random, 150, 700, scale=0.1))))


@pytest.mark.parametrize("seed", SEEDS)
def test_transposed_conv(engine, seed):
    random, g = np.random.default_rng(seed), Builder()
    rank, depth, filters = pick(random, 1, 2), pick(random, 3, 40), pick(random, 1, 24, 35)
    window = random_window(random, rank)
    extra = [int(random.integers(stride)) for stride in window["strides"]]
    image = g.input(normal(random, pick(random, 1, 3), depth, *random.integers(9, 60, rank)))
    weights = normal(random, depth, filters, *window["kernel_shape"])
    bias = pick(random, None, normal(random, filters))
    steps = check(engine, g, g.ConvTranspose(image, weights, bias, output_padding=extra, **window))
    assert any(step["kernel"].startswith("conv_transpose") for step in steps)


def test_half_precision_products_get_the_tuned_kernels(engine):
    random, g = np.random.default_rng(0), Builder()
    image, filters, bias, matrix = (
        normal(random, *shape).astype(np.float16)
        for shape in [(1, 8, 9, 9), (16, 8, 3, 3), (16,), (7, 30)]
    )
    model = g.model(g.MatMul(g.Relu(g.Conv(g.input(image), filters, bias)), matrix))
    session = engine.session(model)
    assert_close(
        session.run(g.feeds)[0], run_onnxruntime(model, g.feeds)[0], max(engine.tolerance, 2e-3)
    )
    assert ON_GPU or {"conv_shallow", "gemm"} <= {step["kernel"] for step in session.steps(g.feeds)}


def test_a_residual_that_broadcasts_falls_back_to_tuned_nodes(engine):
    random, g = np.random.default_rng(0), Builder()
    x = g.Conv(g.input(normal(random, 2, 16, 9, 9)), normal(random, 24, 16, 3, 3, scale=0.1))
    x = g.Relu(g.Add(x, g.input(normal(random, 2, 24, 1, 1))))
    check(engine, g, x, ops=["Conv", "FusedPointwise", "FusedPointwise"])


@pytest.mark.parametrize("seed", SEEDS)
def test_pools(engine, seed):
    random, g = np.random.default_rng(seed), Builder()
    rank = pick(random, 1, 2, 2)
    x = g.input(normal(random, 2, pick(random, 3, 16, 70, 200), *random.integers(9, 40, rank)))
    average = g.AveragePool(x, count_include_pad=seed % 2, **random_window(random, rank))
    maximum = g.MaxPool(x, ceil_mode=seed % 2, **random_window(random, rank))
    ops = ["AveragePool", "MaxPool", "GlobalAveragePool", "GlobalMaxPool"]
    check(engine, g, average, maximum, g.GlobalAveragePool(x), g.GlobalMaxPool(x), ops=ops)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((37,), (37,)),
        ((3, 20, 37), (37,)),
        ((37,), (2, 37, 50)),
        ((2, 1, 30, 16), (3, 16, 41)),
        ((70, 64), (64, 96)),
        ((2, 3, 16, 8), (2, 3, 8, 24)),
    ],
)
def test_products_of_activations_broadcast(engine, a, b):
    random, g = np.random.default_rng(0), Builder()
    check(
        engine,
        g,
        g.MatMul(g.input(normal(random, *a) + 1), g.input(normal(random, *b) + 1)),
        ops=["MatMul"],
    )


@pytest.mark.parametrize("seed", range(8))
def test_gemm_in_each_form(engine, seed):
    random, g = np.random.default_rng(seed), Builder()
    a, b = normal(random, 19, 40), normal(random, 40, 33)
    flips = {"transA": seed % 2, "transB": seed // 2 % 2}
    a, b = (a.T if flips["transA"] else a), (b.T if flips["transB"] else b)
    addend = normal(random, *pick(random, (33,), (1, 33), (19, 1), (19, 33)))
    check(engine, g, g.Gemm(g.input(a), b, addend, alpha=0.5 + seed // 4 / 2, beta=2.0, **flips))


@pytest.mark.parametrize("seed", SEEDS)
def test_self_attention_is_one_product_and_one_kernel(engine, seed):
    random, g = np.random.default_rng(seed), Builder()
    batch, heads, tokens = pick(random, 1, 3), pick(random, 1, 2, 5), pick(random, 1, 7, 64, 150)
    depth = [32, 64, 128, 24][seed % 4]
    x = g.input(normal(random, batch, tokens, 40))

    def project(order):
        y = g.Add(
            g.MatMul(x, normal(random, 40, heads * depth, scale=0.2)), normal(random, heads * depth)
        )
        return g.Transpose(g.Reshape(y, np.array([0, 0, heads, depth])), perm=order)

    query, keys, values = project([0, 2, 1, 3]), project([0, 2, 3, 1]), project([0, 2, 1, 3])
    if seed % 2:
        scores = g.Div(g.MatMul(query, keys), depth**0.5)
    else:
        scores = g.MatMul(g.Mul(query, depth**-0.25), g.Mul(keys, depth**-0.25))
    if seed % 3:
        # With the guard, whole rows may be masked.
        hidden = random.random((batch, 1, tokens if seed % 3 == 2 else 1, tokens)) < 0.3
        hidden[..., 0, :] |= seed % 3 == 2
        hidden[..., 0] &= seed % 3 == 2
        scores = g.Add(scores, g.input(np.where(hidden, -np.inf, 0).astype(np.float32)))
    weights = g.Softmax(scores, axis=pick(random, -1, 3))
    if seed % 3 == 2:
        weights = g.Where(g.IsNaN(weights), 0.0, weights)
    y = g.Reshape(g.Transpose(g.MatMul(weights, values), perm=[0, 2, 1, 3]), np.array([0, 0, -1]))
    whole = not ON_GPU or (engine.name in ("fp16", "bf16") and depth != 24)
    steps = check(engine, g, y, ops=["FusedDense", "FusedAttention"] if whole else None)
    assert all(step["on_gpu"] == ON_GPU for step in steps)


@pytest.mark.parametrize("length", [1, 5, 64, 100, 384, 1500, 2048])
@pytest.mark.parametrize("spelled_out", [False, True])
def test_layer_norm_takes_the_sum_before_it(engine, length, spelled_out):
    random, g = np.random.default_rng(length), Builder(opset=17)
    x = g.Add(g.input(normal(random, 3, 9, length) + 3), g.input(normal(random, 3, 9, length)))
    scale, bias = normal(random, length), normal(random, length)
    if spelled_out:
        centered = g.Sub(x, g.ReduceMean(x, axes=[-1]))
        deviation = g.Sqrt(g.Add(g.ReduceMean(g.Pow(centered, 2.0), axes=[2]), 1e-5))
        y = g.Add(g.Mul(g.Div(centered, deviation), scale), bias)
    else:
        y = g.LayerNormalization(x, scale, bias)
    check(engine, g, y, g.Softmax(y), ops=["FusedLayerNorm", "Softmax"])


@pytest.mark.parametrize("form", ["node", "quotient", "reciprocal", "one over"])
def test_rms_norm_is_one_kernel_however_it_is_spelled(engine, form):
    random, g = np.random.default_rng(0), Builder(opset=23)
    x = g.Add(g.input(normal(random, 3, 9, 72) + 3), g.input(normal(random, 3, 9, 72)))
    scale = normal(random, 72)
    if form == "node":
        y = g.RMSNormalization(x, scale)
    else:
        root = g.Sqrt(g.Add(g.ReduceMean(g.Pow(x, 2.0), np.array([-1])), 1e-5))
        if form == "quotient":
            y = g.Div(x, root)
        else:
            y = g.Mul(x, g.Reciprocal(root) if form == "reciprocal" else g.Div(1.0, root))
        y = g.Mul(scale, y)
    check(engine, g, y, ops=None if ON_GPU else ["FusedLayerNorm"])


def test_normalizing_another_axis_is_not_taken_for_layer_norm(engine):
    g = Builder(opset=17)
    x = g.input(normal(np.random.default_rng(0), 6, 6, 6))
    centered = g.Sub(x, g.ReduceMean(x, axes=[1]))
    variance = g.ReduceMean(g.Mul(centered, centered), axes=[1])
    check(engine, g, g.Div(centered, g.Sqrt(g.Add(variance, 1e-5))))


def test_an_elementwise_chain_is_one_kernel(engine):
    random, g = np.random.default_rng(0), Builder()
    x, y = g.input(normal(random, 4, 30, 70)), g.input(normal(random, 70, 30, 4))
    z = g.Max(g.Exp(g.Sub(g.Mul(x, normal(random, 30, 1)), g.Abs(g.Transpose(y)))), 0.5)
    steps = check(engine, g, g.Div(z, 3.0))
    assert [step["op"] for step in steps] == ["FusedPointwise"]


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_a_feature_pyramid_of_resize_concat_and_reductions(engine, mode):
    random, g = np.random.default_rng(0), Builder()
    x = g.Conv(
        g.input(normal(random, 2, 8, 12, 10)), normal(random, 16, 8, 3, 3, scale=0.1), pads=[1] * 4
    )
    small = g.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2])
    y = g.Concat(x, g.Resize(small, np.float32([]), np.float32([1, 1, 2, 2]), mode=mode), axis=1)
    reductions = [g.ReduceMean(y, np.array([0, 2])), g.ReduceMax(y, np.array([1]), keepdims=0)]
    reductions += [g.ReduceMean(y, np.array([3, 2]), keepdims=keep) for keep in (0, 1)]
    steps = check(engine, g, y, *reductions, g.LogSoftmax(y, axis=1))
    assert all(step["on_gpu"] == ON_GPU for step in steps)
    assert mode != "nearest" or "resize" in [step["kernel"] for step in steps]


@pytest.mark.skipif(ON_GPU, reason="recurrent layers run on the CPU")
@pytest.mark.parametrize(("op", "gates"), [("LSTM", 4), ("GRU", 3)])
@pytest.mark.parametrize("seed", range(6))
def test_a_recurrent_layer_is_one_kernel(engine, op, gates, seed):
    random, g = np.random.default_rng(seed), Builder()
    direction, count = [("forward", 1), ("reverse", 1), ("bidirectional", 2)][seed % 3]
    steps, batch, size, hidden = (int(n) for n in random.integers(1, [9, 30, 70, 70]))
    weights = [normal(random, count, gates * hidden, n, scale=n**-0.5) for n in (size, hidden)]
    states = [g.input(normal(random, count, batch, hidden)) for _ in range(seed % 2 * (gates - 2))]
    bias = normal(random, count, 2 * gates * hidden) if seed < 4 else None
    inputs = g.input(normal(random, steps, batch, size)), *weights, bias, None, *states
    extra = {"linear_before_reset": 1} if op == "GRU" else {}
    layer = getattr(g, op)
    outputs = layer(*inputs, outputs=gates - 1, direction=direction, hidden_size=hidden, **extra)
    check(engine, g, *outputs, ops=[op])


@pytest.mark.skipif(ON_GPU, reason="a GPU's precisions are engines of their own")
@pytest.mark.parametrize("seed", range(4))
def test_bf16_rounds_a_products_operands_and_nothing_else(engine, seed):
    def network(narrow):
        random, g = np.random.default_rng(seed), Builder()
        x, rows = (
            g.input(narrow(normal(random, 2, 48, 11, 9))),
            g.input(narrow(normal(random, [37, 1][seed % 2], 1000))),
        )
        weights = narrow(normal(random, 38, 48 // (1 + seed % 2), 3, 3))
        x = g.Conv(x, weights, normal(random, 38), group=1 + seed % 2, pads=[seed // 2] * 4)
        rows = g.Add(g.MatMul(rows, narrow(normal(random, 1000, 183))), normal(random, 183))
        return g.model(g.Relu(x), g.Gelu(rows)), g.feeds

    model, feeds = network(lambda array: array)
    session = engine.session(model, precision="bf16")
    narrows = engine.name in ("portable", "avx512-bf16", "avx512-zen")
    assert narrows == (
        {"conv_bf16", "gemm_bf16"} <= {step["kernel"] for step in session.steps(feeds)}
    )
    rounded = network(
        lambda array: array.astype(ml_dtypes.bfloat16 if narrows else "f").astype("f")
    )
    for actual, expected in zip(session.run(feeds), run_onnxruntime(*rounded), strict=True):
        assert_close(actual, expected)
