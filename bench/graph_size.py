"""How the time and memory to load and first run a graph grow with its size."""

from __future__ import annotations

import statistics
import time

import numpy as np
import timing
from capi import Device, Session
from graphs import Builder

X = np.ones((2, 16), np.float32)


def chain(g: Builder, x: str) -> str:
    """Layers with residuals, and shape arithmetic."""
    hidden = g.Relu(g.Add(g.MatMul(x, np.eye(16, dtype=np.float32) / 99), X[0] * len(g.nodes)))
    return g.Softmax(g.Reshape(g.Add(hidden, x), g.Shape(x)))


def build(kind: str, nodes: int) -> bytes:
    g = Builder()
    x = g.input(X)
    if kind == "deep":
        while len(g.nodes) < nodes:
            x = chain(g, x)
    else:
        x = g.Concat(*(g.Sin(g.Mul(x, float(index))) for index in range(nodes // 2)), axis=0)
    return g.model(x).SerializeToString()


def measure(model: bytes) -> tuple[float, int]:
    device, start = Device("cpu", 1), time.perf_counter()
    Session(model, device).run([X])
    return time.perf_counter() - start, device.memory.host_peak_bytes


def main() -> None:
    timing.print_header("Graph", "5,000 nodes", "50,000 nodes", "Time grows by", "Memory grows by")
    for kind in ("deep", "wide"):
        models = [build(kind, nodes) for nodes in (5_000, 50_000)]
        rounds = [[measure(model) for model in models] for _ in range(7)]
        seconds = [statistics.median(each[size][0] for each in rounds) for size in (0, 1)]
        peaks = [peak for _, peak in rounds[0]]
        cells = [f"{s * 1e3:.0f} ms, {p / 1e6:.1f} MB" for s, p in zip(seconds, peaks, strict=True)]
        timing.print_row(
            [kind, *cells, f"{seconds[1] / seconds[0]:.1f}", f"{peaks[1] / peaks[0]:.1f}"]
        )


if __name__ == "__main__":
    main()
