"""Copies, indexing and resampling take their inputs as they lie, and give the right answers."""

import numpy as np
import pytest
from capi import ON_GPU, Device, Error, Session
from graphs import Builder, assert_close, run_onnxruntime

pytestmark = pytest.mark.skipif(ON_GPU, reason="these are the CPU's kernels")

DTYPES = ["uint8", "float16", "float32", "int64"]
# Threads wake only for a plan that is large enough.
LARGE = (2, 24, 70, 90)


def values(random, dtype, shape):
    if np.dtype(dtype).kind == "f":
        return random.standard_normal(shape).astype(dtype)
    return random.integers(-128, 128, shape).astype(dtype)


def pick(random, *choices):
    return choices[random.integers(len(choices))]


def lying(g, array, order):
    """An input whose axes are nested in this order."""
    stored = np.ascontiguousarray(array.transpose(order))
    return g.Transpose(g.input(stored), perm=np.argsort(order).tolist())


def lying_anyhow(g, random, array):
    """Sometimes with a gap between its elements, or backwards."""
    axis, step = int(random.integers(array.ndim)), pick(random, 1, 1, 2, -1)
    spread = np.flip(array, axis) if step < 0 else np.repeat(array, step, axis)
    x = lying(g, spread, random.permutation(array.ndim))
    return g.Slice(x, [0 if step > 0 else -1], [step * 2**40], [axis], [step])


def inner(g, x):
    """Keeps `x` from being the graph's output, whose layout is fixed."""
    return g.Slice(x, [0], [2**40], [0])


def check(g, output, kernel, expected=None, tolerance=0, engine=None, copies_first=False):
    """Against the portable kernels by default; and the bits do not depend on the threads."""
    model = g.model(output)
    if expected is None:
        (expected,) = Session(model, reference=True).run(g.feeds)
    sessions = [
        engine.session(model, count) if engine else Session(model, Device("cpu", count))
        for count in (1, 3)
    ]
    (actual,), (again,) = (session.run(g.feeds) for session in sessions)
    if actual.dtype.kind == "f" or not tolerance:
        assert_close(actual, expected, tolerance)
    else:
        assert np.abs(actual.astype(int) - expected).max() <= 1
        assert (actual != expected).mean() < 0.02
    assert again.tobytes() == actual.tobytes()
    kernels = [step["kernel"] for step in sessions[0].steps(g.feeds)]
    assert kernel in (kernels if copies_first else kernels[:1]) and "portable" not in kernels
    return kernels


@pytest.mark.parametrize("dtype", [*DTYPES, "complex128"])
def test_a_copy_is_right_for_any_permutation(dtype):
    random = np.random.default_rng(0)
    shapes = [
        (2, short, long) for short in (2, 3, 4, 5, 16, 21) for long in (7, 33, 100)
    ]  # fmt: skip
    cases = [
        (s, order)
        for shape in shapes
        for s, order in [(shape, (0, 2, 1)), (shape[::-1], (1, 0, 2))]
    ]
    cases += [((2, s[2], s[1]), (0, 2, 1)) for s in shapes]
    cases += [((1100, 300), (1, 0)), ((3, 70001), (1, 0)), ((40, 50, 3), (1, 0, 2))]
    for shape, order in cases:
        g, x = Builder(), values(random, dtype, shape)
        check(g, g.Transpose(g.input(x), perm=order), "copy", x.transpose(order))
    for _ in range(30):
        g = Builder()
        x = values(random, dtype, [pick(random, 1, 2, 3, 4, 9, 35) for _ in range(4)])
        shape = [pick(random, 3, 37) if size == 1 else size for size in x.shape]
        y = g.Expand(lying_anyhow(g, random, x), [2, *shape])
        check(g, y, "copy", np.broadcast_to(x, [2, *shape]))


def draw_shape(random, seed):
    return list(LARGE) if seed == 0 else [pick(random, 1, 2, 3, 8, 19) for _ in range(4)]


@pytest.mark.parametrize("dtype", DTYPES)
def test_concat_joins_any_layouts_on_any_axis(dtype):
    for seed in range(12):
        random, g = np.random.default_rng(seed), Builder()
        shape, axis, arrays = draw_shape(random, seed), seed % 4, []
        for size in [shape[axis], 0, 1, 5] if seed < 11 else [9] * 300:
            arrays.append(values(random, dtype, [*shape[:axis], size, *shape[axis + 1 :]]))
        y = g.Concat(*(lying_anyhow(g, random, array) for array in arrays), axis=axis)
        check(g, inner(g, y), "concat", np.concatenate(arrays, axis))


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
def test_pad_takes_any_layout(mode):
    for seed in range(16):
        random, g, dtype = np.random.default_rng(seed), Builder(), DTYPES[(seed + 2) % 4]
        x = values(random, dtype, draw_shape(random, seed))
        pads = np.array([[pick(random, 0, 0, 1, 3, -(n > 2)) for n in x.shape] for _ in range(2)])
        value = g.input(np.array(7, dtype)) if seed % 2 else None
        y = g.Pad(lying_anyhow(g, random, x), pads.ravel(), value, mode=mode)
        kept = x[tuple(slice(max(-a, 0), b if b < 0 else None) for a, b in pads.T)]
        options = {"constant_values": 7 * (seed % 2)} if mode == "constant" else {}
        check(g, inner(g, y), "pad", np.pad(kept, np.maximum(pads.T, 0), mode, **options))


@pytest.mark.parametrize("dtype", DTYPES)
def test_tile_and_blocks_take_any_layout(dtype):
    for seed in range(8):
        random, g = np.random.default_rng(seed), Builder()
        x, repeats = values(random, dtype, draw_shape(random, seed)), random.integers(1, 3, 4)
        check(g, inner(g, g.Tile(lying_anyhow(g, random, x), repeats)), "tile", np.tile(x, repeats))
        g, side = Builder(), pick(random, 2, 3)
        x = lying_anyhow(g, random, values(random, dtype, (2, 5 * side**2, 2 * side, 11 * side)))
        mode = pick(random, "DCR", "CRD")
        y = (
            g.DepthToSpace(x, blocksize=side, mode=mode)
            if seed % 3
            else g.SpaceToDepth(x, blocksize=side)
        )
        check(g, inner(g, y), "blocks")


@pytest.mark.parametrize("dtype", DTYPES)
def test_gathers_take_any_layout(dtype):
    for seed in range(12):
        random, axis = np.random.default_rng(seed), (seed + 1) % 4
        x = values(random, dtype, draw_shape(random, seed))
        size, g = x.shape[axis], Builder()
        indices = random.integers(
            -size, size, pick(random, (), (9,), (2, 3)), pick(random, "i4", "i8")
        )
        y = g.Gather(lying(g, x, random.permutation(4)), g.input(indices), axis=axis)
        check(g, y, "gather", np.take(x, indices, axis))
        g = Builder()
        y = g.Gather(lying_anyhow(g, random, x), g.input(indices), axis=axis)
        check(g, y, "gather", np.take(x, indices, axis), copies_first=True)
        g, indices = Builder(), random.integers(-size, size, x.shape)
        y = g.GatherElements(lying_anyhow(g, random, x), g.input(indices), axis=axis)
        check(g, y, "gather", np.take_along_axis(x, indices, axis))
        g, indices = Builder(), random.integers(0, x.shape[: axis + 1], (50, axis + 1))
        y = g.GatherND(lying_anyhow(g, random, x), g.input(indices))
        check(g, y, "gather", x[tuple(indices.T)], copies_first=True)


def test_a_gather_of_one_constant_index_is_a_view():
    x = values(np.random.default_rng(0), "float32", (3, 4, 5))
    for axis, index in [(0, 2), (1, -1), (2, [[3]]), (-2, [0])]:
        g = Builder()
        y = g.Neg(g.Gather(lying(g, x, (2, 0, 1)), np.array(index), axis=axis))
        session = Session(g.model(y))
        assert_close(session.run(g.feeds)[0], -np.take(x, index, axis), 0)
        assert "Gather" not in [step["op"] for step in session.steps(g.feeds)]


@pytest.mark.parametrize("op", ["Gather", "GatherElements", "a view"])
def test_the_first_index_out_of_range_is_named(op):
    g, indices = Builder(), np.zeros(400_000, np.int64)
    indices[[300_000, 390_000]] = 9, 11
    x = g.input(np.zeros(9, np.float32))
    y = g.Gather(x, np.int64(9)) if op == "a view" else getattr(g, op)(x, g.input(indices))
    with pytest.raises(Error, match="index 9 is out of range for a dimension of 9"):
        Session(g.model(y), Device("cpu", 3)).run(g.feeds)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_scatters_and_fills_are_not_cliffs(dtype):
    random = np.random.default_rng(0)
    x = values(random, dtype, (300, 700))
    g = Builder()
    check(g, g.Trilu(g.input(x), np.int64(3), upper=0), "copy_rows", np.tril(x, 3))
    g, rows, expected = Builder(), random.permutation(300)[:50], x.copy()
    expected[rows] = x[:50]
    y = g.ScatterND(g.Neg(g.input(-x)), g.input(rows[:, None]), g.input(x[:50]))
    check(g, y, "scatter", expected, copies_first=True)
    g = Builder()
    y = g.OneHot(g.input(rows), np.int64(300), np.array([0, 1], dtype))
    check(g, y, "fill", np.eye(300, dtype=dtype)[rows])


def test_a_scatter_in_place_changes_nothing_if_an_index_is_bad():
    g, data = Builder(), np.zeros((4, 3), np.float32)
    rows = np.array([[1], [-1]])
    session = Session(g.model(g.ScatterND(g.input(data), g.input(rows), np.ones((2, 3), "f4"))))
    tensors = session.wrap(g.feeds)
    session.run_tensors(tensors, [tensors[0]])
    assert data.sum(1).tolist() == [0, 3, 0, 3]
    rows[:, 0] = 0, 4
    with pytest.raises(Error, match="index 4 is out of range"):
        session.run_tensors(tensors, [tensors[0]])
    assert data.sum(1).tolist() == [0, 3, 0, 3]


def test_a_channel_shuffle_stays_channels_last():
    random, g = np.random.default_rng(0), Builder()
    halves = [lying(g, values(random, "float32", (2, 58, 7, 7)), (0, 2, 3, 1)) for _ in range(2)]
    x = g.Reshape(g.Concat(*halves, axis=1), [2, 2, 58, 7, 7])
    x = g.Reshape(g.Transpose(x, perm=[0, 2, 1, 3, 4]), [2, 116, 7, 7])
    assert check(g, g.Transpose(x, perm=[0, 2, 3, 1]), "concat") == ["concat", "copy"]


@pytest.mark.parametrize("spelling", ["Equal", "OneHot", "OneHot and Cast"])
@pytest.mark.parametrize("is_finite", [True, False])
def test_a_one_hot_product_is_a_lookup(spelling, is_finite):
    random, g = np.random.default_rng(0), Builder()
    table, indices = values(random, "float32", (20, 9)), random.integers(-25, 25, (2, 40, 1))
    table[3, 4] = 1 if is_finite else np.inf
    if spelling == "Equal":
        rows = g.Cast(g.Equal(g.input(indices), np.arange(-2, 18).reshape(1, 1, 20)), to=1)
    elif spelling == "OneHot":
        rows = g.OneHot(g.input(indices), np.int64(20), np.float32([0, 1]))
    else:
        rows = g.Cast(g.OneHot(g.input(indices), np.int64(20), np.int64([0, 1]), axis=3), to=1)
    model = g.model(g.MatMul(rows, table))
    session = Session(model)
    assert_close(session.run(g.feeds)[0], run_onnxruntime(model, g.feeds)[0], 0)
    assert ([step["kernel"] for step in session.steps(g.feeds)] == ["lookup"]) == is_finite


def test_a_comparison_that_is_not_one_hot_stays_a_product():
    random, g = np.random.default_rng(0), Builder()
    rows = g.Cast(g.Equal(g.input(random.integers(0, 4, (30, 4))), np.arange(4)), to=1)
    model = g.model(g.MatMul(rows, values(random, "float32", (4, 9))))
    assert_close(Session(model).run(g.feeds)[0], run_onnxruntime(model, g.feeds)[0])


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resize_takes_any_layout_and_axes(engine, mode):
    for seed in range(24):
        random, g = np.random.default_rng(seed), Builder()
        rank, dtype = pick(random, 3, 4, 4, 5), pick(random, "float32", "float32", "uint8", "int8")
        shape = [2, pick(random, 1, 3, 21, 70), *(pick(random, 1, 5, 12) for _ in range(rank - 2))]
        shape = list(LARGE) if seed == 0 else shape
        sizes = [*shape[:2], *(pick(random, n, 2 * n, n + 7, n // 3 + 1) for n in shape[2:])]
        order = pick(
            random, range(len(shape)), [0, *range(2, len(shape)), 1], random.permutation(len(shape))
        )
        y = g.Resize(
            lying(g, values(random, dtype, shape), list(order)),
            None,
            None,
            sizes,
            mode=mode,
            antialias=int(mode != "nearest" and seed % 3 == 1),
            coordinate_transformation_mode=pick(
                random, "half_pixel", "align_corners", "asymmetric"
            ),
        )
        check(g, inner(g, y), "resize", tolerance=0 if mode == "nearest" else 1e-5, engine=engine)


def test_an_output_that_grows_is_transposed_while_it_is_small():
    g = Builder()
    x = lying(g, values(np.random.default_rng(0), "float32", (1, 21, 9, 9)), (0, 2, 3, 1))
    y = g.Resize(x, None, None, [1, 21, 70, 70], mode="linear")
    assert check(g, y, "copy", tolerance=1e-5) == ["copy", "resize"]


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
def test_grid_sample_takes_any_layout_and_points(engine, mode, padding):
    for seed in range(6):
        random, g, rank = np.random.default_rng(seed), Builder(), [2, 1, 3][seed % 3]
        shape = [2, pick(random, 1, 3, 20), *(pick(random, 1, 4, 9) for _ in range(rank))]
        x = values(random, "float32", shape)
        x.flat[0] = np.nan if seed == 3 else 1
        grid = values(random, "float32", [2, *[60 if seed == 0 else 7] * rank, rank])
        grid.flat[:6] = np.nan, np.inf, -1000.3, 1, -1, 123456.7
        x = lying_anyhow(g, random, x)
        y = g.GridSample(x, g.input(grid), mode=mode, padding_mode=padding, align_corners=seed % 2)
        check(g, y, "grid_sample", tolerance=1e-5, engine=engine, copies_first=shape[1] > 3)


@pytest.mark.parametrize("samples", [0, 1, 3])
def test_roi_align_reads_channels_last(engine, samples):
    for seed, transform in enumerate(["half_pixel", "output_half_pixel"]):
        random, g = np.random.default_rng(seed), Builder()
        x = lying(g, values(random, "float32", (2, [37, 3][seed], 13, 17)), (0, 2, 3, 1))
        y = g.RoiAlign(
            x,
            g.input(random.uniform(-10, 45, (40, 4)).astype("float32")),
            g.input(random.integers(0, 2, 40)),
            output_height=3,
            output_width=4,
            sampling_ratio=samples,
            spatial_scale=0.5,
            coordinate_transformation_mode=transform,
        )
        check(g, y, "roi_align", tolerance=1e-5, engine=engine)


@pytest.mark.parametrize(
    ("groups", "offset_groups", "rank"), [(1, 1, 2), (2, 3, 2), (3, 1, 1), (1, 2, 3)]
)
def test_deform_conv_is_sampling_and_a_product(engine, groups, offset_groups, rank):
    random, g = np.random.default_rng(0), Builder(22)
    sides, kernel = [9, 6, 5][:rank] if rank != 2 else [41, 17], [3, 2, 2][:rank]
    points = [(n + 2 - k) // s + 1 for n, k, s in zip(sides, kernel, [2, 1, 1], strict=False)]
    taps = offset_groups * int(np.prod(kernel))
    y = g.DeformConv(
        g.input(values(random, "float32", (2, 12, *sides))),
        values(random, "float32", (6, 12 // groups, *kernel)),
        g.input(2 * values(random, "float32", (2, taps * rank, *points))),
        values(random, "float32", 6),
        g.input(values(random, "float32", (2, taps, *points))) if groups > 1 else None,
        group=groups,
        offset_group=offset_groups,
        pads=[1] * 2 * rank,
        strides=[2, 1, 1][:rank],
    )
    check(g, y, "deformed_windows", tolerance=1e-5, engine=engine, copies_first=True)
