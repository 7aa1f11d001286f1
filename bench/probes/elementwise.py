"""Element-wise operators, and the chains that models make of them."""

from __future__ import annotations

import numpy as np
from graphs import Builder
from onnx import TensorProto

from probes import Probe, single, values

IMAGE, TOKENS = (1, 64, 56, 56), (1, 256, 768)


def floats(*shape: int) -> np.ndarray:
    return values("float32", *shape)


def positive(*shape: int) -> np.ndarray:
    return np.asarray(np.abs(floats(*shape)) + 0.5)


def snake(g: Builder) -> str:
    x, alpha = g.input(floats(1, 128, 4001) * 30), positive(1, 128, 1)
    return str(g.Add(x, g.Mul(1 / alpha, g.Pow(g.Sin(g.Mul(alpha, x)), 2.0))))


def batch_norm(g: Builder, x: str) -> str:
    return str(g.Relu(g.BatchNormalization(x, floats(64), floats(64), floats(64), positive(64))))


def channels_last(g: Builder) -> str:
    x = g.Transpose(g.input(floats(1, 56, 56, 64)), perm=[0, 3, 1, 2])
    return str(g.Transpose(batch_norm(g, x), perm=[0, 2, 3, 1]))


def pixels(g: Builder) -> str:
    x = g.Cast(g.input(values("uint8", 1, 320, 320, 3)), to=TensorProto.FLOAT)
    return str(g.Div(g.Sub(g.Div(x, 255.0), floats(3)), positive(3)))


def to_pixels(g: Builder) -> str:
    x = g.Clip(g.Round(g.Mul(g.input(floats(1, 3, 320, 320)), 255.0)), 0.0, 255.0)
    return str(g.Cast(x, to=TensorProto.UINT8))


def masked_scores(g: Builder) -> str:
    hidden = g.Equal(g.input(values("int64", 2, 1, 1, 128) % 2), np.int64(0))
    return str(g.Where(hidden, -1e4, g.Div(g.input(floats(2, 12, 128, 128)), 8.0)))


def rotary(g: Builder) -> str:
    x = g.Transpose(g.input(floats(1, 256, 12, 64)), perm=[0, 2, 1, 3])
    first, second = g.Split(x, axis=-1, num_outputs=2, outputs=2)
    turned = g.Concat(g.Neg(second), first, axis=-1)
    return str(g.Add(g.Mul(x, floats(256, 64)), g.Mul(turned, positive(256, 64))))


def transposed(g: Builder) -> str:
    return str(g.Add(g.input(floats(512, 384)), g.Transpose(g.input(floats(384, 512)))))


def logic(g: Builder) -> str:
    x, y = g.input(floats(1000, 1)), g.input(floats(1, 1000))
    return str(g.And(g.Greater(x, y), g.Not(g.input(values("bool", 1000, 1000)))))


PROBES = [
    *(single("Add", dtype, TOKENS, TOKENS) for dtype in ["float32", "float16", "float64", "uint8"]),
    single("Add", "float32", (100_000, 3), (100_000, 1), note="rows of 3"),
    single("Mul", "int64", TOKENS, (768,)),
    single("Div", "int32", TOKENS, TOKENS),
    single("Mod", "int64", TOKENS, np.int64(7)),
    single("Max", "int32", TOKENS, TOKENS, TOKENS),
    single("Pow", "float32", lambda: positive(*TOKENS), 1.7),
    single("Log", "float32", lambda: positive(*TOKENS)),
    single("Exp", "float64", TOKENS),
    *(
        single(op, "float32", TOKENS)
        for op in ["Sigmoid", "Tanh", "Gelu", "Erf", "Mish", "Elu", "Cos", "Atan"]
    ),
    single("PRelu", "float32", IMAGE, floats(64, 1, 1)),
    single("Equal", "int64", TOKENS, TOKENS),
    single("BitwiseXor", "int32", TOKENS, TOKENS),
    single("Cast", "float32", TOKENS, note="to int64", to=TensorProto.INT64),
    single("Cast", "int64", TOKENS, note="to float32", to=TensorProto.FLOAT),
    *(
        single(op, "float32", TOKENS)
        for op in ["Softplus", "Round", "Sign", "IsNaN", "Tan", "Sinh", "Selu"]
    ),
    single("Mod", "float32", TOKENS, 0.7, fmod=1),
    single("BitShift", "uint8", TOKENS, np.uint8(4), direction="RIGHT"),
    *(single(op, "float64", TOKENS) for op in ["Sigmoid", "Tanh", "Sin", "Abs"]),
    single("Sqrt", "float64", lambda: np.abs(values("float64", *TOKENS))),
    single("Log", "float64", lambda: np.abs(values("float64", *TOKENS))),
    single("Pow", "float64", TOKENS, np.float64(2)),
    single("RotaryEmbedding", "float32", (1, 12, 256, 64), (1, 256, 32), (1, 256, 32), opset=23),
    Probe("BatchNormalization and Relu", lambda g: batch_norm(g, g.input(floats(*IMAGE)))),
    Probe("BatchNormalization and Relu, channels-last", channels_last),
    Probe("snake activation", snake),
    Probe("normalizing uint8 pixels", pixels),
    Probe("rounding to uint8 pixels", to_pixels),
    Probe("masking scores with Where", masked_scores),
    Probe("rotary embedding, spelled out", rotary),
    Probe("Add, of a transposed operand", transposed),
    Probe("comparison and logic", logic),
]
