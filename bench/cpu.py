"""Ferrule against ONNX Runtime and OpenVINO on the CPU, in float32: cpu.py [options] [CASE...]."""

from __future__ import annotations

import argparse
import statistics
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import engines
import numpy as np
import timing
import zoo
from capi import BUILD, Device, Session

TOLERANCE = 1e-4
Maker = Callable[[Path, zoo.Feeds, int], engines.Runner]
PEERS: dict[str, Maker] = {"ONNX Runtime": engines.onnx_runtime, "OpenVINO": engines.open_vino}


@dataclass
class Case:
    title: str
    model: str
    batch: int
    size: zoo.Size


CASES = {
    "resnet18": Case("ResNet-18", "resnet18", 1, 224),
    "resnet50": Case("ResNet-50", "resnet50", 1, 224),
    "mobilenetv2": Case("MobileNetV2", "mobilenetv2", 1, 224),
    "minilm16": Case("MiniLM-L6, 16 tokens", "minilm", 1, 16),
    "minilm": Case("MiniLM-L6, 128 tokens", "minilm", 1, 128),
    "minilm32": Case("MiniLM-L6, 32 x 128 tokens", "minilm", 32, 128),
    "bert": Case("BERT-base, 128 tokens", "bert", 1, 128),
    "vit": Case("ViT-B/16", "vit", 1, 224),
    "ranking": Case("Ranking MLP, 26 embeddings", "ranking", 1, 1),
    "detector": Case("PP-OCR detector, 640 x 640", "detector", 1, 640),
    "recogniser": Case("PP-OCR recogniser, 48 x 320", "recogniser", 1, (48, 320)),
}


def difference(actual: np.ndarray, expected: np.ndarray) -> float:
    """As a share of the largest expected value. Equal infinities and NaNs agree."""
    if actual.shape != expected.shape:
        return np.inf
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    differs = (actual != expected) & ~(np.isnan(actual) & np.isnan(expected))
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=1e-30)
    errors = np.abs(actual[differs] - expected[differs]) / largest
    return float(np.nan_to_num(errors, nan=1).max(initial=0))


def measure(case: Case, threads: int, rounds: int, peak: float) -> tuple[list[float], float]:
    """Prints the case's row. Returns the speed-up over each peer, and the answer's error."""
    model, feeds = zoo.model_path(case.model), zoo.feeds(case.model, case.batch, case.size)
    flops = sum(step["flops"] for step in Session(model).steps(feeds))
    makers: dict[str, Maker] = {"Ferrule": engines.ferrule, **PEERS}
    runners = {name: make(model, feeds, threads) for name, make in makers.items()}
    times = timing.interleave({name: runner.call for name, runner in runners.items()}, rounds)
    error = difference(runners["Ferrule"].answer, runners[next(iter(PEERS))].answer)
    ratios = [timing.ratios(times[peer], times["Ferrule"]) for peer in PEERS]
    share = flops / statistics.median(times["Ferrule"]) / (peak * 1e9 * threads)
    timing.print_row(
        [case.title, *(timing.milliseconds(times[name]) for name in makers)]
        + [f"{middle:.2f} ({low:.2f}-{high:.2f})" for middle, low, high in ratios]
        + [f"{share:.0%}", f"{error:.0e}"]
    )
    return [middle for middle, _, _ in ratios], error


def control(threads: int, rounds: int) -> str:
    """A peer against itself, which shows how far the method can be trusted."""
    model, feeds = zoo.model_path("resnet18"), zoo.feeds("resnet18", 1, 224)
    copies = {name: engines.onnx_runtime(model, feeds, threads).call for name in "ab"}
    return timing.ratio_text(*timing.interleave(copies, 3 * rounds).values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=", ".join(CASES))
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    arguments = parser.parse_args()
    for name in PEERS.keys() - arguments.peers:
        del PEERS[name]
    info, peak = Device("cpu").info, float(subprocess.check_output([BUILD / "bench_peak"]))
    print(f"{info.description.decode()}, {info.instruction_set.decode()}: {peak} GFLOP/s a core")
    print(f"ONNX Runtime {version('onnxruntime')}, OpenVINO {version('openvino')}")
    errors = []
    for threads in arguments.threads:
        titles = [f"{name}, ms" for name in ["Ferrule", *PEERS]] + [f"To {peer}" for peer in PEERS]
        timing.print_header(f"Threads: {threads}", *titles, "Of peak", "Error")
        speedups = {}
        for case in (CASES[name] for name in arguments.cases or CASES):
            speedups[case.title], error = measure(case, threads, arguments.rounds, peak)
            errors.append(error)
        means = [statistics.geometric_mean(each) for each in zip(*speedups.values(), strict=True)]
        timing.print_row(
            ["Geometric mean", *[""] * (1 + len(means)), *(f"{mean:.2f}" for mean in means), "", ""]
        )
        print(f"\nONNX Runtime against itself: {control(threads, arguments.rounds)}")
    return 0 if max(errors) <= TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main())
