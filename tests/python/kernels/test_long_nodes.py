"""A run stops in the middle of a node. Each here would take from a second to minutes."""

import threading

import ferrule
import numpy as np
import pytest
from graphs import Builder, assert_close
from one_node import noise


def wide(g, *shape, dtype=np.float32):
    """An input that takes no memory until a kernel wants it dense."""
    return g.input(np.broadcast_to(noise(shape[-1]).astype(dtype), shape))


def boxes(g):
    count = 400_000
    corners = np.arange(count, dtype=np.float32)[None, :, None] * 2 + np.float32([0, 0, 1, 1])
    return g.NonMaxSuppression(g.input(corners), wide(g, 1, 1, count), np.int64([count]), 0.5)


def recurrent(g, dtype):
    weights = [(noise(1, 4 * 512, size) / 30).astype(dtype) for size in (1, 512)]
    return g.LSTM(wide(g, 20_000, 1, 1, dtype=dtype), *weights, hidden_size=512, outputs=2)[1]


LONG = {
    "product": lambda g: g.MatMul(wide(g, 4000, 4000), wide(g, 4000, 4000)),
    "portable product": lambda g: g.MatMul(*(wide(g, 3000, 3000, dtype=np.int64) for _ in "ab")),
    "convolution": lambda g: g.Conv(wide(g, 1, 16, 700, 700), noise(16, 16, 60, 60)),
    "depthwise": lambda g: g.Conv(wide(g, 1, 16, 900, 900), noise(16, 1, 200, 200), group=16),
    "pool": lambda g: g.MaxPool(wide(g, 1, 1, 1500, 1500), kernel_shape=[500, 500], outputs=2)[1],
    "portable pool": lambda g: g.LpPool(wide(g, 1, 1, *[30] * 4), kernel_shape=[15] * 4),
    "attention": lambda g: g.Attention(*(wide(g, 1, 1, 200_000, 16) for _ in "qkv")),
    "recurrent": lambda g: recurrent(g, np.float32),
    "portable recurrent": lambda g: recurrent(g, np.float64),
    "suppression": boxes,
}


def long_model(name, threads):
    g = Builder(23)
    return ferrule.Model(g.model(LONG[name](g)).SerializeToString(), threads=threads), g.feeds


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("name", LONG)
def test_a_deadline_ends_a_node(name, threads):
    """The node is the last, so only a kernel that looks can make the run fail."""
    model, feeds = long_model(name, threads)
    with pytest.raises(ferrule.DeadlineError):
        model.run(feeds, timeout=0.1)


def test_a_cancelled_predictor_gives_the_right_answer_next_time():
    model, feeds = long_model("attention", 2)
    predictor, ended = model.predictor(), threading.Event()

    def keep_cancelling():
        while not ended.wait(0.05):
            predictor.cancel()

    canceller = threading.Thread(target=keep_cancelling)
    canceller.start()
    with pytest.raises(ferrule.CancelledError):
        try:
            predictor.run(feeds)
        finally:
            ended.set()
    canceller.join()
    short = {name: value[:, :, :300] for name, value in feeds.items()}
    (result,) = predictor.run(short).values()
    assert_close(result.numpy(), list(short.values())[2])
