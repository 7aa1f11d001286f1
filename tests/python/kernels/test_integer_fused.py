"""ONNX Runtime's fused operators with quantized weights give its answers, on the tuned kernels."""

import numpy as np
import pytest
from capi import ON_GPU, Session
from graphs import assert_close, run_onnxruntime
from random_layers import normal
from test_integer_codes import MICROSOFT, Codes, kernels

pytestmark = pytest.mark.skipif(ON_GPU, reason="integer operators run on the CPU")


def narrow(g, *shape):
    """Of 7 bits: ONNX Runtime's sums saturate on some processors."""
    return g.random.integers(-60, 60, shape).astype(np.int8)


def check(engine, g, outputs, kernel, tolerance=1e-5):
    model = g.model(*outputs)
    expected, tuned = run_onnxruntime(model, g.feeds), engine.session(model, 1).run(g.feeds)
    for results in tuned, Session(model, reference=True).run(g.feeds):
        for actual, wanted in zip(results, expected, strict=True):
            assert_close(actual, wanted, tolerance)
    for actual, wanted in zip(engine.session(model, 3).run(g.feeds), tuned, strict=True):
        assert actual.tobytes() == wanted.tobytes()
    assert kernel in kernels(model, g.feeds)


@pytest.mark.parametrize(("batch", "width", "directions"), [(1, 64, 2), (1, 21, 1), (5, 38, 2)])
@pytest.mark.parametrize("by_column", [False, True])
def test_a_quantized_lstm(engine, batch, width, directions, by_column):
    g = Codes()
    each = (directions, 4 * width)[: 1 + by_column]
    weights = [narrow(g, directions, depth, 4 * width) for depth in (27, width)]
    affine = np.float32(g.random.uniform(2e-3, 4e-3, each)), np.zeros(each, np.int8)
    x, bias = g.input(normal(g.random, 4, batch, 27)), normal(g.random, directions, 8 * width)
    attributes = {"hidden_size": width, "direction": ["forward", "bidirectional"][directions - 1]}
    inputs = x, *weights, bias, *[None] * 4, *affine, *affine
    outputs = g.DynamicQuantizeLSTM(*inputs, outputs=3, **attributes, **MICROSOFT)
    # ONNX Runtime gives the states of a batch one scale, so that their codes differ.
    check(engine, g, outputs, "recurrent_int8", 1e-3 if batch == 1 else 5e-3)


@pytest.mark.parametrize("by_column", [False, True])
def test_quantized_attention(engine, by_column):
    g = Codes()
    x, scale, zero = g.DynamicQuantizeLinear(g.input(normal(g.random, 2, 11, 40)), outputs=3)
    each = (96,)[:by_column]
    scales, lengths = np.float32(g.random.uniform(2e-3, 4e-3, each)), g.input(np.int32([11, 6]))
    inputs = x, narrow(g, 40, 96), normal(g.random, 96), scale, scales, lengths, zero
    y = g.QAttention(*inputs, np.zeros(each, np.int8), num_heads=4, **MICROSOFT)
    check(engine, g, [y], "gemm_int8")


def test_quantized_embeddings(engine):
    g = Codes()
    ids = [g.input(g.random.integers(0, end, (2, 9), np.int32)) for end in (50, 2)]
    shapes = (50, 24), (16, 24), (2, 24), (24,), (24,)
    tables = [g.random.integers(0, 256, shape, np.uint8) for shape in shapes]
    mask = g.input(np.int32(np.arange(9) < [[9], [4]]))
    affines = *np.float32([0.01, 0.02, 0.03, 0.01, 0.02]), *np.uint8([128, 120, 100, 3, 130])
    outputs = g.QEmbedLayerNormalization(*ids, *tables, mask, *affines, outputs=2, **MICROSOFT)
    check(engine, g, outputs, "dequantize")
