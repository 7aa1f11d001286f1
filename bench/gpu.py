"""Ferrule against PyTorch replaying a CUDA graph, in fp16, with inputs and outputs on the GPU."""

from __future__ import annotations

import argparse
import statistics
import sys
from collections.abc import Iterator
from typing import Any

import engines
import numpy as np
import timing
import torch
import zoo
from capi import Device, Session, Tensor
from decoders import EPSILON, Decoder

CASES = {
    "resnet50": ("ResNet-50", 224),
    "minilm": ("MiniLM-L6, 128 tokens", 128),
    "bert": ("BERT-base, 128 tokens", 128),
    "vit": ("ViT-B/16", 224),
    "decoder-fp16": ("Decoder of 135M, token 1,024", 1024),
}
TOLERANCE = 2e-2


def capture(module: Any, inputs: list[Any]) -> tuple[timing.Call, Any]:
    """At PyTorch's best without a compiler: channels-last, and cuDNN's algorithm search."""
    torch.backends.cudnn.benchmark = True
    if inputs[0].dim() == 4:
        module = module.to(memory_format=torch.channels_last)
        inputs = [inputs[0].half().contiguous(memory_format=torch.channels_last)]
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


def bind(session: Session, inputs: list[Any], output: Any, ties: engines.Ties) -> timing.Call:
    tensors = [Tensor.from_dlpack(x, session.device) for x in inputs]
    outputs = engines.tied_outputs(session, tensors, ties)
    first = Tensor.from_dlpack(output, session.device)
    return engines.bind(session, tensors, [each or first for each in outputs])


class Token:
    """One step of the decoder as PyTorch runs it best: joined products, and caches in place."""

    def __init__(self, decoder: Decoder) -> None:
        self.decoder = decoder
        self.weights = {
            name: torch.from_numpy(array).cuda().half() for name, array in decoder.weights().items()
        }
        for layer in range(decoder.layers):
            parts = [self.weights[f"{layer}.{name}"] for name in ("gate", "up")]
            self.weights[f"{layer}.both"] = torch.cat(parts, 1)

    def __call__(self, tokens: Any, mask: Any, *caches: Any) -> Any:
        d, w, f = self.decoder, self.weights, torch.nn.functional
        position, seen = mask[0].sum(0, keepdim=True) - 1, mask.bool()[:, None, None]
        cos, sin = w["cos"][position].repeat(1, 2), w["sin"][position]
        sin = torch.cat([-sin, sin], 1)
        x = w["embedding"][tokens]
        for layer in range(d.layers):
            normal = f.rms_norm(x, [d.width], w[f"{layer}.first_norm"], EPSILON)
            heads = (normal @ w[f"{layer}.qkv"]).view(len(x), -1, 1, d.depth)
            turned, value = heads.split([d.heads + d.key_heads, d.key_heads], 1)
            turned = torch.addcmul(turned * cos, turned.roll(d.depth // 2, -1), sin)
            query, key = turned.split([d.heads, d.key_heads], 1)
            keys = caches[2 * layer].index_copy_(2, position, key)
            values = caches[2 * layer + 1].index_copy_(2, position, value)
            grouped = query.reshape(len(x), d.key_heads, -1, d.depth)
            attended = f.scaled_dot_product_attention(grouped, keys, values, seen)
            x = x + attended.reshape(len(x), 1, -1) @ w[f"{layer}.out"]
            normal = f.rms_norm(x, [d.width], w[f"{layer}.second_norm"], EPSILON)
            gate, up = (normal @ w[f"{layer}.both"]).chunk(2, -1)
            x = x + (f.silu(gate) * up) @ w[f"{layer}.down"]
        return f.rms_norm(x, [d.width], w["norm"], EPSILON) @ w["head"]


def print_kernels(call: timing.Call) -> None:
    """Each kernel's time within a replayed graph, which `ferrule bench --profile` cannot see."""
    runs = 10
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(runs):
            call()
    for each in sorted(profile.key_averages(), key=lambda each: -each.device_time_total)[:16]:
        total, count = each.device_time_total / runs, each.count / runs
        print(f"  {total:8.1f} us = {count:5.1f} x {total / count:6.2f}  {each.key[:90]}")


def measure(name: str, kernels: bool) -> Iterator[tuple[float, float]]:
    """Prints a row for each batch, and gives its speed-up and the difference of the answers."""
    title, size = CASES[name]
    session = Session(zoo.model_path(name, pretrained=False), Device("cuda"), "fp16")
    decoder = Decoder() if name in zoo.DECODERS else None
    module = Token(decoder) if decoder else zoo.torch_module(name, pretrained=False).cuda().half()
    for batch in (1, 32):
        if decoder:
            feeds = decoder.feeds(batch, size, size + 256, np.float16)
        else:
            feeds = zoo.feeds(name, batch, size)
        inputs = [torch.from_numpy(x).cuda() for x in feeds.values()]
        replay, expected = capture(module, [x.clone() for x in inputs])
        actual = torch.empty_like(expected, dtype=torch.float16 if decoder else torch.float32)
        own = bind(session, inputs, actual, decoder.caches if decoder else {})
        times = timing.interleave({"torch": replay, "ferrule": own}, 15, 0.02)
        difference = float((actual - expected).abs().max() / expected.abs().max())
        cells = [timing.milliseconds(times[rival]) for rival in ("torch", "ferrule")]
        ratio = timing.ratio_text(times["torch"], times["ferrule"])
        timing.print_row([title, batch, *cells, ratio, f"{difference:.0e}"])
        if kernels:
            print_kernels(own)
        yield timing.ratios(times["torch"], times["ferrule"])[0], difference


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--kernels", action="store_true", help="also list Ferrule's kernels")
    arguments = parser.parse_args()
    print(f"{Device('cuda').info.description.decode()}; PyTorch {torch.__version__}")
    timing.print_header("Model", "Batch", "PyTorch, ms", "Ferrule, ms", "Ratio", "Difference")
    rows = [row for name in arguments.cases for row in measure(name, arguments.kernels)]
    speedups = [speedup for speedup, _ in rows]
    mean = statistics.geometric_mean(speedups)
    print(f"\nGeometric mean: {mean:.2f}; least: {min(speedups):.2f}")
    return 0 if all(difference <= TOLERANCE for _, difference in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
