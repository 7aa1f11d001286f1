"""Quantization, and the operators on 8-bit codes. Weights have 7 bits, since ONNX Runtime's sums
saturate on AVX2."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from graphs import Builder

from probes import Probe, single, values

Shape = tuple[int, ...]
IMAGE, TOKENS = (1, 64, 56, 56), (1, 128, 768)
MICROSOFT: dict[str, Any] = {"domain": "com.microsoft"}
# Of the largest code. A float that differs in its last bit can round to the next one.
ONE_CODE = 0.02


def affine(dtype: str, scale: float) -> tuple[np.ndarray, np.ndarray]:
    return np.array(scale, "float32"), np.array(50, dtype)


def weights(*shape: int) -> np.ndarray:
    return np.asarray(np.clip(values("float32", *shape) * 20, -63, 63), "int8")


def by_channel(op: str, dtype: str, axis: int) -> Probe:
    scales = np.abs(values("float32", IMAGE[axis])) / 50 + np.float32(0.01)
    zeros = values("int8", IMAGE[axis])
    return single(op, dtype, IMAGE, scales, zeros, note=f"along {axis}", axis=axis)


def product(dtype: str, rows: int, depth: int, columns: int) -> Probe:
    inputs = (rows, depth), weights(depth, columns), np.array(50, dtype)
    return single("MatMulInteger", dtype, *inputs, note=f"{rows} by {depth} by {columns}")


def dynamic_product(rows: int, depth: int, columns: int) -> Probe:
    inputs = (rows, depth), weights(depth, columns), np.float32(0.01)
    note = f"{rows} by {depth} by {columns}"
    return single("DynamicQuantizeMatMul", "float32", *inputs, note=note, **MICROSOFT)


def qlinear(op: str, dtype: str, *shapes: Shape, scale: float = 0.07, **attributes: Any) -> Probe:
    inputs = [x for shape in shapes for x in (shape, *affine(dtype, 0.05))]
    note = " and ".join(str(list(shape)) for shape in shapes)
    probe = single(op, dtype, *inputs, *affine(dtype, scale), note=note, **attributes)
    return Probe(probe.title, probe.build, tolerance=ONE_CODE)


def convolution(dtype: str, image: Shape, filters: Shape, stride: int = 1) -> Probe:
    def build(g: Builder) -> str:
        x = g.input(values(dtype, *image)), *affine(dtype, 0.05)
        w = weights(*filters), np.float32(0.05 / np.prod(filters[1:]) ** 0.5), np.int8(0)
        window = {"pads": [filters[2] // 2] * 4, "strides": [stride] * 2}
        group = image[1] // filters[1]
        return str(g.QLinearConv(*x, *w, *affine(dtype, 0.1), group=group, **window))

    return Probe(f"QLinearConv, {list(filters)} on {image[2]}, {dtype}", build, 21, ONE_CODE)


def between_codes(title: str, function: Callable[..., str], *shapes: Shape) -> Probe:
    def build(g: Builder) -> str:
        codes = [g.input(values("uint8", *shape), shape) for shape in shapes]
        y = function(g, *(g.DequantizeLinear(x, *affine("uint8", 0.05)) for x in codes))
        return str(g.QuantizeLinear(y, *affine("uint8", 0.07)))

    return Probe(f"QDQ {title}", build, tolerance=ONE_CODE)


PROBES = [
    single("QuantizeLinear", "float32", IMAGE, *affine("uint8", 0.05)),
    by_channel("QuantizeLinear", "float32", 1),
    single("DequantizeLinear", "uint8", IMAGE, *affine("uint8", 0.05)),
    by_channel("DequantizeLinear", "int8", 3),
    single("DynamicQuantizeLinear", "float32", TOKENS, outputs=3),
    product("uint8", 128, 768, 768),
    product("int8", 128, 384, 384),
    product("uint8", 1, 2048, 2048),
    single("MatMulInteger", "uint8", (12, 128, 64), (12, 64, 128), note="two activations"),
    dynamic_product(128, 384, 1536),
    dynamic_product(1, 768, 3072),
    single("ConvInteger", "uint8", (1, 128, 500), values("uint8", 128, 128, 7), pads=[3, 3]),
    convolution("uint8", (1, 3, 224, 224), (32, 3, 3, 3), 2),
    convolution("uint8", IMAGE, (64, 64, 3, 3)),
    convolution("int8", (1, 256, 14, 14), (1024, 256, 1, 1)),
    convolution("uint8", (1, 144, 56, 56), (144, 1, 3, 3)),
    convolution("int8", (1, 240, 28, 28), (240, 1, 5, 5), 2),
    convolution("uint8", (1, 256, 28, 28), (256, 8, 3, 3)),
    qlinear("QLinearMatMul", "uint8", (12, 128, 128), (12, 128, 64), scale=1),
    qlinear("QLinearAdd", "uint8", IMAGE, IMAGE, **MICROSOFT),
    qlinear("QLinearAdd", "int8", TOKENS, TOKENS[2:], **MICROSOFT),
    qlinear("QLinearMul", "uint8", IMAGE, (1, 64, 1, 1), **MICROSOFT),
    qlinear("QLinearSigmoid", "uint8", IMAGE, scale=0.005, **MICROSOFT),
    qlinear("QLinearLeakyRelu", "int8", IMAGE, alpha=0.1, **MICROSOFT),
    qlinear("QLinearGlobalAveragePool", "uint8", (1, 1280, 7, 7), scale=0.01, **MICROSOFT),
    qlinear("QLinearAveragePool", "uint8", IMAGE, kernel_shape=[2, 2], strides=[2, 2], **MICROSOFT),
    between_codes("Softmax", lambda g, x: g.Softmax(x), (12, 128, 128)),
    between_codes("SiLU", lambda g, x: g.Mul(x, g.Sigmoid(x)), IMAGE),
    between_codes("Concat", lambda g, *parts: g.Concat(*parts, axis=1), IMAGE, IMAGE),
    between_codes("Resize", lambda g, x: g.Resize(x, None, np.float32([1, 1, 2, 2])), IMAGE),
    single("MaxPool", "uint8", (1, 64, 112, 112), kernel_shape=[3, 3], strides=[2, 2]),
]
