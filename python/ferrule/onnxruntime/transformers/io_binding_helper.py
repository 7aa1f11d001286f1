"""Between the names of types in a session and those of NumPy, ONNX and PyTorch."""

from __future__ import annotations

import functools
from typing import Any

from ferrule._arrays import numpy_dtype
from ferrule.onnxruntime import InferenceSession, NodeArg
from ferrule.onnxruntime._absent import absent
from ferrule.onnxruntime._types import NAMES, name_of, tensor_type

__all__ = ["TypeHelper"]

CudaSession, GpuBinding, GpuBindingManager, IOBindingHelper = (
    absent(f"onnxruntime.transformers.io_binding_helper.{name}")
    for name in ("CudaSession", "GpuBinding", "GpuBindingManager", "IOBindingHelper")
)


@functools.cache
def _name(ort_type: str) -> str:
    for name in NAMES[1:]:
        if tensor_type(name) == ort_type:
            return name
    raise ValueError(f"{ort_type} is no type of tensor")


def _torch_type(name: str) -> Any:
    import torch

    if not hasattr(torch, name):
        raise ValueError(f"PyTorch has no type {name}")
    return getattr(torch, name)


def _type_named(ports: list[NodeArg], name: str) -> str:
    for port in ports:
        if port.name == name:
            return port.type
    raise ValueError(f"the model has no {name!r} among {[port.name for port in ports]}")


def _each_type(session: InferenceSession, convert: Any) -> dict[str, Any]:
    return {port.name: convert(port.type) for port in session.get_inputs() + session.get_outputs()}


class TypeHelper:
    @staticmethod
    def get_input_type(ort_session: InferenceSession, name: str) -> str:
        return _type_named(ort_session.get_inputs(), name)

    @staticmethod
    def get_output_type(ort_session: InferenceSession, name: str) -> str:
        return _type_named(ort_session.get_outputs(), name)

    @staticmethod
    def ort_type_to_numpy_type(ort_type: str) -> Any:
        return numpy_dtype(_name(ort_type)).type

    @staticmethod
    def ort_type_to_onnx_type(ort_type: str) -> int:
        return NAMES.index(_name(ort_type))

    @staticmethod
    def ort_type_to_torch_type(ort_type: str) -> Any:
        return _torch_type(_name(ort_type))

    @staticmethod
    def numpy_type_to_torch_type(numpy_type: Any) -> Any:
        return _torch_type(name_of(numpy_type))

    @staticmethod
    def torch_type_to_numpy_type(torch_type: Any) -> Any:
        return numpy_dtype(str(torch_type).removeprefix("torch.")).type

    @staticmethod
    def get_io_numpy_type_map(ort_session: InferenceSession) -> dict[str, Any]:
        return _each_type(ort_session, TypeHelper.ort_type_to_numpy_type)

    @staticmethod
    def get_io_onnx_type_map(ort_session: InferenceSession) -> dict[str, int]:
        return _each_type(ort_session, TypeHelper.ort_type_to_onnx_type)

    @staticmethod
    def get_io_torch_type_map(ort_session: InferenceSession) -> dict[str, Any]:
        return _each_type(ort_session, TypeHelper.ort_type_to_torch_type)
