"""Seeded random layers, and checking one against ONNX Runtime."""

import math

import numpy as np
from capi import ON_GPU
from graphs import assert_close, run_onnxruntime


def normal(random, *shape, scale=1.0):
    return (random.standard_normal(shape) * scale).astype(np.float32)


def pick(random, *choices):
    return choices[random.integers(len(choices))]


def check(engine, g, *outputs, ops=None):
    """Also that the bits do not depend on threads or on replay. `ops` are the steps, bar copies."""
    model = g.model(*outputs)
    session = engine.session(model)
    results = session.run(g.feeds)
    for actual, expected in zip(results, run_onnxruntime(model, g.feeds), strict=True):
        assert_close(actual, expected, engine.tolerance)
    for other in [session, session] if ON_GPU else [engine.session(model, t) for t in (1, 5)]:
        for again, first in zip(other.run(g.feeds), results, strict=True):
            assert again.tobytes() == first.tobytes()
    steps = [step for step in session.steps(g.feeds) if step["op"] != "Copy"]
    if ops is not None:
        assert [step["op"] for step in steps] == ops
        assert all(step["kernel"] != "portable" and step["on_gpu"] == ON_GPU for step in steps)
    return steps


def gelu_tanh(g, x, cube):
    inner = g.Mul(g.Add(x, g.Mul(cube, 0.044715)), math.sqrt(2 / math.pi))
    return g.Mul(g.Mul(0.5, x), g.Add(1.0, g.Tanh(inner)))


ACTIVATIONS = {
    "relu": lambda g, x: g.Relu(x),
    "relu6": lambda g, x: g.Clip(x, 0.0, 6.0),
    "leaky": lambda g, x: g.LeakyRelu(x, alpha=0.2),
    "tanh": lambda g, x: g.Tanh(x),
    "gelu": lambda g, x: g.Gelu(x),
    "gelu_torchscript": lambda g, x: g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, 2**0.5)), 1.0)), 0.5),
    "gelu_dynamo": lambda g, x: g.Mul(x, g.Mul(0.5, g.Add(g.Erf(g.Mul(x, 0.5**0.5)), 1.0))),
    "gelu_tanh_pow": lambda g, x: gelu_tanh(g, x, g.Pow(x, 3.0)),
    "gelu_tanh_mul": lambda g, x: gelu_tanh(g, x, g.Mul(x, g.Mul(x, x))),
    "swish": lambda g, x: g.Mul(x, g.Sigmoid(x)),
    "quick_gelu": lambda g, x: g.Mul(g.Sigmoid(g.Mul(x, 1.702)), x),
    "hard_swish": lambda g, x: g.Mul(x, g.HardSigmoid(x, alpha=1 / 6)),
    "hard_swish_paddle": lambda g, x: g.Div(g.Mul(x, g.Clip(g.Add(x, 3.0), 0.0, 6.0)), 6.0),
}


def random_window(random, rank):
    kernel = [pick(random, 1, 1, 2, 3, 3, 5) for _ in range(rank)]
    return {
        "kernel_shape": kernel,
        "strides": [pick(random, 1, 1, 2, 3) for _ in range(rank)],
        "dilations": [pick(random, 1, 1, 2) for _ in range(rank)],
        "pads": [int(random.integers(size)) for size in kernel * 2],
    }
