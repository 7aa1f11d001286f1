"""If, Loop and Scan around little work, where the cost of a turn is everything."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from graphs import Builder
from onnx import TensorProto

from probes import Probe, values

TURNS = 500
Turn = Callable[..., list[str]]


def branch(
    g: Builder, condition: str, then: Callable[[Builder], str], other: Callable[[Builder], str]
) -> str:
    first, second = (Builder(g.opset, f"{g.prefix}{side}{len(g.nodes)}_") for side in "ab")
    graphs = {"then_branch": first.graph(then(first)), "else_branch": second.graph(other(second))}
    return str(g.If(condition, **graphs))


def loop(g: Builder, turns: int, start: str, turn: Turn, is_list: bool = False) -> str | list[str]:
    body = Builder(g.opset, "body_")
    iteration, goes_on, carried = body.input(0, []), body.input(True, []), body.input(np.float32(0))
    if is_list:
        body.inputs[-1].type.sequence_type.elem_type.tensor_type.elem_type = TensorProto.FLOAT
    results = turn(body, iteration, carried)
    graph = body.graph(body.Identity(goes_on), *results)
    outputs: str | list[str] = g.Loop(
        np.int64(turns), np.True_, start, body=graph, outputs=len(results)
    )
    return outputs


def floats(g: Builder, *shape: int) -> str:
    return str(g.input(values("float32", *shape)))


def cell(g: Builder, state: str, item: str) -> str:
    return str(g.Tanh(g.Add(g.MatMul(state, values("float32", 32, 32) / 16), item)))


def squeezes(g: Builder) -> str:
    """As PyTorch exports x.squeeze(0) when it does not know the size."""
    x = floats(g, 1, 64)
    for _ in range(10):
        is_one = g.Equal(g.Gather(g.Shape(x), np.int64(0)), np.int64(1))
        x = branch(g, is_one, lambda b: b.Squeeze(x, np.array([0])), lambda b: b.Identity(x))  # noqa: B023
        x = g.Unsqueeze(g.Tanh(x), np.array([0]))
    return x


def early_exits(g: Builder) -> str:
    x = floats(g, 1, 32)
    for _ in range(10):
        is_high = g.Greater(g.ReduceSum(x, keepdims=0), 0.0)
        x = branch(g, is_high, lambda b: cell(b, x, x), lambda b: b.Neg(x))  # noqa: B023
    return x


def counting(g: Builder) -> str | list[str]:
    return loop(g, TURNS, floats(g, 16), lambda b, _, x: [b.Add(x, 1.0)])


def recurrence(g: Builder, pick: Callable[[Builder, str, str], str]) -> str | list[str]:
    items = floats(g, TURNS, 1, 32)

    def turn(b: Builder, iteration: str, state: str) -> list[str]:
        state = cell(b, state, pick(b, items, iteration))
        return [state, b.Identity(state)]

    return loop(g, TURNS, floats(g, 1, 32), turn)


def sliced(b: Builder, items: str, iteration: str) -> str:
    start = b.Unsqueeze(iteration, np.array([0]))
    return str(b.Squeeze(b.Slice(items, start, b.Add(start, np.array([1]))), np.array([0])))


def scan(g: Builder) -> str | list[str]:
    body = Builder(g.opset, "body_")
    state = cell(body, *(body.input(values("float32", 1, 32), [1, 32]) for _ in range(2)))
    graph = body.graph(state, body.Identity(state))
    state, items = floats(g, 1, 32), floats(g, TURNS, 1, 32)
    return list(g.Scan(state, items, body=graph, num_scan_inputs=1, outputs=2))


def growing_list(g: Builder) -> str:
    rows = floats(g, TURNS, 16)

    def turn(b: Builder, iteration: str, items: str) -> list[str]:
        return [b.SequenceInsert(items, b.Gather(rows, iteration))]

    items = loop(g, TURNS, g.SequenceEmpty(), turn, is_list=True)
    return str(g.ConcatFromSequence(items, axis=0, new_axis=1))


def collected_rows(g: Builder) -> str | list[str]:
    items = floats(g, TURNS, 1, 1, 64)

    def turn(b: Builder, iteration: str, rows: str) -> list[str]:
        return [b.Concat(rows, b.Tanh(b.Gather(items, iteration)), axis=1)]

    return loop(g, TURNS, floats(g, 1, 1, 64), turn)


def growing_tensor(g: Builder) -> str | list[str]:
    def turn(b: Builder, _: str, rows: str) -> list[str]:
        last = b.Slice(rows, np.array([-1]), np.array([TURNS + 1]))
        return [b.Concat(rows, b.Tanh(last), axis=0)]

    return loop(g, TURNS, floats(g, 1, 64), turn)


def filled_rows(g: Builder) -> str | list[str]:
    def turn(b: Builder, iteration: str, table: str) -> list[str]:
        place = b.Reshape(iteration, np.array([1, 1]))
        return [b.ScatterND(table, place, b.Add(values("float32", 1, 256), b.Cast(place, to=1)))]

    return loop(g, 128, floats(g, 128, 256), turn)


def refinement(g: Builder) -> str | list[str]:
    weights = values("float32", 32, 32, 3, 3) / 17
    return loop(g, 8, floats(g, 1, 32, 40, 40), lambda b, _, x: [b.Conv(x, weights, pads=[1] * 4)])


PROBES = [
    Probe("If, ten on a shape", squeezes),
    Probe("If, ten on data", early_exits),
    Probe("Loop, of one addition", counting),
    Probe("Loop, a cell on gathered rows", lambda g: recurrence(g, lambda b, x, i: b.Gather(x, i))),
    Probe("Loop, a cell on sliced rows", lambda g: recurrence(g, sliced)),
    Probe("Loop, appending to a sequence", growing_list),
    Probe("Loop, appending by Concat", collected_rows),
    Probe("Loop, appending by Concat to what it reads", growing_tensor),
    Probe("Loop, filling a table's rows", filled_rows),
    Probe("Loop, of a convolution", refinement),
    Probe("Scan, a cell", scan),
]
