"""Each allocation may fail in the graphs that fuse, pack weights or have subgraphs."""

import numpy as np
import pytest
import sequence_cases  # noqa: F401
import tensor_cases  # noqa: F401
from decoders import Decoder
from faults import (
    ALLOCATION,
    FILE_READ,
    THREAD_START,
    check_each_allocation_may_fail,
    fails,
    probed,
    sweep,
)
from graphs import Builder, assert_close
from one_node import ints, noise
from onnx import helper
from paddle_cases import CASES


def kernels_after_faults(g, *outputs, **options):
    steps = check_each_allocation_may_fail(g.model(*outputs), g.feeds, **options)
    return " ".join(step["kernel"] for step in steps)


def codes(*shape, dtype=np.int8):
    return (noise(*shape) * 30).astype(np.int8).astype(dtype)


def test_a_convolution_whose_plan_derives_weights():
    g = Builder()
    y = g.Conv(g.input(noise(1, 32, 24, 24)), noise(32, 32, 3, 3), noise(32), pads=[1] * 4)
    assert "winograd" in kernels_after_faults(g, g.Relu(y), threads=2)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_convolutions_of_each_kind(precision):
    g = Builder()
    x = g.Conv(g.input(noise(1, 4, 6, 6)), noise(16, 4, 2, 2))
    x = g.Relu(g.BatchNormalization(x, noise(16), noise(16), noise(16), noise(16) ** 2))
    x = g.Add(g.Conv(x, noise(16, 1, 3, 3), group=16, pads=[1] * 4), x)
    x = g.ConvTranspose(g.MaxPool(x, kernel_shape=[2, 2]), noise(16, 8, 2, 2), strides=[2, 2])
    assert "portable" not in kernels_after_faults(g, x, precision=precision)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_transformer_layer(dtype):
    g = Builder()
    x = g.input(noise(1, 5, 48, dtype=dtype))

    def heads(seed, order):
        weights = noise(48, 48 + seed, dtype=dtype)[:, :48] / 7
        return g.Transpose(g.Reshape(g.MatMul(x, weights), ints(1, 5, 2, 24)), perm=order)

    scores = g.Mul(g.MatMul(heads(0, [0, 2, 1, 3]), heads(1, [0, 2, 3, 1])), dtype(0.2))
    mixed = g.MatMul(g.Softmax(scores), heads(2, [0, 2, 1, 3]))
    mixed = g.Reshape(g.Transpose(mixed, perm=[0, 2, 1, 3]), g.Shape(x))
    y = g.Gelu(g.LayerNormalization(g.Add(mixed, x), noise(48, dtype=dtype)))
    assert "attention" in kernels_after_faults(g, y)


def test_classical_models():
    g, ml = Builder(), {"domain": "ai.onnx.ml"}
    x = g.Imputer(g.input(noise(5, 4)), imputed_value_floats=[1.0], **ml)
    x = g.Scaler(g.LabelEncoder(x, keys_floats=[1.0], values_floats=[2.0], **ml), scale=[2.0], **ml)
    x = g.LinearRegressor(x, coefficients=noise(24).tolist(), targets=6, **ml)
    x = g.SVMRegressor(x, coefficients=noise(6).tolist(), rho=[0.5], **ml)
    stump = {
        "nodes_treeids": [0] * 3,
        "nodes_nodeids": [0, 1, 2],
        "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"],
        "nodes_featureids": [0] * 3,
        "nodes_values": [0.0] * 3,
        "nodes_truenodeids": [1, 0, 0],
        "nodes_falsenodeids": [2, 0, 0],
        "target_treeids": [0, 0],
        "target_nodeids": [1, 2],
        "target_ids": [0, 0],
        "target_weights": [1.0, 2.0],
    }
    model = g.model(g.TreeEnsembleRegressor(x, n_targets=1, **stump, **ml))
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 3))
    steps = check_each_allocation_may_fail(model, g.feeds)
    assert [step["kernel"] for step in steps][2:] == ["scaler", "linear", "svm", "trees"]


def test_a_decoder_layer():
    decoder = Decoder(layers=1, width=16, heads=2, key_heads=1, depth=16, inner=16, vocabulary=20)
    check_each_allocation_may_fail(decoder.model(), decoder.feeds(1, 3, 2))


def test_a_loop_that_appends():
    g, body = Builder(), Builder(prefix="body")
    row = g.input(noise(1, 4))
    _, goes_on, rows = body.input(0, []), body.input(True, []), body.input(noise(1))
    graph = body.graph(body.Identity(goes_on), body.Concat(rows, body.Neg(row), axis=0))
    check_each_allocation_may_fail(g.model(g.Loop(np.int64(3), np.True_, row, body=graph)), g.feeds)


def test_a_statically_quantized_convolution():
    g = Builder()
    zero = np.uint8(120)
    x = g.DequantizeLinear(g.QuantizeLinear(g.input(noise(1, 8, 5, 5)), 0.03, zero), 0.03, zero)
    y = g.Conv(x, g.DequantizeLinear(codes(16, 8, 3, 3), 0.01, np.int8(0)))
    assert "int8" in kernels_after_faults(g, g.QuantizeLinear(y, 0.05, zero))


def test_a_dynamically_quantized_product():
    g = Builder()
    x, scale, zero = g.DynamicQuantizeLinear(g.input(noise(3, 40)), outputs=3)
    sums = g.MatMulInteger(x, codes(40, 32), zero, np.int8(0))
    assert "int8" in kernels_after_faults(g, g.Mul(g.Cast(sums, to=1), g.Mul(scale, 0.01)))


@pytest.mark.parametrize(("cell", "gates"), [("LSTM", 4), ("GRU", 3)])
def test_a_recurrent_layer(cell, gates):
    g = Builder()
    weights = noise(2, gates * 16, 12), noise(2, gates * 16, 16), noise(2, gates * 32)
    attributes = {"hidden_size": 16, "direction": "bidirectional"}
    attributes |= {"linear_before_reset": 1} if cell == "GRU" else {}
    y = getattr(g, cell)(g.input(noise(4, 2, 12)), *weights, **attributes)
    assert "portable" not in kernels_after_faults(g, y)


@pytest.mark.parametrize("has_data_dependent_size", [False, True])
def test_branches(has_data_dependent_size):
    g, then, otherwise = Builder(), Builder(prefix="then"), Builder(prefix="else")
    x, weights = g.input(noise(3, 40)), g.Transpose(noise(32, 40))
    product = then.Relu(then.MatMul(x, weights))
    branches = {
        "then_branch": then.graph(then.NonZero(product) if has_data_dependent_size else product),
        "else_branch": otherwise.graph(otherwise.MatMul(otherwise.Neg(x), weights)),
    }
    assert "gemm" in kernels_after_faults(g, g.Neg(g.If(g.input(True), **branches)))


def test_a_loop_that_carries_a_tensor_and_a_sequence_and_stacks():
    g, body = Builder(), Builder(prefix="body")
    _, goes_on, state, items = (body.input(x) for x in (0, True, noise(1), noise(1)))
    body.inputs[-1].type.sequence_type.elem_type.tensor_type.elem_type = 1
    state = body.Tanh(body.MatMul(state, noise(40, 40)))
    graph = body.graph(goes_on, state, body.SequenceInsert(items, state), body.Neg(state))
    start = g.input(noise(4, 40)), g.SequenceEmpty()
    assert "gemm" in kernels_after_faults(
        g, *g.Loop(g.input(5), None, *start, body=graph, outputs=3)
    )


@pytest.mark.parametrize("kind", [ALLOCATION, FILE_READ, THREAD_START])
def test_a_load_that_its_threads_share(kind, tmp_path):
    g, path = Builder(), tmp_path / "m.onnx"
    x = g.Gather(noise(3001, 301), g.input(ints(0, 1500, 3000)))
    x = g.Cast(g.Gemm(x, noise(307, 301), transB=1), to=10)
    path.write_bytes(g.model(g.MatMul(x, noise(307, 509, dtype=np.float16))).SerializeToString())

    def load(threads=3):
        return probed.Session(path, probed.Device("cpu", threads))

    assert load().run(g.feeds)[0].tobytes() == load(1).run(g.feeds)[0].tobytes()
    sweep(lambda skip: fails(load, skip, kind))


@pytest.mark.parametrize(
    "name",
    ["crf", "suppression_with_offsets", "loop_with_an_array_and_a_branch", "quantized_and_frozen"],
)
def test_paddles_own_operators(name, tmp_path):
    case = CASES[name]
    path, device = case.program.save(tmp_path / "m"), probed.Device("cpu", 1)
    sweep(lambda skip: fails(lambda: probed.Session(path, device), skip))
    inputs = probed.Session(path, device).wrap(case.feeds)

    def first_run(skip):
        session = probed.Session(path, device)
        fired = fails(lambda: session.run_tensors(inputs), skip)
        for key, answer in zip(session.output_names, session.run_tensors(inputs), strict=True):
            assert_close(answer.value(), case.answers[key])
        return fired

    sweep(first_run)
