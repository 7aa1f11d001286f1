"""One tensor as both an input and an output: a decoder's cache is updated where it lies."""

import numpy as np
import pytest
from capi import ON_GPU, Error, Session, Tensor
from decoders import Decoder
from graphs import Builder, assert_close, run_onnxruntime

SMALL = Decoder(layers=2, width=64, heads=4, key_heads=2, depth=16, inner=96, vocabulary=200)
CAPACITY = 300


class Conversation:
    def __init__(self, session, dtype=np.float32):
        self.session, self.length = session, 0
        unused = np.full((2, SMALL.key_heads, CAPACITY, SMALL.depth), np.nan, dtype)
        self.caches = [Tensor.on(session.device, unused) for _ in SMALL.caches]

    def operands(self, tokens):
        self.length += tokens.shape[1]
        mask = np.tile(np.arange(CAPACITY) < self.length, (2, 1)).astype(np.int64)
        return self.session.wrap([tokens, mask, *self.caches]), [None, *self.caches]

    def say(self, tokens):
        return self.session.run_tensors(*self.operands(tokens))[0].value()


def tokens_of(count):
    return np.random.default_rng(0).integers(0, SMALL.vocabulary, (2, count))


def logits_of_one_prompt(tokens):
    feeds = SMALL.feeds(2, 0, 0) | {"input_ids": tokens, "attention_mask": np.ones_like(tokens)}
    return run_onnxruntime(SMALL.model(), feeds)[0]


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
        # A cache on a GPU is copied, since the CPU extends it.
        assert filled[:, :, :133].all() and filled[:, :, 133:].any() == ON_GPU


def test_a_float16_decoder_keeps_its_caches_in_place_too():
    tokens = tokens_of(6)
    expected = logits_of_one_prompt(tokens).astype(np.float16)
    conversation = Conversation(Session(SMALL.model(np.float16)), np.float16)
    for i in range(6):
        assert_close(conversation.say(tokens[:, i : i + 1]), expected[:, i : i + 1], 2e-2)
    assert np.isnan(conversation.caches[0].value()[:, :, 6:]).all() != ON_GPU


def test_conversations_can_take_turns_on_one_predictor():
    session, tokens = Session(SMALL.model()), tokens_of(9)
    texts = {Conversation(session): each for each in (tokens, tokens[:, ::-1].copy())}
    for first in range(0, 9, 3):
        for conversation, text in texts.items():
            for i in range(first, first + 3):
                logits = conversation.say(text[:, i : i + 1])
            assert_close(logits, logits_of_one_prompt(text)[:, i : i + 1], 1e-4)


@pytest.mark.skipif(ON_GPU, reason="GroupQueryAttention runs on the CPU")
def test_a_token_copies_no_cache():
    conversation = Conversation(Session(SMALL.model()))
    steps = conversation.session.steps(*conversation.operands(tokens_of(1)))
    cache = f"[2,{SMALL.key_heads},{CAPACITY},{SMALL.depth}]"
    assert {step["op"] for step in steps if step["shape"] == cache} == {"AppendCache"}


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
