"""Ferrule against Paddle Inference with oneDNN, on the same files: paddle_models.py [NAME...].

`make bench` takes Paddle 2.6, since 3.3 is no faster, and with oneDNN it cannot run the detector.
"""

from __future__ import annotations

import statistics
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import engines
import numpy as np
import timing
import zoo
from cpu import TOLERANCE, difference
from paddle_peer import Peer

NAMES = "resnet18 resnet50 mobilenetv2 mobilenetv3 lcnet detector recogniser ernie ranking".split()


def measure(prefix: Path, threads: int) -> float:
    if not prefix.with_suffix(".npz").exists():
        script = Path(__file__).with_name("paddle_zoo.py")
        subprocess.run([sys.executable, script, prefix.parent, prefix.name], check=True)
    saved = np.load(prefix.with_suffix(".npz"))
    feeds = {name: saved[name] for name in saved if name.startswith("x")}
    own, peer = engines.ferrule(prefix, feeds, threads), Peer(prefix, feeds, threads, tuned=True)
    assert difference(own.answer, saved["y0"]) <= TOLERANCE
    times = list(timing.interleave({"peer": peer.predictor.run, "own": own.call}, 9).values())
    timing.print_row([prefix.name, *map(timing.milliseconds, times), timing.ratio_text(*times)])
    return timing.ratios(*times)[0]


def main() -> None:
    print(f"Paddle {version('paddlepaddle')}")
    folder = zoo.cache_folder() / f"paddle-{version('paddlepaddle')}"
    for threads in (1, 2):
        timing.print_header(f"Threads: {threads}", "Paddle, ms", "Ferrule, ms", "Ratio")
        ratios = [measure(folder / n, threads) for n in sys.argv[1:] or NAMES]
        timing.print_row(["Geometric mean", "", "", f"{statistics.geometric_mean(ratios):.2f}"])


if __name__ == "__main__":
    main()
