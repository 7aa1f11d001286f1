"""Timing rivals in turns, so that a noisy machine slows them alike."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Iterable

Call = Callable[[], object]


def settle() -> None:
    """Waits until no engine's threads are spinning."""
    pause = 0.01
    for _ in range(500):
        before = time.process_time()
        time.sleep(pause)
        if time.process_time() - before < pause / 10:
            return
    raise RuntimeError("some thread of this process never goes idle")


def interleave(
    calls: dict[str, Call], rounds: int, seconds: float = 0.05, warm_up: int = 3
) -> dict[str, list[float]]:
    """Each rival's median latency in each round, in seconds.

    A turn starts in silence, warms the caches with a call that is not timed, and lasts `seconds`.
    """
    results: dict[str, list[float]] = {name: [] for name in calls}
    names = list(calls)
    for call in calls.values():
        for _ in range(warm_up):
            call()
    for index in range(rounds):
        for name in names[index % len(names) :] + names[: index % len(names)]:
            samples: list[float] = []
            settle()
            calls[name]()
            end = time.perf_counter() + seconds
            while (start := time.perf_counter()) < end or not samples:
                calls[name]()
                samples.append(time.perf_counter() - start)
            results[name].append(statistics.median(samples))
    return results


def ratios(slower: list[float], faster: list[float]) -> tuple[float, float, float]:
    """The median, and the first and third quartiles, of the rounds' ratios."""
    low, middle, high = statistics.quantiles([a / b for a, b in zip(slower, faster, strict=True)])
    return middle, low, high


def ratio_text(slower: list[float], faster: list[float]) -> str:
    return "{:.2f} ({:.2f}-{:.2f})".format(*ratios(slower, faster))


def milliseconds(rounds: list[float]) -> str:
    return f"{statistics.median(rounds) * 1e3:.4g}"


def print_row(cells: Iterable[object]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*titles: str) -> None:
    print()
    print_row(titles)
    print("|" + "---|" * len(titles))
