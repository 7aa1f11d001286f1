"""The onnx.backend interface, under ONNX Runtime's names. It needs the package onnx."""

from ferrule.onnx_backend import is_compatible, prepare, supports_device
from ferrule.onnx_backend import run_model as run

__all__ = ["is_compatible", "prepare", "run", "supports_device"]
