"""State that stays inside a predictor."""

import ctypes as C

import numpy as np
import pytest
from capi import BUILD, ON_GPU, Device, Error, Profiler, Session, Tensor, check, lib
from decoders import Decoder
from faults import fails, probed, sweep
from graphs import Builder, assert_close
from talking import DEPTH, SPELLINGS, Layer, Stateful, noise

SMALL = Decoder(
    layers=2, width=64, heads=4, key_heads=2, depth=16, inner=96, vocabulary=200, positions=40
)


def talker(layer, session=None, **options):
    return Stateful(session or Session(layer.model), [layer.empty] * 2, **options)


def assert_same(actual, expected):
    for a, b in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(a, b)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_state_gives_the_bits_of_presents_that_are_fed_back(spelling, dtype):
    layer = Layer(spelling, dtype)
    session, pasts = Session(layer.model), [layer.empty] * 2
    state = talker(layer, session.clone())
    for span in [
        (0, 1),
        (1, 2),
        (2, 125),
        *((i, i + 1) for i in range(125, 132)),
        (132, 300),
        (300, 301),
    ]:
        expected, *pasts = session.run([*layer.step(*span), *pasts])
        np.testing.assert_array_equal(state.run(layer.step(*span)), expected)
    assert_same(state.values(), pasts)


@pytest.mark.skipif(ON_GPU or "asan" in str(BUILD), reason="blocks are not used again")
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_token_allocates_nothing_and_so_neither_plans_nor_copies(spelling):
    layer = Layer(spelling)
    state = talker(layer, probed.Session(layer.model), api=probed)
    for span in [(0, 20), (20, 21), (21, 22), (22, 23), (23, 24)]:
        result = probed.Tensor.wrap(state.run(layer.step(*span)))
    for i in range(24, 60):
        inputs = [probed.Tensor.wrap(each) for each in layer.step(i, i + 1)]
        assert not fails(lambda inputs=inputs: state.session.run_tensors(inputs, [result]), 0)
    assert state.values()[0].shape[2:] == (60, DEPTH)


def test_many_conversations_share_a_model_and_not_their_state():
    layer = Layer("group_query")
    first = talker(layer)
    first.run(layer.step(0, 9))
    second = talker(layer, first.session.clone())
    assert second.values()[0].size == 0
    answers = [second.run(layer.step(i, i + 1)) for i in range(12)]
    for i in range(9, 12):
        assert_close(first.run(layer.step(i, i + 1)), answers[i], 1e-5)


@pytest.mark.skipif(ON_GPU, reason="a GPU plans for each length")
def test_conversations_of_unlike_lengths_take_turns_with_no_planning():
    layer, device, held = Layer("group_query"), Device(), []
    session = Session(layer.model, device)
    states = {length: talker(layer, session.clone()) for length in (20, 200)}
    for length, state in states.items():
        state.run(layer.step(0, length))
    for i in range(12):
        for length, state in states.items():
            state.run(layer.step(length + i, length + i + 1))
        held.append(device.memory.host_bytes)
    assert len(set(held[4:])) == 1


@pytest.mark.parametrize("spelling", ["pytorch", "group_query"])
def test_a_conversation_can_be_cut_back_branched_and_reset(spelling):
    layer = Layer(spelling)
    state, branch = talker(layer), talker(layer)
    answers = [state.run(layer.step(i, i + 1)) for i in range(8)]
    whole = state.values()
    state.truncate(5)
    assert_same(state.values(), [each[:, :, :5] for each in whole])
    branch.restore(state.values())
    state.run([-layer.step(5, 6)[0], layer.step(5, 6)[1]])
    assert_same([branch.run(layer.step(i, i + 1)) for i in (5, 6, 7)], answers[5:])
    for restart in (lambda: state.truncate(0), lambda: state.call("reset")):
        restart()
        assert_same([state.run(layer.step(i, i + 1)) for i in range(3)], answers[:3])


def test_a_padded_batch_keeps_each_items_own_length():
    layer = Layer("group_query")
    session, pasts = Session(layer.model, reference=True), [layer.empty] * 2
    state = talker(layer)
    for first, end in [(0, 6), (6, 7), (7, 8), (8, 9), (9, 10)]:
        x, mask = layer.step(first, end)
        mask[1, end - 2 :] = 0
        expected, *pasts = session.run([x, mask, *pasts])
        assert_close(state.run([x, mask]), expected, 1e-4)
    assert_close(state.values()[0], pasts[0], 1e-4)


def tokens(first, end, width=None):
    return [np.arange(first, end)[None], np.ones((1, end if width is None else width), np.int64)]


def decoder(session=None, **options):
    empty = np.zeros((1, SMALL.key_heads, 0, SMALL.depth), np.float32)
    return Stateful(session or Session(SMALL.model()), [empty] * 4, **options)


MISTAKES = {
    "the rotary tables limit the context to 40": tokens(38, 41),
    "holds 38 tokens and 1 are new.*mask's width, is 38|cache of 38": tokens(38, 39, 38),
    "holds 38 tokens and 2 are new.*is 39": tokens(38, 40, 39),
    "holds 38 tokens and 1 are new.*is 40|cache of 38": tokens(38, 39, 40),
    "holds 38 tokens, but seqlens_k.*leaves 35": [tokens(38, 39)[0], 1 * (np.arange(39) > 2)[None]],
    "index 200 is out of range": [np.array([[200]]), tokens(38, 39)[1]],
    r"the past \[1,2,38,16\] does not fit": [np.ones((2, 1), np.int64), np.ones((2, 39), np.int64)],
    r"takes 2 input\(s\) beside its state, but 1": tokens(38, 39)[:1],
}


@pytest.mark.parametrize("reason", MISTAKES)
def test_a_mistake_is_named_and_leaves_the_state_as_it_was(reason):
    if ON_GPU and reason.startswith("holds"):
        pytest.skip("a GPU's caches have no room, and so take any total")
    state = decoder()
    for span in [(0, 35), (35, 36), (36, 37), (37, 38), (38, 39)]:
        expected = state.run(tokens(*span))
    state.truncate(38)
    before = state.values()
    with pytest.raises(Error, match=reason):
        state.run(MISTAKES[reason])
    assert_same(state.values(), before)
    np.testing.assert_array_equal(state.run(tokens(38, 39)), expected)


def test_a_run_that_is_cancelled_at_any_step_leaves_the_state_as_it_was():
    state, control = decoder(), decoder()
    for each in (state, control):
        for i in range(5):
            each.run(tokens(i, i + 1))
    for steps_left in range(1000):
        left = iter(range(steps_left))
        cancel = Profiler(lambda *_, left=left: next(left, None) is None and state.call("cancel"))
        try:
            logits = state.run(tokens(5, 6), profile=cancel)
            break
        except Error as error:
            assert error.status == "FRL_CANCELLED"
            assert_same(state.values(), control.values())
    assert steps_left > 20
    np.testing.assert_array_equal(logits, control.run(tokens(5, 6)))


@pytest.mark.parametrize("length", [0, 5, 7, 128])
def test_any_allocation_of_a_token_may_fail_and_leave_the_state_as_it_was(length):
    layer = Layer("pytorch")
    data, device = layer.model.SerializeToString(), probed.Device("cpu", 1)
    spans = (
        [(0, length - 2), (length - 2, length - 1), (length - 1, length)]
        if length > 5
        else [(0, 5)][:length]
    )
    inputs = [probed.Tensor.wrap(each) for each in layer.step(length, length + 1)]

    def begin():
        state = talker(layer, probed.Session(data, device), api=probed)
        for span in spans:
            state.run(layer.step(*span))
        return state

    before, expected = begin().values(), begin().run(layer.step(length, length + 1))

    def trial(skip):
        state = begin()
        fired = fails(lambda: state.session.run_tensors(inputs, [None]), skip)
        if fired:
            assert_same(state.values(), before)
            np.testing.assert_array_equal(state.run(layer.step(length, length + 1)), expected)
        return fired

    sweep(trial)


def accumulator(factor):
    """Its memory has a fixed size, as a streaming model's has."""
    g = Builder()
    x, memory = g.input(noise(3)), g.input(noise(3), [3])
    total = g.Add(g.Mul(x, float(factor)), memory)
    return g.model(g.Neg(total), total)


def test_a_conversation_stays_on_its_version_until_it_is_reset():
    session, one = Session(accumulator(1)), np.ones(3, np.float32)
    state, idle = Stateful(session.clone(), [one]), Stateful(session.clone(), [one])
    assert state.run([one])[0] == -2
    data, version = accumulator(10).SerializeToString(), C.c_uint64()
    check(lib.frl_model_reload_memory(session.model, data, C.c_size_t(len(data))))
    assert state.run([one], version=C.pointer(version))[0] == -3 and version.value == 1
    assert idle.run([one])[0] == -11
    kept = state.values()
    state.call("reset")
    state.restore(kept)
    assert state.run([one], version=C.pointer(version))[0] == -13 and version.value == 2


def test_state_survives_a_trim_and_shares_no_memory_with_the_caller():
    g, one, device = Builder(), np.ones(3, np.float32), Device()
    x, memory = g.input(one), g.input(one)
    state = Stateful(Session(g.model(memory, x), device), [one])
    given = 5 * one
    assert state.run([given])[0] == 1
    given[:] = 6
    check(lib.frl_device_trim(device.handle))
    assert state.run([given])[0] == 5


def test_what_cannot_be_state_is_refused():
    layer, one = Layer("pytorch"), np.ones(3, np.float32)
    cache, memory = talker(layer), Stateful(Session(accumulator(1)), [one])
    cache.run(layer.step(0, 4))
    refusals = {
        "is tied already": lambda: cache.tie(0, 2, layer.empty),
        "cannot be tied to input 9": lambda: cache.tie(0, 9, one),
        r"expected float32 \[3\], got float32 \[2\]": lambda: Stateful(
            Session(accumulator(1)), [one[:2]]
        ),
        r"float32 \[1,2,4,16\] does not fit the state": lambda: cache.restore(
            [noise(1, 2, 4, 16)] * 2
        ),
        "has 4 entries, and cannot be cut back to 5": lambda: cache.truncate(5),
        "cannot be cut back to -1": lambda: cache.truncate(-1),
        "is not a cache": lambda: memory.truncate(0),
        r"output .* float32 \[2,3\] does not fit the state": lambda: memory.run([noise(2, 3)]),
        "is tied to an input": lambda: memory.session.run_tensors(
            [Tensor.wrap(one)], [None], output_indices=(C.c_size_t * 1)(1)
        ),
    }
    for reason, call in refusals.items():
        with pytest.raises(Error, match=reason):
            call()
    assert cache.values()[0].shape[2] == 4 and memory.run([one])[0] == -2
