"""Reductions, softmax, ranking and norms."""

from __future__ import annotations

import numpy as np
from graphs import Builder

from probes import Probe, single, values


def reduction(op: str, dtype: str, shape: tuple[int, ...], *axes: int) -> Probe:
    return single(op, dtype, shape, np.array(axes), note=f"{list(axes)} of {list(shape)}")


def along(op: str, dtype: str, shape: tuple[int, ...], axis: int, **attributes: int) -> Probe:
    note = f"{axis} of {list(shape)}"
    return single(op, dtype, shape, note=note, opset=21, axis=axis, **attributes)


def top(k: int, shape: tuple[int, ...]) -> Probe:
    return single("TopK", "float32", shape, np.array([k]), note=f"{k} of {list(shape)}", outputs=2)


def weighted(op: str, shape: tuple[int, ...], length: int, dtype: str = "float32") -> Probe:
    return single(op, dtype, shape, values(dtype, length), values(dtype, length), note=str(shape))


def channels_last(g: Builder, side: int, channels: int) -> str:
    image = g.input(values("float32", 1, side, side, channels))
    return str(g.Transpose(image, perm=[0, 3, 1, 2]))


def exported_group_norm(g: Builder) -> str:
    x, ones = channels_last(g, 64, 128), np.ones(32, np.float32)
    y = g.InstanceNormalization(g.Reshape(x, np.array([0, 32, -1])), ones, 0 * ones)
    weight = values("float32", 128, 1, 1)
    y = g.Add(g.Mul(g.Reshape(y, g.Shape(x)), weight), weight)
    return str(g.Transpose(g.Mul(y, g.Sigmoid(y)), perm=[0, 2, 3, 1]))


def norm_over_channels(g: Builder) -> str:
    x, axes = g.input(values("float32", 1, 96, 56, 56)), np.array([1])
    centered = g.Sub(x, g.ReduceMean(x, axes))
    deviation = g.Sqrt(g.Add(g.ReduceMean(g.Pow(centered, 2.0), axes), 1e-6))
    return str(g.Mul(g.Div(centered, deviation), values("float32", 96, 1, 1)))


PROBES = [
    reduction("ReduceSum", "float32", (2048, 512), 1),
    reduction("ReduceSum", "float32", (2048, 512), 0),
    reduction("ReduceSum", "float32", (100000, 3), 1),
    reduction("ReduceSum", "float32", (100000, 3), 0),
    reduction("ReduceSum", "int32", (512, 512), 1),
    reduction("ReduceSum", "int64", (512, 512), 0),
    reduction("ReduceMean", "float32", (8, 64, 28, 28), 0, 2, 3),
    reduction("ReduceMean", "float64", (32, 128, 64), 1),
    reduction("ReduceMax", "float32", (8400, 80), 1),
    reduction("ReduceMax", "int32", (512, 512), 1),
    reduction("ReduceMin", "int64", (512, 512), 0, 1),
    reduction("ReduceL2", "float32", (512, 768), 1),
    reduction("ReduceLogSumExp", "float32", (128, 1000), 1),
    single("GlobalAveragePool", "float32", (1, 1280, 7, 7)),
    along("ArgMax", "float32", (16, 50000), 1),
    along("ArgMax", "float32", (1, 21, 128, 128), 1),
    along("ArgMin", "float64", (20000, 10), 1),
    along("Softmax", "float32", (12, 128, 128), 2),
    along("Softmax", "float32", (20000, 2), 1),
    along("Softmax", "float32", (4000, 17), 1),
    along("Softmax", "float32", (4, 16, 8400), 1),
    along("Softmax", "float64", (128, 1000), 1),
    along("LogSoftmax", "float32", (100, 5000), 1),
    along("LpNormalization", "float32", (1, 256, 32, 32), 1),
    top(50, (4, 50000)),
    top(1000, (1, 100000)),
    top(2, (2048, 8)),
    single("CumSum", "float32", (256, 1024), np.array(1)),
    single("CumSum", "int64", (256, 1024), np.array(0)),
    weighted("LayerNormalization", (128, 768), 768),
    weighted("LayerNormalization", (3136, 96), 96),
    weighted("LayerNormalization", (128, 768), 768, "float64"),
    weighted("InstanceNormalization", (1, 64, 64, 64), 64),
    single("ReduceProd", "float32", (20000, 4), [1]),
    single("ReduceMax", "uint8", (512, 512), [1]),
    single("ReduceSum", "float16", (512, 512), [1]),
    single("Softmax", "float16", (12, 128, 128)),
    single(
        "LayerNormalization", "float16", (256, 768), values("float16", 768), values("float16", 768)
    ),
    single("TopK", "int64", (64, 5000), [10], outputs=2),
    single("TopK", "float32", (1, 20000), [20000], note="a sort", outputs=2),
    single("ArgMax", "int32", (64, 5000), axis=1),
    single("CumSum", "float64", (1, 200000), np.int64(1)),
    along("Hardmax", "float32", (256, 1000), 1),
    along("ArgMax", "uint8", (1, 21, 128, 128), 1),
    along("ArgMax", "int8", (128, 128, 21), 2),
    reduction("ReduceMax", "bool", (512, 512), 0),
    reduction("ReduceLogSumExp", "float64", (128, 1000), 1),
    single("RMSNormalization", "float32", (256, 768), values("float32", 768), opset=23),
    single("RMSNormalization", "float16", (256, 768), values("float16", 768), opset=23),
    weighted("InstanceNormalization", (1, 64, 64, 64), 64, "float16"),
    single("MeanVarianceNormalization", "float32", (4, 32, 32, 32)),
    Probe("A group norm as PyTorch exports it, with SiLU, channels-last", exported_group_norm),
    Probe("A spelled-out layer norm over channels", norm_over_channels),
]
