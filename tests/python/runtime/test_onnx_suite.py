"""The onnx package's node tests, through onnx_backend. suite_failures/ lists those that fail."""

import fnmatch
import os
import pickle
import warnings
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from capi import BUILD, ON_GPU
from ferrule import UnsupportedError, onnx_backend
from onnx import numpy_helper


def load_cases():
    """Generating the cases is slow, so they are kept beside the build folders."""
    cache = BUILD.parent / f"onnx-{onnx.__version__}-node-tests.pickle"
    if not cache.exists():
        from onnx.backend.test.case.node import collect_testcases

        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            cases = {case.name: case for case in collect_testcases(None)}
        partial = cache.with_suffix(f".{os.getpid()}.partial")
        partial.write_bytes(pickle.dumps(cases))
        partial.rename(cache)
    return pickle.loads(cache.read_bytes())


def load_failures():
    """Key -> reason, from lines of the form `key: reason`. See README.md."""
    files = sorted((Path(__file__).parents[1] / "suite_failures").glob("*.txt"))
    lines = [line for file in files for line in file.read_text().splitlines()]
    return dict(line.split(": ", 1) for line in lines if line and not line.startswith("#"))


CASES = load_cases()
FAILURES = load_failures()


def operators(graph):
    for node in graph.node:
        yield node.op_type
        for attribute in node.attribute:
            yield from operators(attribute.g)


def as_value(value):
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    if isinstance(value, list):
        return [as_value(item) for item in value]
    return value if value is None else np.asarray(value)


def compare(actual, expected, case):
    if expected is None or isinstance(expected, list):
        assert type(actual) is type(expected)
        for pair in zip(actual or [], expected or [], strict=True):
            compare(*pair, case)
        return
    assert actual.shape == expected.shape
    if expected.dtype.kind in "OUS":
        assert actual.tolist() == expected.tolist()
        return
    assert actual.dtype == expected.dtype
    if expected.dtype.kind in "iub":
        np.testing.assert_array_equal(actual, expected)
        return
    # The suite's own runner allows bfloat16 two units in the last place.
    rtol = max(case.rtol, 2**-6) if expected.dtype.name == "bfloat16" else case.rtol
    wide = np.complex128 if expected.dtype.kind == "c" else np.float64
    np.testing.assert_allclose(actual.astype(wide), expected.astype(wide), rtol, case.atol)


def prepare(case):
    return onnx_backend.prepare(case.model, "CUDA" if ON_GPU else "CPU")


def run_case(case):
    session = prepare(case)
    for inputs, outputs in case.data_sets:
        results = session.run([as_value(value) for value in inputs])
        for actual, expected in zip(results, outputs, strict=True):
            compare(actual, as_value(expected), case)


@pytest.mark.parametrize("name", CASES)
def test_node_case_passes_or_is_listed(name):
    case = CASES[name]
    missing = sorted(FAILURES.keys() & set(operators(case.model.graph)))
    keys = missing or [pattern for pattern in FAILURES if fnmatch.fnmatchcase(name, pattern)]
    if not keys:
        run_case(case)
        return
    reason = FAILURES[keys[0]]
    if reason.startswith("random"):
        inputs, outputs = case.data_sets[0]
        results = prepare(case).run([as_value(value) for value in inputs])
        assert [(r.dtype, r.shape) for r in results] == [(o.dtype, o.shape) for o in outputs]
    elif reason.startswith("undefined"):
        inputs, outputs = ([as_value(value) for value in each] for each in case.data_sets[0])
        (result,), limits = prepare(case).run(inputs), ml_dtypes.iinfo(outputs[0].dtype)
        compare(result, np.clip(inputs[0], limits.min, limits.max).astype(limits.dtype), case)
        if np.array_equal(result, outputs[0]):
            return
    elif reason.startswith("differs"):
        with pytest.raises(AssertionError):
            run_case(case)
    else:
        with pytest.raises(UnsupportedError) as failure:
            run_case(case)
        assert all(operator in str(failure.value) for operator in missing)
    pytest.xfail(reason)
