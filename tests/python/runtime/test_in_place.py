"""One tensor as both an input and an output: a decoder's cache is updated where it lies."""

import numpy as np
import pytest
from capi import ON_GPU, Device, Error, Session, Tensor
from decoders import Decoder
from graphs import Builder, assert_close, run_onnxruntime
from onnx import TensorProto, helper

SMALL = Decoder(layers=2, width=64, heads=4, key_heads=2, depth=16, inner=96, vocabulary=200)
CAPACITY = 300
MASK_NODES = 6  # the first of a decoder


class Conversation:
    def __init__(self, session, dtype=np.float32, lengths="padded mask"):
        self.session, self.length, self.lengths = session, 0, lengths
        unused = np.full((2, SMALL.key_heads, CAPACITY, SMALL.depth), np.nan, dtype)
        self.caches = [Tensor.on(session.device, unused) for _ in SMALL.caches]

    def operands(self, tokens):
        self.length += tokens.shape[1]
        mask = np.tile(np.arange(CAPACITY) < self.length, (2, 1)).astype(np.int64)
        lengths = {
            "padded mask": [mask],
            "growing mask": [mask[:, : self.length].copy()],
            "numbers": [np.full(2, self.length - 1, np.int32), np.int32(self.length)],
        }[self.lengths]
        return self.session.wrap([tokens, *lengths, *self.caches]), [None, *self.caches]

    def say(self, tokens):
        return self.session.run_tensors(*self.operands(tokens))[0].value()


def length_ports(model):
    casts = [node for node in model.graph.node if node.op_type == "Cast"]
    return [
        helper.make_tensor_value_info(cast.output[0], TensorProto.INT32, None) for cast in casts
    ]


def with_lengths(model, lengths):
    """With "numbers", the lengths that follow from the mask are inputs in its place."""
    if lengths == "numbers":
        inputs = [model.graph.input[0], *length_ports(model), *model.graph.input[2:]]
        del model.graph.node[:MASK_NODES], model.graph.input[:]
        model.graph.input.extend(inputs)
    return model


def prompt(tokens):
    return {"input_ids": tokens, "attention_mask": np.ones_like(tokens)}


def tokens_of(count):
    return np.random.default_rng(0).integers(0, SMALL.vocabulary, (2, count))


def logits_of_one_prompt(tokens):
    return run_onnxruntime(SMALL.model(), SMALL.feeds(2, 0, 0) | prompt(tokens))[0]


def test_token_by_token_a_decoder_gives_the_logits_of_one_prompt(engine):
    tokens = tokens_of(133)
    expected = logits_of_one_prompt(tokens)
    conversation = Conversation(engine.session(SMALL.model()))
    for first, end in [(0, 126), *((i, i + 1) for i in range(126, 133))]:
        assert_close(
            conversation.say(tokens[:, first:end]), expected[:, first:end], engine.tolerance
        )
    for cache in conversation.caches:
        filled = ~np.isnan(cache.value())
        assert filled[:, :, :133].all() and not filled[:, :, 133:].any()


def test_a_float16_decoder_keeps_its_caches_in_place_too():
    tokens = tokens_of(6)
    expected = logits_of_one_prompt(tokens).astype(np.float16)
    conversation = Conversation(Session(SMALL.model(np.float16)), np.float16)
    for i in range(6):
        assert_close(conversation.say(tokens[:, i : i + 1]), expected[:, i : i + 1], 2e-2)
    assert np.isnan(conversation.caches[0].value()[:, :, 6:]).all()


def test_conversations_can_take_turns_on_one_predictor():
    session, tokens = Session(SMALL.model()), tokens_of(9)
    texts = {Conversation(session): each for each in (tokens, tokens[:, ::-1].copy())}
    for first in range(0, 9, 3):
        for conversation, text in texts.items():
            for i in range(first, first + 3):
                logits = conversation.say(text[:, i : i + 1])
            assert_close(logits, logits_of_one_prompt(text)[:, i : i + 1], 1e-4)


@pytest.mark.skipif(ON_GPU, reason="GroupQueryAttention runs on the CPU")
@pytest.mark.parametrize("lengths", ["padded mask", "growing mask", "numbers"])
def test_a_token_copies_no_cache(lengths):
    conversation = Conversation(Session(with_lengths(SMALL.model(), lengths)), lengths=lengths)
    steps = conversation.session.steps(*conversation.operands(tokens_of(1)))
    cache = f"[2,{SMALL.key_heads},{CAPACITY},{SMALL.depth}]"
    assert {step["op"] for step in steps if step["shape"] == cache} == {"AppendCache"}
    unused = [each.value()[:, :, 1:] for each in conversation.caches]
    assert np.isnan(unused).all()


def growth_by_token(model, lengths):
    """Plans are kept, so each new one shows in the device's memory."""
    tokens, device = tokens_of(12), Device()
    expected = logits_of_one_prompt(tokens)
    conversation = Conversation(Session(with_lengths(model, lengths), device), lengths=lengths)
    held = []
    for i in range(12):
        assert_close(conversation.say(tokens[:, i : i + 1]), expected[:, i : i + 1], 1e-4)
        held.append(device.memory.host_bytes)
    return list(np.diff(held))


@pytest.mark.parametrize("lengths", ["padded mask", "growing mask", "numbers"])
def test_one_plan_serves_every_length_once_two_have_shown_what_grows(lengths):
    assert not any(growth_by_token(SMALL.model(), lengths)[lengths != "padded mask" :])


@pytest.mark.parametrize("total", [5, 6, 7, 9])
def test_a_length_past_the_room_gets_a_larger_cache_after_one_that_fitted(total):
    session = Session(SMALL.model())
    for length in (3, total, 4):
        feeds = SMALL.feeds(2, min(length, 7), 6)
        feeds["attention_mask"] = np.tile(np.arange(length) < 7, (2, 1)).astype(np.int64)
        logits, *presents = session.run(feeds)
        assert presents[0].shape[2] == max(length, 6)
        assert_close(logits, Session(SMALL.model(), reference=True).run(feeds)[0], 1e-4)


@pytest.mark.parametrize(("total", "reason"), [(0, "length is 0"), (3, "seqlens_k holds 4")])
def test_a_length_is_checked_in_each_run_of_a_plan_that_is_for_a_capacity(total, reason):
    conversation = Conversation(Session(with_lengths(SMALL.model(), "numbers")), lengths="numbers")
    for _ in range(4):
        conversation.say(tokens_of(1))
    inputs, outputs = conversation.operands(tokens_of(1))
    inputs[2] = Tensor.wrap(np.int32(total))
    with pytest.raises(Error, match=f"GroupQueryAttention.*{reason}"):
        conversation.session.run_tensors(inputs, outputs)
    assert np.isnan(conversation.caches[0].value()[:, :, 4:]).all()


@pytest.mark.skipif(ON_GPU, reason="it counts the CPU's bytes")
def test_the_standards_attention_over_a_scattered_cache_has_one_plan_and_copies_nothing():
    g, device = Builder(opset=24), Device()
    tokens = np.random.default_rng(0).standard_normal((1, 2, 9, 16), np.float32)
    empty = np.zeros((1, 2, CAPACITY, 16), np.float32)
    token, place = g.input(tokens[:, :, :1]), g.input(np.array([0]))
    cache = g.TensorScatter(g.input(empty), token, place)
    counts = g.Add(place, np.array([1]))
    session = Session(g.model(g.Attention(token, cache, cache, "", "", "", counts), cache), device)
    shared, held = Tensor.on(device, empty), set()
    for i in range(9):
        inputs = session.wrap([tokens[:, :, i : i + 1].copy(), np.array([i]), shared])
        result = session.run_tensors(inputs, [None, shared])[0].value()
        seen = tokens[:, :, : i + 1]
        weights = np.exp(seen[:, :, i:] @ seen.swapaxes(2, 3) / 4)
        assert_close(result, weights / weights.sum(3, keepdims=True) @ seen, 1e-5)
        held.add(device.memory.host_bytes)
    steps = session.steps(inputs, [None, shared])
    assert len(held) == 1 and "Copy" not in [step["op"] for step in steps]


def test_a_context_past_the_capacity_is_refused_and_writes_nothing():
    conversation = Conversation(Session(SMALL.model()))
    conversation.say(tokens_of(4))
    before = conversation.caches[0].value()
    inputs, outputs = conversation.operands(tokens_of(1))
    inputs[1] = Tensor.wrap(np.full((2, CAPACITY), 2))
    with pytest.raises(Error, match=f"seqlens_k holds {2 * CAPACITY - 1}"):
        conversation.session.run_tensors(inputs, outputs)
    np.testing.assert_array_equal(conversation.caches[0].value(), before)


READERS = {
    "none": lambda g, cache, updated: g.Neg(updated),
    "later": lambda g, cache, updated: g.Sub(updated, cache),
    "view": lambda g, cache, updated: g.Transpose(cache),
    "output": lambda g, cache, updated: g.Identity(cache),
    "next segment": lambda g, cache, updated: g.Add(
        cache, g.ReduceSum(g.Cast(g.NonZero(updated), to=1), keepdims=0)
    ),
}


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("mode", ["linear", "circular"])
def test_an_input_that_is_still_wanted_is_not_overwritten_early(reader, mode):
    g = Builder(opset=24)
    old = np.arange(2 * 3 * 6 * 4, dtype=np.float32).reshape(2, 3, 6, 4)
    cache, starts = g.input(old), g.input(np.array([1, 5 if mode == "circular" else 4]))
    updated = g.TensorScatter(cache, g.input(-old[:, :, :2]), starts, mode=mode)
    session = Session(g.model(updated, READERS[reader](g, cache, updated)))
    expected = session.run(g.feeds)
    for _ in range(3):
        shared = Tensor.on(session.device, old)
        inputs = session.wrap([shared, *list(g.feeds.values())[1:]])
        results = session.run_tensors(inputs, [shared, None])
        for actual, wanted in zip(results, expected, strict=True):
            np.testing.assert_array_equal(actual.value(), wanted)
    assert (expected[0] != old).sum() == old[:, :, :2].size


def test_an_input_that_a_branch_hands_back_is_still_the_input():
    g, old = Builder(opset=24), np.zeros((1, 4, 8), np.float32)
    cache, update = g.input(old), g.input(old[:, :1] + 1)
    inner = Builder(prefix="branch")
    branch = inner.graph(inner.Identity(cache))
    same = g.If(g.input(np.array(True)), then_branch=branch, else_branch=branch)
    updated = g.TensorScatter(same, update)
    session = Session(g.model(updated, g.Sub(updated, cache)))
    shared = Tensor.on(session.device, old)
    inputs = session.wrap([shared, *list(g.feeds.values())[1:]])
    assert [each.value().sum() for each in session.run_tensors(inputs, [shared, None])] == [8, 8]


def test_an_input_that_does_not_fit_the_output_is_refused_each_time_and_kept():
    g, old = Builder(opset=24), np.zeros((1, 4, 1024), np.float32)
    cache = g.input(old)
    update = g.Relu(g.Transpose(g.Softmax(g.input(old[:, :1].T.copy()), axis=0)))
    session = Session(g.model(g.Reshape(g.TensorScatter(cache, update), np.array([4, 1024]))))
    shared = Tensor.on(session.device, old)
    inputs = session.wrap([shared, *list(g.feeds.values())[1:]])
    for _ in range(5):
        with pytest.raises(Error, match=r"\[4,1024\]"):
            session.run_tensors(inputs, [shared])
    assert not shared.value().any()
