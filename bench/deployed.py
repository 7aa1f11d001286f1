"""Ferrule against its peers on models that people deploy: deployed.py [options] [MODEL...]."""

from __future__ import annotations

import argparse
import statistics
import sys
from collections import Counter
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import chart
import engines
import numpy as np
import timing
from capi import Device, Session
from cpu import PEERS, difference
from deployed_models import MODELS, path_of
from zoo import Feeds

ORACLE = "ONNX Runtime"


@dataclass
class Result:
    ratios: dict[str, float]  # of each peer that can run the model
    portable: float
    is_right: bool


def share(path: Path, feeds: Feeds, threads: int, kernel: str) -> float:
    session, seconds = Session(path, Device("cpu", threads)), Counter[bool]()
    session.run(feeds)
    for step in session.steps(feeds):
        seconds[step["kernel"] == kernel] += step["seconds"]
    return seconds[True] / seconds.total()


def runners(path: Path, feeds: Feeds, threads: int, peers: list[str]) -> dict[str, engines.Runner]:
    found = {"Ferrule": engines.ferrule(path, feeds, threads)}
    for peer in peers:
        try:
            found[peer] = PEERS[peer](path, feeds, threads)
        except Exception:  # each peer has its own kinds
            if peer == ORACLE:
                raise
    return found


def distance(answers: list[np.ndarray], expected: list[np.ndarray]) -> float:
    return max(difference(*pair) for pair in zip(answers, expected, strict=True))


def measure(name: str, threads: int, rounds: int, peers: list[str]) -> Result:
    model, path = MODELS[name], path_of(name)
    portable = share(path, model.feeds, threads, "portable")
    rivals = runners(path, model.feeds, threads, peers)
    times = timing.interleave({rival: runner.call for rival, runner in rivals.items()}, rounds)
    error = distance(rivals["Ferrule"].answers, rivals[ORACLE].answers)
    if error > model.tolerance:
        # The oracle's own answers can differ by more: by its rounding, or in how it breaks a tie.
        plain = engines.onnx_runtime_session(path, 1, optimizes=False).run(None, model.feeds)
        error = min(error, distance(rivals["Ferrule"].answers, plain))
    ratios = {peer: timing.ratios(times[peer], times["Ferrule"])[0] for peer in list(rivals)[1:]}
    timing.print_row(
        [model.title, timing.milliseconds(times["Ferrule"])]
        + [f"{ratios[peer]:.2f}" if peer in ratios else "refused" for peer in peers]
        + [f"{portable:.1%}", f"{error:.0e}" + " WRONG" * (error > model.tolerance)]
    )
    return Result(ratios, portable, error <= model.tolerance)


def summarize(results: list[Result], peers: list[str]) -> None:
    columns = [[each.ratios[peer] for each in results if peer in each.ratios] for peer in peers]
    figures = {
        "Geometric mean": statistics.geometric_mean,
        "Median": statistics.median,
        "Worst": min,
    }
    for title, figure in figures.items():
        cells = [f"{figure(column):.2f}" if column else "" for column in columns]  # type: ignore[operator]
        portable = f"{max(each.portable for each in results):.1%}" * (title == "Worst")
        timing.print_row([title, "", *cells, portable, ""])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS), help=", ".join(MODELS))
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--chart", help="also draw the ratios, into this file")
    parser.add_argument("--one-peer", action="store_true", help=f"only {ORACLE}")
    arguments = parser.parse_args()
    peers, info = [ORACLE] if arguments.one_peer else list(PEERS), Device("cpu").info
    print(f"{info.description.decode()}, {info.instruction_set.decode()}")
    print(f"ONNX Runtime {version('onnxruntime')}, OpenVINO {version('openvino')}")
    rows: dict[str, dict[str, float]] = {}
    is_right = True
    for threads in arguments.threads:
        titles = [f"To {peer}" for peer in peers]
        timing.print_header(f"Threads: {threads}", "Ferrule, ms", *titles, "Portable", "Error")
        results = {
            MODELS[name].title: measure(name, threads, arguments.rounds, peers)
            for name in arguments.models
        }
        summarize(list(results.values()), peers)
        for peer in peers:
            rows[f"{peer}, {threads} thread{'s' * (threads > 1)}"] = {
                title: each.ratios[peer] for title, each in results.items() if peer in each.ratios
            }
        is_right &= all(result.is_right for result in results.values())
    if arguments.chart:
        chart.draw(dict(sorted(rows.items())), info.description.decode(), arguments.chart)
    return 0 if is_right else 1


if __name__ == "__main__":
    sys.exit(main())
