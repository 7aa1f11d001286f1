"""What control flow must not cost: stages, copies, second packings and quadratic time."""

from functools import partial

import numpy as np
import pytest
from capi import ON_GPU, Device, Error, Session, Tensor
from graphs import Builder, assert_close, assert_matches_onnxruntime, run_onnxruntime
from one_node import ints, noise

on_cpu = pytest.mark.skipif(ON_GPU, reason="it counts the CPU's steps or bytes")


def branch(g, condition, then, otherwise, outputs=1):
    """`then` and `otherwise` take a builder, and give a name or several."""
    graphs = {}
    for name, build in [("then_branch", then), ("else_branch", otherwise)]:
        inner = Builder(g.opset, f"{g.prefix}{name}{len(g.nodes)}_")
        results = build(inner)
        graphs[name] = inner.graph(*([results] if outputs == 1 else results))
    return g.If(condition, outputs=outputs, **graphs)


def loop(g, turns, start, turn):
    """turn(builder, iteration, *carried) gives the next values of `start`, and items to stack."""
    body = Builder(g.opset, f"{g.prefix}body{len(g.nodes)}_")
    iteration, goes_on = body.input(0, []), body.input(True, [])
    results = turn(body, iteration, *(body.input(noise(1)) for _ in start))
    graph = body.graph(body.Identity(goes_on), *results)
    return g.Loop(np.int64(turns), np.True_, *start, body=graph, outputs=len(results))


def sized_by_data(g, x):
    """`x` itself, but it cuts its graph into stages."""
    return g.Add(x, g.Cast(g.ReduceMin(g.NonZero(g.Shape(x)), keepdims=0), to=1))


def ops_of(session, feeds):
    return [step["op"] for step in session.steps(feeds)]


def peak_of_a_run(model, feeds):
    device = Device("cpu", 1)
    session = Session(model, device)
    loaded = device.memory.host_bytes
    return session.run(feeds), device.memory.host_peak_bytes - loaded


@on_cpu
@pytest.mark.parametrize("rows", [1, 3])
def test_a_condition_that_follows_from_shapes_takes_no_step(rows):
    g = Builder()
    x = g.input(noise(rows, 8))
    is_one = g.Equal(g.Gather(g.Shape(x), np.int64(0)), np.int64(1))
    y = branch(g, is_one, lambda b: b.Squeeze(x, ints(0)), lambda b: b.Identity(x))
    shape = branch(g, is_one, lambda b: b.Shape(y), lambda b: b.Mul(b.Shape(y), ints(-1, 1)))
    shape = g.Max(shape, np.int64(-1))
    session = assert_matches_onnxruntime(g, g.Softmax(g.Reshape(y, shape)))
    assert len(session.steps(g.feeds)) == 1


@pytest.mark.parametrize("seed", range(24))
def test_any_nest_of_branches_agrees_with_onnx_runtime(seed):
    random, g = np.random.default_rng(seed), Builder()
    flags = [g.input(True, []) for _ in range(4)]
    weights = g.Transpose(noise(40, 40) / 6)

    def condition(b, x):
        kind = random.integers(3)
        if kind == 0:
            return b.Greater(b.ReduceSum(x, keepdims=0), 0.0)
        return b.Less(b.Size(x), np.int64(100)) if kind == 1 else flags[random.integers(4)]

    def block(b, values, depth):
        values = list(values)
        for _ in range(random.integers(3) if depth else 4):
            x, y = (values[i] for i in random.integers(len(values), size=2))
            kind = random.integers(7 if depth < 3 else 4)
            if kind < 3:
                values.append(
                    [b.Tanh(b.MatMul(x, weights)), b.Sub(x, y), b.Reshape(x, b.Shape(y))][kind]
                )
            elif kind == 3:
                values.append(sized_by_data(b, x) if random.integers(2) else b.Neg(x))
            else:
                inner = partial(block, values=values, depth=depth + 1)
                values += branch(b, condition(b, x), inner, inner, outputs=2)
        return [b.Identity(values[-1]), b.Identity(values[random.integers(len(values))])]

    x = g.input(noise(2, 40))
    model = g.model(*block(g, [x], 0))
    session = Session(model)
    for rows in (2, 3, 2, 3, 3, 2):
        feeds = {flag: np.array(random.random() < 0.5) for flag in flags}
        feeds[x] = random.standard_normal((rows, 40), np.float32)
        for pair in zip(session.run(feeds), run_onnxruntime(model, feeds), strict=True):
            assert_close(*pair, 1e-4)


def test_only_the_branch_that_is_taken_must_fit_the_shapes():
    g = Builder()
    x = g.input(noise(3))
    y = branch(g, g.input(True), lambda b: b.Neg(x), lambda b: b.Reshape(x, ints(2, 2)))
    session = Session(g.model(y))
    assert_close(session.run([noise(3), np.True_])[0], -noise(3))
    with pytest.raises(Error, match=r"If .*Reshape"):
        session.run([noise(3), np.False_])
    with pytest.raises(Error, match="the condition must be one number"):
        session.run([noise(3), np.ones(2, bool)])


@on_cpu
@pytest.mark.parametrize("kind", ["If", "staged If", "Loop"])
def test_an_image_stays_channels_last(kind):
    g = Builder()

    def layer(b, x):
        return b.Relu(b.Conv(x, noise(16, 16, 3, 3) / 12, pads=[1] * 4))

    x = layer(g, g.input(noise(1, 16, 6, 7)))
    if kind == "Loop":
        y = loop(g, 4, [x], lambda b, _, carried: [layer(b, carried)])
    else:
        other = (lambda b: b.Neg(x)) if kind == "If" else (lambda b: sized_by_data(b, x))
        y = branch(g, g.input(True), lambda b: layer(b, x), other)
    session = assert_matches_onnxruntime(g, layer(g, y))
    assert "Copy" not in ops_of(session, g.feeds)[1:-1]


def test_a_channels_last_value_reaches_every_kind_of_reader_right():
    g = Builder()
    x = g.Conv(g.input(noise(2, 16, 3, 4)), noise(16, 16, 1, 1))
    last, each = loop(g, 2, [x], lambda b, _, carried: [b.Neg(carried), b.Identity(carried)])
    body = Builder(prefix="scan")
    state = body.Add(body.input(noise(1), [2, 16, 3, 4]), body.input(noise(1), [16, 3, 4]))
    scanned = g.Scan(x, last, body=body.graph(state), num_scan_inputs=1)
    joined = g.ConcatFromSequence(g.SequenceConstruct(x, last), axis=1)
    assert_matches_onnxruntime(g, x, last, each, scanned, joined, g.NonZero(g.Relu(last)))


@on_cpu
@pytest.mark.parametrize("is_staged", [False, True])
def test_subgraphs_share_their_packed_weights(is_staged):
    g = Builder()
    x, stored = g.input(noise(2, 256)), [g.weight(noise(256, 256) + i) for i in range(3)]
    folded = g.Transpose(stored[2])

    def products(b):
        y = b.Add(b.Gemm(x, stored[0], transB=1), b.MatMul(x, stored[1]))
        return b.MatMul(sized_by_data(b, y) if is_staged else y, folded)

    session = assert_matches_onnxruntime(g, branch(g, g.input(True), products, products))
    assert session.device.memory.host_bytes < 3.5 * noise(256, 256).nbytes
    assert sum(step["kernel"] == "gemm" for step in session.steps(g.feeds)) >= 2


CACHE = noise(1, 64, 4096)


def scatter(g, cache, position):
    return g.TensorScatter(cache, g.Add(CACHE[:, :1], g.Cast(position, to=1)), position)


def scattered(cache, positions):
    cache = cache.copy()
    for position in positions:
        cache[:, position] = CACHE[:, 0] + np.float32(position)
    return cache


@on_cpu
@pytest.mark.parametrize("ends_in_the_arena", [False, True])
def test_updates_of_a_value_that_has_no_later_reader_share_one_buffer(ends_in_the_arena):
    g = Builder(24)
    y = g.Neg(g.input(CACHE))
    for position in range(3):
        y = scatter(g, y, g.input(ints(position)))
    (result,), peak = peak_of_a_run(
        g.model(g.Slice(y, ints(0), ints(4), ints(1)) if ends_in_the_arena else y), g.feeds
    )
    assert_close(result, scattered(-CACHE, range(3))[:, : result.shape[1]], 0)
    assert peak < 1.5 * CACHE.nbytes


@on_cpu
@pytest.mark.parametrize("inner", ["plain", "If", "staged If"])
def test_a_loop_updates_its_own_value_in_place_and_never_the_callers(inner):
    def turn(b, iteration, cache):
        position = b.Unsqueeze(iteration, ints(0))
        if inner == "plain":
            return [scatter(b, cache, position)]

        def skip(c):
            if inner == "If":
                return c.Identity(cache)
            return c.OptionalGetElement(c.Optional(cache))

        is_even = b.Equal(b.Mod(iteration, np.int64(2)), np.int64(0))
        return [branch(b, is_even, lambda c: scatter(c, cache, position), skip)]

    g, given = Builder(24), CACHE.copy()
    (result,), peak = peak_of_a_run(g.model(loop(g, 6, [g.input(given)], turn)), g.feeds)
    assert_close(result, scattered(CACHE, range(0, 6, 1 if inner == "plain" else 2)), 0)
    assert_close(given, CACHE, 0)
    assert peak < 1.5 * CACHE.nbytes


def test_a_value_that_is_seen_again_is_not_updated_in_place():
    def turn(b, iteration, cache, _):
        updated = scatter(b, cache, b.Unsqueeze(iteration, ints(0)))
        return [updated, b.Identity(cache), b.Slice(start, ints(0), ints(3), ints(1))]

    g = Builder(24)
    start = g.Neg(g.input(CACHE))
    last, before, starts = loop(g, 3, [start, start], turn)
    once = scatter(g, last, g.input(ints(7)))
    results = Session(g.model(scatter(g, once, g.input(ints(8))), once, before, starts)).run(
        g.feeds
    )
    for result, positions in zip(results, [[0, 1, 2, 7, 8], [0, 1, 2, 7], [0, 1]], strict=False):
        assert_close(result, scattered(-CACHE, positions), 0)
    assert_close(results[3], np.stack([-CACHE[:, :3]] * 3), 0)


@on_cpu
@pytest.mark.parametrize("is_staged", [False, True])
@pytest.mark.parametrize("is_read_later", [False, True])
def test_a_branch_updates_the_callers_cache_in_place_unless_it_is_read_later(
    is_staged, is_read_later
):
    g = Builder(24)
    cache, position = g.input(CACHE), g.input(ints(5))
    other = (lambda b: sized_by_data(b, cache)) if is_staged else (lambda b: b.Neg(cache))
    updated = branch(g, g.input(True), lambda b: scatter(b, cache, position), other)
    later = g.Slice(cache, ints(5), ints(6), ints(1)) if is_read_later else g.Neg(position)
    session = Session(g.model(updated, later), Device("cpu", 1))
    shared = Tensor.wrap(CACHE.copy())
    inputs = session.wrap([shared, ints(5), np.True_])
    _, result = session.run_tensors(inputs, [shared, None])
    assert_close(shared.value(), scattered(CACHE, [5]), 0)
    assert_close(result.value(), CACHE[:, 5:6] if is_read_later else ints(-5), 0)
    assert (session.device.memory.host_peak_bytes > CACHE.nbytes) == is_read_later


def test_a_sequence_that_is_changed_in_place_is_one_that_nothing_else_sees():
    g = Builder()
    x = g.input(noise(2))
    versions = [g.SequenceConstruct(x)]
    for step in range(12):
        item = g.Add(x, float(step))
        position = np.int64(step % 3 - 1)
        if step % 4 == 3:
            versions.append(g.SequenceErase(versions[-1], position))
        else:
            versions.append(g.SequenceInsert(versions[-1], item, position))
    kept = [g.ConcatFromSequence(versions[i], axis=0) for i in (2, 7, 12)]
    assert_matches_onnxruntime(g, *kept)


APPENDS = {
    "one part": (True, lambda b, kept, row: [b.Concat(kept, row, axis=1)]),
    "two parts": (True, lambda b, kept, row: [b.Concat(kept, noise(2, 2, 4), row, axis=-2)]),
    "in front": (False, lambda b, kept, row: [b.Concat(row, kept, axis=1)]),
    "itself": (False, lambda b, kept, row: [b.Concat(kept, kept, axis=1)]),
    "read before": (False, lambda b, kept, row: [b.Concat(kept, row, axis=1), b.Size(kept)]),
    "read after": (False, lambda b, kept, row: [(to := b.Concat(kept, row, axis=1)), b.Size(to)]),
}


@on_cpu
@pytest.mark.parametrize("turns", [0, 1, 5])
@pytest.mark.parametrize("start", [0, 3])
@pytest.mark.parametrize("kind", APPENDS)
def test_a_loop_that_only_appends_joins_its_parts_once(kind, start, turns):
    g, (is_joined_once, append) = Builder(), APPENDS[kind]
    rows = g.input(noise(5, 2, 1, 4))

    def turn(b, iteration, state, collected):
        state = b.Tanh(b.Add(state, b.Gather(rows, iteration)))
        return [state, *append(b, collected, state)]

    first = g.input(noise(2, start, 4)) if start else noise(2, 0, 4)
    state, collected, *_ = loop(g, turns, [g.input(noise(2, 1, 4)), first], turn)
    ops = ops_of(assert_matches_onnxruntime(g, state, g.Neg(collected)), g.feeds)
    assert ops.count("ConcatFromSequence") == is_joined_once
    assert not is_joined_once or "Concat" not in ops


def test_a_part_that_does_not_fit_what_a_loop_has_collected_is_the_concats_error():
    g = Builder()
    row = g.input(noise(1, 3))
    kept = loop(g, 2, [g.input(noise(1, 4))], lambda b, _, kept: [b.Concat(kept, row, axis=0)])
    with pytest.raises(Error, match=r'Concat (that makes )?"[^"]*": \[1,4\] and \[1,3\] cannot'):
        Session(g.model(kept)).run(g.feeds)


@on_cpu
def test_a_growing_arena_is_made_anew_only_now_and_then_and_keeps_to_the_limit():
    g = Builder()
    x = g.input(noise(1, 1024))
    model = g.model(g.ReduceMax(g.MatMul(g.Softmax(x), noise(1024, 8)), keepdims=0))

    def sizes(device):
        session, seen = Session(model, device, plan_cache_size=1), set()
        for rows in range(200, 400, 4):
            session.run([np.zeros((rows, 1024), np.float32)])
            seen.add(device.memory.host_bytes // 16000)
        return seen

    assert len(sizes(Device("cpu", 1))) <= 6
    assert len(sizes(Device("cpu", 1, memory_limit=440 * 4096))) > 40


@on_cpu
def test_weights_that_a_loop_carries_unchanged_are_packed():
    def turn(b, _iteration, x, weights, shift):
        return b.Add(b.MatMul(x, weights), shift), b.Identity(weights), b.Neg(shift)

    g = Builder()
    results = loop(g, 3, [g.input(noise(4, 40)), noise(40, 40) / 6, noise(40)], turn)
    session = assert_matches_onnxruntime(g, *results)
    kernels = {step["kernel"] for step in session.steps(g.feeds) if "MatMul" in step["op"]}
    assert kernels == {"gemm"}
