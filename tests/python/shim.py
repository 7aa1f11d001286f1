"""Running one job on the onnxruntime shim and on the real package, each in a process of its own."""

import contextlib
import multiprocessing
import os
import re
import sys
import threading
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

SHIM = Path(__file__).resolve().parents[2] / "python/onnxruntime-shim"
QUIET = {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}


class Witnessed(NamedTuple):
    answer: Any
    runs: int  # that Ferrule made
    real_is_loaded: bool


def _enter(paths):
    sys.path[:0] = paths


@contextlib.contextmanager
def process(on_ferrule, paths=()):
    """Gives `call(function, *arguments)`, which runs in a new process."""
    paths = [str(SHIM)] * on_ferrule + list(paths)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _enter, (paths,)) as pool:
        with mock.patch.dict(os.environ, QUIET):
            pool.submit(int).result()
        yield lambda *call: pool.submit(*call).result()


def witnessed(job, *arguments):
    runs = []

    def watch(_frame, event, function):
        owner = type(getattr(function, "__self__", None)) if event == "c_call" else object
        if (owner.__module__, owner.__name__) == ("ferrule", "Model"):
            runs.append(function.__name__ == "run")

    threading.setprofile(watch)
    sys.setprofile(watch)
    try:
        answer = job(*arguments)
    finally:
        sys.setprofile(None)
        threading.setprofile(None)
    # Ferrule has a library of that name too, but with no release's number.
    real = re.search(
        r"libonnxruntime\.so\.1\.|onnxruntime_pybind11", Path("/proc/self/maps").read_text()
    )
    return Witnessed(answer, sum(runs), bool(real))


def by_ferrule(call, *job):
    """The job's answer, after proof that Ferrule alone served it."""
    seen = call(witnessed, *job)
    assert seen.runs > 0 and not seen.real_is_loaded, seen[1:]
    return seen.answer


def by_the_real_one(call, *job):
    seen = call(witnessed, *job)
    assert seen.runs == 0 and seen.real_is_loaded, seen[1:]
    return seen.answer


def difference(own, real):
    """The largest, as a share of its array's largest number. Anything but floats must be equal."""
    if type(own) is not type(real):
        return np.inf
    if isinstance(real, dict):
        numbers = (np.array(list(each.values())) for each in (own, real))
        return difference(*numbers) if list(own) == list(real) else np.inf
    if isinstance(real, list | tuple):
        return max(map(difference, own, real), default=0) if len(own) == len(real) else np.inf
    if not isinstance(real, np.ndarray):
        return 0 if own == real else np.inf
    if (own.dtype, own.shape) != (real.dtype, real.shape):
        return np.inf
    if real.dtype.kind != "f" or not real.any():
        return 0 if np.array_equal(own, real) else np.inf
    return float(np.nan_to_num(np.abs(own - real).max() / np.abs(real).max(), nan=np.inf))
