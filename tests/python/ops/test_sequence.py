"""Sequences and optional values."""

import numpy as np
import pytest
from capi import Error, Session
from graphs import Builder, assert_matches_onnxruntime
from onnx import TensorProto, helper

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


@pytest.mark.parametrize("position", [-3, -1, 0, 2, None])
def test_positions_count_from_either_end(position):
    g = Builder()
    at = None if position is None else g.input(np.int32(position))
    rows = g.SplitToSequence(g.input(X), axis=1)
    longer = g.SequenceInsert(rows, g.Neg(g.SequenceAt(rows, np.int64(-2))), at)
    joined = [g.ConcatFromSequence(s, axis=1) for s in (longer, g.SequenceErase(rows, at), rows)]
    assert_matches_onnxruntime(g, *joined, g.SequenceLength(longer))


@pytest.mark.parametrize("x", [X, X.astype(str).astype(object)])
def test_split_and_join_match_onnxruntime(x):
    g = Builder()
    data = g.input(x)
    stacked = g.ConcatFromSequence(g.SplitToSequence(data, keepdims=0), axis=-1, new_axis=1)
    last = g.SequenceAt(g.SplitToSequence(data, np.int64(3), axis=-1), np.int64(-1))
    listed = g.ConcatFromSequence(g.SplitToSequence(data, np.int64([1, 0, 2]), axis=1), axis=1)
    assert_matches_onnxruntime(g, stacked, last, listed)


def test_items_outlive_the_operators_that_made_them():
    g = Builder()
    value, items = g.input(X), g.SequenceEmpty()
    for _ in range(4):
        value = g.Add(value, 1.0)
        items = g.SequenceInsert(items, value)
    assert_matches_onnxruntime(g, g.ConcatFromSequence(items, axis=0, new_axis=1))


def absent(g):
    return g.Optional(type=helper.make_tensor_type_proto(TensorProto.FLOAT, []))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda g, x: g.SequenceAt(g.SequenceConstruct(x), np.int64(1)), "position 1"),
        (lambda g, x: g.SequenceErase(g.SequenceEmpty()), "sequence of 0"),
        (lambda g, x: g.SequenceInsert(g.SequenceEmpty(), np.int64(1)), "cannot be inserted"),
        (lambda g, x: g.SequenceLength(x), "must be a sequence"),
        (lambda g, x: g.ConcatFromSequence(g.SequenceEmpty(), axis=0), "empty"),
        (lambda g, x: g.SplitToSequence(x, np.int64(0)), "split is 0"),
        (lambda g, x: g.SplitToSequence(x, np.int64([1])), "add up to 1"),
        (lambda g, x: g.SplitToSequence(x, np.int64([3, -1])), "does not fit"),
        (lambda g, x: g.OptionalGetElement(absent(g)), "absent"),
    ],
)
def test_bad_argument_is_named(build, message):
    g = Builder()
    model = g.model(build(g, g.input(X)))
    with pytest.raises(Error, match=message):
        Session(model).run(g.feeds)
