"""What clones, small runs, loads, reloads and new shapes cost. lifetimes.c takes the figures."""

from __future__ import annotations

import os
import subprocess
import tempfile
import time
from pathlib import Path

import onnxruntime
import timing
import zoo
from capi import BUILD, Device, Session


def measure(name: str, model: Path) -> list[float]:
    output = subprocess.check_output([BUILD / "bench_lifetimes", name, model], text=True)
    return [float(word) for word in output.split()]


def peer(model: Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(model, options)


def small_calls() -> None:
    library = next(Path(onnxruntime.__file__).parent.rglob("libonnxruntime.so*"))
    os.environ["ONNXRUNTIME_LIBRARY"] = str(library)
    with tempfile.TemporaryDirectory() as folder:
        clone, own, rival = (each * 1e6 for each in measure("small_calls", Path(folder, "m.onnx")))
    timing.print_row(["A clone, with its release", f"{clone:.2f} us", "under 1 us"])
    figure = f"{own:.2f} us to {rival:.2f}"
    timing.print_row(["A one-node run, to ONNX Runtime's from C", figure, "0.4 us to 1.2"])


def load_time(model: Path) -> None:
    """Each at its default thread count; the time to free is not counted."""
    rivals: dict[str, timing.Call] = {
        "peer": lambda: peer(model, 0),
        "own": lambda: Session(model, Device("cpu")),
    }
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(7):
        for name, load in rivals.items():
            start = time.perf_counter()
            loaded = load()
            times[name].append(time.perf_counter() - start)
            del loaded
    own, rival = (timing.milliseconds(times[name]) for name in ("own", "peer"))
    figure = f"{timing.ratios(times['own'], times['peer'])[0]:.2f} ({own} ms to {rival})"
    timing.print_row(["BERT-base's load time, to ONNX Runtime's", figure, "at most 0.5"])


def memory(bert: Path, minilm: Path) -> None:
    before, peak, weights = measure("load_peak", bert)
    figure = f"{(peak - before) / weights:.2f}"
    timing.print_row(["BERT-base's peak while loading, to its weights", figure, "at most 1.15"])
    one, many = measure("clones", bert)
    title = "Memory with 16 clones of BERT-base that have run, to one's"
    timing.print_row([title, f"{many / one:.2f}", "one copy"])
    largest, after = measure("shapes", minilm)
    title = "MiniLM's memory after 10,000 random shapes, to the largest's"
    timing.print_row([title, f"{after / largest:.2f}", "at most 1.1"])


def reloads(minilm: Path) -> None:
    figures = measure("reloads", minilm)
    title = "MiniLM's memory after 1,000 reloads, to the first load's"
    timing.print_row([title, f"{figures[4] / figures[0]:.2f}", "at most 1.1"])
    for when, latencies in [("alone", figures[1:4]), ("during reloads", figures[5:8])]:
        figure = " / ".join(f"{seconds * 1e3:.1f}" for seconds in latencies) + " ms"
        timing.print_row([f"MiniLM, 16 tokens, {when}: median / p99 / largest", figure, ""])


def main() -> None:
    bert, minilm = zoo.model_path("bert"), zoo.model_path("minilm")
    timing.print_header("Measure", "Figure", "Goal")
    small_calls()
    load_time(bert)
    memory(bert, minilm)
    reloads(minilm)


if __name__ == "__main__":
    main()
