"""Single operators and small graphs at realistic sizes. Each module here has a list `PROBES`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from graphs import Builder


@dataclass
class Probe:
    title: str
    build: Callable[[Builder], str | list[str]]  # adds inputs and nodes, and gives the outputs
    opset: int = 21
    tolerance: float = 1e-4


def values(dtype: str, *shape: int) -> np.ndarray:
    """Seeded: floats around 0, integers from 1 to 99, and booleans of which half are true."""
    random, kind = np.random.default_rng(shape), np.dtype(dtype).kind
    if kind == "f":
        return np.asarray(random.standard_normal(shape), dtype)
    return np.asarray(
        random.integers(0, 2, shape) if kind == "b" else random.integers(1, 100, shape), dtype
    )


def single(
    op: str, dtype: str, *inputs: Any, note: str = "", opset: int = 21, **attributes: Any
) -> Probe:
    """One node. A tuple is the shape of a run-time input of `dtype`; a function gives a run-time
    input; anything else is a constant."""

    def build(g: Builder) -> str | list[str]:
        arrays = [
            values(dtype, *x) if type(x) is tuple else x() if callable(x) else None for x in inputs
        ]
        operands = [x if a is None else g.input(a) for x, a in zip(inputs, arrays, strict=True)]
        return getattr(g, op)(*operands, **attributes)

    title = ", ".join(filter(None, [op, note, dtype]))
    return Probe(title, build, opset, 5e-3 if dtype == "float16" else 1e-4)
