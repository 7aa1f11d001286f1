"""Copies, indexing and resampling."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from graphs import Builder

from probes import Probe, single, values

F32 = "float32"


def below(limit: int, *shape: int) -> Callable[[], np.ndarray]:
    return lambda: np.random.default_rng(0).integers(0, limit, shape)


def between(low: float, high: float, *shape: int) -> Callable[[], np.ndarray]:
    return lambda: np.random.default_rng(0).uniform(low, high, shape).astype(F32)


def boxes(count: int, side: int) -> np.ndarray:
    corners = between(0, 0.7 * side, count, 2)()
    return np.concatenate([corners, corners + between(8, 0.3 * side, count, 2)()[::-1]], 1)


def resize(
    dtype: str, shape: tuple[int, ...], sizes: list[int], note: str, **options: Any
) -> Probe:
    probe = single("Resize", dtype, shape, None, None, sizes, note=note, **options)
    if dtype == "uint8":  # ONNX Runtime truncates what the standard rounds
        probe.tolerance = 2e-2
    return probe


def shuffle(g: Builder) -> str:
    halves = [g.input(values(F32, 1, 28, 28, 58)) for _ in range(2)]
    x = g.Concat(*(g.Transpose(half, perm=[0, 3, 1, 2]) for half in halves), axis=1)
    x = g.Transpose(g.Reshape(x, [1, 2, 58, 28, 28]), perm=[0, 2, 1, 3, 4])
    return str(g.Transpose(g.Reshape(x, [1, 116, 28, 28]), perm=[0, 2, 3, 1]))


def one_hot_product(g: Builder) -> str:
    rows = g.OneHot(g.input(below(257, 1, 2048)()), np.int64(257), np.array([0, 1], F32))
    return str(g.MatMul(rows, values(F32, 257, 64)))


def suppression(g: Builder) -> str:
    corners, scores = g.input(boxes(3000, 640)[None]), g.input(between(0, 1, 1, 20, 3000)() ** 8)
    return str(g.NonMaxSuppression(corners, scores, [100], *np.array([[0.5], [0.25]], F32)))


IMAGE = (1, 64, 56, 56)
PROBES = [
    *(
        single("Transpose", dtype, (1, 3, 640, 640), note="3 channels last", perm=[0, 2, 3, 1])
        for dtype in (F32, "uint8")
    ),
    single("Transpose", "float16", (1024, 768), note="a matrix"),
    single("Transpose", F32, (1, 128, 128, 21), note="21 classes first", perm=[0, 3, 1, 2]),
    Probe("Concat and channel shuffle, float32", shuffle),
    single("Concat", F32, (1, 12, 511, 64), (1, 12, 1, 64), note="a cache", axis=2),
    single("Concat", "int64", (50000, 1), (50000, 1), note="coordinates", axis=1),
    single("Pad", F32, IMAGE, [0, 0, 1, 1] * 2, note="constant"),
    single("Pad", F32, IMAGE, [0, 0, 3, 3] * 2, note="reflect", mode="reflect"),
    single("Tile", F32, (64, 32, 32), [2, 2, 2]),
    single("Expand", F32, (1, 256, 1, 1), [1, 256, 33, 33]),
    single("Slice", F32, (3, 640, 640), [0, -1], [640, -641], [1, 2], [2, -2], note="by steps"),
    single("DepthToSpace", F32, (1, 48, 128, 128), blocksize=4, mode="CRD"),
    single("Trilu", F32, (512, 512)),
    single("OneHot", F32, below(1000, 256), np.int64(1000), np.array([0, 1], F32)),
    Probe("OneHot and MatMul, float32", one_hot_product),
    single("Gather", "float16", values("float16", 8000, 384), below(8000, 512), note="rows"),
    single("Gather", F32, (256, 1024), below(1024, 512), note="last axis", axis=1),
    single("GatherElements", F32, (256, 1024), below(1024, 256, 512), axis=1),
    single("GatherND", F32, (128, 128, 16), below(128, 10000, 2)),
    single("ScatterND", F32, (2048, 256), lambda: np.arange(0, 2048, 4)[:, None], (512, 256)),
    single("ScatterElements", F32, (2000, 64), below(2000, 4000, 64), (4000, 64), reduction="add"),
    single("NonZero", "bool", (512, 512)),
    single("Compress", F32, (8400, 84), lambda: values("bool", 8400), note="boxes", axis=0),
    single("Compress", F32, (20000, 6), lambda: values("bool", 20000), axis=0),
    resize(F32, (1, 64, 40, 40), [1, 64, 80, 80], "nearest"),
    resize(F32, (1, 21, 33, 33), [1, 21, 260, 260], "linear", mode="linear"),
    resize("uint8", (1, 720, 1280, 3), [1, 224, 224, 3], "linear, NHWC", mode="linear"),
    resize(F32, (1, 3, 480, 640), [1, 3, 224, 224], "antialiased", mode="cubic", antialias=1),
    resize(F32, (1, 8, 16, 16, 16), [1, 8, 32, 32, 32], "a volume", mode="linear"),
    single("GridSample", F32, (512, 1, 16, 32), between(-1.2, 1.2, 512, 7, 7, 2), note="1 channel"),
    single("GridSample", F32, IMAGE, between(-1, 1, 1, 56, 56, 2), note="64 channels"),
    single(
        "RoiAlign",
        F32,
        (1, 128, 50, 50),
        lambda: boxes(100, 50),
        below(1, 100),
        output_height=7,
        output_width=7,
        sampling_ratio=2,
    ),
    single("DeformConv", F32, IMAGE, values(F32, 64, 64, 3, 3), (1, 18, 54, 54), opset=22),
    single("Col2Im", F32, (1, 32 * 9, 56 * 56), [56, 56], [3, 3], pads=[1] * 4),
    single("STFT", F32, (1, 16000, 1), np.int64(160), np.hanning(512).astype(F32)),
    Probe("NonMaxSuppression, float32", suppression),
]
