"""Unchanged applications from end to end, on the shim and on the real ONNX Runtime.

dropin.py [options] [APPLICATION...]. Each engine has a process of its own, and they take turns.
"""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager
from importlib.metadata import version
from typing import Any

import shim
import timing
from applications import APPLICATIONS, Application, Job

TURN_SECONDS = 0.3
Process = Callable[..., Any]

_job: Job  # of this process, if it is a worker


def installed(packages: str) -> str:
    """The folder that holds them. What else they need is in the environment."""
    import zoo  # not at the top: it imports onnxruntime, before a worker has chosen which

    folder = zoo.cache_folder() / f"packages-{packages.split()[0].replace('==', '-')}"
    if not folder.exists():
        pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--upgrade", "--target"]
        subprocess.run([*pip, f"{folder}.partial", *packages.split()], check=True)
        os.rename(f"{folder}.partial", folder)
    return str(folder)


def process(application: Application, on_ferrule: bool) -> AbstractContextManager[Process]:
    return shim.process(on_ferrule, map(installed, application.packages))


def prepared(application: Application) -> Any:
    with process(application, on_ferrule=False) as call:
        return call(application.prepare)


def start(application: Application, given: Any) -> float:
    """The seconds from before the library's import to its first answer."""
    global _job
    warnings.simplefilter("ignore")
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


def answer() -> Any:
    return _job()


def compare(own: Process, real: Process) -> tuple[Any, float]:
    """Ferrule's answer, and its difference from the real one's."""
    ours = shim.by_ferrule(own, answer)
    return ours, shim.difference(ours, shim.by_the_real_one(real, answer))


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
