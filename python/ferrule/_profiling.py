"""Finding a slow node."""

from __future__ import annotations

import json
import os
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from . import _core
from ._core import Model, Predictor
from ._errors import InvalidArgumentError

_SHOWN_NODES = 15


@dataclass(frozen=True)
class ProfileRow:
    """The sums of some steps, for one run. A name in which they differ is empty."""

    node: str
    op: str
    kernel: str
    shape: tuple[int, ...] | None  # of the first output; None if the steps differ in it
    device: str
    seconds: float
    serial_seconds: float  # in which one thread worked alone
    flops: float
    pieces: int  # the most that the threads shared in one call
    calls: float


def _shape(text: str) -> tuple[int, ...] | None:
    return tuple(json.loads(text)) if text else None


class Profile:
    """Where a model's time goes, from `profile`. Print it for a summary."""

    runs: int  # that were timed

    def __init__(self, runs: int) -> None:
        self.runs = runs
        self._handle = _core._profiler_create()
        weakref.finalize(self, _core._profiler_release, self._handle)

    def _rows(self, grouping: int) -> list[ProfileRow]:
        n, totals = self.runs, _core._profiler_totals(self._handle, grouping)
        return [
            ProfileRow(
                node,
                op,
                kernel,
                _shape(shape),
                device,
                time / n,
                serial / n,
                flops / n,
                pieces,
                calls / n,
            )
            for node, op, kernel, shape, device, time, serial, flops, pieces, calls in totals
        ]

    @property
    def steps(self) -> list[ProfileRow]:
        """Each step, in the order of a run."""
        return self._rows(0)

    @property
    def by_node(self) -> list[ProfileRow]:
        """Each node's steps together, from the costliest down."""
        return self._rows(1)

    @property
    def by_operator(self) -> list[ProfileRow]:
        """Each operator's steps together, from the costliest down."""
        return self._rows(2)

    @property
    def by_kernel(self) -> list[ProfileRow]:
        """Each kernel's steps together, from the costliest down."""
        return self._rows(3)

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """Writes the runs as a trace that Perfetto opens, with a row for each thread."""
        _core._profiler_save(self._handle, path)

    def __str__(self) -> str:
        total = sum(row.seconds for row in self.by_kernel) or 1
        lines = []
        for title, rows, name in [
            ("operator", self.by_operator, "{0.op}"),
            ("kernel", self.by_kernel, "{0.kernel}"),
            ("node", self.by_node[:_SHOWN_NODES], "{0.node!r}: {0.op} by {0.kernel}, {1}"),
        ]:
            lines += ["", f"{'ms':>9} {'share':>6} {'calls':>6}  {title}"]
            lines += [
                f"{row.seconds * 1e3:9.4f} {row.seconds / total:6.1%} {row.calls:6.4g}  "
                + name.format(row, "mixed shapes" if row.shape is None else list(row.shape))
                for row in rows
            ]
        return "\n".join(lines[1:])


def profile(model: Model | Predictor, inputs: Mapping[str, Any] | Any, runs: int = 10) -> Profile:
    """Times each step of so many runs, after one that warms the model up.

    These are real runs, so a predictor that keeps state is advanced by `runs` + 1 of them.
    """
    if runs < 1:
        raise InvalidArgumentError("runs must be 1 or more")
    result = Profile(runs)
    model.run(inputs)
    for _ in range(runs):
        model.run(inputs, _profiler=result._handle)  # type: ignore[call-arg]
    return result
