"""RNN, GRU, LSTM, CausalConvWithState and LinearAttention, beyond the node tests."""

import numpy as np
import pytest
from graphs import assert_close
from one_node import (
    check,
    check_spoiled_inputs_run_or_are_refused,
    check_types_and_threads_agree,
    noise,
    refused,
    run,
    run_reference,
)

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
ACTIVATION_COUNTS = {"RNN": 1, "GRU": 2, "LSTM": 3}
X, W, R, B, LENGTHS, INITIAL_H, INITIAL_C, PEEPHOLES = range(8)
each_cell = pytest.mark.parametrize("op", GATES)


def layer(op, direction="forward", steps=5, batch=3, size=6, hidden=7, **attributes):
    """Every input that the operator takes, and its attributes."""
    rng = np.random.default_rng(0)
    ways, width = 1 + (direction == "bidirectional"), GATES[op] * hidden

    def draw(*shape, scale=1):
        return (rng.standard_normal(shape) * scale).astype(np.float32)

    inputs = [
        draw(steps, batch, size),
        draw(ways, width, size, scale=(1 + size) ** -0.5),
        draw(ways, width, hidden, scale=(1 + hidden) ** -0.5),
        draw(ways, 2 * width, scale=0.3),
        (steps - 2 * np.arange(batch, dtype=np.int32) % max(steps, 1)),
        draw(ways, batch, hidden),
        draw(ways, batch, hidden),
        draw(ways, 3 * hidden, scale=0.3),
    ]
    attributes |= {"direction": direction, "hidden_size": hidden, "outputs": 2 + (op == "LSTM")}
    return inputs[: 8 if op == "LSTM" else 6], attributes


@each_cell
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("sizes", [{}, {"steps": 37, "batch": 11, "size": 9, "hidden": 18}])
def test_layers_with_every_input(op, direction, sizes):
    inputs, attributes = layer(op, direction, **sizes)
    check(op, *inputs, **attributes)


@pytest.mark.parametrize("op, index", [("GRU", B), *(("LSTM", i) for i in range(B, 8))])
def test_each_optional_input_may_be_left_out(op, index):
    inputs, attributes = layer(op, "bidirectional")
    inputs[index] = None
    check(op, *inputs, **attributes, **({"linear_before_reset": 1} if op == "GRU" else {}))


@pytest.mark.parametrize(
    "op, extra",
    [
        *((op, {"clip": 0.4}) for op in GATES),
        ("GRU", {"linear_before_reset": 1}),
        ("GRU", {"linear_before_reset": 1, "clip": 0.4}),
        ("LSTM", {"input_forget": 1}),
        ("LSTM", {"opset": 7}),
        ("RNN", {"activations": ["Relu", "Softsign"]}),
        ("GRU", {"activations": ["HardSigmoid", "Elu", "sigmoid", "LeakyRelu"]}),
        (
            "LSTM",
            {
                "activations": ["HardSigmoid", "Tanh", "ScaledTanh", "Sigmoid", "Affine", "Elu"],
                "activation_alpha": [0.3, 1.5, 0.4, 0.7],
                "activation_beta": [0.4, 0.6, 0.1],
            },
        ),
    ],
)
def test_attributes(op, extra):
    inputs, attributes = layer(op, "bidirectional", **extra)
    check(op, *inputs, **attributes)


@pytest.mark.parametrize(
    "name, function",
    [
        ("Softplus", lambda x: np.logaddexp(x, 0)),
        ("ThresholdedRelu", lambda x: x * (x >= 1)),
        ("Affine", lambda x: x),
        ("Tanh", np.tanh),
    ],
)
def test_activations_are_accurate_near_zero_and_far_out(name, function):
    x = np.float32([-500, -3, -0.01, -1e-9, 0, 1e-20, 1e-3, 0.008, 0.9, 1.5, 500]).reshape(-1, 1, 1)
    one = np.ones((1, 1, 1), np.float32)
    (y,) = run("RNN", x, one, 0 * one, activations=[name])
    np.testing.assert_allclose(y[:, 0], function(x), rtol=3e-7)


@each_cell
def test_the_batch_may_come_first(op):
    inputs, attributes = layer(op, "bidirectional")
    y, *states = run(op, *inputs, **attributes)
    swapped = [
        x.swapaxes(0, 1).copy() if i in (X, INITIAL_H, INITIAL_C) else x
        for i, x in enumerate(inputs)
    ]
    expected = [y.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in states)]
    for actual, wanted in zip(run(op, *swapped, layout=1, **attributes), expected, strict=True):
        assert_close(actual, wanted, 0)


@each_cell
def test_an_empty_sequence_gives_zeros(op):
    inputs, attributes = layer(op, "bidirectional")
    inputs[LENGTHS][1] = 0
    check(op, *inputs, **attributes)


@each_cell
@pytest.mark.parametrize("empty", ["steps", "batch", "size", "hidden"])
def test_any_size_may_be_zero(op, empty):
    sizes = {"steps": 2, "batch": 3, "size": 4, "hidden": 5, empty: 0}
    inputs, attributes = layer(op, **sizes)
    y, h, *_ = run(op, *inputs[:B], **attributes)
    assert y.shape == (sizes["steps"], 1, sizes["batch"], sizes["hidden"])
    assert h.shape == y.shape[1:] and not y.any() and not h.any()


@each_cell
@pytest.mark.parametrize(
    "sizes", [{"direction": "bidirectional", "batch": 9}, {"batch": 1, "size": 190, "hidden": 260}]
)
def test_layers_agree_across_types_and_threads(op, sizes):
    check_types_and_threads_agree(op, *layer(op, **sizes))


def test_bad_layers_are_refused():
    inputs, attributes = layer("LSTM")
    for message, change in [
        ('activation "Gelu"', {"activations": ["Gelu"] * 3}),
        ("2 activations, and needs 3", {"activations": ["Tanh"] * 2}),
        ("hidden_size is 3", {"hidden_size": 3}),
        (r"W must be \[2,28,6\]", {"direction": "bidirectional"}),
        ("clip threshold", {"clip": -1.0}),
        ("layout must be", {"layout": 2}),
    ]:
        refused(message, "LSTM", *inputs, **attributes | change)
    inputs[LENGTHS][0] = 6
    refused("holds 6, but X has 5 steps", "LSTM", *inputs, **attributes)


def conv(length=9, **attributes):
    inputs = [noise(2, 40, length), noise(40, 1, 3), noise(40), noise(2, 40, 4)]
    return inputs, {"opset": 29, "outputs": 2, "dilation": 2, "activation": "silu"} | attributes


def attention(tokens=5, **attributes):
    widths = [4 * 6, 2 * 6, 2 * 5]
    inputs = [noise(2, tokens, width) / 3 for width in widths]
    inputs += [noise(2, 2, 6, 5), -abs(noise(2, tokens, 12)), abs(noise(2, tokens, 1))]
    return inputs, {"opset": 29, "outputs": 3, "q_num_heads": 4, "kv_num_heads": 2} | attributes


STREAMING = {"CausalConvWithState": conv, "LinearAttention": attention}


@pytest.mark.parametrize("op", STREAMING)
@pytest.mark.parametrize("length", [0, 1, 3, 13])
def test_streaming_operators_take_chunks_of_any_length(op, length):
    inputs, attributes = STREAMING[op](length)
    check(op, *inputs, oracle=run_reference, **attributes)
    assert_close(
        run(op, *inputs, **attributes | {"outputs": 1})[0], run(op, *inputs, **attributes)[0], 0
    )
    inputs[3] = None
    check(op, *inputs, oracle=run_reference, **attributes)


def test_bad_streaming_operators_are_refused():
    for op, message, change in [
        ("CausalConvWithState", "dilation is too large", {"dilation": 2**62}),
        ("CausalConvWithState", "past_state must be", {"dilation": 1}),
        ("LinearAttention", "takes no decay", {"update_rule": "delta"}),
        ("LinearAttention", "positive multiple", {"kv_num_heads": 3}),
        ("LinearAttention", "do not fit", {"q_num_heads": 2**62}),
        ("LinearAttention", "v_num_heads must be", {"v_num_heads": 4}),
    ]:
        inputs, attributes = STREAMING[op](**change)
        refused(message, op, *inputs, **attributes)


@pytest.mark.parametrize("op", ["GRU", "LSTM", *STREAMING])
def test_spoiled_inputs_run_or_are_refused(op):
    inputs, attributes = layer(op) if op in GATES else STREAMING[op]()
    inputs = [x.astype(np.int64) if x.dtype == np.int32 else x for x in inputs]
    check_spoiled_inputs_run_or_are_refused(op, inputs, attributes)
