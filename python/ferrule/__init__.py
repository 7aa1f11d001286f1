"""Ferrule: a neural-network inference runtime for programs that stay up.

model = ferrule.Model("model.onnx")
scores = model.run({"pixels": array})["scores"].numpy()
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import sys
from collections.abc import Callable
from typing import Any

from . import _core
from ._checking import CheckedValue, CheckReport, Comparison, check
from ._core import Model, Predictor, Tensor, __version__, concat, live_handles
from ._errors import (
    BadModelError,
    BusyError,
    CancelledError,
    ClosedError,
    DeadlineError,
    DeviceError,
    Error,
    FileError,
    InvalidArgumentError,
    MissingFileError,
    OutOfMemoryError,
    PeerError,
    UnsupportedError,
)
from ._profiling import Profile, ProfileRow, profile
from ._records import Metadata, ValueInfo

__all__ = [
    "BadModelError",
    "BusyError",
    "CancelledError",
    "CheckReport",
    "CheckedValue",
    "ClosedError",
    "Comparison",
    "DeadlineError",
    "DeviceError",
    "Error",
    "FileError",
    "InvalidArgumentError",
    "Metadata",
    "MissingFileError",
    "Model",
    "OutOfMemoryError",
    "PeerError",
    "Predictor",
    "Profile",
    "ProfileRow",
    "Tensor",
    "UnsupportedError",
    "ValueInfo",
    "__version__",
    "check",
    "concat",
    "cross_entropy",
    "exp",
    "from_dlpack",
    "gelu",
    "layer_norm",
    "live_handles",
    "log",
    "matmul",
    "no_grad",
    "profile",
    "relu",
    "sigmoid",
    "softmax",
    "sqrt",
    "tanh",
    "tensor",
]


def tensor(
    data: Any, dtype: Any = None, stop_gradient: bool = True, *, copy: bool = False
) -> Tensor:
    """A tensor outside any graph, from an array, another library's tensor, a list or a number.

    It shares the memory of `data`, unless that has none to share, `dtype` differs or `copy` is set.
    Python's floats become float32, and its integers int64.
    """
    from ._arrays import convert

    result = convert(data, dtype, copy)
    result.stop_gradient = bool(stop_gradient)
    return result


def _as_function(method: Callable[..., Tensor]) -> Callable[..., Tensor]:
    @functools.wraps(method)
    def function(value: Any, /, *arguments: Any, **keywords: Any) -> Tensor:
        return method(value if isinstance(value, Tensor) else tensor(value), *arguments, **keywords)

    return function


cross_entropy = _as_function(Tensor.cross_entropy)
exp = _as_function(Tensor.exp)
gelu = _as_function(Tensor.gelu)
layer_norm = _as_function(Tensor.layer_norm)
log = _as_function(Tensor.log)
matmul = _as_function(Tensor.matmul)
relu = _as_function(Tensor.relu)
sigmoid = _as_function(Tensor.sigmoid)
softmax = _as_function(Tensor.softmax)
sqrt = _as_function(Tensor.sqrt)
tanh = _as_function(Tensor.tanh)


def from_dlpack(source: Any) -> Tensor:
    """Shares the memory of an object with `__dlpack__`, or of a capsule, on the CPU or a GPU."""
    if not hasattr(source, "__dlpack__"):
        return _core._from_capsule(source)
    cuda, legacy_default_stream = 2, 1
    kind, ordinal = source.__dlpack_device__()
    options = {"stream": legacy_default_stream} if kind == cuda else {}
    torch = sys.modules.get("torch") if kind == cuda else None
    # PyTorch exports from its current GPU only.
    with (
        torch.cuda.device(ordinal)
        if torch and torch.is_tensor(source)
        else contextlib.nullcontext()
    ):
        try:
            capsule = source.__dlpack__(max_version=(1, 0), **options)
        except TypeError:  # a producer from before version 1
            capsule = source.__dlpack__(**options)
    return _core._from_capsule(capsule)


class no_grad(contextlib.ContextDecorator):
    """Within it, this thread's operations are not recorded. It is also a decorator."""

    def __enter__(self) -> None:
        _core._pause_recording(1)

    def __exit__(self, *exception: object) -> None:
        _core._pause_recording(-1)


def __getattr__(name: str) -> Any:
    """The submodules are imported when first named, and NumPy with them."""
    if name in ("comm", "onnx_backend", "onnxruntime", "video"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
