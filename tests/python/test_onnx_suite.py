"""The onnx package's own node tests. Those that do not pass are listed in suite_failures/."""

import fnmatch
import pickle
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from capi import BUILD, Error, Session
from onnx import numpy_helper


def load_cases():
    """Generating the cases is slow, so they are kept in the build folder."""
    cache = BUILD / f"onnx-{onnx.__version__}-node-tests.pickle"
    if not cache.exists():
        from onnx.backend.test.case.node import collect_testcases

        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            cases = {case.name: case for case in collect_testcases(None)}
        cache.with_suffix(".partial").write_bytes(pickle.dumps(cases))
        cache.with_suffix(".partial").rename(cache)
    return pickle.loads(cache.read_bytes())


def load_refusals():
    """Pattern -> reason, from lines of the form `pattern: reason`."""
    files = sorted((Path(__file__).parent / "suite_failures").glob("*.txt"))
    lines = [line for file in files for line in file.read_text().splitlines()]
    return dict(line.split(": ", 1) for line in lines if line and not line.startswith("#"))


CASES = load_cases()
REFUSALS = load_refusals()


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


def run_case(case):
    session = Session(case.model)
    for inputs, outputs in case.data_sets:
        results = session.run([as_value(value) for value in inputs])
        for actual, expected in zip(results, outputs, strict=True):
            compare(actual, as_value(expected), case)


@pytest.mark.parametrize("name", CASES)
def test_node_case_passes_or_is_listed(name):
    reasons = [why for pattern, why in REFUSALS.items() if fnmatch.fnmatchcase(name, pattern)]
    if not reasons:
        run_case(CASES[name])
        return
    if reasons[0].startswith("random"):
        inputs, outputs = CASES[name].data_sets[0]
        results = Session(CASES[name].model).run([as_value(value) for value in inputs])
        assert [(r.dtype, r.shape) for r in results] == [(o.dtype, o.shape) for o in outputs]
        pytest.xfail(reasons[0])
    # A listed case must be refused by name, unless its reason explains why the answers differ.
    differs = reasons[0].startswith("differs")
    with pytest.raises(AssertionError if differs else Error) as failure:
        run_case(CASES[name])
    assert differs or failure.value.status == "FRL_UNSUPPORTED", failure.value
    pytest.xfail(reasons[0])
