"""Ferrule against PyTorch replaying a CUDA graph, in fp16, with inputs and outputs on the GPU."""

from __future__ import annotations

import ctypes
import statistics
import sys
from typing import Any

import timing
import torch
import zoo
from capi import Device, Handle, Session, Tensor, check, lib

CASES = {"resnet50": 224, "minilm": 128, "bert": 128}
TOLERANCE = 2e-2


def capture(module: Any, inputs: list[Any]) -> tuple[timing.Call, Any]:
    """At PyTorch's best without a compiler: channels-last, and cuDNN's algorithm search."""
    torch.backends.cudnn.benchmark = True
    inputs = [
        x.half().contiguous(memory_format=torch.channels_last) if x.dim() == 4 else x
        for x in inputs
    ]
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad():
        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(3):
                module(*inputs)
        torch.cuda.synchronize()
        with torch.cuda.graph(graph):
            output = module(*inputs)

    def replay() -> object:
        graph.replay()
        torch.cuda.synchronize()
        return inputs  # the graph reads them

    return replay, output


def bind(session: Session, inputs: list[Any], output: Any) -> timing.Call:
    tensors = [Tensor.from_dlpack(x, session.device) for x in [*inputs, output]]
    given = (Handle * len(inputs))(*(tensor.handle for tensor in tensors[:-1]))
    wanted = (Handle * 1)(tensors[-1].handle)
    arguments = session.predictor, given, ctypes.c_size_t(len(given)), wanted, ctypes.c_size_t(1)

    def run() -> object:
        check(lib.frl_predictor_run(*arguments))
        return tensors  # the handles are theirs

    return run


def main() -> int:
    device = Device("cuda")
    print(f"{device.info.description.decode()}; PyTorch {torch.__version__}")
    timing.print_header(
        "Model", "Batch", "PyTorch, ms", "Ferrule, ms", "Ratio", "Quartiles", "Difference"
    )
    speedups, worst = [], 0.0
    for name, size in CASES.items():
        session = Session(zoo.model_path(name, pretrained=False), device, "fp16")
        module = (
            zoo.torch_module(name, pretrained=False)
            .cuda()
            .half()
            .to(memory_format=torch.channels_last)
        )
        for batch in (1, 32):
            inputs = [torch.from_numpy(x).cuda() for x in zoo.feeds(name, batch, size).values()]
            replay, expected = capture(module, inputs)
            actual = torch.empty(expected.shape, device="cuda")
            times = timing.interleave(
                {"torch": replay, "ferrule": bind(session, inputs, actual)}, 15
            )
            difference = float((actual - expected).abs().max() / expected.abs().max())
            ratio, low, high = timing.ratios(times["torch"], times["ferrule"])
            cells = [timing.milliseconds(times[rival]) for rival in ("torch", "ferrule")]
            timing.print_row(
                [name, batch, *cells, f"{ratio:.2f}", f"{low:.2f}-{high:.2f}", f"{difference:.0e}"]
            )
            speedups.append(ratio)
            worst = worst if difference <= worst else difference
    print(f"\nGeometric mean: {statistics.geometric_mean(speedups):.2f}")
    return 0 if worst <= TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main())
