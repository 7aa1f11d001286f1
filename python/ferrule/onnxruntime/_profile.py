"""The file that `enable_profiling` asks for."""

from __future__ import annotations

import json
import os
import threading
import time
from pathlib import Path
from typing import Any

_MOST_EVENTS = 1_000_000


class Profile:
    """The kernels of each run, as a trace that Chrome and Perfetto show."""

    def __init__(self, prefix: str) -> None:
        self.start_ns = time.time_ns()
        self._path = f"{prefix}_{time.strftime('%Y-%m-%d_%H-%M-%S')}_{self.start_ns % 10**9}.json"
        self._events: list[dict[str, Any]] = []

    def _add(self, category: str, name: str, start: float, length: float, **details: str) -> None:
        where = {"pid": os.getpid(), "tid": threading.get_native_id()}
        when = {"ph": "X", "ts": round(start), "dur": round(length)}
        self._events.append({"cat": category, "name": name, **where, **when, "args": details})

    def add_run(self, start_ns: int, steps: list[Any], provider: str) -> None:
        """The trace counts in microseconds."""
        if len(self._events) >= _MOST_EVENTS:
            return
        now = (start_ns - self.start_ns) / 1e3
        self._add("Session", "model_run", now, (time.time_ns() - start_ns) / 1e3)
        for node, op, kernel, shape, seconds in steps:
            details = {"op_name": op, "provider": provider, "kernel": kernel, "shape": shape}
            self._add("Node", f"{node}_kernel_time", now, seconds * 1e6, **details)
            now += seconds * 1e6

    def write(self) -> str:
        Path(self._path).write_text(json.dumps(self._events))
        return self._path
