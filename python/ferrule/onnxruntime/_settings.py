"""The functions that are about the whole process."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import ferrule
from ferrule import _nvidia

from ._devices import get_available_providers
from ._errors import NotImplemented, failure

# The release of ONNX Runtime whose interface this is. Applications compare it with their needs.
VERSION = "1.32.0"
global_threads = 0


def get_version_string() -> str:
    return VERSION


def get_build_info() -> str:
    return f"Ferrule {ferrule.__version__}, with the interface of ONNX Runtime {VERSION}"


def print_debug_info() -> None:
    print(f"{get_build_info()}\nProviders: {', '.join(get_available_providers())}")


def has_collective_ops() -> bool:
    return False


def set_global_thread_pool_sizes(
    intra_op_num_threads: int = 0, inter_op_num_threads: int = 0
) -> None:
    """The threads of each later session whose options clear `use_per_session_threads`."""
    global global_threads
    global_threads = intra_op_num_threads


def set_default_logger_severity(level: int) -> None:
    """Ferrule logs nothing unasked, so there is nothing to set."""


def register_execution_provider_library(name: str, path: str, /) -> None:
    raise failure(NotImplemented, f"register_execution_provider_library cannot load {name}")


def preload_dlls(
    cuda: bool = True, cudnn: bool = True, msvc: bool = True, directory: Any = None
) -> None:
    """Loads cuBLASLt and cuDNN from `directory`. Those that pip installed need no such call."""
    # A relative path starts from a package's folder, as deep as ONNX Runtime's own.
    folder = Path(ferrule.__file__).parent / directory if directory else None
    if folder and not folder.is_dir():
        raise RuntimeError(f"preload_dlls: the directory {folder} does not exist")
    _nvidia.preload(*[_nvidia.BLAS] * bool(cuda), *[_nvidia.DNN] * bool(cudnn), folder=folder)


def ignore(*_arguments: Any, **_keywords: Any) -> None:
    """It sets ONNX Runtime's logs, telemetry, allocators or libraries, and changes nothing here."""
