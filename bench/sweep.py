"""Each operator against ONNX Runtime's, to find cliffs: sweep.py [options] [PATTERN]."""

from __future__ import annotations

import argparse
import pkgutil
import re
import statistics
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import engines
import probes
import timing
from capi import Session
from cpu import difference
from graphs import Builder
from onnx import helper

MOST_TIMES_AS_LONG = 2


def measure(probe: probes.Probe, threads: int, rounds: int, path: Path) -> tuple[float, bool]:
    """Prints the probe's row. Returns the speed-up, and whether the answers agree."""
    g = Builder(probe.opset)
    outputs = probe.build(g)
    model = g.model(*([outputs] if isinstance(outputs, str) else outputs))
    domains = [("com.microsoft", 1), ("ai.onnx.ml", 3)]
    model.opset_import.extend(helper.make_opsetid(*domain) for domain in domains)
    path.write_bytes(model.SerializeToString())
    ours, peer = (make(path, g.feeds, threads) for make in (engines.ferrule, engines.onnx_runtime))
    times = timing.interleave({"ours": ours.call, "peer": peer.call}, rounds, 0.005)
    ratio = timing.ratios(times["peer"], times["ours"])[0]
    error = max(difference(*pair) for pair in zip(ours.answers, peer.answers, strict=True))
    kernels = dict.fromkeys(step["kernel"] for step in Session(path).steps(g.feeds))
    verdict = " CLIFF" * (ratio < 1 / MOST_TIMES_AS_LONG) + " WRONG" * (error > probe.tolerance)
    cells = timing.milliseconds(times["ours"]), f"{ratio:.2f}{verdict}", ", ".join(kernels)
    timing.print_row([probe.title, *cells])
    return ratio, error <= probe.tolerance


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="of a family or a title")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    chosen = [
        probe
        for family in pkgutil.iter_modules(probes.__path__)
        for probe in import_module(f"probes.{family.name}").PROBES
        if re.search(arguments.pattern, f"{family.name}: {probe.title}")
    ]
    is_right = True
    for threads in arguments.threads:
        timing.print_header(f"Threads: {threads}", "Ferrule, ms", "To ONNX Runtime", "Kernels")
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "probe.onnx")
            results = [measure(probe, threads, arguments.rounds, path) for probe in chosen]
        ratios = [ratio for ratio, _ in results]
        cliffs = sum(ratio < 1 / MOST_TIMES_AS_LONG for ratio in ratios)
        print(f"\n{len(ratios)} probes: median {statistics.median(ratios):.2f},", end=" ")
        print(
            f"worst {min(ratios):.2f}; {cliffs} take more than {MOST_TIMES_AS_LONG} times as long"
        )
        is_right &= all(agrees for _, agrees in results)
    return 0 if is_right else 1


if __name__ == "__main__":
    sys.exit(main())
