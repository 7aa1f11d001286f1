"""Ferrule and its peers behind one call, each at its best settings for latency."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np
import onnxruntime
from capi import Device, Handle, Session, Tensor, check, lib
from zoo import Feeds

# Each output that is to be written over an input, with that input: a decoder's caches.
Ties = Mapping[str, str]
UNTIED: Ties = MappingProxyType({})


@dataclass
class Runner:
    """`call` runs the model on inputs that are bound already; `answers` are its outputs."""

    call: Callable[[], object]
    answers: list[np.ndarray]

    @property
    def answer(self) -> np.ndarray:
        return self.answers[0]


def handles(tensors: Sequence[Tensor | None]) -> tuple[Any, ctypes.c_size_t]:
    ids = (tensor.handle if tensor else Handle() for tensor in tensors)
    return (Handle * len(tensors))(*ids), ctypes.c_size_t(len(tensors))


def tied_outputs(session: Session, inputs: list[Tensor], ties: Ties) -> list[Tensor | None]:
    by_name = dict(zip((port.name.decode() for port in session.inputs), inputs, strict=True))
    return [by_name[ties[name]] if name in ties else None for name in session.output_names]


def bind(session: Session, inputs: list[Tensor], outputs: list[Tensor]) -> Callable[[], object]:
    arguments = session.predictor, *handles(inputs), *handles(outputs)

    def call() -> object:
        check(lib.frl_predictor_run(*arguments))
        return session, inputs, outputs  # the handles are theirs

    return call


def copies(feeds: Feeds) -> Feeds:
    return {name: array.copy() for name, array in feeds.items()}


def ferrule(
    model: Path, feeds: Feeds, threads: int, precision: str = "fp32", ties: Ties = UNTIED
) -> Runner:
    session = Session(model, Device("cpu", threads), precision)
    inputs = session.wrap(copies(feeds))
    outputs = session.run_tensors(inputs, tied_outputs(session, inputs, ties))
    return Runner(bind(session, inputs, outputs), [output.value() for output in outputs])


def onnx_runtime_session(
    model: Path, threads: int, optimizes: bool = True
) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    if not optimizes:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def bind_onnx_runtime(session: onnxruntime.InferenceSession, feeds: Feeds, ties: Ties) -> Runner:
    binding, feeds = session.io_binding(), copies(feeds)
    answers = session.run(None, feeds)
    for name, array in feeds.items():
        binding.bind_cpu_input(name, array)
    for port, array in zip(session.get_outputs(), answers, strict=True):
        place = feeds[ties[port.name]] if port.name in ties else array
        binding.bind_ortvalue_output(port.name, onnxruntime.OrtValue.ortvalue_from_numpy(place))
    first = [array.copy() for array in answers]
    return Runner(lambda: (session.run_with_iobinding(binding), feeds, answers), first)


def onnx_runtime(model: Path, feeds: Feeds, threads: int, ties: Ties = UNTIED) -> Runner:
    return bind_onnx_runtime(onnx_runtime_session(model, threads), feeds, ties)


def open_vino(model: Path, feeds: Feeds, threads: int, precision: str = "f32") -> Runner:
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]  # it would report
    import openvino

    core = openvino.Core()
    graph = core.read_model(model)
    graph.reshape({name: list(array.shape) for name, array in feeds.items()})
    settings = {
        "INFERENCE_PRECISION_HINT": precision,
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
    }
    request = core.compile_model(graph, "CPU", settings).create_infer_request()
    answers = list(request.infer(feeds).to_tuple())
    return Runner(lambda: request.infer(share_outputs=True), answers)
