"""extremes.py FOLDER COUNT: adds models whose numbers, types or wiring are wrong to a corpus.

Mutated bytes seldom stay a valid file, so they seldom reach an operator with a number like these.
"""

import random
import sys
from pathlib import Path

import numpy as np
import onnx

INTEGERS = [
    0,
    1,
    2,
    3,
    -1,
    -2,
    7,
    64,
    2**20,
    2**31 - 1,
    -(2**31),
    2**40,
    2**62,
    2**63 - 1,
    -(2**63),
]
REALS = [0, -1, 0.5, 1e-30, 1e9, 3e38, float("inf"), float("nan")]


def spoil_attribute(attribute, pick):
    if attribute.type == attribute.INT:
        attribute.i = pick(INTEGERS)
    elif attribute.type == attribute.FLOAT:
        attribute.f = pick(REALS)
    elif attribute.ints:
        attribute.ints[pick(range(len(attribute.ints)))] = pick(INTEGERS)
        del attribute.ints[pick([len(attribute.ints)] * 5 + [1]) :]


def spoil_weight(weight, pick):
    array = onnx.numpy_helper.to_array(weight).copy()
    if array.size and array.dtype.kind in "iuf" and pick([True, True, False]):
        extreme = np.array(pick(REALS if array.dtype.kind == "f" else INTEGERS))
        with np.errstate(all="ignore"):
            array.flat[pick(range(array.size))] = extreme.astype(array.dtype)
    else:
        array = pick([array[None], array.ravel(), array.ravel()[:0], array.T, array.ravel()[:1]])
    weight.CopyFrom(onnx.numpy_helper.from_array(array, weight.name))


def spoil_port(port, pick):
    declared = port.type.tensor_type
    if declared.shape.dim and pick([True] * 4 + [False]):
        pick(declared.shape.dim).dim_value = pick([0, 0, 1, 2, 5, 17])
    else:
        declared.elem_type = pick(range(1, 24))


def spoil_wiring(node, pick):
    if node.input:
        node.input[pick(range(len(node.input)))] = pick(["", *node.input])


def main(folder, count):
    pick, seeds = random.Random(0).choice, sorted(folder.glob("test_*"))
    for index in range(count):
        model = onnx.load_from_string(pick(seeds).read_bytes())
        graph = model.graph
        targets = [(spoil_attribute, each) for node in graph.node for each in node.attribute] * 2
        targets += [(spoil_weight, each) for each in graph.initializer] * 2
        targets += [(spoil_port, each) for each in graph.input] + [(spoil_wiring, pick(graph.node))]
        for spoil, target in (pick(targets) for _ in range(pick([1, 1, 2, 3]))):
            spoil(target, pick)
        (folder / f"extreme-{index}").write_bytes(model.SerializeToString())


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
