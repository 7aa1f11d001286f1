"""Execution providers, devices and kinds of memory: the CPU and CUDA."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import ferrule
from ferrule import _nvidia

from ._enums import (
    OrtAllocatorType,
    OrtDeviceMemoryType,
    OrtDeviceVendorId,
    OrtHardwareDeviceType,
    OrtMemType,
)

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
Provider = str | tuple[str, Mapping[str, Any]]


def _has_gpu() -> bool:
    """It does not start CUDA, which the workers that a server forks later could not use then."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "0").strip()
    return _nvidia.has_driver() and visible[:1] not in ("", "-")


def get_available_providers() -> list[str]:
    """CUDA's is listed where its plug-in and a driver are. Only a session tries the GPU."""
    return [CUDA, CPU] if _has_gpu() else [CPU]


def get_all_providers() -> list[str]:
    """The names that a session knows, in their order of preference. It passes over most."""
    names = "Tensorrt CUDA MIGraphX OpenVINO Dnnl VitisAI QNN Nnapi VSINPU Js CoreML Dml Rknpu"
    names += " WebNN WebGpu Xnnpack CANN Azure CPU"
    return [f"{name}ExecutionProvider" for name in names.split()]


def get_device() -> str:
    return "GPU" if _has_gpu() else "CPU"


def device_named(kind: str | OrtDevice, ordinal: int = 0) -> str:
    """Ferrule's name for it."""
    if isinstance(kind, OrtDevice):
        return f"cuda:{kind.device_id()}" if kind.device_type() else "cpu"
    if kind == "cpu":
        return "cpu"
    if kind not in ("cuda", "gpu"):
        raise ferrule.DeviceError(f"Ferrule has the device types 'cpu' and 'cuda', not {kind!r}")
    return f"cuda:{ordinal}"


@dataclass(frozen=True)
class OrtDevice:
    _type: int
    _memory: int
    _ordinal: int

    @staticmethod
    def make(ort_device_name: str, device_id: int, vendor_id: int = -1) -> OrtDevice:
        return OrtDevice(int(device_named(ort_device_name) != "cpu"), 0, device_id)

    @staticmethod
    def cpu() -> int:
        return 0

    @staticmethod
    def cuda() -> int:
        return 1

    @staticmethod
    def default_memory() -> int:
        return 0

    def device_type(self) -> int:
        return self._type

    def device_id(self) -> int:
        return self._ordinal

    def device_mem_type(self) -> int:
        return self._memory

    def device_vendor_id(self) -> int:
        return int(OrtDeviceVendorId.NVIDIA if self._type else OrtDeviceVendorId.NONE)

    def _get_c_device(self) -> OrtDevice:
        return self


@dataclass(frozen=True)
class OrtMemoryInfo:
    name: str = "Cpu"
    allocator_type: OrtAllocatorType = OrtAllocatorType.ORT_ARENA_ALLOCATOR
    device_id: int = 0
    mem_type: OrtMemType = OrtMemType.DEFAULT

    @property
    def device_mem_type(self) -> OrtDeviceMemoryType:
        return OrtDeviceMemoryType.DEFAULT

    @property
    def device_vendor_id(self) -> int:
        return self._device.device_vendor_id()

    @property
    def _device(self) -> OrtDevice:
        return OrtDevice(int(self.name == "Cuda"), 0, self.device_id)


class OrtArenaCfg:
    """Ferrule sizes its arenas from its plans, so the settings are only kept."""

    def __init__(self, *settings: Any) -> None:
        names = "max_mem arena_extend_strategy initial_chunk_size_bytes max_dead_bytes_per_chunk"
        by_name = len(settings) == 1 and isinstance(settings[0], Mapping)
        vars(self).update(settings[0] if by_name else zip(names.split(), settings, strict=True))


@dataclass(frozen=True)
class OrtHardwareDevice:
    type: OrtHardwareDeviceType
    vendor: str = ""
    vendor_id: int = 0
    device_id: int = 0
    metadata: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class OrtEpDevice:
    ep_name: str
    device: OrtHardwareDevice
    ep_vendor: str = "Ferrule"
    ep_options: dict[str, str] = field(default_factory=dict)
    ep_metadata: dict[str, str] = field(default_factory=dict)


def device_of(provider: str) -> OrtEpDevice:
    if provider == CPU:
        return OrtEpDevice(CPU, OrtHardwareDevice(OrtHardwareDeviceType.CPU))
    card = OrtHardwareDevice(OrtHardwareDeviceType.GPU, "NVIDIA", OrtDeviceVendorId.NVIDIA)
    return OrtEpDevice(CUDA, card)


def get_ep_devices() -> list[OrtEpDevice]:
    """The CPU, and the first GPU if there is one."""
    return [device_of(provider) for provider in reversed(get_available_providers())]
