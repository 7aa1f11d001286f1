"""Reductions, scans, rankings, Einsum and Det: what the node tests leave out."""

import itertools

import numpy as np
import pytest
from capi import Device, Error, Session
from graphs import Builder, assert_close, assert_matches_onnxruntime

REDUCTIONS = ["Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSum", "LogSumExp"]


def run(op, *inputs, opset=28, threads=1, outputs=1, **attributes):
    g = Builder(opset)
    names = np.atleast_1d(getattr(g, op)(*map(g.input, inputs), outputs=outputs, **attributes))
    results = Session(g.model(*map(str, names)), Device(threads=threads), reference=True).run(
        g.feeds
    )
    return results[0] if outputs == 1 else results


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, np.asarray(expected), strict=True)


def whole(shape, seed=0):
    """Small integers: sums of them are exact in any order, and ties are common."""
    return np.asarray(np.random.default_rng(seed).integers(-9, 10, shape))


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
@pytest.mark.parametrize("shape", [(), (1, 1), (3, 0, 2), (2, 3, 1, 4), (5, 30, 517)])
def test_every_set_of_axes_reduces(shape, dtype):
    x = whole(shape).astype(dtype)
    for count in range(x.ndim + 1):
        for axes in itertools.combinations(range(x.ndim), count):
            result = run(
                "ReduceSum", x, np.int64(axes), keepdims=0, noop_with_empty_axes=1, threads=3
            )
            assert_same(result, x.sum(axes))


@pytest.mark.parametrize("kind", REDUCTIONS)
@pytest.mark.parametrize("attributes", [{}, {"axes": [0, -1], "keepdims": 0}, {"axes": [1]}])
def test_axes_are_an_attribute_in_old_opsets(kind, attributes):
    g = Builder(11)
    x = g.input(np.float32(whole((2, 3, 4)) / 20 + 1))
    assert_matches_onnxruntime(g, getattr(g, f"Reduce{kind}")(x, **attributes))


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.uint32, np.int64, np.uint64])
def test_integer_extremes_are_exact(dtype):
    limits = np.iinfo(dtype)
    x = np.array([limits.max - 1, limits.min + 1, limits.max, limits.min], dtype)
    assert (run("ReduceMax", x), run("ReduceMin", x)) == (limits.max, limits.min)
    assert (run("ReduceMax", x[:0]), run("ReduceMin", x[:0])) == (limits.min, limits.max)
    assert (run("ArgMax", x), run("ArgMin", x)) == (2, 3)
    assert_same(run("TopK", x, [4], outputs=2)[1], [2, 0, 1, 3])


def test_an_integer_mean_is_truncated():
    assert_same(run("ReduceMean", np.int32([-3, -4])), np.int32([-3]))
    assert_same(run("ReduceMean", np.int32([])), np.int32([0]))


def test_long_sums_do_not_lose_small_terms():
    assert_same(run("ReduceSum", np.float32([2**24] + [1] * 1000)), np.float32([2**24 + 1000]))
    assert_same(run("ReduceMean", np.full(5000, 60000, np.float16)), np.float16([60000]))


def test_log_sum_exp_survives_large_and_infinite_terms():
    x = np.float32([[1e4, 1e4], [-np.inf, -np.inf], [np.inf, np.inf], [np.inf, np.nan]])
    expected = np.float32([1e4 + np.log(2), -np.inf, np.inf, np.nan])
    assert_same(run("ReduceLogSumExp", x, [1], keepdims=0), expected)


def test_nan_wins_a_maximum_and_a_minimum():
    x = np.float32([1, np.nan, np.inf, -np.inf, np.nan])
    assert np.isnan([run("ReduceMax", x), run("ReduceMin", x)]).all()
    assert (run("ArgMax", x), run("ArgMin", x)) == (1, 1)
    assert_same(run("TopK", x, [5], outputs=2, largest=0)[1], [3, 0, 2, 1, 4])


@pytest.mark.parametrize("shape", [(2, 600), (2, 200, 3), (2, 3, 300), (2, 0, 3)])
@pytest.mark.parametrize(("exclusive", "reverse"), list(itertools.product([0, 1], repeat=2)))
def test_a_cumulative_sum_carries_across_blocks(shape, exclusive, reverse):
    x, step = whole(shape), -1 if reverse else 1
    expected = x[:, ::step].cumsum(1)[:, ::step] - exclusive * x
    assert_same(run("CumSum", x, 1, exclusive=exclusive, reverse=reverse), expected)


@pytest.mark.parametrize("k", [0, 1, 7, 40])
@pytest.mark.parametrize("largest", [0, 1])
def test_top_k_breaks_ties_by_position(k, largest):
    x = np.float32(whole((3, 40, 5)))
    order = np.argsort(-x if largest else x, axis=1, kind="stable")[:, :k]
    values, positions = run("TopK", x, [k], outputs=2, axis=1, largest=largest, threads=3)
    assert_same(positions, order)
    assert_same(values, np.take_along_axis(x, order, 1))


def test_top_k_and_hardmax_keep_their_old_meanings():
    g = Builder(9)
    x = g.input(np.float32(whole((2, 3, 4))))
    assert_matches_onnxruntime(g, *g.TopK(x, outputs=2, k=2), g.Hardmax(x), g.Hardmax(x, axis=0))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int64])
@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("", [()]),
        (",i", [(), (3,)]),
        ("ii", [(3, 3)]),
        ("iji->j", [(3, 2, 3)]),
        ("baA", [(2, 3, 4)]),
        ("ij,kl->", [(2, 3), (2, 2)]),
        ("ij,jk", [(2, 0), (0, 3)]),
        ("ij,jk", [(0, 2), (2, 3)]),
        ("ij,ij->j", [(3, 1), (1, 4)]),
        ("bhqd, bhkd -> bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("i...j,...jk->k...i", [(2, 4, 1, 3), (5, 3, 2)]),
        ("...i,...i", [(2, 1, 3), (4, 3)]),
        ("ab,cd,bc,aa->da", [(2, 3), (2, 4), (3, 2), (2, 2)]),
    ],
)
def test_einsum_agrees_with_numpy(equation, shapes, dtype):
    inputs = [whole(shape, seed) // 3 for seed, shape in enumerate(shapes)]
    result = run("Einsum", *(x.astype(dtype) for x in inputs), equation=equation)
    assert_same(result, np.einsum(equation, *inputs).astype(dtype))


def test_a_long_einsum_chain_is_not_exponential():
    x = np.eye(30)
    assert_same(run("Einsum", *[x] * 9, equation="ab,bc,cd,de,ef,fg,gh,hi,ij->aj"), x)


@pytest.mark.parametrize("shape", [(0, 0), (2, 0, 0), (0, 2, 2), (1, 1), (2, 3, 7, 7)])
def test_det_agrees_with_numpy(shape):
    x = whole(shape).astype(float)
    assert_close(run("Det", x), np.asarray(np.linalg.det(x)), 1e-12)


def test_det_handles_zero_pivots_and_extreme_scales():
    assert_same(run("Det", np.float32([[[0, 1], [1, 0]], [[0, 1], [0, 2]]])), np.float32([-1, 0]))
    assert run("Det", np.diag([2.0**600, 2.0**600, 2.0**-600, 2.0**-600])) == 1


MATRIX = np.zeros((2, 3), np.float32)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("ReduceSum", [MATRIX, [2]], {}, "out of range"),
        ("ReduceSum", [MATRIX, [1, -1]], {}, "named twice"),
        ("ArgMax", [MATRIX[:0]], {}, "no element"),
        ("Hardmax", [np.float32(1)], {}, "out of range"),
        ("CumSum", [MATRIX, 2], {}, "out of range"),
        ("CumSum", [MATRIX, [0, 1]], {}, "one number"),
        ("TopK", [MATRIX, [4]], {"outputs": 2}, "k is 4"),
        ("TopK", [MATRIX, [-1]], {"outputs": 2}, "k is -1"),
        ("Det", [MATRIX], {}, "square"),
        ("Einsum", [MATRIX], {"equation": "ij,jk"}, "term for each"),
        ("Einsum", [MATRIX], {"equation": "i..j"}, "out of place"),
        ("Einsum", [MATRIX], {"equation": "ij->k"}, "in no input"),
        ("Einsum", [MATRIX], {"equation": "ij->ii"}, "repeated"),
        ("Einsum", [MATRIX], {"equation": "ijk"}, "3 letters"),
        ("Einsum", [MATRIX], {"equation": "ii"}, "differ in size"),
        ("Einsum", [MATRIX], {"equation": "abcdefghijklm"}, "highest rank"),
        ("Einsum", [MATRIX, MATRIX], {"equation": "ij,jk"}, "must have size 3"),
    ],
)
def test_bad_arguments_are_named(op, inputs, attributes, message):
    with pytest.raises(Error, match=message):
        run(op, *inputs, **attributes)
