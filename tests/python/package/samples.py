"""Models and interpreters for the package's tests."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
from capi import BUILD
from graphs import Builder
from onnx import TensorProto, helper


def finished(g, **outputs):
    """The model's bytes, with the inputs named x, x1, ... and the outputs named as given."""
    model = g.model(*outputs.values())
    names = {old: new for new, old in outputs.items()}
    names |= {port.name: f"x{index or ''}" for index, port in enumerate(g.inputs)}
    for port in [*model.graph.input, *model.graph.output]:
        port.name = names[port.name]
    for node in model.graph.node:
        for listed in (node.input, node.output):
            listed[:] = [names.get(name, name) for name in listed]
    return model.SerializeToString()


def scaling(factor=2.0):
    """y = factor * x, and z = -x."""
    g = Builder()
    x = g.input(np.float32(0))
    return finished(g, y=g.Mul(x, factor), z=g.Neg(x))


def endless():
    g, body = Builder(), Builder(prefix="body")
    x = g.input(np.float32(0))
    _, goes_on, carried = (
        body.input(example) for example in (np.int64(0), np.True_, np.float32(0))
    )
    graph = body.graph(body.Identity(goes_on), body.Neg(carried))
    return finished(g, y=g.Loop(None, np.True_, x, body=graph))


def identity(dtype=TensorProto.UNDEFINED, declared=None):
    declared = declared or helper.make_tensor_type_proto(dtype, None)
    x, y = (helper.make_value_info(name, declared) for name in "xy")
    graph = helper.make_graph([helper.make_node("Identity", ["x"], ["y"])], "graph", [x], [y])
    return helper.make_model(graph).SerializeToString()


def interpret(script, python=sys.executable, **environment):
    """Runs a script, which must exit 0 with nothing on stderr. Returns what it printed."""
    here = Path(__file__).parent
    paths = [BUILD.resolve() / "python", here, here.parent, Path(np.__file__).parents[1]]
    result = subprocess.run(
        [python, "-X", "dev", "-c", "import ferrule\n" + textwrap.dedent(script)],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))} | environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout
