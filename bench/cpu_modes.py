"""The CPU beyond steady float32: cpu_modes.py [--rounds N] [SECTION...]."""

from __future__ import annotations

import argparse
import functools
import itertools
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import engines
import exports
import ferrule
import ferrule.onnxruntime
import numpy as np
import onnxruntime
import timing
import zoo
from capi import Device
from cpu import CASES, Case, difference
from graphs import Builder

THREADS = [1, 2]
PRETRAINED = ["resnet18", "resnet50", "minilm", "bert", "vit"]


def inputs_of(case: Case) -> zoo.Feeds:
    return zoo.feeds(case.model, case.batch, case.size)


def compare(title: str, own: timing.Call, peer: timing.Call, rounds: int, *more: object) -> None:
    times = timing.interleave({"own": own, "peer": peer}, rounds)
    figures = timing.milliseconds(times["own"]), timing.milliseconds(times["peer"])
    timing.print_row([title, *figures, timing.ratio_text(times["peer"], times["own"]), *more])


def int8(rounds: int) -> None:
    """The errors are root mean squares against the float32 model, as a part of its answer's."""
    timing.print_header("int8", "Ferrule, ms", "ONNX Runtime, ms", "Ratio", "Errors")
    forms = [("minilm", "dynamic"), ("resnet50", "QDQ"), ("mobilenetv2", "QOperator")]
    for (name, form), threads in itertools.product(forms, THREADS):
        model, feeds = exports.quantized(name, form), inputs_of(CASES[name])
        exact = engines.onnx_runtime(zoo.model_path(name), feeds, threads).answer
        own, peer = (
            make(model, feeds, threads) for make in (engines.ferrule, engines.onnx_runtime)
        )
        errors = (np.linalg.norm(r.answer - exact) / np.linalg.norm(exact) for r in (own, peer))
        title = f"{CASES[name].title}, {form}, threads: {threads}"
        compare(title, own.call, peer.call, rounds, ", ".join(f"{error:.3f}" for error in errors))


def bf16(rounds: int) -> None:
    """The error is that of the bfloat16 kernels; where the CPU has none, of their emulation."""
    native = Device("cpu").info.instruction_set in (b"avx512-bf16", b"avx512-zen")
    print(f"\nThis CPU has {'' if native else 'no '}bfloat16 instructions.")
    timing.print_header("bf16", "Ferrule, ms", "OpenVINO, ms", "Ratio", "Error", "Least cosine")
    for case in (CASES[name] for name in PRETRAINED):
        model, feeds = zoo.model_path(case.model), inputs_of(case)
        exact = engines.ferrule(model, feeds, 2).answer
        with mock.patch.dict(os.environ, {} if native else {"FERRULE_ISA": "portable"}):
            rounded = engines.ferrule(model, feeds, 2, "bf16").answer
        lengths = np.linalg.norm(exact, axis=-1) * np.linalg.norm(rounded, axis=-1)
        cosine = ((exact * rounded).sum(-1) / lengths).min()
        accuracy = f"{difference(rounded, exact):.0e}", f"{cosine:.5f}"
        if native:
            own, peer = (
                make(model, feeds, 1, "bf16") for make in (engines.ferrule, engines.open_vino)
            )
            compare(case.title, own.call, peer.call, rounds, *accuracy)
        else:
            timing.print_row([case.title, "", "", "", *accuracy])


def session(engine: Any, model: Path, threads: int) -> Any:
    options = engine.SessionOptions()
    options.intra_op_num_threads = threads
    return engine.InferenceSession(model, options)


def decoder(running: Any) -> timing.Call:
    """Each call decodes one token, with 64 to 192 in the cache."""
    start = [np.zeros((1, 12, 64, 64), np.float32)] * 24
    token, past = 464, start

    def step() -> None:
        nonlocal token, past
        seen = past[0].shape[2]
        feeds = {
            "tokens": np.array([[token]]),
            "positions": np.array([[seen]]),
            "mask": np.zeros((1, 1, 1, seen + 1), np.float32),
        }
        logits, *past = running.run(None, feeds | {f"past{i}": each for i, each in enumerate(past)})
        token, past = int(logits.argmax()), past if seen < 192 else start

    return step


def decoding(rounds: int) -> None:
    timing.print_header("GPT-2, a token", "Ferrule, ms", "ONNX Runtime, ms", "Ratio")
    for threads in THREADS:
        rivals = ferrule.onnxruntime, onnxruntime
        own, peer = (decoder(session(engine, exports.gpt2(), threads)) for engine in rivals)
        compare(f"Threads: {threads}", own, peer, 3 * rounds)


def shapes(rounds: int) -> None:
    """Each shape is run three times. The first has to be planned, and the third is steady."""
    timing.print_header("A new shape", "First call, ms", "Steady, ms", "Ratio")
    sizes: dict[str, list[zoo.Size]] = {
        "minilm": list(range(8, 129)),
        "recogniser": [(48, width) for width in range(160, 481, 3)],
    }
    for name, choices in sizes.items():
        model = ferrule.Model(zoo.model_path(name), threads=1)
        times: list[list[float]] = [[], [], []]
        for index in np.random.default_rng(0).permutation(len(choices))[: 6 * rounds]:
            feeds = zoo.feeds(name, 1, choices[index])
            for each in times:
                start = time.perf_counter()
                model.run(feeds)
                each.append(time.perf_counter() - start)
        figures = timing.milliseconds(times[0]), timing.milliseconds(times[2])
        timing.print_row([name, *figures, timing.ratio_text(times[0], times[2])])


def at_once(calls: list[timing.Call]) -> timing.Call:
    def repeat(call: timing.Call) -> None:
        for _ in range(4):
            call()

    def run() -> None:
        threads = [threading.Thread(target=repeat, args=[call]) for call in calls]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    return run


def predictors(rounds: int) -> None:
    timing.print_header("Two threads, a predictor each", "Throughput, to one thread's")
    for case in CASES["resnet50"], CASES["minilm"]:
        model, feeds = ferrule.Model(zoo.model_path(case.model), threads=1), inputs_of(case)
        calls: list[timing.Call] = [functools.partial(model.predictor().run, feeds) for _ in "ab"]
        times = timing.interleave({"one": at_once(calls[:1]), "two": at_once(calls)}, rounds)
        timing.print_row(
            [case.title, timing.ratio_text([2 * t for t in times["one"]], times["two"])]
        )


def denormals(rounds: int) -> None:
    def product(scale: float) -> timing.Call:
        random, g = np.random.default_rng(0), Builder()
        x, weights = random.standard_normal((2, 512, 512), np.float32)
        model = ferrule.Model(g.model(g.MatMul(g.input(x), weights * scale)).SerializeToString())
        return functools.partial(model.run, g.feeds)

    timing.print_header("A product", "Denormal weights, ms", "Normal, ms", "Ratio")
    compare("512 x 512 x 512", product(1e-40), product(1), rounds)


def avx2(rounds: int) -> None:
    """In a process of its own, since oneDNN reads its limit once."""
    held = {"FERRULE_ISA": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2"}
    script = Path(__file__).with_name("cpu.py")
    options = ["--threads", "1", "--rounds", str(rounds), "--peers", "OpenVINO"]
    # Held to AVX2, OpenVINO 2026.5 crashes on the recogniser.
    options[:0] = [name for name in CASES if name != "recogniser"]
    print(flush=True)
    subprocess.run([sys.executable, script, *options], env=os.environ | held, check=True)


SECTIONS: dict[str, Callable[[int], None]] = {
    section.__name__: section
    for section in (int8, bf16, decoding, shapes, predictors, denormals, avx2)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=", ".join(SECTIONS))
    parser.add_argument("--rounds", type=int, default=15)
    arguments = parser.parse_args()
    for name in arguments.sections or SECTIONS:
        SECTIONS[name](arguments.rounds)


if __name__ == "__main__":
    main()
