"""Element types and values, as ONNX Runtime spells them and as Ferrule does."""

from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np

import ferrule
from ferrule._arrays import dtype_name

from ._errors import InvalidArgument, failure

# In the order of ONNX's numbers for them.
NAMES = (
    "undefined float32 uint8 int8 uint16 int16 int32 int64 string bool float16 float64 uint32 "
    "uint64 complex64 complex128 bfloat16 float8_e4m3fn float8_e4m3fnuz float8_e5m2 "
    "float8_e5m2fnuz uint4 int4 float4_e2m1fn float8_e8m0fnu uint2 int2 float6_e2m3fn float6_e3m2fn"
).split()
_SPELLINGS = {
    "float32": "float",
    "float64": "double",
    "float4_e2m1fn": "float4e2m1",
    "float8_e8m0fnu": "float8e8m0",
    "float6_e2m3fn": "float6e2m3",
    "float6_e3m2fn": "float6e3m2",
}


def spelled(name: str) -> str:
    return _SPELLINGS.get(name, name.replace("_", ""))


def tensor_type(name: str) -> str:
    return f"tensor({spelled(name)})"


@functools.cache
def name_of(element_type: Any) -> str:
    """Ferrule's name for a NumPy type, or for ONNX's number of one."""
    if isinstance(element_type, type) or not hasattr(element_type, "__index__"):
        return dtype_name(element_type)
    if not 0 < operator.index(element_type) < len(NAMES):
        raise failure(InvalidArgument, f"no element type has the number {element_type}")
    return NAMES[element_type]


def type_of(port: ferrule.ValueInfo) -> str:
    name = tensor_type(port.dtype)
    name = f"map({spelled(port.key_dtype)},{name})" if port.key_dtype else name
    name = f"seq({name})" if port.kind.endswith("sequence") else name
    return f"optional({name})" if port.optional else name


def shape_of(port: ferrule.ValueInfo) -> tuple[int | str | None, ...]:
    """Only a tensor has one, where Ferrule also tells that of a sequence's items."""
    return (port.shape or ()) if port.kind in ("dense", "string") else ()


def as_python(value: Any) -> Any:
    """A result of a run, with arrays for its tensors."""
    if type(value) is ferrule.Tensor:
        try:
            return np.asarray(memoryview(value))
        except BufferError:  # strings, a type that NumPy lacks, or a GPU's memory
            return value.numpy()
    if type(value) is list and value and type(value[0]) is ferrule.Tensor:
        return [np.asarray(item) for item in value]
    return value
