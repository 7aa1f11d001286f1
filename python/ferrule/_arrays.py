"""What the extension leaves to NumPy: the values that have no plain buffer, and array indexing."""

from __future__ import annotations

import functools
from array import array as Numbers
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from . import _core, from_dlpack, tensor
from ._core import Tensor
from ._errors import InvalidArgumentError, UnsupportedError
from ._records import Metadata, ValueInfo

__all__ = ["Metadata", "ValueInfo"]  # the extension looks them up here


@functools.cache
def numpy_dtype(name: str) -> Any:
    if name == "string":
        return np.dtype(object)
    if hasattr(np, name):
        return np.dtype(name)
    import ml_dtypes

    return np.dtype(getattr(ml_dtypes, name))


def dtype_name(dtype: Any) -> str:
    """Ferrule's name for a NumPy type, or for anything that names one."""
    if isinstance(dtype, str) and dtype.startswith(("bfloat", "float8_", "string")):
        return dtype
    own = np.dtype(dtype)
    return "string" if own.kind in "OUST" else own.name


def _encoded(text: object) -> bytes:
    if isinstance(text, bytes):
        return text
    if isinstance(text, str):
        return text.encode(errors="surrogateescape")
    raise InvalidArgumentError(f"a tensor holds numbers or strings, not {type(text).__name__}")


def packed(shape: Iterable[int]) -> bytes:
    return Numbers("q", shape).tobytes()


def from_texts(array: Any, convert: Callable[[Any], object] = lambda item: item) -> Tensor:
    """`convert` is for an array that holds more than bytes and valid text."""
    items, shape = tuple(array.ravel().tolist()), packed(array.shape)
    while (result := _core._from_strings(items, shape)) is None:
        items = tuple(_encoded(convert(item)) for item in items)
    return result


def _from_array(array: Any) -> Tensor:
    name = dtype_name(array.dtype)
    if name == "string":
        return from_texts(array)
    if array.dtype.kind in "mM" or array.dtype.names:
        raise UnsupportedError(f"tensors cannot hold the type {array.dtype}")
    if array.dtype.isbuiltin == 2:  # one of ml_dtypes
        return _core._reinterpret(_from_array(array.view(f"u{array.itemsize}")), name)
    shared = _core._share_buffer(array)
    if shared is None:  # byte-swapped, or with strides that are no whole number of elements
        shared = _core._share_buffer(array.astype(array.dtype.newbyteorder("="), order="C"))
    if shared is None:
        raise UnsupportedError(f"tensors cannot hold the type {array.dtype}")
    return shared


def _holds_recorded(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(_holds_recorded(item) for item in value if not isinstance(item, int | float))
    return isinstance(value, Tensor) and not value.stop_gradient


def adapt(value: Any, dtype: str | None) -> Tensor:
    """`dtype` is for Python's own numbers and lists; without it, their floats become float32."""
    if isinstance(value, np.ndarray | np.generic):
        return _from_array(np.asarray(value))
    if hasattr(value, "__dlpack__"):
        return from_dlpack(value)
    if hasattr(value, "__array__") or isinstance(value, memoryview):
        return _from_array(np.asarray(value))
    if _holds_recorded(value) and not _core._pause_recording(0):
        raise InvalidArgumentError(
            "no gradient flows through a list. Use ferrule.concat, or detach()"
        )
    array = np.array(value, object if dtype == "string" else None)
    if array.dtype.kind in "OUS" or dtype is None:
        return _from_array(array.astype(np.float32) if array.dtype == np.float64 else array)
    converted = array.astype(numpy_dtype(dtype))
    if converted.dtype.kind in "iub" and not np.array_equal(converted, array):
        raise InvalidArgumentError(f"the values do not fit {dtype}")
    return _from_array(converted)


def convert(data: Any, dtype: Any, copy: bool) -> Tensor:
    name = None if dtype is None else dtype_name(dtype)
    result = data.detach() if isinstance(data, Tensor) else None
    if result is None and name != "string" and not isinstance(data, np.generic):
        result = _core._share_buffer(data)
    if result is None:
        result = adapt(data, name)
    if name is not None and result.dtype != numpy_dtype(name):
        return result.astype(name)
    return _core._host_copy(result) if copy else result


def construct(arguments: tuple[Any, ...], keywords: dict[str, Any] | None) -> Tensor:
    return tensor(*arguments, **(keywords or {}))


def as_feeds(inputs: Any, names: tuple[str, ...]) -> dict[str, Any]:
    if isinstance(inputs, Mapping):
        return dict(inputs)
    if len(names) != 1:
        raise InvalidArgumentError(f"give the inputs as a dict with the keys {names}")
    return {names[0]: inputs}


def to_numpy(source: Tensor, name: str) -> Any:
    if source.device != "cpu":
        source = _core._host_copy(source)
    if name == "string":
        return np.array(_core._to_strings(source), object).reshape(source.shape)
    dtype = numpy_dtype(name)
    if dtype.isbuiltin == 2:
        return np.asarray(memoryview(_core._reinterpret(source, f"uint{8 * dtype.itemsize}"))).view(
            dtype
        )
    return np.asarray(memoryview(source))


def to_array(source: Tensor, dtype: Any, copy: bool | None) -> Any:
    array = source.numpy()
    if copy is False and (source.device != "cpu" or array.dtype == object):
        raise InvalidArgumentError("this tensor becomes an array only by a copy")
    result = array.astype(array.dtype if dtype is None else dtype, copy=bool(copy))
    if copy is False and result is not array:
        raise InvalidArgumentError("another type takes a copy")
    return result


def positions(source: Tensor, key: tuple[Any, ...]) -> Any:
    """The row-major position of each element that `key` selects, with no array of them all."""
    key = tuple(item.numpy() if isinstance(item, Tensor) else item for item in key)
    shape, stride = source.shape, 1
    total = np.broadcast_to(np.int64(0), shape)[key]
    for axis, size in reversed(list(enumerate(shape))):
        steps = (np.arange(size) * stride).reshape([-1] + [1] * (len(shape) - axis - 1))
        total, stride = total + np.broadcast_to(steps, shape)[key], stride * size
    return np.asarray(total)


def rows(source: Tensor) -> Iterator[Tensor]:
    return (source[index] for index in range(len(source)))


def describe(source: Tensor) -> str:
    array = source.numpy()
    parts = [np.array2string(array, separator=", ", prefix="Tensor("), f"dtype={array.dtype}"]
    parts += [f"device={source.device!r}"] * (source.device != "cpu")
    parts += ["stop_gradient=False"] * (not source.stop_gradient)
    return f"Tensor({', '.join(parts)})"


def pickled(source: Tensor) -> tuple[Any, ...]:
    flags = {"stop_gradient": source.stop_gradient, "persistable": source.persistable}
    return tensor, (source.numpy().copy(),), (None, flags)
