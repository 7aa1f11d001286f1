"""How Ferrule and its peers scale with threads and with clones. It fetches nothing."""

from __future__ import annotations

import argparse
import contextlib
import ctypes
import io
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import engines
import numpy as np
import timing
import zoo
from capi import BUILD, Device, Session, lib
from cpu import TOLERANCE, difference
from decoders import Decoder

CLONE_SECONDS = 0.7
Rate = Callable[[], float]  # runs for a while, and gives its runs a second


@dataclass
class Case:
    title: str
    feeds: zoo.Feeds
    ties: engines.Ties = field(default_factory=dict)


def cases() -> dict[str, Case]:
    decoder = Decoder()
    return {
        "resnet50": Case("ResNet-50", zoo.feeds("resnet50", 1, 224)),
        "bert": Case("BERT-base, 128 tokens", zoo.feeds("bert", 1, 128)),
        "decoder": Case("Decoder of 135M, token 128", decoder.feeds(1, 128, 256), decoder.caches),
        "ranking": Case("Ranking MLP", zoo.feeds("ranking", 1, 1)),
        "mobilenetv2": Case("MobileNetV2", zoo.feeds("mobilenetv2", 1, 224)),
        "minilm": Case("MiniLM-L6, 16 tokens", zoo.feeds("minilm", 1, 16)),
    }


def runners(path: Path, case: Case, threads: int) -> dict[str, engines.Runner]:
    found = {
        "Ferrule": engines.ferrule(path, case.feeds, threads, ties=case.ties),
        "ONNX Runtime": engines.onnx_runtime(path, case.feeds, threads, case.ties),
    }
    # OpenVINO cannot write an output over an input.
    if find_spec("openvino") and not case.ties:
        found["OpenVINO"] = engines.open_vino(path, case.feeds, threads)
    return found


def serial_share(path: Path, case: Case, threads: int) -> float:
    session = Session(path, Device("cpu", threads))
    inputs = session.wrap(engines.copies(case.feeds))
    outputs = session.run_tensors(inputs, engines.tied_outputs(session, inputs, case.ties))
    profiles = [session.steps(inputs, outputs) for _ in range(7)]
    return statistics.median(
        sum(step["serial_seconds"] for step in steps) / sum(step["seconds"] for step in steps)
        for steps in profiles
    )


def time_threads(
    path: Path, case: Case, counts: list[int], rounds: int
) -> tuple[dict[str, list[float]], bool]:
    """Prints a row for each count. Returns each engine's latencies, and whether answers agreed."""
    latencies: dict[str, list[float]] = {}
    agree = True
    for threads in counts:
        rivals = runners(path, case, threads)
        times = timing.interleave({name: runner.call for name, runner in rivals.items()}, rounds)
        error = difference(rivals["Ferrule"].answer, rivals["ONNX Runtime"].answer)
        agree &= error <= TOLERANCE
        for name, each in times.items():
            latencies.setdefault(name, []).append(statistics.median(each))
        cells = [case.title, threads, timing.milliseconds(times["Ferrule"])]
        cells.append(f"{latencies['Ferrule'][0] / latencies['Ferrule'][-1]:.1f}")
        for peer in ("ONNX Runtime", "OpenVINO"):
            cells.append(timing.ratio_text(times[peer], times["Ferrule"]) if peer in times else "")
        del rivals
        timing.settle()
        serial = f"{serial_share(path, case, threads):.1%}" if threads == counts[-1] else ""
        timing.print_row([*cells, serial, f"{error:.0e}"])
    return latencies, agree


def ferrule_clone(source: Session, case: Case) -> Rate:
    repeat = ctypes.CDLL(str(BUILD / "libbench_repeat.so")).bench_repeat
    repeat.restype = ctypes.c_double
    clone = source.clone()
    inputs = clone.wrap(engines.copies(case.feeds))
    outputs = engines.tied_outputs(clone, inputs, case.ties)
    clone.run_tensors(inputs, outputs)

    def rate() -> float:
        operands = *engines.handles(inputs), *engines.handles(outputs)
        if runs := float(repeat(clone.predictor, *operands, ctypes.c_double(CLONE_SECONDS))):
            return runs
        raise RuntimeError(lib.frl_last_error().decode())

    return rate


def rate_of(call: timing.Call) -> float:
    start, runs = time.perf_counter(), 0
    while (now := time.perf_counter()) < start + CLONE_SECONDS:
        call()
        runs += 1
    return runs / (now - start)


def together(rates: list[Rate]) -> float:
    with ThreadPoolExecutor(len(rates)) as pool:
        return sum(pool.map(lambda rate: rate(), rates))


def time_clones(title: str, own: list[Rate], peers: list[Rate], rounds: int) -> None:
    """Throughput with a thread each: beside one alone, and beside the peer's threads."""
    results = [(together(own), own[0](), together(peers) if peers else 0) for _ in range(rounds)]
    many, one, peer = (list(each) for each in zip(*results, strict=True))
    linear = statistics.median(a / b / len(own) for a, b in zip(many, one, strict=True))
    cells = [f"{statistics.median(each):.5g}" for each in (one, many)]
    timing.print_row(
        [title, *cells, f"{linear:.0%}", timing.ratio_text(many, peer) if peers else ""]
    )


def time_the_machine(count: int, rounds: int) -> None:
    """What no engine can pass: vCPUs may share cores, and all share the memory."""

    def arithmetic() -> float:
        return rate_of(partial(subprocess.check_output, [BUILD / "bench_peak"]))

    def reading(array: np.ndarray) -> float:
        return rate_of(array.max) * array.nbytes / 1e9

    arrays = [np.ones(1 << 25, np.int32) for _ in range(count)]
    time_clones("The machine: a loop of multiply-adds", [arithmetic] * count, [], rounds)
    time_clones("The machine: gigabytes read", [partial(reading, a) for a in arrays], [], rounds)


def draw(results: dict[str, dict[str, list[float]]], counts: list[int], path: Path) -> None:
    from matplotlib.figure import Figure

    colours = {"Ferrule": "#9b2226", "ONNX Runtime": "#1f6f8b", "OpenVINO": "#e09f3e"}
    figure = Figure(figsize=(2.8 * len(results), 3.4), layout="constrained")
    panels = figure.subplots(1, len(results), squeeze=False)[0]
    for panel, (title, latencies) in zip(panels, results.items(), strict=True):
        for name, seconds in latencies.items():
            panel.plot(counts, 1 / np.array(seconds), "o-", label=name, color=colours[name])
        panel.set_xscale("log", base=2)
        panel.set_xticks(counts, map(str, counts))
        panel.set(title=title, xlabel="Threads", ylim=(0, None))
    panels[0].set_ylabel("Runs a second")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.savefig(path, dpi=100)


def measure(arguments: argparse.Namespace, chosen: dict[str, Case]) -> bool:
    info, counts = Device("cpu").info, arguments.threads
    peers = [name for name in ("onnxruntime", "openvino") if find_spec(name)]
    print(f"{info.description.decode()}, {info.instruction_set.decode()}, {os.cpu_count()} CPUs")
    print(", ".join(f"{name} {version(name)}" for name in peers))
    paths = {name: zoo.model_path(name, pretrained=False) for name in chosen}
    titles = "Ferrule, ms", "Speed-up", "To ONNX Runtime", "To OpenVINO", "Serial", "Error"
    timing.print_header("Model", "Threads", *titles)
    results = {
        case.title: time_threads(paths[name], case, counts, arguments.rounds)
        for name, case in chosen.items()
    }
    draw({title: each[0] for title, each in results.items()}, counts, arguments.out / "scaling.png")
    if clones := arguments.clones:
        titles_of_clones = "One, a second", f"{clones}, a second", "Of linear", "To ONNX Runtime"
        timing.print_header("Clones with a thread each", *titles_of_clones)
        for name, case in chosen.items():
            source = Session(paths[name], Device("cpu", 1))
            peer = engines.onnx_runtime_session(paths[name], 1)
            calls = [engines.bind_onnx_runtime(peer, case.feeds, case.ties) for _ in range(clones)]
            own = [ferrule_clone(source, case) for _ in range(clones)]
            time_clones(case.title, own, [partial(rate_of, each.call) for each in calls], 3)
        time_the_machine(clones, 3)
    return all(agree for _, agree in results.values())


class Echo(io.StringIO):
    def write(self, text: str) -> int:
        print(text, end="", file=sys.__stdout__, flush=True)
        return super().write(text)


def main() -> int:
    known = cases()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(known)[:4], help=", ".join(known))
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2, 4, 8, 16])
    parser.add_argument("--clones", type=int, default=16, help="0 leaves them out")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--out", type=Path, default=Path("build/scaling/results"))
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    with contextlib.redirect_stdout(Echo()) as table:
        agree = measure(arguments, {name: known[name] for name in arguments.cases})
    (arguments.out / "scaling.md").write_text(table.getvalue())
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
