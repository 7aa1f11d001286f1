"""Operators that belong to no larger family: generators, selections, signals, losses and text."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from graphs import Builder
from onnx import numpy_helper

from probes import Probe, single, values
from probes.movement import F32, IMAGE, below, between, boxes

TOKENS = (1, 256, 768)


def drawn(probe: Probe) -> Probe:
    """Two runtimes draw different numbers, so only their times compare."""
    return replace(probe, tolerance=math.inf)


def counting(dtype: str) -> Probe:
    start, limit, step = np.array([0, 200_000, 1], dtype)
    return single("Range", dtype, lambda: start, limit, step)


def filled(g: Builder) -> str:
    one = numpy_helper.from_array(np.ones(1, F32))
    return str(g.ConstantOfShape(g.input(np.array(TOKENS)), value=one))


def unpooled(g: Builder) -> str:
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    return str(g.MaxUnpool(*g.MaxPool(g.input(values(F32, *IMAGE)), outputs=2, **window), **window))


def regions() -> np.ndarray:
    return np.pad(boxes(30, 50), [(0, 0), (1, 0)])


def n_grams(g: Builder) -> str:
    words, pairs = list(range(1000)), below(100, 4000)()
    pool = words + np.unique(pairs.reshape(-1, 2), axis=0).ravel().tolist()
    return str(
        g.TfIdfVectorizer(
            g.input(below(300, 100, 200)()),
            mode="TF",
            min_gram_length=1,
            max_gram_length=2,
            max_skip_count=0,
            ngram_counts=[0, len(words)],
            ngram_indexes=list(range((len(pool) + len(words)) // 2)),
            pool_int64s=pool,
        )
    )


def unstacked(g: Builder) -> str:
    rows = g.SplitToSequence(g.input(values(F32, 256, 768)), keepdims=0)
    return str(g.ConcatFromSequence(rows, axis=1, new_axis=1))


PROBES = [
    drawn(single("RandomNormalLike", F32, (1, 192, 500))),
    drawn(single("RandomUniformLike", F32, (1, 192, 500))),
    drawn(single("Bernoulli", F32, between(0, 1, 256, 768))),
    drawn(single("Multinomial", F32, (4, 50000))),
    counting("int64"),
    counting(F32),
    Probe("ConstantOfShape, float32", filled),
    single("EyeLike", F32, (512, 512)),
    single("Unique", "int64", below(5000, 20000), outputs=4),
    single("Unique", "int64", below(100, 50000), note="few"),
    single("Unique", F32, (20000,)),
    single("Unique", "int64", below(20, 5000, 3), note="rows", axis=0),
    single("NonZero", F32, lambda: np.maximum(values(F32, 8, 128, 128) - 2, 0), note="sparse"),
    single("Det", F32, (2000, 3, 3), note="small"),
    single("Det", F32, lambda: values(F32, 4, 64, 64) / 4, note="large"),
    single("DFT", F32, (100, 512, 1), note="real", onesided=1),
    single("DFT", F32, (64, 400, 2), note="complex, of 400", inverse=1),
    single("DFT", F32, (8, 64, 64, 2), None, np.int64(1), note="down columns"),
    single(
        "STFT", F32, (1, 24000, 1), np.int64(5), np.hanning(20).astype(F32), note="short frames"
    ),
    single("ReverseSequence", F32, (100, 16, 256), below(100, 16)),
    single("CenterCropPad", F32, (3, 256, 340), [224, 224], axes=[1, 2]),
    single("SpaceToDepth", F32, (1, 3, 320, 320), blocksize=2),
    single("Split", F32, (8400, 84), [4, 80], axis=1, outputs=2),
    single("AffineGrid", F32, (4, 2, 3), [4, 3, 128, 128]),
    single("MaxRoiPool", F32, (1, 64, 50, 50), regions, pooled_shape=[7, 7]),
    Probe("MaxPool and MaxUnpool, float32", unpooled),
    single("GlobalLpPool", F32, (1, 2048, 7, 7)),
    single(
        "ScatterND",
        F32,
        (256, 256),
        lambda: np.argwhere(values("bool", 256, 256))[:20000],
        (20000,),
        note="elements",
    ),
    single("SoftmaxCrossEntropyLoss", F32, (64, 5000), below(5000, 64)),
    single("NegativeLogLikelihoodLoss", F32, (2, 21, 64, 64), below(21, 2, 64, 64)),
    Probe("TfIdfVectorizer, int64", n_grams),
    Probe("SplitToSequence and ConcatFromSequence, float32", unstacked),
    single("Dropout", F32, TOKENS, outputs=2),
    single("Trilu", "bool", (1024, 1024)),
    single("OneHot", "int64", below(21, 128, 128), np.int64(21), np.array([0, 1]), axis=0),
]
