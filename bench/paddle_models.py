"""Ferrule against Paddle Inference with oneDNN, on the same files: paddle_models.py [NAME...].

`make bench` takes Paddle 2.6, since 3.3 is no faster, and with oneDNN it cannot run the detector.
The packaged models are timed against the faster of Paddle with and without oneDNN. `slanet` needs
Paddle 3, so it runs only if it is named.
"""

from __future__ import annotations

import statistics
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import engines
import numpy as np
import paddle_published
import timing
import zoo
from capi import Device, Session
from cpu import TOLERANCE, difference
from paddle_peer import Peer

NAMES = "resnet18 resnet50 mobilenetv2 mobilenetv3 lcnet detector recogniser ernie ranking".split()
BATCHES = {"lac": (1, 32), "lac-seg": (1, 32), "lac-rank": (1, 32), "slanet": (1,)}
PACKAGED = [name for name in BATCHES if name != "slanet"]


def measure(prefix: Path, threads: int) -> float:
    if not prefix.with_suffix(".npz").exists():
        script = Path(__file__).parent / "models/paddle_zoo.py"
        subprocess.run([sys.executable, script, prefix.parent, prefix.name], check=True)
    saved = np.load(prefix.with_suffix(".npz"))
    feeds = {name: saved[name] for name in saved if name.startswith("x")}
    own, peer = engines.ferrule(prefix, feeds, threads), Peer(prefix, feeds, threads, tuned=True)
    assert difference(own.answer, saved["y0"]) <= TOLERANCE
    times = list(timing.interleave({"peer": peer.predictor.run, "own": own.call}, 9).values())
    timing.print_row([prefix.name, *map(timing.milliseconds, times), timing.ratio_text(*times)])
    return timing.ratios(*times)[0]


def measure_packaged(name: str, batch: int, threads: int) -> None:
    """A call takes several batches in turn, since real text comes in many lengths."""
    path, turns = paddle_published.fetch(name), 1 if name == "slanet" else max(48 // batch, 3)
    stream = [paddle_published.feeds(name, batch, seed) for seed in range(turns)]
    session = Session(path, Device("cpu", threads))
    peers = [Peer(path, stream[0], threads, tuned=True, onednn=flag) for flag in (False, True)]
    assert difference(session.run(stream[0])[0], peers[0].answers()[0]) <= TOLERANCE
    inputs = [session.wrap(feeds) for feeds in stream]

    def run_peer(peer: Peer) -> None:
        for feeds in stream:
            peer.feed(feeds)
            peer.predictor.run()

    calls: dict[str, timing.Call] = {
        "own": lambda: [session.run_tensors(tensors) for tensors in inputs],
        "plain": lambda: run_peer(peers[0]),
        "onednn": lambda: run_peer(peers[1]),
    }
    own, *rivals = (
        [seconds / turns for seconds in rounds] for rounds in timing.interleave(calls, 5).values()
    )
    times = min(rivals, key=statistics.median), own
    timing.print_row([name, batch, *map(timing.milliseconds, times), timing.ratio_text(*times)])


def main() -> None:
    print(f"Paddle {version('paddlepaddle')}")
    folder = zoo.cache_folder() / f"paddle-{version('paddlepaddle')}"
    names, columns = sys.argv[1:] or NAMES + PACKAGED, ("Paddle, ms", "Ferrule, ms", "Ratio")
    for threads in (1, 2):
        if seeded := [name for name in names if name not in BATCHES]:
            timing.print_header(f"Threads: {threads}", *columns)
            mean = statistics.geometric_mean([measure(folder / name, threads) for name in seeded])
            timing.print_row(["Geometric mean", "", "", f"{mean:.2f}"])
        if packaged := [(name, size) for name in names for size in BATCHES.get(name, ())]:
            timing.print_header(f"Threads: {threads}", "Batch", *columns)
            for name, batch in packaged:
                measure_packaged(name, batch, threads)


if __name__ == "__main__":
    main()
