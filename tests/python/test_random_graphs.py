"""Seeded random graphs: a fusion or a layout changes an answer by rounding alone."""

import math

import numpy as np
import pytest
from capi import Device, Session
from graphs import Builder, assert_close
from test_layers import ACTIVATIONS, check, normal, pick


def random_node(random, g, x, shape, others):
    """Returns a node's output and its shape."""
    axis, kind = int(random.integers(len(shape))), random.integers(14)
    if kind == 0:
        order = random.permutation(len(shape)).tolist()
        return g.Transpose(x, perm=order), tuple(shape[i] for i in order)
    if kind == 1:
        step = pick(random, -2, -1, 2)
        ends = [[0], [99]] if step > 0 else [[-1], [-99]]
        kept = math.ceil(shape[axis] / abs(step))
        return g.Slice(x, *map(np.array, [*ends, [axis], [step]])), (
            *shape[:axis],
            kept,
            *shape[axis + 1 :],
        )
    if kind == 2:
        new = tuple(random.permutation(shape).tolist())
        return g.Reshape(x, np.array(new)), new
    if kind == 3:
        columns = int(random.integers(1, 20))
        return g.MatMul(x, normal(random, shape[-1], columns, scale=0.3)), (*shape[:-1], columns)
    if kind == 4:
        weights = normal(random, 6, shape[1], 3, 3, scale=(9 * shape[1]) ** -0.5)
        return g.Conv(x, weights, normal(random, 6), pads=[1] * 4), (shape[0], 6, *shape[2:])
    if kind == 5:
        return ACTIVATIONS[pick(random, *ACTIVATIONS)](g, x), shape
    if kind == 6:
        return g.Softmax(x, axis=axis), shape
    if kind == 7:
        return g.Concat(x, x, axis=axis), (*shape[:axis], 2 * shape[axis], *shape[axis + 1 :])
    if kind == 8:
        centered = g.Sub(x, g.ReduceMean(x, np.array([pick(random, -1, 3, axis)])))
        variance = g.ReduceMean(g.Mul(centered, centered), np.array([-1]))
        return g.Div(centered, g.Sqrt(g.Add(variance, 0.1))), shape
    if kind == 9:
        statistics = [normal(random, shape[1]) for _ in range(3)]
        return g.BatchNormalization(x, *statistics, 1 + normal(random, shape[1]) ** 2), shape
    if kind == 10:
        scores = g.Mul(g.MatMul(x, g.Transpose(x, perm=[0, 1, 3, 2])), 0.1)
        masked = g.Add(scores, normal(random, *pick(random, [shape[2]], [shape[2], 1], [1])))
        return g.MatMul(g.Softmax(masked, axis=pick(random, -1, -1, 2)), x), shape
    if kind == 11:
        pool = getattr(g, pick(random, "MaxPool", "AveragePool"))
        return pool(x, kernel_shape=[3, 3], pads=[1] * 4), shape
    fitting = [y for y, other in others if other == shape]
    operand = pick(
        random, *fitting, normal(random, *(n if i == axis else 1 for i, n in enumerate(shape)))
    )
    operands = pick(random, (x, operand), (operand, x))
    return getattr(g, pick(random, "Add", "Add", "Mul", "Sub"))(*operands), shape


@pytest.mark.parametrize("seed", range(120))
def test_optimized_unoptimized_and_onnx_runtime_agree(engine, seed):
    random, g = np.random.default_rng(seed), Builder()
    shape = tuple(random.integers(1, 9, 4).tolist())
    values = [(g.input(normal(random, *shape)), shape)]
    for _ in range(12):
        values.append(random_node(random, g, *pick(random, *values[-1:] * 3, *values[-3:]), values))
    outputs = values[-1][0], pick(random, *values[1:-1])[0]
    check(engine, g, *outputs)
    model = g.model(*outputs)
    plain = Session(model, Device("cpu"), reference=True).run(g.feeds)
    for actual, expected in zip(engine.session(model).run(g.feeds), plain, strict=True):
        assert_close(actual, expected, engine.tolerance)
