"""On many threads each layer is cut into enough pieces, and gives the bits of one thread."""

import numpy as np
import pytest
from capi import ON_GPU
from graphs import Builder, assert_close, run_onnxruntime
from random_layers import normal

pytestmark = pytest.mark.skipif(ON_GPU, reason="these are the CPU's threads")


def dense(rows, depth, columns, activation="Relu"):
    def build(g, random):
        y = g.MatMul(
            g.input(normal(random, rows, depth)), normal(random, depth, columns, scale=0.1)
        )
        y = g.Add(g.Add(y, normal(random, columns)), g.input(normal(random, rows, columns)))
        return getattr(g, activation)(y)

    return build


def conv(channels, side, kernel):
    def build(g, random):
        x = g.input(normal(random, 1, channels, side, side))
        weights = normal(random, channels, channels, kernel, kernel, scale=0.1)
        return g.Relu(g.Conv(x, weights, normal(random, channels), pads=[kernel // 2] * 4))

    return build


def attention(g, random):
    query, keys, values = (g.input(normal(random, 1, 12, 128, 32)) for _ in range(3))
    return g.MatMul(g.Softmax(g.MatMul(query, g.Transpose(keys, perm=[0, 1, 3, 2]))), values)


def pool(op):
    def build(g, random):
        return getattr(g, op)(g.input(normal(random, 1, 24, 160, 150) + 1))

    return build


LAYERS = {
    "a global mean of few channels": pool("GlobalAveragePool"),
    "a global maximum of few channels": pool("GlobalMaxPool"),
    "fewer panels than threads": dense(128, 400, 96),
    "one row": dense(1, 1536, 576),
    "one row with ragged ends": dense(1, 2000, 333, "Tanh"),
    "one wide row": dense(1, 250, 6100),
    "a small image with large weights": conv(256, 14, 3),
    "a pointwise convolution of few pixels": conv(512, 7, 1),
    "fewer heads than threads": attention,
}


@pytest.mark.parametrize("layer", LAYERS)
def test_every_thread_gets_a_piece_and_no_bit_changes(engine, layer):
    g = Builder()
    model = g.model(LAYERS[layer](g, np.random.default_rng(0)))
    alone = engine.session(model, 1).run(g.feeds)[0]
    assert_close(alone, run_onnxruntime(model, g.feeds)[0], engine.tolerance)
    for threads in (3, 16):
        session = engine.session(model, threads)
        assert session.run(g.feeds)[0].tobytes() == alone.tobytes()
        (step,) = (step for step in session.steps(g.feeds) if step["op"] != "Copy")
        assert step["pieces"] >= threads


def test_a_row_has_the_same_bits_alone_as_in_a_batch(engine):
    g = Builder()
    session = engine.session(g.model(dense(3, 2000, 333)(g, np.random.default_rng(0))))
    first = session.run([x[:1] for x in g.feeds.values()])[0]
    assert first.tobytes() == session.run(g.feeds)[0][:1].tobytes()


def test_a_small_model_is_planned_as_for_one_thread(engine):
    g = Builder()
    model = g.model(dense(1, 429, 256)(g, np.random.default_rng(0)))
    sessions = [engine.session(model, threads) for threads in (1, 16)]
    for session in sessions:
        assert {step["pieces"] for step in session.steps(g.feeds)} == {1}
    assert sessions[0].device.memory.host_bytes == sessions[1].device.memory.host_bytes
