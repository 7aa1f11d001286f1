"""The tuned attention kernels give the portable kernel's answers, in every form of the operator."""

import numpy as np
import pytest
from capi import ON_GPU, Device, Error, Session
from graphs import Builder, assert_close
from random_layers import normal, pick


def check(engine, g, outputs):
    model = g.model(*([outputs] if isinstance(outputs, str) else outputs))
    session = engine.session(model)
    results = session.run(g.feeds)
    expected = Session(model, Device("cpu"), reference=True).run(g.feeds)
    for actual, wanted in zip(results, expected, strict=True):
        assert_close(actual, wanted, engine.tolerance)
    for other in [session, session] if ON_GPU else [engine.session(model, t) for t in (1, 7)]:
        assert other.run(g.feeds)[0].tobytes() == results[0].tobytes()
    steps = [step for step in session.steps(g.feeds) if step["op"] != "Copy"]
    assert [(step["kernel"], step["on_gpu"]) for step in steps] == [("attention", False)]


def draw_mask(random, batch, heads, queries, keys):
    shape = pick(random, 1, batch), pick(random, 1, heads), pick(random, 1, queries), keys
    seen = random.random((*shape[:3], pick(random, keys, keys, max(keys - 3, 1)))) < 0.7
    seen[..., 0, :] &= pick(random, True, False) or shape[2] == 1
    biases = np.where(seen, normal(random, *seen.shape), -np.inf).astype(np.float32)
    return pick(random, seen, biases)


@pytest.mark.parametrize("seed", range(24))
def test_the_standards_attention_in_random_forms(engine, seed):
    random, g = np.random.default_rng(seed), Builder(opset=25)
    batch, key_heads, group = pick(random, 1, 2), pick(random, 1, 2), pick(random, 1, 1, 3)
    queries, keys = pick(random, 1, 1, 5, 30, 70), pick(random, 1, 9, 128, 150)
    depth = [16, 64, 15, 80, 32, 136][seed % 6]
    value_depth = pick(random, depth, depth, 24)
    packed, cache = seed % 2 == 1, pick(random, None, "past", "counts", "presents")

    def heads(count, length, size, pack=packed):
        x = normal(random, batch, count, length, size)
        return g.input(x.transpose(0, 2, 1, 3).reshape(batch, length, -1) if pack else x)

    inputs = [heads(key_heads * group, queries, depth)]
    inputs += [heads(key_heads, keys, size) for size in (depth, value_depth)]
    past = pick(random, 0, 7) if cache == "past" else 0
    mask = draw_mask(random, batch, key_heads * group, queries, past + keys)
    inputs.append(g.input(mask) if seed % 3 else None)
    if cache == "past":
        inputs += [heads(key_heads, past, size, pack=False) for size in (depth, value_depth)]
    if cache == "counts":
        inputs += [None, None, g.input(random.integers(0, keys + 1, batch))]
    attributes = {
        "is_causal": pick(random, 0, 1),
        "left_window_size": pick(random, -1, -1, 20),
        "softcap": pick(random, 0.0, 0.0, 2.0),
        "outputs": 3 if cache in ("past", "presents") else 1,
    }
    if packed:
        attributes |= {"q_num_heads": key_heads * group, "kv_num_heads": key_heads}
    check(engine, g, g.Attention(*inputs, **attributes))


def over_a_cache(g, queries, counts, **attributes):
    """The cache holds NaN beyond each count."""
    random = np.random.default_rng(queries)
    caches = normal(random, 2, len(counts), 1, 1100, 64)
    for item, count in enumerate(counts):
        caches[:, item, :, max(count, 0) :] = np.nan
    operands = map(g.input, [normal(random, len(counts), 2, queries, 64), *caches])
    return g.Attention(
        *operands, None, None, None, g.input(np.array(counts)), is_causal=1, **attributes
    )


@pytest.mark.parametrize(("queries", "window"), [(1, -1), (1, 300), (12, -1)])
def test_a_long_cache_is_read_only_as_far_as_it_is_filled(engine, queries, window):
    g = Builder(opset=25)
    check(engine, g, over_a_cache(g, queries, [1100, 517, 20, 0], left_window_size=window))


@pytest.mark.parametrize("queries", [1, 3, 8])
@pytest.mark.parametrize("hidden_by", ["mask", "causality"])
def test_what_a_hidden_key_holds_does_not_matter(engine, queries, hidden_by):
    random, g = np.random.default_rng(0), Builder(opset=25)
    caches = normal(random, 2, 1, 2, 8, 16)
    caches[..., 5:, :] = np.nan
    operands = [g.input(x) for x in (normal(random, 1, 2, queries, 16), *caches)]
    if hidden_by == "mask":
        check(engine, g, g.Attention(*operands, g.input(np.arange(8)[None] < 5)))
    else:
        check(engine, g, g.Attention(*operands, is_causal=1))


@pytest.mark.parametrize("count", [-1, 1101])
def test_a_count_beyond_the_cache_is_an_error_that_the_next_run_survives(count):
    g = Builder(opset=25)
    session = Session(g.model(over_a_cache(g, 1, [1100])))
    *operands, counts = g.feeds.values()
    expected = session.run([*operands, counts])[0]
    with pytest.raises(Error, match=f"nonpad_kv_seqlen holds {count}, but there are 1100 keys"):
        session.run([*operands, np.array([count])])
    assert session.run([*operands, counts])[0].tobytes() == expected.tobytes()
