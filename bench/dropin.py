"""Unchanged applications from end to end, on the shim and on the real ONNX Runtime.

dropin.py [options] [APPLICATION...]. Each engine has a process of its own, and they take turns.
"""

from __future__ import annotations

import argparse
import contextlib
import multiprocessing
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import timing
from applications import APPLICATIONS, Application, Job

SHIM = Path(__file__).resolve().parents[1] / "python/onnxruntime-shim"
QUIET = {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "PYTHONWARNINGS": "ignore"}
TURN_SECONDS = 0.3
Process = Callable[..., Any]

_job: Job  # of this process, if it is a worker


def installed(packages: str) -> str:
    """The folder that holds them. What else they need is in the environment."""
    import zoo

    folder = zoo.cache_folder() / f"packages-{packages.split()[0].replace('==', '-')}"
    if not folder.exists():
        pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--upgrade", "--target"]
        subprocess.run([*pip, f"{folder}.partial", *packages.split()], check=True)
        os.rename(f"{folder}.partial", folder)
    return str(folder)


def _enter(paths: list[str]) -> None:
    sys.path[:0] = paths


@contextlib.contextmanager
def process(application: Application, on_ferrule: bool) -> Iterator[Process]:
    """Gives a function that makes calls in a new process."""
    os.environ.update(QUIET)
    paths = [str(SHIM)] * on_ferrule + list(map(installed, application.packages))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _enter, (paths,)) as pool:
        yield lambda *call: pool.submit(*call).result()


def prepared(application: Application) -> Any:
    with process(application, on_ferrule=False) as call:
        return call(application.prepare)


def start(application: Application, given: Any) -> float:
    """The seconds from before the library's import to its first answer."""
    global _job
    began = time.perf_counter()
    _job = application.start(given)
    _job()
    seconds = time.perf_counter() - began
    timing.settle()
    return seconds


def turn() -> float:
    samples, end = list[float](), time.perf_counter() + TURN_SECONDS
    while (began := time.perf_counter()) < end or not samples:
        _job()
        samples.append(time.perf_counter() - began)
    timing.settle()
    return statistics.median(samples)


def witnessed() -> tuple[Any, int, bool]:
    """The answer, how many runs Ferrule made for it, and whether the real library is loaded."""
    runs = []

    def watch(_frame: Any, event: str, function: Any) -> None:
        owner = type(getattr(function, "__self__", None)) if event == "c_call" else object
        if (owner.__module__, owner.__name__) == ("ferrule", "Model"):
            runs.append(function.__name__ == "run")

    sys.setprofile(watch)
    answer = _job()
    sys.setprofile(None)
    real = re.search(r"libonnxruntime|onnxruntime_pybind11", Path("/proc/self/maps").read_text())
    return answer, sum(runs), bool(real)


def difference(own: Any, real: Any) -> float:
    """The largest, as a share of its array's largest number. Anything but floats must be equal."""
    if type(own) is not type(real):
        return np.inf
    if isinstance(real, dict):
        same_keys = list(own) == list(real)
        numbers = (np.array(list(each.values())) for each in (own, real))
        return difference(*numbers) if same_keys else np.inf
    if isinstance(real, list | tuple):
        return max(map(difference, own, real), default=0) if len(own) == len(real) else np.inf
    if not isinstance(real, np.ndarray):
        return 0 if own == real else np.inf
    if (own.dtype, own.shape) != (real.dtype, real.shape):
        return np.inf
    if real.dtype.kind != "f" or not real.any():
        return 0 if np.array_equal(own, real) else np.inf
    return float(np.nan_to_num(np.abs(own - real).max() / np.abs(real).max(), nan=np.inf))


def compare(own: Process, real: Process) -> tuple[Any, float]:
    """Ferrule's answer, and its difference from the real one's."""
    (answer, runs, is_loaded), (expected, *proof) = own(witnessed), real(witnessed)
    assert runs > 0 and not is_loaded, "Ferrule did not serve alone"
    assert proof == [0, True], "the real library did not serve alone"
    return answer, difference(answer, expected)


def measure(application: Application, rounds: int, starts: int) -> bool:
    given = prepared(application)
    first: list[list[float]] = [[], []]
    for left in reversed(range(starts)):
        with process(application, True) as own, process(application, False) as real:
            for seconds, call in zip(first, (own, real), strict=True):
                seconds.append(call(start, application, given))
            if not left:
                error = compare(own, real)[1]
                ours, theirs = map(
                    list, zip(*((own(turn), real(turn)) for _ in range(rounds)), strict=True)
                )
    is_right = error <= application.tolerance
    ratio, starting = timing.ratio_text(theirs, ours), [f"{min(each):.2f}" for each in first]
    verdict = f"{error:.0e}" + " WRONG" * (not is_right)
    timing.print_row(
        [application.title, *map(timing.milliseconds, (ours, theirs)), ratio, *starting, verdict]
    )
    return is_right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(APPLICATIONS), help=" ".join(APPLICATIONS))
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--starts", type=int, default=3, help="the fastest of them counts")
    arguments = parser.parse_args()
    print(f"ONNX Runtime {version('onnxruntime')}, {len(os.sched_getaffinity(0))} CPUs")
    titles = "Ferrule, ms", "ONNX Runtime, ms", "Ratio", "Ferrule's start, s", "Its start, s"
    timing.print_header("Application", *titles, "Error")
    chosen = [APPLICATIONS[name] for name in arguments.names]
    return int(not all([measure(each, arguments.rounds, arguments.starts) for each in chosen]))


if __name__ == "__main__":
    sys.exit(main())
