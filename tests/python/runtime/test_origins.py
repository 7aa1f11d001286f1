"""An error names the node of the file, whatever the passes have made of it."""

import numpy as np
import pytest
from capi import Device, Error, Session
from graphs import Builder
from one_node import noise

ROWS, TABLE = noise(2, 5), noise(4, 8)
FAR = np.array([[0, 9]])


def looked_up(g):
    return g.Add(g.Gather(TABLE, g.input(FAR)), noise(8))


FAULTS = {
    "Gemm": lambda g: g.Relu(g.Gemm(g.input(ROWS), TABLE, noise(8), alpha=2.0)),
    "Einsum": lambda g: g.Einsum(g.input(ROWS), g.input(TABLE), equation="ij,jk->ik"),
    "MatMul": lambda g: g.Relu(g.Add(g.MatMul(g.input(ROWS), TABLE), noise(8))),
    "Conv": lambda g: g.Relu(g.Conv(g.input(noise(1, 3, 8, 8)), noise(4, 5, 3, 3))),
    "SimplifiedLayerNormalization": lambda g: g.SimplifiedLayerNormalization(
        g.input(ROWS), noise(8)
    ),
    "Gather": looked_up,
}


@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize("op", FAULTS)
def test_an_error_names_the_files_node(op, is_named):
    g = Builder()
    model = g.model(FAULTS[op](g))
    for index, node in enumerate(model.graph.node):
        node.name = f"node {index}" if is_named else ""
    (node,) = (each for each in model.graph.node if each.op_type == op)
    with pytest.raises(Error) as error:
        Session(model, Device("cpu")).run(g.feeds)
    name = f'"{node.name}"' if is_named else f'that makes "{node.output[0]}"'
    assert str(error.value).startswith(f"{op} {name}: ") and str(error.value).count(name) == 1
