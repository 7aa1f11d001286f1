"""The onnx.backend interface, by which the onnx package runs its tests. It needs that package."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from .onnxruntime import InferenceSession, get_available_providers

__all__ = [
    "Backend",
    "BackendRep",
    "is_compatible",
    "prepare",
    "run_model",
    "run_node",
    "supports_device",
]


class BackendRep(base.BackendRep):
    def __init__(self, session: InferenceSession) -> None:
        self._session = session

    def run(self, inputs: Any, **_options: Any) -> tuple[Any, ...]:
        """The inputs are a mapping, a list in the model's order, or a lone array."""
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            names = [port.name for port in self._session.get_inputs()]
            inputs = dict(zip(names, values, strict=True))
        names = [port.name for port in self._session.get_outputs()]
        return base.namedtupledict("Outputs", names)(*self._session.run(None, inputs))


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return f"{device.partition(':')[0]}ExecutionProvider" in get_available_providers()

    @classmethod
    def prepare(cls, model: Any, device: str = "CPU", **_options: Any) -> BackendRep:
        """The model is a ModelProto, its bytes, or a path."""
        kind, _, ordinal = device.partition(":")
        if kind != "CPU" and not cls.supports_device(device):
            raise ValueError(f"the device {device} is not available")
        source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
        provider = f"{kind}ExecutionProvider", {"device_id": ordinal or 0}
        return BackendRep(InferenceSession(source, providers=[provider]))

    @classmethod
    def run_node(
        cls, node: Any, inputs: Any, device: str = "CPU", outputs_info: Any = None, **options: Any
    ) -> tuple[Any, ...]:
        feeds = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
        given, wanted = (
            [onnx.helper.make_empty_tensor_value_info(name) for name in names if name]
            for names in (feeds, node.output)
        )
        version = options.get("opset_version", onnx.defs.onnx_opset_version())
        model = onnx.helper.make_model(
            onnx.helper.make_graph([node], "node", given, wanted),
            opset_imports=[onnx.helper.make_opsetid(node.domain, version)],
        )
        return cls.prepare(model, device).run(feeds)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
