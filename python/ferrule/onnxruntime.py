"""The part of ONNX Runtime's interface that applications use: `import ferrule.onnxruntime as ort`.

The thread count and the device take effect. The other options tune ONNX Runtime's own workings, so
they are accepted and change nothing.
"""

from __future__ import annotations

import enum
import functools
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import ferrule

__all__ = [
    "ExecutionMode",
    "GraphOptimizationLevel",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "RunOptions",
    "SessionOptions",
    "__version__",
    "get_available_providers",
    "get_device",
    "set_default_logger_severity",
]
__version__ = ferrule.__version__

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_TYPE_NAMES = {"float32": "float", "float64": "double"}
_Provider = str | tuple[str, Mapping[str, Any]]


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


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
    _entries: dict[str, str] = field(default_factory=dict, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return self._entries[key]


@dataclass
class RunOptions:
    """`terminate` refuses the runs that start while it is set."""

    terminate: bool = False
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]


@functools.cache
def _has_gpu() -> bool:
    try:
        ferrule.Model(b"", device="cuda")
    except ferrule.Error as error:  # the device is opened before the model is found to be empty
        return isinstance(error, ferrule.BadModelError)
    return True


def get_available_providers() -> list[str]:
    """It starts CUDA, if there is any, to find out."""
    return [_CUDA, _CPU] if _has_gpu() else [_CPU]


def get_device() -> str:
    return "GPU" if _has_gpu() else "CPU"


def set_default_logger_severity(level: int) -> None:
    """Ferrule logs nothing unasked, so there is nothing to set."""


def _node_arg(value: ferrule.ValueInfo) -> NodeArg:
    name = f"tensor({_TYPE_NAMES.get(value.dtype, value.dtype.replace('_', ''))})"
    name = f"seq({name})" if value.kind == "sequence" else name
    return NodeArg(
        value.name, f"optional({name})" if value.optional else name, list(value.shape or ())
    )


def _as_numpy(value: Any) -> Any:
    if isinstance(value, list):
        return [item.numpy() for item in value]
    return None if value is None else value.numpy()


class InferenceSession:
    """A model on the first of `providers` that can be had, or else on the CPU with a warning.

    `model` is the ferrule.Model behind it, for what ONNX Runtime lacks, such as `reload`.
    """

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes,
        sess_options: SessionOptions | None = None,
        providers: Sequence[_Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **_others: Any,
    ) -> None:
        self._source, self._options = path_or_bytes, sess_options or SessionOptions()
        for unmet in ("enable_profiling", "optimized_model_filepath"):
            if getattr(self._options, unmet):
                warnings.warn(f"Ferrule writes no file for {unmet}", stacklevel=2)
        self.model = self._open(providers, provider_options)
        self._output_names = [value.name for value in self.model.outputs]

    def set_providers(
        self,
        providers: Sequence[_Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        """Loads the model again, from where it first came."""
        if self.model.version > 1:
            raise ferrule.UnsupportedError("that would undo a reload. Make a new session instead")
        self.model = self._open(providers, provider_options)

    def _open(
        self,
        providers: Sequence[_Provider] | None,
        provider_options: Sequence[Mapping[str, Any]] | None,
    ) -> ferrule.Model:
        load = functools.partial(
            ferrule.Model, self._source, threads=self._options.intra_op_num_threads
        )
        for index, provider in enumerate(providers or []):
            given = provider_options[index] if provider_options else {}
            name, options = (provider, given) if isinstance(provider, str) else provider
            if name == _CPU:
                break
            try:
                if name != _CUDA:
                    raise ferrule.DeviceError("Ferrule runs on the CPU and on CUDA")
                return load(device=f"cuda:{options.get('device_id', 0)}")
            except ferrule.DeviceError as error:
                warnings.warn(f"{name} is not available: {error}", stacklevel=3)
        return load()

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        if run_options and run_options.terminate:
            raise ferrule.CancelledError("the run options have terminate set")
        results = self.model.run(input_feed, dict.fromkeys(output_names) if output_names else None)
        return [_as_numpy(results[name]) for name in output_names or self._output_names]

    def get_inputs(self) -> list[NodeArg]:
        return [_node_arg(value) for value in self.model.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [_node_arg(value) for value in self.model.outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """None: weights are packed at load."""
        return []

    def get_modelmeta(self) -> ModelMetadata:
        own = self.model.metadata
        return ModelMetadata(
            own.producer,
            own.graph_name,
            own.domain,
            own.description,
            own.declared_version,
            own.properties,
        )

    def get_providers(self) -> list[str]:
        return [_CPU] if self.model.device == "cpu" else [_CUDA, _CPU]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        ordinal = self.model.device.partition(":")[2]
        return {
            name: {"device_id": ordinal} if name == _CUDA else {} for name in self.get_providers()
        }

    def get_session_options(self) -> SessionOptions:
        return self._options
