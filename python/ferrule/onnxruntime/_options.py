"""The options of sessions and runs. Those that tune ONNX Runtime's workings are only kept."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from ._devices import CPU, CUDA, OrtEpDevice, Provider, get_available_providers
from ._enums import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    OrtExecutionProviderDevicePolicy,
)
from ._errors import Fail, InvalidArgument, failure
from ._values import OrtValue


class _NoSuchEntry(KeyError, RuntimeError): ...


class _Entries(dict[str, str]):
    def add(self, key: str, value: str) -> None:
        if not isinstance(key, str) or not isinstance(value, str):
            raise TypeError(f"an entry's key and value are strings, not {key!r} and {value!r}")
        self[key] = value

    def __missing__(self, key: str) -> str:
        raise _NoSuchEntry(f"the options have no entry {key}")


@dataclass
class SessionOptions:
    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    use_deterministic_compute: bool = False
    optimized_model_filepath: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    _: KW_ONLY
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    profile_file_prefix: str = "onnxruntime_profile_"
    use_per_session_threads: bool = True
    _entries: _Entries = field(default_factory=_Entries, init=False, repr=False)
    _sizes: dict[str, int] = field(default_factory=dict, init=False, repr=False)
    _providers: list[Provider] = field(default_factory=list, init=False, repr=False)
    _weights: dict[str, OrtValue] = field(default_factory=dict, init=False, repr=False)
    _files: dict[str, memoryview] = field(default_factory=dict, init=False, repr=False)
    _load_is_cancelled: bool = field(default_factory=bool, init=False, repr=False)

    # Programs cache sessions by their options.
    __hash__ = object.__hash__

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries.add(key, value)

    def get_session_config_entry(self, key: str) -> str:
        return self._entries[key]

    def add_free_dimension_override_by_name(self, name: str, size: int, /) -> None:
        """The session reports that size for the axis. Its runs still take any."""
        self._sizes[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int, /) -> None:
        """It changes nothing, since every run is planned for its real sizes."""

    def add_initializer(self, name: str, value: OrtValue, /) -> None:
        """Replaces the file's weight of that name."""
        if name in self._weights:
            raise failure(InvalidArgument, f"the initializer {name} has been added already")
        self._weights[name] = value

    def add_external_initializers(self, names: list[str], values: list[OrtValue], /) -> None:
        for name, value in zip(names, values, strict=True):
            self.add_initializer(name, value)

    def add_external_initializers_from_files_in_memory(
        self, names: Sequence[str], buffers: Sequence[Any], lengths: Sequence[int], /
    ) -> None:
        for name, buffer, length in zip(names, buffers, lengths, strict=True):
            self._files[name] = memoryview(buffer).cast("B")[:length]

    def add_provider(self, name: str, options: Mapping[str, str], /) -> None:
        self._providers.append((name, options))

    def add_provider_for_devices(
        self, devices: Sequence[OrtEpDevice], options: Mapping[str, str], /
    ) -> None:
        self._providers += [(device.ep_name, options) for device in devices]

    def set_provider_selection_policy(self, policy: OrtExecutionProviderDevicePolicy, /) -> None:
        wants_gpu = policy.name in ("PREFER_GPU", "MAX_PERFORMANCE")
        self._providers = [CUDA if wants_gpu and CUDA in get_available_providers() else CPU]

    def has_providers(self) -> bool:
        return bool(self._providers)

    def register_custom_ops_library(self, path: str, /) -> None:
        """The library is not loaded. A model that needs one of its operators is refused by name."""
        if os.sep in os.fspath(path) and not os.path.exists(path):
            raise failure(Fail, f"there is no library {path}")

    def set_load_cancellation_flag(self, cancelled: bool, /) -> None:
        """While it is set, a load fails when it ends."""
        self._load_is_cancelled = cancelled


@dataclass
class RunOptions:
    """While `terminate` is set, the runs that have these options are stopped."""

    terminate: bool = False
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    _: KW_ONLY
    only_execute_path_to_fetches: bool = False
    _entries: _Entries = field(default_factory=_Entries, init=False, repr=False)

    __hash__ = object.__hash__

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries.add(key, value)

    def get_run_config_entry(self, key: str) -> str:
        return self._entries[key]

    def _is_terminated(self) -> bool:
        return self.terminate
