"""What a model tells about itself. These are not tuples, so that they can gain fields."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ValueInfo:
    """An input or output. An axis that varies has a name or None; `shape` is None if undeclared."""

    name: str
    dtype: str
    shape: tuple[int | str | None, ...] | None
    kind: str  # "dense", "string", "sequence", "map" or "map_sequence"
    optional: bool
    key_dtype: str | None = None  # of maps, whose `dtype` is that of the values


@dataclass(frozen=True)
class Metadata:
    """What the file says of itself."""

    producer: str
    graph_name: str
    domain: str
    description: str
    declared_version: int  # its author's number, not the count of reloads
    opset: int
    properties: dict[str, str]
    format: str  # "onnx" or "paddle"
    graph_description: str = ""
