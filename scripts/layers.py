"""Checks that includes point down the layers of docs/architecture.md, and form no cycle."""

from __future__ import annotations

import graphlib
import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

# From the top. A folder includes its own files, and those of the rows below its own.
ROWS = [
    ["python", "src/cli"],
    ["src/serve", "src/video", "src/npz", "src/compat"],
    ["src/extension"],
    ["src/eager", "src/comm"],
    ["src/api"],
    ["src/run"],
    ["src/plan"],
    ["src/program"],
    ["src/backend"],
    ["src/formats", "src/passes"],
    ["src/ops"],
    ["src/graph"],
    ["src/tensor"],
    ["src/base"],
    ["include"],
]
# The rows above src/extension see only these of what is below them.
OUTER_ROWS = ROWS.index(["src/extension"])
DOORS = ("include/", "src/extension/", "src/serve/serve.h", "src/npz/npz.h")
SEARCH_PATH = ["src", "include", "include/ferrule/compat"]
SUFFIXES = {".c", ".h", ".cu", ".cuh"}
INCLUDE = re.compile(r'^\s*#\s*include\s*(["<])(.+?)[">]', re.M)

Include = tuple[str, str]


def read_includes(root: Path) -> Iterator[Include]:
    """Each file with each file of the project that it includes."""
    for top in ("include", "python", "src"):
        for path in sorted(p for p in (root / top).rglob("*") if p.suffix in SUFFIXES):
            for mark, name in INCLUDE.findall(path.read_text()):
                places = [path.parent / name] if mark == '"' else []
                places += [root / folder / name for folder in SEARCH_PATH]
                if found := next((place for place in places if place.is_file()), None):
                    yield os.path.relpath(path, root), os.path.relpath(found, root)


def place_of(file: str) -> tuple[int, str] | None:
    places = ((row, room) for row, rooms in enumerate(ROWS) for room in rooms)
    return next((place for place in places if file.startswith(place[1] + "/")), None)


def judge(file: str, included: str) -> str | None:
    own, other = place_of(file), place_of(included)
    if not own or not other:
        return "their folders must both be in a row of scripts/layers.py"
    if own != other and other[0] <= own[0]:
        return f"{other[1]} is not below {own[1]}"
    if own != other and own[0] < OUTER_ROWS and not included.startswith(DOORS):
        return f"{own[1]} sees only {', '.join(DOORS)}"
    return None


def find_cycle(includes: Iterable[Include]) -> Iterator[str]:
    graph: dict[str, set[str]] = defaultdict(set)
    for source, target in includes:
        if source != target:
            graph[target].add(source)
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        yield "a cycle: " + " -> ".join(error.args[1])


def findings(root: Path) -> Iterator[str]:
    includes = list(read_includes(root))
    if not includes:
        yield f"{root} has no sources"
    for file, included in includes:
        if reason := judge(file, included):
            yield f"{file} includes {included}, but {reason}"
    yield from find_cycle(includes)
    yield from find_cycle((os.path.dirname(a), os.path.dirname(b)) for a, b in includes)


if __name__ == "__main__":
    sys.exit("\n".join(findings(Path(__file__).parent.parent)) or 0)
