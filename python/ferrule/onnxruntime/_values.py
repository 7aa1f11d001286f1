"""OrtValue: a tensor, a sequence, a map or nothing, which stays as it is between runs."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

import ferrule
from ferrule import Tensor, _core
from ferrule._arrays import packed

from ._devices import OrtDevice, OrtMemoryInfo, device_named
from ._errors import InvalidArgument, failure
from ._types import NAMES, as_python, name_of, tensor_type


@functools.cache
def _memory_of(device: str) -> int:
    return 0 if device == "cpu" else _core._open_memory(device)


def zeros(device: str, element_type: Any, shape: Iterable[int]) -> Tensor:
    return _core._zeros(_memory_of(device), name_of(element_type), packed(shape))


def at_address(device: str, element_type: Any, shape: Iterable[int], address: int) -> Tensor:
    return _core._at_address(_memory_of(device), name_of(element_type), packed(shape), int(address))


def on_device(source: Tensor, device: str) -> Tensor:
    if source.device == device:
        return source
    moved = zeros(device, source.dtype, source.shape)
    _core._copy(source, moved)
    return moved


def _row_major(data: Any) -> Tensor:
    if not isinstance(data, np.ndarray):
        raise failure(InvalidArgument, f"an array is needed, not a {type(data).__name__}")
    return ferrule.tensor(np.asarray(data, order="C"))


class OrtValue:
    """It also stands for the class of the same name in `capi`."""

    __slots__ = "__weakref__", "_content", "_type"

    def __init__(self, ortvalue: Any, numpy_obj: Any = None, *, _type: str = "") -> None:
        """`_type` is the declared one, for a result that is no tensor."""
        if isinstance(ortvalue, OrtValue):
            ortvalue, _type = ortvalue._content, ortvalue._type
        elif type(ortvalue) is not Tensor and not _type:
            raise failure(InvalidArgument, "use OrtValue.ortvalue_from_numpy to make a value")
        self._content: Any = ortvalue
        self._type: str = _type

    @classmethod
    def ortvalue_from_numpy(
        cls,
        numpy_obj: Any,
        /,
        device_type: str | OrtDevice = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> OrtValue:
        """On the CPU it shares the memory of a contiguous array."""
        return cls(on_device(_row_major(numpy_obj), device_named(device_type, device_id)))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: Any, /, onnx_element_type: int) -> OrtValue:
        """Reads the array's bits as that type, which must have as many."""
        name = name_of(onnx_element_type)
        if name in ("uint4", "int4", "float4_e2m1fn", "uint2", "int2"):
            raise ferrule.UnsupportedError(f"Ferrule takes {name} unpacked, as ml_dtypes has it")
        return cls(_core._reinterpret(_row_major(data), name))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: Any,
        device_type: str | OrtDevice = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
        memory_info: OrtMemoryInfo | None = None,
    ) -> OrtValue:
        """It is filled with zeros."""
        device = device_named(memory_info._device if memory_info else device_type, device_id)
        return cls(zeros(device, element_type, shape))

    @classmethod
    def from_dlpack(cls, data: Any, is_bool_tensor: bool = False, /) -> OrtValue:
        shared = ferrule.from_dlpack(data)
        return cls(_core._reinterpret(shared, "bool") if is_bool_tensor else shared)

    @property
    def _tensor(self) -> Tensor:
        if type(self._content) is not Tensor:
            what = "empty" if self._content is None else f"a {self._type}"
            raise failure(InvalidArgument, f"a tensor is needed, and this value is {what}")
        return self._content

    @property
    def _ortvalue(self) -> OrtValue:
        return self

    def _get_c_value(self) -> OrtValue:
        return self

    def has_value(self) -> bool:
        return self._content is not None

    def is_tensor(self) -> bool:
        return self.data_type().startswith("tensor(")

    def is_tensor_sequence(self) -> bool:
        return self.data_type().startswith("seq(tensor(")

    def is_sparse_tensor(self) -> bool:
        return False

    def data_type(self) -> str:
        if type(self._content) is Tensor:
            return tensor_type(name_of(self._content.dtype))
        is_optional = self._type.startswith("optional(")
        return self._type[len("optional(") : -1] if is_optional else self._type

    def element_type(self) -> int:
        """ONNX's number for it."""
        own = self.data_type()
        return next(number for number, name in enumerate(NAMES) if tensor_type(name) in own)

    def shape(self) -> list[int]:
        return list(self._tensor.shape)

    def device_name(self) -> str:
        return self._tensor.device.partition(":")[0]

    def data_ptr(self) -> int:
        return _core._address(self._tensor)

    def tensor_size_in_bytes(self) -> int:
        return self._tensor.size * self._tensor.dtype.itemsize

    def numpy(self) -> Any:
        """It shares the memory of numbers on the CPU. A sequence gives a list."""
        return as_python(self._content)

    def update_inplace(self, data: Any) -> None:
        """Copies in an array or a value of the same type and number of elements."""
        source, own = data._tensor if isinstance(data, OrtValue) else _row_major(data), self._tensor
        if source.shape != own.shape and source.size == own.size:
            source = _row_major(source.numpy().reshape(own.shape))
        _core._copy(source, own)

    def to_dlpack(self) -> Any:
        return self._tensor.__dlpack__()

    def __dlpack__(self, **options: Any) -> Any:
        return self._tensor.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._tensor.__dlpack_device__()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return self._tensor.__array__(dtype, copy)


class OrtValueVector(list[OrtValue]):
    def push_back(self, value: Any, is_bool_tensor: bool = False, /) -> None:
        """It takes a DLPack capsule too."""
        is_value = isinstance(value, OrtValue)
        self.append(value if is_value else OrtValue.from_dlpack(value, is_bool_tensor))

    def reserve(self, count: int, /) -> None:
        """A list grows by itself."""

    def element_type_at(self, index: int, /) -> int:
        return self[index].element_type()

    def dlpack_at(self, index: int, /) -> Any:
        return self[index].to_dlpack()

    def to_dlpacks(self, convert: Any, /) -> list[Any]:
        capsules = [value.to_dlpack() for value in self]
        return list(map(convert, capsules)) if convert else capsules


def copy_tensors(src: Sequence[OrtValue], dst: Sequence[OrtValue], stream: None = None) -> None:
    for source, destination in zip(src, dst, strict=True):
        _core._copy(source._tensor, destination._tensor)
