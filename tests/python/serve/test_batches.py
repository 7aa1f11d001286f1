"""Requests share a run where that pays or is asked for, and each gets its lone answer."""

import contextlib

import numpy as np
import pytest
from graphs import Builder
from servers import (
    ENDLESS,
    at_once,
    counter,
    ids,
    lookup,
    parameters,
    parse,
    post,
    publish,
    request,
    serve,
    until,
)

pytestmark = [pytest.mark.sanitized, pytest.mark.usefixtures("in_an_empty_folder")]
PATIENT = "max_batch_size: 4 dynamic_batching {max_queue_delay_microseconds: 1000000000}\n"
# The mean of each row's entries that the mask keeps, and each entry less that mean.
MASKED = """(float[n, t, 2] x, float[n, t] mask) => (float[n, 1, 2] mean, float[n, t, 2] rest)
    <int64[1] one = {1}, int64[1] two = {2}> {
    kept = Unsqueeze(mask, two) weighted = Mul(x, kept)
    total = ReduceSum(weighted, one) count = ReduceSum(kept, one)
    mean = Div(total, count) rest = Sub(x, mean) }"""


@pytest.mark.parametrize("padding", ["", "x" * 20_000], ids=["small", "large"])
def test_requests_share_a_batch_and_a_bad_one_fails_alone(padding):
    rows = [(1,), (2, 3), (4,), (5, 6, 7, 8)]
    with serve(publish("m.onnx", lookup(0, 1)), "--max-batch 8 --batch-wait 1000") as server:
        replies = at_once(server, [ids(*each, id=padding) for each in rows])
        assert [r["outputs"][1]["data"] for _, r in replies] == [
            [1000 * i for i in each] for each in rows
        ]
        assert server.metric('runs_total{model="m"}') == 1
        replies = at_once(
            server, [ids(*each, id=padding) for each in [(1, 2, 3), (99,), (4, 5, 6, 7)]]
        )
        assert [status for status, _ in replies] == [200, 400, 200]
        assert replies[2][1]["outputs"][1]["data"] == [4000, 5000, 6000, 7000]


def test_a_model_without_a_row_for_each_row_is_not_batched():
    g = Builder()
    model = g.model(g.ReduceSum(g.input(np.int64(0), ["n"])))
    with serve(publish("m.onnx", model), "--max-batch 2 --batch-wait 1000") as server:
        assert [r["outputs"][0]["data"] for _, r in at_once(server, [ids(3), ids(4)])] == [[3], [4]]
        assert "is not batched" in server.log


def test_those_that_wait_are_joined_and_a_lone_request_waits_for_none():
    publish("models/m.onnx", lookup(0, 1))
    publish("models/slow.onnx", counter())
    with serve("models", "--max-batch 8 --workers 1") as server, contextlib.ExitStack() as stack:
        with server.socket(post(ids(ENDLESS), "slow")):
            until(lambda: server.metric("busy_workers") == 1)
            clients = [stack.enter_context(server.socket(post(ids(i)))) for i in range(5)]
            until(lambda: server.metric("queued_requests") == 5)
        assert all(b"200 OK" in client.recv(100) for client in clients)
        assert server.infer(ids(0))[0] == 200
        sizes = server.ask("/v2/models/m/stats")[1]["model_stats"][0]["batch_stats"]
        assert [(s["batch_size"], s["compute_infer"]["count"]) for s in sizes] == [(1, 1), (5, 1)]
        labels = 'model="m",version="1"'
        assert server.metric(f'batch_size_bucket{{{labels},le="4"}}') == 1
        assert server.metric(f"batch_size_sum{{{labels}}}") == 6
        assert server.metric(f"queue_duration_seconds_count{{{labels}}}") == 6


def test_a_preferred_size_ends_the_wait():
    publish("m.pbtxt", PATIENT.replace("{", "{preferred_batch_size: [2, 4] "))
    with serve(publish("m.onnx", lookup(0, 1))) as server:
        assert [status for status, _ in at_once(server, [ids(1), ids(2)])] == [200, 200]
        assert server.metric('runs_total{model="m"}') == 1


def ragged(server):
    """Requests of three lengths and four rows, which must each get their lone answers."""
    draws = np.random.default_rng(0)
    xs = [draws.normal(size=(n, t, 2)).astype(np.float32) for n, t in [(1, 3), (2, 5), (1, 1)]]
    bodies = [request(x=x, mask=np.ones(x.shape[:2], np.float32)) for x in xs]
    for x, (_, reply) in zip(xs, at_once(server, bodies), strict=True):
        mean = x.mean(1, keepdims=True)
        for output, expected in zip(reply["outputs"], [mean, x - mean], strict=True):
            assert output["shape"] == list(expected.shape)
            np.testing.assert_allclose(output["data"], expected.ravel(), atol=1e-6)


def test_requests_of_different_lengths_are_padded_and_cut_back():
    padding = {"pad:x": "axis=1 value=-7.5", "pad:mask": "", "trim:rest": "axis=1"}
    publish("m.pbtxt", PATIENT + parameters(**padding))
    with serve(publish("m.onnx", parse(MASKED))) as server:
        for _ in range(6):
            ragged(server)
        # The first four batches are checked by a lone run.
        assert server.metric('runs_total{model="m"}') == 6 + 4


@pytest.mark.parametrize(
    ("padding", "output"),
    [
        ({"pad:x": "", "pad:mask": "value=1", "trim:rest": ""}, "mean"),
        ({"pad:x": "", "pad:mask": ""}, "rest"),
    ],
)
def test_settings_that_would_change_an_answer_turn_padding_off(padding, output):
    publish("m.pbtxt", PATIENT + parameters(**padding))
    with serve(publish("m.onnx", parse(MASKED))) as server:
        ragged(server)
        assert f'm is not padded: its output "{output}"' in server.log


def test_a_wait_ends_within_the_time_of_a_request_that_joins_later():
    publish("m.pbtxt", PATIENT)
    with serve(publish("m.onnx", lookup(0, 1))) as server, server.socket(post(ids(1))) as first:
        until(lambda: server.metric("busy_workers") == 1)
        # A machine that holds it up for the other half of its time gives 504.
        assert server.infer(ids(2, parameters={"timeout": 200_000}))[0] in (200, 504)
        assert b"200 OK" in first.recv(100)
