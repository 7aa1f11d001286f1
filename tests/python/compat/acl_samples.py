"""Operands and references for the tests of AscendCL's single operators."""

import ctypes as C

import numpy as np
from graphs import assert_close
from numpy.lib.stride_tricks import sliding_window_view

INPUT, OUTPUT, ATTRIBUTE, NOT_FOUND, FORMAT = 100021, 100022, 100023, 100024, 100027
NULL, INVALID = 161001, 161002
RANDOM = np.random.default_rng(0)
ONE, MATH = np.float32(1), C.c_int8(1)


def normal(*shape):
    """Values that float16 holds exactly."""
    return RANDOM.standard_normal(shape).astype(np.float16).astype(np.float32)


def agree(actual, expected):
    assert_close(
        actual.astype(np.float64),
        np.asarray(expected, np.float64),
        2e-3 if actual.dtype == np.float16 else 1e-5,
    )


def typed(value, dtype):
    is_real = isinstance(value, np.ndarray) and value.dtype.kind == "f"
    return value.astype(dtype) if is_real else value


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def gelu(x):
    return x / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3)))


def windows(x, kernel, strides, pads, fill=0):
    """Of NCHW, with pads as top, bottom, left and right."""
    padded = np.pad(x, [(0, 0), (0, 0), pads[:2], pads[2:]], constant_values=fill)
    return sliding_window_view(padded, kernel, (2, 3))[:, :, :: strides[0], :: strides[1]]


def layer_norm(x, axes, epsilon):
    mean, variance = x.mean(axes, keepdims=True), x.var(axes, keepdims=True)
    return (x - mean) / np.sqrt(variance + epsilon), mean, variance


X, ROW, A, B, SUM = normal(2, 3, 8), normal(8), normal(5, 7), normal(7, 8), normal(5, 8)
IMAGE, FILTER, BIAS, CHANNEL = normal(2, 3, 9, 8), normal(4, 3, 3, 2), normal(4), normal(3)
LAST = IMAGE.transpose(0, 2, 3, 1)
CONVOLVED = (
    np.einsum("nchwij,ocij->nohw", windows(IMAGE, (3, 2), (2, 1), (1, 0, 2, 1)), FILTER)
    + BIAS[:, None, None]
)
INDEX, POSITIVE, NORMED = (
    np.int32([[2, 0], [1, 1]]),
    abs(X) + np.float32(0.5),
    layer_norm(X, 2, 1e-3),
)
POOL = {"ksize": [1, 1, 3, 2], "strides": [1, 1, 2, 2]}
