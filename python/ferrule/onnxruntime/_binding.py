"""IOBinding: inputs and outputs that stay in place from one run to the next."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ferrule import Tensor, _core

from ._devices import OrtDevice, device_named
from ._errors import InvalidArgument, failure
from ._types import as_python
from ._values import OrtValue, OrtValueVector, at_address, on_device

if TYPE_CHECKING:
    from ._options import RunOptions
    from ._session import InferenceSession


def _at_address(name: str, device: str, element_type: Any, shape: Any, address: int) -> Tensor:
    if element_type is None or shape is None:
        raise failure(InvalidArgument, f"the memory for {name} needs an element_type and a shape")
    return at_address(device, element_type, shape, address)


class IOBinding:
    """For one thread at a time. An input and an output may be bound to the same memory.

    Memory that is bound by its address is the caller's to keep valid.
    """

    def __init__(self, session: InferenceSession) -> None:
        self._session = session
        self._inputs: dict[str, Any] = {}
        # In the order of binding. None until a run has made it.
        self._outputs: dict[str, Any] = {}
        # The device of each output for which the caller gave no memory.
        self._homes: dict[str, str] = {}
        # Those are written again by later runs, until an input's shape changes.
        self._shapes: dict[str, Any] = {}
        self._is_reshaped = False

    @property
    def _iobinding(self) -> IOBinding:
        return self

    def _bind(self, name: str, value: Any) -> None:
        if name not in self._session._ports:
            known = tuple(self._session._ports)
            raise failure(InvalidArgument, f"the model has no input {name!r}. It has {known}")
        shape = getattr(value, "shape", None)
        if self._shapes.get(name) != shape:
            self._shapes[name], self._is_reshaped = shape, True
        self._inputs[name] = value

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        if not isinstance(arr_on_cpu, np.ndarray):
            raise failure(InvalidArgument, f"{name} needs an array, not {type(arr_on_cpu)}")
        self._bind(name, arr_on_cpu)

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._bind(name, ortvalue._content)

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        device = device_named(device_type, device_id)
        self._bind(name, _at_address(name, device, element_type, shape, buffer_ptr))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._outputs[name] = ortvalue._tensor
        self._homes.pop(name, None)

    def bind_output(
        self,
        name: str,
        device_type: str | OrtDevice = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Without `buffer_ptr`, the next run makes the output on that device."""
        device = device_named(device_type, device_id)
        if buffer_ptr is None:
            self._outputs[name], self._homes[name] = None, device
        else:
            self._outputs[name] = _at_address(name, device, element_type, shape, buffer_ptr)
            self._homes.pop(name, None)

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()
        self._homes.clear()

    def synchronize_inputs(self) -> None:
        """Waits for what CUDA's default stream is writing, as borrowing a GPU's memory does."""
        for value in self._inputs.values():
            if type(value) is Tensor and value.device != "cpu" and value.size:
                at_address(value.device, value.dtype, (1,), _core._address(value))
                return

    def synchronize_outputs(self) -> None:
        """There is nothing to wait for: a run ends when its device has."""

    def get_outputs(self) -> list[OrtValue]:
        return [self._session._as_value(name, value) for name, value in self._outputs.items()]

    def get_outputs_as_ortvaluevector(self) -> OrtValueVector:
        return OrtValueVector(self.get_outputs())

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [
            np.array(value) if type(value) is Tensor else as_python(value)
            for value in self._outputs.values()
        ]

    def _run(self, session: InferenceSession, options: RunOptions | None) -> None:
        if not self._outputs:
            raise failure(InvalidArgument, "no output is bound")
        if self._is_reshaped:
            self._outputs.update(dict.fromkeys(self._homes))
            self._is_reshaped = False
        for name in session._text_outputs:  # strings have no fixed size
            if name in self._homes:
                self._outputs[name] = None
        stay = session._is_on_gpu and any(home != "cpu" for home in self._homes.values())
        results = session._run(
            self._inputs, self._outputs, options, outputs_on_device=stay, _into=self._outputs
        )
        for name, home in self._homes.items():
            made = results[name]
            self._outputs[name] = on_device(made, home) if stay and type(made) is Tensor else made
