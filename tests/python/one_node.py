"""Running, checking and spoiling models of one node."""

import numpy as np
import pytest
from capi import Device, Error, Session
from graphs import Builder, assert_close, run_onnxruntime
from onnx.reference import ReferenceEvaluator


def noise(*shape, dtype=np.float32):
    return np.asarray(np.random.default_rng(shape).standard_normal(shape), dtype)


def ints(*values):
    return np.array(values, np.int64)


def single(op, *inputs, opset=22, **attributes):
    """A model of one node whose inputs are all fed, and its feeds."""
    g = Builder(opset)
    names = getattr(g, op)(*(x if x is None else g.input(x) for x in inputs), **attributes)
    return g.model(*([names] if isinstance(names, str) else names)), g.feeds


def run(op, *inputs, threads=1, **attributes):
    model, feeds = single(op, *inputs, **attributes)
    return Session(model, Device(threads=threads)).run(feeds)


def run_reference(model, feeds):
    return ReferenceEvaluator(model).run(None, feeds)


def check(op, *inputs, oracle=run_onnxruntime, **attributes):
    model, feeds = single(op, *inputs, **attributes)
    for actual, expected in zip(Session(model).run(feeds), oracle(model, feeds), strict=True):
        assert_close(actual, expected)


def refused(message, op, *inputs, **attributes):
    with pytest.raises(Error, match=message):
        run(op, *inputs, **attributes)


def check_types_and_threads_agree(op, inputs, attributes):
    def cast(dtype):
        return [x.astype(np.float16).astype(dtype) if x.dtype.kind == "f" else x for x in inputs]

    expected = run(op, *cast(np.float32), **attributes)
    for dtype, tolerance in [(np.float32, 0), (np.float64, 1e-5), (np.float16, 1e-3)]:
        actual = run(op, *cast(dtype), threads=3, **attributes)
        for mine, wanted in zip(actual, expected, strict=True):
            assert_close(mine, wanted.astype(dtype), tolerance)


def spoil(x):
    """Wrong shapes, types and values for an input."""
    yield from (np.zeros((), x.dtype), x[None], x.astype(bool))
    for axis in range(x.ndim):
        for size in (0, x.shape[axis] + 1):
            yield np.resize(x, (*x.shape[:axis], size, *x.shape[axis + 1 :]))
    bound = np.iinfo(x.dtype) if x.dtype.kind in "iu" else None
    extremes = (bound.min, bound.max) if bound else (np.nan, np.inf, -3e38, 1e9)
    yield from (np.full(x.shape, value).astype(x.dtype) for value in (0, -1, *extremes))


def check_spoiled_inputs_run_or_are_refused(op, inputs, attributes):
    device = Device(threads=1, memory_limit=1 << 26)
    for index, x in enumerate(inputs):
        for spoiled in spoil(x):
            model, feeds = single(op, *inputs[:index], spoiled, *inputs[index + 1 :], **attributes)
            try:
                Session(model, device).run(feeds)
            except Error as error:
                assert error.status != "FRL_INTERNAL", error
