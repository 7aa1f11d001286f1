"""A caller who feeds presents back as pasts: one plan serves the lengths, and is right for each."""

import numpy as np
import pytest
from capi import ON_GPU, Device, Error, Session, Tensor
from graphs import Builder, assert_close, run_onnxruntime
from onnx import helper
from talking import BATCH, DEPTH, HEADS, MICROSOFT, POSITIONS, SPELLINGS, Layer, ints, noise

on_the_cpu = pytest.mark.skipif(ON_GPU, reason="a GPU plans for each length")


def converse(session, layer, spans, oracle, tolerance):
    """Returns the last inputs."""
    pasts = [layer.empty] * 2
    for span in spans:
        feeds = dict(zip(layer.g.feeds, [*layer.step(*span), *pasts], strict=True))
        results = session.run(feeds)
        for actual, expected in zip(results, oracle(feeds), strict=True):
            assert_close(actual, expected, tolerance)
        pasts = results[1:]
    return feeds


def one_by_one(first, end):
    return [(0, first), *((i, i + 1) for i in range(first, end))]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_token_gets_onnx_runtimes_answer(engine, spelling):
    layer = Layer(spelling)
    spans = [*one_by_one(124, 131), (131, 134), (134, 137), (137, 140)][
        : -3 if spelling == "group_query" else None
    ]
    converse(
        engine.session(layer.model),
        layer,
        spans,
        lambda feeds: run_onnxruntime(layer.model, feeds),
        engine.tolerance,
    )


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_float16_caches_are_read_as_they_are_stored(spelling):
    layer = Layer(spelling, np.float16)
    session = Session(layer.model)
    feeds = converse(
        session, layer, one_by_one(20, 25), Session(layer.model, reference=True).run, 2e-2
    )
    copied = [step["shape"] for step in session.steps(feeds) if step["op"] == "Copy"]
    assert ON_GPU or not any(shape.endswith((f",24,{DEPTH}]", f",25,{DEPTH}]")) for shape in copied)


@on_the_cpu
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_token_plans_nothing_and_copies_each_cache_once(spelling):
    layer, device = Layer(spelling), Device()
    session, pasts, held = Session(layer.model, device), [layer.empty] * 2, []
    for span in one_by_one(200, 220):
        pasts = session.run([*layer.step(*span), *pasts])[1:]
        held.append(device.memory.host_bytes)
    assert len(set(held[3:])) == 1  # Plans are kept, so each new one would show.
    steps = session.steps([*layer.step(220, 221), *pasts])
    writers = [step["kernel"] for step in steps if step["shape"].endswith(f",221,{DEPTH}]")]
    assert writers == ([] if spelling == "standard" else ["append"] * 2)


@pytest.mark.parametrize("spelling", ["pytorch", "group_query"])
def test_a_window_that_starts_to_slide_gets_another_plan(spelling):
    layer = Layer(spelling, window=9)
    session, reference = Session(layer.model), Session(layer.model, reference=True)
    for first in (3, 12, 1):
        converse(session, layer, one_by_one(first, 16), reference.run, 1e-4)


def test_a_plan_refuses_the_lengths_that_its_model_does():
    layer = Layer("pytorch")
    session = Session(layer.model)
    feeds = converse(
        session,
        layer,
        one_by_one(POSITIONS - 5, POSITIONS),
        Session(layer.model, reference=True).run,
        1e-4,
    )
    with pytest.raises(Error, match=r"Concat.*\[2,1,0,16\] cannot be joined"):
        session.run([*layer.step(POSITIONS, POSITIONS + 1), *session.run(feeds)[1:]])


UNEVEN = {
    "remainder": lambda g, length: g.Mod(length, ints(7)),
    "square": lambda g, length: g.Mul(length, length),
    "one length": lambda g, length: g.Cast(g.Equal(length, ints(11)), to=7),
    "size": lambda g, length: g.ReduceSum(
        g.Range(np.array(0), g.Squeeze(g.Div(length, ints(5))), np.array(1))
    ),
    "wrapping slice": lambda g, length: g.Slice(
        np.arange(2000), g.Sub(length, ints(12)), g.Sub(length, ints(11))
    ),
}


@pytest.mark.parametrize("value", UNEVEN)
def test_what_follows_the_length_unevenly_is_still_right(value):
    g = Builder(opset=23)
    query, keys = g.input(noise(1, 2, 1, 8)), g.input(noise(1, 2, 3, 8))
    model = g.model(g.Attention(query, keys, keys), UNEVEN[value](g, g.Shape(keys, start=2, end=3)))
    session, reference = Session(model), Session(model, reference=True)
    for length in [5, 6, 7, 8, 14, 13, 12, 11, 10, 9, 2, 1, 600, 601, 3]:
        feeds = [noise(1, 2, 1, 8), noise(1, 2, length, 8)]
        for actual, expected in zip(session.run(feeds), reference.run(feeds), strict=True):
            assert_close(actual, expected, 1e-4)


def sliced(g, x, first, count, axis):
    return g.Slice(x, first, g.Add(first, count), ints(axis))


def with_a_sliced_bias(g, query, keys, length):
    bias = g.Slice(noise(1, 1, 1, 2048).astype(np.float16), ints(0), length, ints(3))
    return g.Attention(*(g.Cast(x, to=10) for x in (query, keys, keys)), bias)


def with_heads_that_move(g, query, keys, length):
    copies = g.Expand(g.Add(noise(1, 1, 1, 300, 8), g.ReduceSum(query)), ints(1, 1, 2, 300, 8))
    heads = g.Reshape(sliced(g, copies, length, ints(4), 3), ints(1, 2, 4, 8))
    return g.Attention(query, heads, heads)


VIEWS = {
    "a half constant": with_a_sliced_bias,
    "repeated heads": with_heads_that_move,
    "empty": lambda g, query, keys, length: g.Slice(keys, ints(0), ints(0), ints(1)),
    "along a stride that grows": lambda g, query, keys, length: sliced(
        g, g.Transpose(g.Reshape(keys, ints(16, -1))), length, ints(1), 1
    ),
}


@pytest.mark.parametrize("view", VIEWS)
def test_views_that_follow_the_length_are_right(view):
    g = Builder(opset=23)
    query, keys = g.input(noise(1, 2, 1, 8)), g.input(noise(1, 2, 3, 8))
    model = g.model(
        g.Attention(query, keys, keys), VIEWS[view](g, query, keys, g.Shape(keys, start=2, end=3))
    )
    session, reference = Session(model), Session(model, reference=True)
    for length in [4, 5, 6, 7, 12, 3, 200]:
        feeds = [noise(1, 2, 1, 8), noise(1, 2, length, 8)]
        for actual, expected in zip(session.run(feeds), reference.run(feeds), strict=True):
            assert_close(actual, expected, 4e-3 if view == "a half constant" else 1e-4)


@pytest.mark.parametrize(
    ("depths", "key_heads"), [([16, 32, 64, 8], [2] * 4), ([8] * 4, [1, 2, 3, 4])]
)
def test_attention_is_planned_again_for_other_sizes_than_its_length(depths, key_heads):
    g = Builder(opset=23)
    model = g.model(g.Attention(*(g.input(noise(1)) for _ in "qkv")))
    session, reference = Session(model), Session(model, reference=True)
    for depth, heads in zip(depths, key_heads, strict=True):
        feeds = [noise(1, 12, 3, depth), noise(1, heads, 5, depth), noise(1, heads, 5, 4)]
        assert_close(session.run(feeds)[0], reference.run(feeds)[0], 1e-4)


@on_the_cpu
def test_room_for_later_lengths_makes_no_run_pass_a_memory_limit():
    g = Builder(opset=23)
    query = g.input(noise(16, 32, 1, 64))
    cache = g.Concat(g.input(noise(1)), query, axis=2)
    session = Session(g.model(g.Attention(query, cache, cache)), Device(memory_limit=16 << 20))
    for length in range(4, 9):
        assert session.run([noise(16, 32, 1, 64), noise(16, 32, length, 64)])[0].any()


def test_presents_that_a_caller_keeps_are_never_written_again():
    layer = Layer("pytorch")
    session, kept, pasts = Session(layer.model), [], [layer.empty] * 2
    for span in one_by_one(10, 24):
        pasts = session.run_tensors(session.wrap([*layer.step(*span), *pasts]))[1:]
        if span[1] % 3:
            kept.append((pasts[0], pasts[0].value()))
    del session
    for tensor, value in kept:
        np.testing.assert_array_equal(tensor.value(), value)


@pytest.mark.parametrize("causal", [0, 1])
def test_multi_head_attention_fills_a_shared_buffer_with_one_plan(causal):
    g, device, x = Builder(), Device(), noise(BATCH, 12, HEADS * DEPTH)
    room = np.full((BATCH, HEADS, 20, DEPTH), np.nan, np.float32)
    token, settings = g.input(x), {"num_heads": HEADS, "unidirectional": causal} | MICROSOFT
    pasts, length = [g.input(room), g.input(room)], g.input(np.zeros(1, np.int32))
    model = g.model(
        *g.MultiHeadAttention(
            token, token, g.Neg(token), None, None, None, *pasts, length, outputs=3, **settings
        )
    )
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    session, shared, held = Session(model, device), [Tensor.on(device, room) for _ in "kv"], []
    heads = x.reshape(BATCH, 12, HEADS, DEPTH).swapaxes(1, 2)
    for i in range(12):
        inputs = session.wrap([x[:, i : i + 1].copy(), *shared, np.int32([i])])
        result = session.run_tensors(inputs, [None, *shared])[0].value()
        weights = np.exp(heads[:, :, i : i + 1] @ heads[:, :, : i + 1].swapaxes(2, 3) / 4)
        expected = -weights / weights.sum(3, keepdims=True) @ heads[:, :, : i + 1]
        assert_close(result, expected.reshape(BATCH, 1, -1), 1e-5)
        held.append(device.memory.host_bytes)
    assert np.isnan(shared[0].value()[:, :, 12:]).all()
    assert ON_GPU or len(set(held[3:])) == 1
    with pytest.raises(Error, match="from 20 do not fit a cache of 20"):
        session.run_tensors(
            session.wrap([x[:, :1].copy(), *shared, np.int32([20])]), [None, *shared]
        )


@on_the_cpu
@pytest.mark.parametrize("spelling", ["multi_head", "group_query"])
def test_a_prompts_memory_grows_with_its_length_and_not_its_square(spelling):
    def peak(length):
        g, device, x = Builder(), Device("cpu", 1), noise(1, length, 16)
        if spelling == "multi_head":
            y = g.MultiHeadAttention(*[g.input(x)] * 3, num_heads=1, unidirectional=1, **MICROSOFT)
        else:
            lengths = np.int32([length - 1]), np.int32(length)
            y = g.GroupQueryAttention(
                *[g.input(x)] * 3, None, None, *lengths, num_heads=1, kv_num_heads=1, **MICROSOFT
            )
        model = g.model(y)
        model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
        Session(model, device).run([x])
        return device.memory.host_peak_bytes

    assert peak(2000) < 2.2 * peak(1000)
