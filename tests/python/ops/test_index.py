"""Gathering, scattering, padding, selecting and generating elements."""

import numpy as np
import pytest
from capi import Error, Session
from graphs import Builder, assert_close, assert_matches_onnxruntime
from onnx import TensorProto

LOWEST, HIGHEST = -(2**63), 2**63 - 1


def ints(*values):
    return np.array(values, np.int64)


def sample(*shape, dtype=np.float32):
    values = np.random.default_rng(0).integers(0, 4 if dtype is bool else 50, shape)
    return np.asarray(values.astype(str) if dtype is object else values).astype(dtype)


def node(op, *inputs, opset=21, outputs=1, **attributes):
    g = Builder(opset)
    names = [None if x is None else g.input(x) for x in inputs]
    results = getattr(g, op)(*names, outputs=outputs, **attributes)
    return (g, results) if outputs == 1 else (g, *results)


def run(op, *inputs, **options):
    g, *names = node(op, *inputs, **options)
    results = Session(g.model(*names)).run(g.feeds)
    return results[0] if len(names) == 1 else results


def same(actual, expected):
    assert_close(actual, np.asarray(expected), 0)


@pytest.mark.parametrize(
    "dtype", [np.uint8, np.float16, np.float32, np.int64, np.complex128, object]
)
def test_elements_of_every_size_are_moved(dtype):
    x = sample(3, 4, 5, dtype=dtype)
    picks = np.int32([[2, -1], [0, -3]])
    for axis in range(-3, 3):
        same(run("Gather", x, picks, axis=axis), np.take(x, picks, axis))
        same(run("Gather", x, np.int64(-1), axis=axis), np.take(x, -1, axis))
        same(run("Gather", x, ints(), axis=axis), np.take(x, ints(), axis))
        parts = [x, np.take(x, ints(), axis), np.take(x, [1], axis)]
        same(run("Concat", *parts, axis=axis), np.concatenate(parts, axis))
    for repeats in [(1, 1, 1), (2, 1, 3), (1, 700, 1), (2, 0, 1)]:
        same(run("Tile", x, ints(*repeats)), np.tile(x, repeats))
    same(run("Compress", x, np.bool_([1, 0, 1]), axis=1), x[:, [0, 2]])
    same(run("GatherND", x, ints([2, -1], [0, 1])), x[[2, 0], [-1, 1]])


def test_copies_that_are_split_into_tasks_are_whole():
    x = sample(7, 100, 301)
    picks = np.random.default_rng(1).integers(-100, 100, 333)
    same(run("Gather", x, picks, axis=1), x[:, picks])
    same(run("Concat", x, x[..., :1], axis=2), np.concatenate([x, x[..., :1]], 2))
    same(run("Pad", x, ints(0, 1, 2, 0, 3, 4)), np.pad(x, [(0, 0), (1, 3), (2, 4)]))


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
def test_pad_crops_and_then_pads_like_numpy(mode):
    random = np.random.default_rng(2)
    x = sample(5, 6, 5)
    g, y = node("Pad", x, np.zeros(6, np.int64), np.float32(7), mode=mode)
    session = Session(g.model(y))
    value = {"constant_values": 7} if mode == "constant" else {}
    for _ in range(60):
        pads = random.choice([-2, -1, 0, 0, 0, 1, 3, 11], (3, 2))
        kept = x[tuple(slice(max(-a, 0), min(b, 0) or None) for a, b in pads)]
        if mode == "reflect" or mode == "wrap":
            # NumPy's versions disagree on pads that are longer than the axis.
            expected = kept
            for axis, (before, after) in enumerate(pads.clip(0)):
                cycle = np.arange(kept.shape[axis])
                cycle = np.concatenate([cycle, cycle[-2:0:-1]]) if mode == "reflect" else cycle
                places = np.arange(-before, kept.shape[axis] + after)
                expected = np.take(expected, cycle[places % len(cycle)], axis)
        else:
            expected = np.pad(kept, pads.clip(0), mode, **value)
        same(session.run([x, pads.T.flatten(), np.float32(7)])[0], expected)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_element_indices_may_be_smaller_than_the_data(axis):
    x = sample(9, 10, 11)
    picks = np.random.default_rng(3).integers(-9, 9, (7, 8, 6))
    assert_matches_onnxruntime(*node("GatherElements", x, picks, axis=axis))
    for dtype in (np.float32, np.float64, np.int32):
        for reduction in ("none", "add", "mul", "max", "min"):
            inputs = x.astype(dtype), picks, sample(7, 8, 6, dtype=dtype) % 5
            assert_matches_onnxruntime(
                *node("ScatterElements", *inputs, axis=axis, reduction=reduction)
            )


def test_scatter_mean_does_not_overflow():
    for dtype, value in [(np.int64, HIGHEST), (np.uint64, 2**64 - 1), (np.float64, 1.5e308)]:
        x = np.full(2, value, dtype)
        same(run("ScatterND", x, ints([0], [0]), x, reduction="mean", opset=29), x)


def test_scatter_with_empty_tuples_addresses_the_whole_tensor():
    x, updates = sample(2, 3), sample(4, 2, 3)
    same(
        run("ScatterND", x, np.zeros((4, 0), np.int64), updates, reduction="add"),
        x + updates.sum(0),
    )


@pytest.mark.parametrize(
    ("op", "inputs", "options"),
    [
        ("Pad", [sample(2, 3)], {"opset": 7, "pads": [1, 0, 0, 2], "value": 1.5}),
        ("Pad", [sample(0, 3), ints(1, 0, 1, 1)], {}),
        ("Scatter", [sample(2, 3), ints([1, 0, 1]), sample(1, 3)], {"opset": 9}),
        (
            "GatherND",
            [sample(2, 3, 4, 2), sample(2, 3, 50, 1, dtype=np.int64) % 4],
            {"batch_dims": 2},
        ),
        ("DepthToSpace", [sample(2, 18, 2, 3)], {"opset": 7, "blocksize": 3}),
        ("DepthToSpace", [sample(2, 18, 1, 3)], {"blocksize": 3, "mode": "CRD"}),
        ("SpaceToDepth", [sample(2, 2, 6, 9)], {"opset": 7, "blocksize": 3}),
        ("ReverseSequence", [sample(4, 3, 2), ints(4, 1, 3)], {}),
        ("Trilu", [sample(2, 3, 5), np.int64(-1)], {"upper": 0}),
        ("EyeLike", [sample(5, 3)], {"k": -3, "dtype": TensorProto.INT64}),
        ("OneHot", [ints([0, 5], [-1, 2]), np.int64(3), np.float32([2, 3])], {"axis": 1}),
        ("Range", [np.float32(1), np.float32(-2), np.float32(-0.25)], {}),
        ("Range", [np.int16(5), np.int16(1), np.int16(1)], {}),
        ("ConstantOfShape", [ints()], {}),
        ("NonZero", [sample(3, 4, 5, dtype=bool)], {}),
        ("NonZero", [sample(3, 0)], {}),
        ("Tile", [np.float32(3), ints()], {}),
    ],
)
def test_corner_matches_onnxruntime(op, inputs, options):
    assert_matches_onnxruntime(*node(op, *inputs, **options))


def test_extreme_arguments_do_not_overflow():
    x = sample(2, 3)
    bounds = np.int64(LOWEST), np.int64(HIGHEST), np.int64(HIGHEST)
    same(run("Range", *bounds), ints(LOWEST, -1, HIGHEST - 1))
    same(run("Trilu", x, np.int64(LOWEST)), x)
    same(run("Trilu", x, np.int64(HIGHEST), upper=0), x)
    same(run("EyeLike", x, k=LOWEST), 0 * x)


def test_one_hot_counts_from_the_end_only_from_opset_11():
    inputs = ints(-1), np.int64(2), ints(0, 1)
    same(run("OneHot", *inputs, opset=9), ints([0, 0]))
    same(run("OneHot", *inputs, opset=11), ints([0, 1]))


@pytest.mark.parametrize("is_sorted", [0, 1])
def test_unique_matches_onnxruntime(is_sorted):
    for x, axis in [
        (sample(301), {}),
        (sample(40, dtype=object), {}),
        (sample(2, 37, 2) % 2, {"axis": 1}),
    ]:
        assert_matches_onnxruntime(*node("Unique", x, outputs=4, sorted=is_sorted, **axis))


def test_unique_puts_one_nan_last_and_takes_empty_input():
    same(run("Unique", np.float32([np.nan, 2, np.nan, 1])), np.float32([1, 2, np.nan]))
    assert [y.shape for y in run("Unique", sample(0), outputs=4)] == [(0,)] * 4


@pytest.mark.parametrize(
    ("op", "inputs", "options", "message"),
    [
        ("Gather", [sample(3), ints(3)], {}, "index 3 is out of range"),
        ("Gather", [sample(3), ints(LOWEST)], {}, "out of range"),
        ("Gather", [sample(0), ints(0)], {}, "out of range"),
        ("Gather", [sample(3), sample(1)], {}, "indices of type float32"),
        ("Gather", [np.float32(1), ints(0)], {}, "axis 0 is out of range"),
        ("GatherElements", [sample(2, 2), ints([0, 0, 0])], {}, "do not fit"),
        ("GatherND", [sample(2), ints([0, 0])], {}, "do not fit"),
        ("GatherND", [sample(2), np.int64(0)], {}, "do not fit"),
        ("ScatterND", [sample(2), ints([-3]), sample(1)], {}, "out of range"),
        ("ScatterElements", [sample(2), ints(0), sample(2)], {}, "the updates are"),
        ("TensorScatter", [sample(1, 3, 2), sample(1, 2, 2), ints(2)], {"opset": 24}, "do not fit"),
        ("Concat", [sample(2, 3), sample(3, 2)], {"axis": 0}, "cannot be joined"),
        ("Pad", [sample(2), ints(-2, -1)], {}, "remove more"),
        ("Pad", [sample(2), ints(HIGHEST, 1)], {}, "too large"),
        ("Pad", [sample(0), ints(1, 1)], {"mode": "wrap"}, "no elements"),
        ("CenterCropPad", [sample(2), ints(-1)], {}, "out of range"),
        ("Tile", [sample(2), ints(HIGHEST)], {}, "cannot be repeated"),
        ("Range", [np.int64(0), np.int64(1), np.int64(0)], {}, "delta is 0"),
        ("Range", [np.float32(0), np.float32(np.inf), np.float32(1)], {}, "too long"),
        ("ConstantOfShape", [ints(-1)], {}, "negative"),
        ("OneHot", [ints(0), np.int64(-1), sample(2)], {}, "depth is -1"),
        ("DepthToSpace", [sample(1, 3, 1, 1)], {"blocksize": 2}, "blocks of 2"),
        ("SpaceToDepth", [sample(1, 1, 2, 2)], {"blocksize": 0}, "blocksize is 0"),
        ("ReverseSequence", [sample(2, 1), ints(3)], {}, "length of 3"),
        ("Compress", [sample(1), np.bool_([0, 1])], {}, "out of range"),
        ("Bernoulli", [np.float32([2])], {}, "not a probability"),
        ("Multinomial", [np.float32([[0, np.nan]])], {}, "NaN"),
    ],
)
def test_bad_argument_is_named(op, inputs, options, message):
    with pytest.raises(Error, match=message):
        run(op, *inputs, **options)


def test_generators_have_their_distributions():
    like = np.full(20001, 0.25, np.float32)
    normal = run("RandomNormalLike", like, mean=3.0, scale=2.0, seed=1.0)
    assert (normal.mean(), normal.std()) == pytest.approx((3, 2), abs=0.05)
    uniform = run(
        "RandomUniform", shape=[20000], low=1.0, high=2.0, seed=1.0, dtype=TensorProto.FLOAT16
    )
    assert uniform.min() >= 1 and uniform.max() < 2
    assert uniform.mean(dtype=float) == pytest.approx(1.5, abs=0.01)
    assert run("Bernoulli", like, seed=1.0).mean() == pytest.approx(0.25, abs=0.01)
    logits = np.float32([[1000, -np.inf, 1000 + np.log(3), -np.inf]])
    counts = np.bincount(run("Multinomial", logits, sample_size=20000, seed=1.0)[0])
    assert len(counts) == 3 and counts[1] == 0
    assert counts[0] / 20000 == pytest.approx(0.25, abs=0.01)


def test_a_seed_fixes_the_series_of_runs():
    def series(**seed):
        g, y = node("RandomNormal", shape=[4], **seed)
        session = Session(g.model(y))
        return [session.run({})[0].tolist() for _ in range(2)]

    first, second = series(seed=5.0)
    assert first != second
    assert series(seed=5.0) == [first, second]
    assert series() != series()
