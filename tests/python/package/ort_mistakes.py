"""Mistakes, for whichever `onnxruntime` the process has. Each is given a session of `signs`."""

import copy
import io
import pickle

import numpy as np
import onnxruntime as ort
from onnx import helper
from ort_programs import FLOAT, INT64, Value, X, bound, filled, model, one, signs, tensor, weighted

ANY = tensor(FLOAT, None)
FED = "bind_cpu_input", "x", X


def with_numbers(op, numbers):
    return one(op, {"x": ANY, "n": tensor(INT64, None)}).run(None, {"x": X, "n": numbers})


def with_weight(array):
    options = ort.SessionOptions()
    options.add_external_initializers(["w"], [Value.ortvalue_from_numpy(array)])
    ort.InferenceSession(weighted(), options)


def cancelled_load():
    options = ort.SessionOptions()
    options.set_load_cancellation_flag(True)
    signs(options)


MISTAKES = {
    "a missing input": lambda s: s.run(None, {}),
    "an unknown input": lambda s: s.run(None, {"x": X, "q": X}),
    "an unknown output": lambda s: s.run(["q"], {"x": X}),
    "a lone output name": lambda s: s.run("y", {"x": X}),
    "a wrong type": lambda s: s.run(None, {"x": np.float64(X)}),
    "a wrong rank": lambda s: s.run(None, {"x": X[0]}),
    "a wrong size": lambda s: s.run(None, {"x": X.T}),
    "a ragged list": lambda s: s.run(None, {"x": [[1, 2], [3]]}),
    "words for numbers": lambda s: s.run(None, {"x": [["a", "b"]]}),
    "an object": lambda s: s.run(None, {"x": object()}),
    "options of no kind": lambda s: s.run(None, {"x": X}, 3),
    "terminate": lambda s: s.run(None, {"x": X}, filled(ort.RunOptions(), terminate=True)),
    "a missing input, later": lambda s: s.run_async(None, {}, print, None),
    "an impossible reshape": lambda _: with_numbers("Reshape", [3]),
    "an index out of range": lambda _: with_numbers("Gather", [3]),
    "no file": lambda _: ort.InferenceSession("no such file.onnx"),
    "a file of text": lambda _: ort.InferenceSession(__file__),
    "a cut file": lambda _: ort.InferenceSession(weighted()[:40]),
    "an empty file": lambda _: ort.InferenceSession(b""),
    "a stream": lambda _: ort.InferenceSession(io.BytesIO(weighted())),
    "providers for options": lambda _: ort.InferenceSession(weighted(), ["CPUExecutionProvider"]),
    "an unknown operator": lambda _: one("Unheard", ANY),
    "an unmade value": lambda _: ort.InferenceSession(
        model([helper.make_node("Neg", ["q"], ["y"])], {"x": ANY}, {"y": ANY})
    ),
    "a weight of another shape": lambda _: with_weight(X),
    "a cancelled load": lambda _: cancelled_load(),
    "no entry": lambda _: ort.SessionOptions().get_session_config_entry("a"),
    "a number for an entry": lambda _: ort.RunOptions().add_run_config_entry("a", 1),
    "no library": lambda _: ort.SessionOptions().register_custom_ops_library("./no such file.so"),
    "pickling a session": pickle.dumps,
    "copying a session deeply": copy.deepcopy,
    "a value of a number": lambda _: Value(3),
    "a value of a list": lambda _: Value.ortvalue_from_numpy([1]),
    "an unknown device": lambda _: Value.ortvalue_from_numpy(X, "abacus"),
    "a negative size": lambda _: Value.ortvalue_from_shape_and_type([-2], FLOAT),
    "an update of another size": lambda _: Value.ortvalue_from_numpy(X).update_inplace(X[0, :1]),
    "no bound output": lambda s: bound(s, FED),
    "no bound input": lambda s: bound(s, ("bind_output", "y")),
    "binding an unknown input": lambda s: bound(s, ("bind_cpu_input", "q", X)),
    "binding an unknown output": lambda s: bound(s, FED, ("bind_output", "q")),
    "binding a list": lambda s: bound(s, ("bind_cpu_input", "x", [[1, 2]])),
    "an address with no shape": lambda s: bound(s, ("bind_output", "y", "cpu", 0, None, None, 64)),
    "a bound output of another shape": lambda s: bound(
        s, FED, ("bind_ortvalue_output", "y", Value.ortvalue_from_shape_and_type([2, 2], FLOAT))
    ),
}


def commit(name):
    """The classes that catch it, its text, and the session's next answer."""
    session = signs()
    try:
        MISTAKES[name](session)
    except Exception as error:
        return (
            [kind.__name__ for kind in type(error).__mro__],
            str(error),
            session.run([], {"x": X}),
        )
    raise AssertionError("it was accepted")
