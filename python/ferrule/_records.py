"""What a model tells about itself."""

from typing import NamedTuple


class ValueInfo(NamedTuple):
    """An input or output. An axis that varies has a name or None; `shape` is None if undeclared."""

    name: str
    dtype: str
    shape: tuple[int | str | None, ...] | None
    sequence: bool
    optional: bool


class Metadata(NamedTuple):
    """What the file says of itself. `version` is its author's number, not the count of reloads."""

    producer: str
    graph_name: str
    domain: str
    description: str
    version: int
    opset: int
    properties: dict[str, str]
