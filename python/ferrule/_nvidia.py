"""NVIDIA's libraries as pip installs them, off the loader's path.

A process has one library of each name. So those of the environment, which PyTorch will want, are
loaded before the plug-in would find the system's.
"""

from __future__ import annotations

import ctypes
import functools
import os
import sys
from collections.abc import Iterable
from pathlib import Path

from ._core import _cublas_major

BLAS, DNN, NCCL = f"libcublasLt.so.{_cublas_major}", "libcudnn.so.9", "libnccl.so.2"


def _opens(file: str | Path, mode: int = 0) -> bool:
    try:
        ctypes.CDLL(os.fspath(file), mode)
    except OSError:
        return False
    return True


@functools.cache
def has_driver() -> bool:
    """Whether the plug-in and a driver are both there. It does not start CUDA."""
    return bool(_cublas_major) and _opens("libcuda.so.1")


def _holding(name: str, folders: Iterable[str | Path]) -> list[Path]:
    return [Path(folder) for folder in folders if os.path.isfile(Path(folder, name))]


def folders_of(name: str) -> list[Path]:
    """The packages' folders that hold it; none if LD_LIBRARY_PATH chooses another."""
    if _holding(name, filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":"))):
        return []
    # Never from the working folder, which is on the path of an interactive interpreter.
    roots = [Path(root, "nvidia") for root in sys.path if os.path.isabs(root)]
    return _holding(name, (folder for root in roots for folder in sorted(root.glob("*/lib"))))


def preload(*names: str, folder: Path | None = None) -> None:
    """What stays missing is named by the plug-in, when it is needed."""
    for name in names if has_driver() else ():
        if not _opens(name, os.RTLD_NOLOAD):
            any(_opens(each / name) for each in ([folder] if folder else folders_of(name)))


@functools.cache
def prepare_gpu() -> None:
    preload(BLAS, DNN)
