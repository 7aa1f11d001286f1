"""The kinds of model that people publish, on a GPU: right, and with no way back to the CPU."""

import functools

import numpy as np
import published
import pytest
from capi import ON_GPU, Device, Session
from graphs import assert_close

pytestmark = [
    pytest.mark.skipif(not ON_GPU, reason="FERRULE_TEST_DEVICE is not a GPU"),
    pytest.mark.parametrize("precision", ["fp32", "fp16"]),
    pytest.mark.parametrize("name", published.MODELS),
]

TOLERANCES = {"fp32": 1e-3, "fp16": 2e-2}
# The operators that a model runs on the CPU, because their outputs' sizes depend on data.
SIZED_BY_DATA = {"kokoro": {"NonZero"}}


def path_of(name):
    try:
        return published.MODELS[name].path()
    except published.MissingError as error:
        pytest.skip(str(error))


@functools.cache
def cpu_answers(name):
    return Session(path_of(name), Device("cpu")).run(published.MODELS[name].feeds)


def test_answers_match_the_cpu_launched_recorded_and_replayed(name, precision):
    model = published.MODELS[name]
    session = Session(path_of(name), precision=precision)
    # A model that is in float16 itself computes in that whatever is asked.
    tolerance = TOLERANCES["fp16" if name.endswith("float16") else precision]
    for _ in range(3):
        for actual, expected in zip(session.run(model.feeds), cpu_answers(name), strict=True):
            assert np.isfinite(actual).all()
            if model.comparable:
                assert_close(actual, expected, tolerance)


def test_only_what_is_sized_by_data_runs_on_the_cpu(name, precision):
    steps = Session(path_of(name), precision=precision).steps(published.MODELS[name].feeds)
    assert {step["op"] for step in steps if not step["on_gpu"]} <= SIZED_BY_DATA.get(name, set())
