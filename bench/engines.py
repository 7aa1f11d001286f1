"""Ferrule and its peers behind one call, each at its best settings for latency."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime
from capi import Device, Handle, Session, check, lib
from zoo import Feeds


@dataclass
class Runner:
    """`call` runs the model on inputs that are bound already; `answer` is its first output."""

    call: Callable[[], object]
    answer: np.ndarray


def ferrule(model: Path, feeds: Feeds, threads: int, precision: str = "fp32") -> Runner:
    session = Session(model, Device("cpu", threads), precision)
    tensors = session.wrap(feeds)
    outputs = session.run_tensors(tensors)
    given, wanted = ((Handle * len(each))(*(t.handle for t in each)) for each in (tensors, outputs))
    counts = [ctypes.c_size_t(len(handles)) for handles in (given, wanted)]

    def call() -> object:
        check(lib.frl_predictor_run(session.predictor, given, counts[0], wanted, counts[1]))
        return tensors, outputs  # the handles are theirs

    return Runner(call, outputs[0].value())


def onnx_runtime(model: Path, feeds: Feeds, threads: int) -> Runner:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    binding = session.io_binding()
    answers = session.run(None, feeds)
    for name, array in feeds.items():
        binding.bind_cpu_input(name, array)
    for port, array in zip(session.get_outputs(), answers, strict=True):
        binding.bind_ortvalue_output(port.name, onnxruntime.OrtValue.ortvalue_from_numpy(array))
    return Runner(lambda: (session.run_with_iobinding(binding), answers), answers[0].copy())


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
    answer = request.infer(feeds)[0]
    return Runner(lambda: request.infer(share_outputs=True), answer)
