"""What a run of one node costs from Python, from a NumPy array, against ONNX Runtime."""

from __future__ import annotations

import statistics

import ferrule
import ferrule.onnxruntime
import numpy as np
import onnxruntime
import timing
from graphs import Builder

REPEATS = 100  # in each timed call, so that reading the clock costs nothing


def main() -> None:
    g = Builder()
    model = g.model(g.Relu(g.input(np.ones((1, 16), np.float32), [1, 16]))).SerializeToString()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    peer, own = onnxruntime.InferenceSession(model, options), ferrule.Model(model, threads=1)
    drop_in, feeds = ferrule.onnxruntime.InferenceSession(model), g.feeds
    calls: dict[str, timing.Call] = {
        "ONNX Runtime": lambda: [peer.run(None, feeds) for _ in range(REPEATS)],
        "`Model.run`": lambda: [own.run(feeds) for _ in range(REPEATS)],
        "`ferrule.onnxruntime`": lambda: [drop_in.run(None, feeds) for _ in range(REPEATS)],
    }
    times = timing.interleave(calls, 41)
    timing.print_header("A one-node call from Python", "us", "To ONNX Runtime's")
    for name, rounds in times.items():
        ratio = "{:.2f} ({:.2f}-{:.2f})".format(*timing.ratios(rounds, times["ONNX Runtime"]))
        timing.print_row([name, f"{statistics.median(rounds) / REPEATS * 1e6:.1f}", ratio])


if __name__ == "__main__":
    main()
