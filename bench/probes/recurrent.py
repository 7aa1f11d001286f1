"""LSTM, GRU and RNN, from one step of a stream to a batch of sentences."""

from __future__ import annotations

import numpy as np
from graphs import Builder

from probes import Probe, values

GATES = {"LSTM": 4, "GRU": 3, "RNN": 1}


def weights(directions: int, rows: int, depth: int) -> np.ndarray:
    return values("float32", directions, rows, depth) / np.float32(2 * depth**0.5)


def layer(
    cell: str, shape: tuple[int, int, int], width: int, directions: int = 1, **attributes: int
) -> Probe:
    def build(g: Builder) -> str:
        rows = GATES[cell] * width
        y = getattr(g, cell)(
            g.input(values("float32", *shape)),
            weights(directions, rows, shape[2]),
            weights(directions, rows, width),
            values("float32", directions, 2 * rows) / 9,
            hidden_size=width,
            direction="bidirectional" if directions == 2 else "forward",
            **attributes,
        )
        return str(y)

    notes = [f"{list(shape)} to {width}", *["both ways"][: directions - 1], *attributes]
    return Probe(", ".join([cell, *notes]), build)


def ragged(g: Builder) -> str:
    x, lengths = g.input(values("float32", 40, 8, 128)), g.input(np.int32(range(5, 41, 5)))
    matrix = weights(1, 512, 128)
    return str(g.LSTM(x, matrix, matrix[:, ::-1], None, lengths, hidden_size=128))


def quantized(shape: tuple[int, int, int], width: int) -> Probe:
    def build(g: Builder) -> str:
        codes = [values("int8", 1, depth, 4 * width) - 50 for depth in (shape[2], width)]
        affine = np.float32([1e-3]), np.int8([0])
        inputs = g.input(values("float32", *shape)), *codes, *[None] * 5, *affine, *affine
        return str(g.DynamicQuantizeLSTM(*inputs, hidden_size=width, domain="com.microsoft"))

    # The state is quantized at each step, and a last bit can move one of its codes.
    return Probe(f"DynamicQuantizeLSTM, {list(shape)} to {width}", build, tolerance=1e-2)


PROBES = [
    layer("LSTM", (1, 1, 128), 128),
    layer("LSTM", (100, 1, 40), 64),
    layer("LSTM", (64, 1, 256), 256, 2),
    layer("LSTM", (16, 1, 512), 1024),
    layer("LSTM", (32, 16, 128), 128),
    layer("LSTM", (50, 3, 75), 100, 2),
    Probe("LSTM, 8 sequences of 5 to 40 steps", ragged),
    layer("GRU", (1, 1, 256), 256, linear_before_reset=1),
    layer("GRU", (100, 1, 128), 256, linear_before_reset=1),
    layer("GRU", (100, 1, 128), 256),
    layer("GRU", (32, 16, 128), 128, 2, linear_before_reset=1),
    layer("GRU", (500, 1, 24), 24),
    layer("RNN", (100, 1, 128), 256),
    layer("RNN", (32, 16, 128), 128, 2),
    quantized((64, 1, 512), 256),
    quantized((32, 8, 128), 128),
]
