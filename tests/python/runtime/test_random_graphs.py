"""Seeded random graphs: a fusion or a layout changes an answer by rounding alone."""

import functools
import math
import os

import numpy as np
import pytest
from capi import Device, Session
from graphs import Builder, assert_close
from random_layers import check, normal, pick
from random_nodes import NODES, any_axis, value_of

SEEDS = int(os.environ.get("FERRULE_TEST_GRAPHS", "120"))
MOST_ELEMENTS = 20_000


def random_node(random, g, x, shape, others):
    """Returns a node's output and its shape."""
    if random.random() > 0.2 and math.prod(shape) < MOST_ELEMENTS:
        return pick(random, *NODES)(random, g, x, shape)
    axis = any_axis(random)
    line = normal(random, *(n if i == axis else 1 for i, n in enumerate(shape)))
    operand = pick(random, *(y for y, other in others if other == shape), line)
    operands = pick(random, (x, operand), (operand, x))
    return pick(random, g.Add, g.Add, g.Mul, g.Sub)(*operands), shape


def in_any_layout(random, shape):
    order = pick(random, np.arange(4), random.permutation(4))
    return normal(random, *np.take(shape, order)).transpose(np.argsort(order))


@functools.cache
def random_graph(seed):
    random, g = np.random.default_rng(seed), Builder()
    shape = tuple(random.integers(1, 9, 4).tolist())
    values = [(g.input(in_any_layout(random, shape)), shape)]
    while len(values) <= 12:
        made = random_node(random, g, *pick(random, *values[-1:] * 3, *values[-3:]), values)
        # A value that has cancelled is nothing but rounding.
        if np.abs(value_of(g, made[0])).max() > 0.05:
            values.append(made)
    return g, (values[-1][0], pick(random, *values[1:-1])[0])


@pytest.mark.parametrize("seed", range(SEEDS))
def test_optimized_unoptimized_and_onnx_runtime_agree(engine, seed):
    g, outputs = random_graph(seed)
    check(engine, g, *outputs)
    model = g.model(*outputs)
    plain = Session(model, Device("cpu"), reference=True).run(g.feeds)
    for actual, expected in zip(engine.session(model).run(g.feeds), plain, strict=True):
        assert_close(actual, expected, engine.tolerance)
