"""Sequences as Triton's clients send them: their state, order, version and bounds."""

import queue
import shutil

import numpy as np
import pytest
import tritonclient.http
from servers import PATIENCE, parameters, parse, publish, request, serve, tensors, until

pytestmark = [pytest.mark.sanitized, pytest.mark.usefixtures("in_an_empty_folder")]
FOR_EVER = "max_sequence_idle_microseconds: 18446744073709551615"


def horner(base):
    """The digits so far, as a number, so their order matters. A digit above 9 is an error."""
    return parse(f"""(int64[n, 1] before, int64[n, 1] x) => (int64[n, 1] after, int64[n, 1] y)
        <int64 base = {{{base}}}, int64 prime = {{1000003}},
        int64[10] digits = {{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}}>
        {{ d = Gather(digits, x) m = Mul(before, base) s = Add(m, d)
        after = Mod(s, prime) y = Identity(after) }}""")


def config(inner=FOR_EVER, more=""):
    state = "{input_name: 'before' output_name: 'after' data_type: TYPE_INT64 dims: -1}"
    return f"max_batch_size: 8 sequence_batching {{{inner} state [{state}]}} {more}"


def step(server, id, x, start=False, end=False):
    """The first output, or the status."""
    marks = {"sequence_id": id, "sequence_start": start, "sequence_end": end}
    status, reply = server.infer(request(marks, x=np.int64([[x]]) if np.isscalar(x) else x))
    return reply["outputs"][0]["data"][0] if status == 200 else status


def test_each_sequence_has_its_state_and_a_failed_request_leaves_it():
    publish("m.pbtxt", config())
    with serve(publish("m.onnx", horner(10))) as server:
        metadata = server.ask("/v2/models/m")[1]
        assert [port["name"] for port in metadata["inputs"] + metadata["outputs"]] == ["x", "y"]
        assert [step(server, id, 1, start=True) for id in (7, "seven", 2**64 - 1)] == [1, 1, 1]
        assert [step(server, 7, x) for x in (2, 99, 3)] == [12, 400, 123]
        assert [step(server, 2**64 - 1, x, end=True) for x in (99, 5, 6)] == [400, 15, 400]
        assert [step(server, 7, 99, start=True), step(server, 7, 4)] == [400, 1234]
        assert step(server, 7, 4, start=True) == 4
        assert [step(server, 8, 99, start=True), step(server, 8, 1)] == [400, 400]
        assert [step(server, id, 1, start=True) for id in (0, None, "x" * 129, -1)] == [400] * 4
        with tritonclient.http.InferenceServerClient(server.address) as client:
            x = tensors(tritonclient.http, x=np.int64([[9]]))
            assert client.infer("m", x, sequence_id="seven", sequence_end=True).as_numpy("y") == 19
        assert server.metric("sequences") == 1 and 'sequence="8"' in server.log


def test_a_stream_may_send_many_sequences_without_waiting():
    publish("m.pbtxt", config())
    draws, replies, expected, totals = np.random.default_rng(0), queue.Queue(), [], {}
    with (
        serve(publish("m.onnx", horner(10)), "--grpc-port 0 --workers 3 --queue 8") as server,
        server.grpc() as client,
    ):
        client.start_stream(lambda result, error: replies.put(error or result.as_numpy("y").item()))
        for id, x, ends in zip(
            draws.integers(1, 4, 300),
            draws.integers(0, 10, 300),
            draws.random(300) < 0.1,
            strict=True,
        ):
            marks = {
                "sequence_id": int(id),
                "sequence_start": id not in totals,
                "sequence_end": bool(ends),
            }
            client.async_stream_infer("m", tensors(x=np.int64([[x]])), **marks)
            totals[id] = (totals.get(id, 0) * 10 + x) % 1000003
            expected.append(totals.pop(id) if ends else totals[id])
        assert [replies.get(timeout=PATIENCE) for _ in expected] == expected


def test_a_sequence_finishes_on_the_version_that_it_began_with():
    publish("models/m/config.pbtxt", config())
    publish("models/m/1/model.onnx", horner(10))
    with serve("models") as server:
        assert step(server, 1, 1, start=True) == 1
        publish("models/m/2/model.onnx", horner(100))
        until(lambda: server.ask("/v2/models/m")[1]["versions"] == ["2"])
        assert [step(server, 2, 1, start=True), step(server, 2, 2), step(server, 1, 2)] == [
            1,
            102,
            12,
        ]
        body = request({"sequence_id": 1}, x=np.int64([[3]]))
        assert "began on version 1" in server.ask("/v2/models/m/versions/2/infer", body)[1]["error"]
        assert server.ask("/v2/models/m/versions/1/infer", body)[1]["model_version"] == "1"
        shutil.rmtree("models/m")
        until(lambda: step(server, 3, 1, start=True, end=True) == 503)
        assert step(server, 1, 4, end=True) == 1234


def test_a_version_that_cannot_take_its_own_state_is_kept_out_or_blamed():
    doubling = parse("""(int64[n, 1] before, int64[n, 1] x) => (int64[n, 2] after, int64[n, 1] y)
        { after = Concat<axis = 1>(before, x) y = Identity(x) }""")
    publish("models/m/config.pbtxt", config())
    publish("models/m/1/model.onnx", horner(10))
    with serve("models") as server:
        publish("models/m/2/model.onnx", doubling)
        until(lambda: "does not fit its input" in server.log and server.loads() == [1, 1])
    shutil.rmtree("models/m/1")
    with serve("models") as server:
        assert [step(server, 1, 1, start=True), step(server, 1, 1)] == [1, 500]


def test_working_memory_is_not_kept_past_the_limit_after_a_failed_run_either():
    graph = """(float[1] s, int64[2] x) => (float[1] t, float[1] y)
        <int64[1] a = {0}, int64[1] b = {1}>
        { n = Gather(x, a) i = Gather(x, b) wide = Expand(s, n) sums = CumSum(wide, a)
          y = Gather(sums, i) t = Identity(s) }"""
    publish(
        "m.pbtxt", f"sequence_batching {{{FOR_EVER} state {{input_name: 's' output_name: 't'}}}}"
    )
    with serve(publish("m.onnx", parse(graph)), "--max-sequence-memory 8") as server:
        assert {step(server, id, np.int64([1, 0]), start=True) for id in range(1, 9)} == {0}
        assert {step(server, id, np.int64([1 << 19, 1 << 20])) for id in range(1, 9)} == {400}
        assert server.metric("host_memory_bytes") < 9 << 20


def test_their_number_and_their_idle_time_are_bounded():
    publish("m.onnx", horner(10))
    for options, more in [("--max-sequences 2", ""), ("", parameters(max_sequences=2))]:
        publish("m.pbtxt", config(more=more))
        with serve("m.onnx", options) as server:
            assert [step(server, id, 1, start=True) for id in (1, 2, 3, 2)] == [1, 1, 503, 1]
            assert [step(server, 1, 1, end=True), step(server, 3, 1, start=True)] == [11, 1]
    publish("m.pbtxt", config("max_sequence_idle_microseconds: 50000"))
    with serve("m.onnx") as server:
        assert step(server, 1, 1, start=True) == 1
        until(lambda: server.metric("sequences") == server.metric("sequence_bytes") == 0)
        assert step(server, 1, 1) == 400


def test_caches_grow_up_to_the_memory_for_sequences():
    graph = """(float[t, 1024] past, int64[2] x) => (float[u, 1024] present, float y)
        <float one = {1}> { new = Expand(one, x) present = Concat<axis = 0>(past, new)
        y = ReduceSum<keepdims = 0>(present) }"""
    publish(
        "m.pbtxt",
        f"""sequence_batching {{{FOR_EVER} state {{input_name: "past" output_name: "present"
        dims: [-1, 1024] initial_state {{dims: [0, 1024] zero_data: true}}}}}}
        model_warmup {{inputs {{key: "x" value {{dims: 2 input_data_file: "x"}}}}}}""",
    )
    rows = np.int64([64, 1024])
    publish("warmup/x", rows.tobytes())
    with serve(publish("m.onnx", parse(graph)), "--max-sequence-memory 4") as server:
        assert step(server, 1, rows, start=True) == rows.prod()
        totals = [step(server, 1, rows) for _ in range(20)]
        count = totals.index(413)
        assert count > 3 and totals == [rows.prod() * (i + 2) for i in range(count)] + [413] * (
            20 - count
        )
        assert (
            step(server, 2, rows, start=True) == 503 and server.metric("sequence_bytes") < 12 << 20
        )
        assert step(server, 1, rows, end=True) == rows.prod() * (count + 2)
        assert step(server, 2, rows, start=True) == rows.prod()


def test_a_model_is_told_of_a_request_s_place_and_may_show_its_state():
    graph = """(float[1] x, float[1] start, int32[1] end, bool[1] ready, uint64[1] id, float[2] s)
        => (float[1] a, int32[1] b, bool[1] c, uint64[1] d, float[2] t)
        { a = Identity(start) b = Identity(end) c = Identity(ready)
        d = Identity(id) t = Add(s, x) }"""
    publish(
        "models/m/config.pbtxt",
        f"""sequence_batching {{ {FOR_EVER} oldest {{}}
        control_input [
          {{name: "start"
           control [{{kind: CONTROL_SEQUENCE_START fp32_false_true: [0.5f, -1e1]}}]}},
          {{name: "end" control [{{kind: CONTROL_SEQUENCE_END int32_false_true: [3, 4]}}]}},
          {{name: "ready"
           control [{{kind: CONTROL_SEQUENCE_READY bool_false_true: [false, true]}}]}},
          {{name: "id" control [{{kind: CONTROL_SEQUENCE_CORRID data_type: TYPE_UINT64}}]}}]
        state {{input_name: "s" output_name: "t" initial_state {{dims: 2 data_file: "first"}}}} }}
        output [{{name: "t"}}, {{name: "a"}}, {{name: "b"}}, {{name: "c"}}, {{name: "d"}}]""",
    )
    publish("models/m/initial_state/first", np.float32([10, 20]).tobytes())
    publish("models/m/1/model.onnx", parse(graph))
    with serve("models") as server:

        def outputs(wanted="", **marks):
            body = request({"sequence_id": 2**63 + 1} | marks, x=np.float32([1]))
            reply = server.infer(body | {"outputs": [{"name": name} for name in wanted]})[1]
            return reply.get("error") or [x for output in reply["outputs"] for x in output["data"]]

        assert outputs(sequence_start=True) == [11, 21, -10, 3, True, 2**63 + 1]
        assert outputs("t") == [12, 22]
        assert outputs("bta", sequence_end=True) == [4, 13, 23, 0.5]
        assert "must be a number" in outputs(sequence_id="a", sequence_start=True)
