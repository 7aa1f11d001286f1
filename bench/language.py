"""Tokens a second of language models, beside ONNX Runtime, its GenAI library and llama.cpp.

language.py [--threads 1 2] [--rounds 5] [--cases int4 fp16 ...]
"""

from __future__ import annotations

import argparse
import multiprocessing
import os
import re
import statistics
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from pydoc_data.topics import topics

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import ferrule.onnxruntime
import numpy as np
import onnxruntime
import talkers
import timing
from capi import BUILD
from tokenizers import Tokenizer

PROMPT, CONTEXTS, DECODED, CAPACITY = 128, (128, 1024), 8, 1280
OURS, OUR_LOOP, THEIR_LOOP = "Ferrule", "Ferrule's loop", "ONNX Runtime's loop"


@dataclass(frozen=True)
class Case:
    title: str
    precision: str
    # Of the largest logit. With 8-bit inputs one code that rounds the other way changes all later.
    tolerance: float
    is_larger: bool = False
    is_exported: bool = False

    def paths(self) -> tuple[Path, Path]:
        import language_models as models

        repository = models.LARGER if self.is_larger else models.SMALL
        path = models.exported() if self.is_exported else models.built(self.precision, repository)
        return path, models.as_gguf(self.precision, repository)


CASES = {
    "int4": Case("135M, int4", "int4", 0.1),
    "fp16": Case("135M, float16", "fp16", 0.01),
    "fp32": Case("135M, float32", "fp32", 1e-4),
    "export": Case("135M, PyTorch's export", "fp32", 1e-4, is_exported=True),
    "larger": Case("360M, int4", "int4", 0.1, is_larger=True),
}


def text_tokens(count: int) -> list[int]:
    """The start of Python's language reference."""
    tokenizer = Tokenizer.from_file(str(CASES["int4"].paths()[0].with_name("tokenizer.json")))
    return tokenizer.encode(" ".join(" ".join(topics.values()).split())).ids[:count]


def rivals(case: Case, threads: int) -> dict[str, talkers.Talker]:
    path, gguf = case.paths()
    caches = talkers.empty_caches(path)
    found: dict[str, talkers.Talker] = {
        OURS: talkers.WithState(path, threads, caches),
        OUR_LOOP: talkers.PlainLoop(ferrule.onnxruntime, path, threads, caches),
        THEIR_LOOP: talkers.PlainLoop(onnxruntime, path, threads, caches),
        "llama.cpp": talkers.LlamaCpp(gguf, threads, CAPACITY, flash=False),
        "llama.cpp, flash": talkers.LlamaCpp(gguf, threads, CAPACITY, flash=True),
    }
    return found if case.is_exported else found | {"GenAI": talkers.GenAI(path, threads, CAPACITY)}


def check_logits(case: Case, engines: dict[str, talkers.Talker], tokens: list[int]) -> float:
    """Returns our largest difference from ONNX Runtime. The others must run the same model."""
    largest = 0.0
    for first, end in [(0, PROMPT), *((i, i + 1) for i in range(PROMPT, PROMPT + DECODED))]:
        logits = {
            name: each.say(tokens[first:end])[-1].astype(float) for name, each in engines.items()
        }
        expected = logits[THEIR_LOOP]
        for name, own in logits.items():
            difference = np.abs(own - expected).max() / np.abs(expected).max()
            is_ours = name in (OURS, OUR_LOOP)
            largest = max(largest, difference * is_ours)
            if not (
                difference <= case.tolerance if is_ours else np.corrcoef(own, expected)[0, 1] > 0.8
            ):
                raise AssertionError(f"{case.title}: {name} differs by {difference:.2g} at {end}")
    return largest


def prompt(talker: talkers.Talker, tokens: list[int]) -> None:
    talker.rewind(0)
    talker.say(tokens[:PROMPT])


def decode(talker: talkers.Talker, tokens: list[int], context: int) -> None:
    talker.rewind(context)
    for token in tokens[context : context + DECODED]:
        talker.say([token])


def phases(
    engines: dict[str, talkers.Talker], tokens: list[int]
) -> Iterator[tuple[int, Callable[[talkers.Talker], None]]]:
    """Each with its context, which is 0 for the prompt."""
    yield 0, partial(prompt, tokens=tokens)
    length = PROMPT
    for context in CONTEXTS:
        for talker in engines.values() if context > length else ():
            talker.rewind(length)
            talker.say(tokens[length:context])
        length = context
        yield context, partial(decode, tokens=tokens, context=context)


def status_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def memory_of(path: Path, tokens: list[int]) -> tuple[int, int, int]:
    """In a process of its own: what loading keeps, the peak of a conversation, and its caches."""
    caches = talkers.empty_caches(path)
    Path("/proc/self/clear_refs").write_text("5")
    before = status_bytes("VmRSS")
    talker = talkers.WithState(path, 1, caches)
    weights = status_bytes("VmRSS") - before
    talker.say(tokens[:PROMPT])
    for token in tokens[PROMPT : CONTEXTS[-1]]:
        talker.say([token])
    peak = status_bytes("VmHWM") - before
    return (
        weights,
        peak,
        sum(np.asarray(talker.predictor.get_state(name)).nbytes for name in caches),
    )


def read_rate(size: int, threads: int) -> float:
    return float(subprocess.check_output([BUILD / "bench_read_rate", str(size), str(threads)]))


def show_speed(
    case: Case, threads: int, rounds: int, tokens: list[int], weights: int, cache: int
) -> float:
    engines = rivals(case, threads)
    difference = check_logits(case, engines, tokens)
    for context, work in phases(engines, tokens):
        times = timing.interleave(
            {name: partial(work, each) for name, each in engines.items()}, rounds, warm_up=1
        )
        rates = {
            name: (DECODED if context else PROMPT) / statistics.median(each)
            for name, each in times.items()
        }
        best = max(set(rates) - {OURS, OUR_LOOP}, key=rates.__getitem__)
        size = weights + cache * context // CONTEXTS[-1]
        share = f"{rates[OURS] * size / read_rate(size, threads) / 1e9:.0%}" if context else ""
        rates["llama.cpp"] = max(rates["llama.cpp"], rates["llama.cpp, flash"])
        shown = [
            f"{rates[name]:.0f}" if name in rates else ""
            for name in (OURS, "llama.cpp", "GenAI", THEIR_LOOP)
        ]
        ratios = [
            timing.ratio_text(times[best], times[OURS]),
            timing.ratio_text(times[THEIR_LOOP], times[OUR_LOOP]),
        ]
        timing.print_row(
            [case.title, f"token at {context}" if context else "prompt", *shown, *ratios, share]
        )
    return difference


def perplexity(talker: talkers.Talker, tokens: list[int], window: int = 512) -> float:
    losses = []
    for first in range(0, len(tokens), window):
        talker.rewind(0)
        part = tokens[first : first + window]
        logits = talker.say(part)[:-1]
        logits = logits - logits.max(axis=1, keepdims=True)
        losses.append(np.log(np.exp(logits).sum(axis=1)) - logits[range(len(logits)), part[1:]])
    return float(np.exp(np.concatenate(losses).mean()))


def perplexities() -> tuple[float, float]:
    """Ours and ONNX Runtime's, in int4."""
    from language_models import built

    path, tokens = built("int4", every_token=True), text_tokens(4096)
    caches = talkers.empty_caches(path)
    return perplexity(talkers.WithState(path, 2, caches), tokens), perplexity(
        talkers.PlainLoop(onnxruntime, path, 2, caches), tokens
    )


def main() -> None:
    import onnxruntime_genai

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    options, tokens = parser.parse_args(), text_tokens(CAPACITY)
    onnxruntime.disable_telemetry_events()
    onnxruntime.set_default_logger_severity(3)
    onnxruntime_genai.disable_telemetry_events()
    cases = [CASES[name] for name in options.cases]
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        memory = {case: pool.apply(memory_of, (case.paths()[0], tokens)) for case in cases}
    differences = {}
    for threads in options.threads:
        timing.print_header(
            f"SmolLM2, threads: {threads}",
            "Tokens a second",
            OURS,
            "llama.cpp",
            "GenAI",
            "ONNX Runtime",
            "To the best peer",
            "Plain loops",
            "Of the read rate",
        )
        for case in cases:
            weights, _, cache = memory[case]
            differences[case] = show_speed(case, threads, options.rounds, tokens, weights, cache)
    timing.print_header(
        "SmolLM2", "File, MB", "Cache, MB", "Peak, MB", "To their sum", "Difference"
    )
    for case, (_, peak, cache) in memory.items():
        size = sum(file.stat().st_size for file in case.paths()[0].parent.glob("model.onnx*"))
        sizes = [f"{each / 1e6:.0f}" for each in (size, cache, peak)]
        timing.print_row(
            [case.title, *sizes, f"{peak / (size + cache):.2f}", f"{differences[case]:.0e}"]
        )
    print("\nPerplexity in int4: {:.3f}, and ONNX Runtime's {:.3f}".format(*perplexities()))


if __name__ == "__main__":
    main()
