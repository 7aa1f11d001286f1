"""What clients make the server hold is counted, limited and given back."""

import contextlib
import json
import resource

import numpy as np
import onnx
import pytest
from graphs import Builder
from servers import (
    IS_SANITIZED,
    count_to,
    expander,
    ids,
    lookup,
    parameters,
    post,
    publish,
    serve,
    until,
)

pytestmark = [pytest.mark.sanitized, pytest.mark.usefixtures("in_an_empty_folder")]
MIB = 1 << 20
BINARY = {"parameters": {"binary_data_output": True}}


def is_out_of_memory(answer, statuses=(503,)):
    return answer[0] in statuses and "out of memory" in answer[1]["error"]


def largest():
    g = Builder()
    return g.model(g.ReduceMax(g.input(np.int64(0), ["n", 1])))


def column(rows, row=b"[1]"):
    port = {"name": "input0", "datatype": "INT64", "shape": [rows, 1], "data": "@"}
    data = b"[" + (row + b",") * (rows - 1) + row + b"]"
    return json.dumps({"inputs": [port]}).encode().replace(b'"@"', data)


def test_unread_replies_fill_their_limit_and_small_requests_go_on():
    large = ids(4 * MIB, **BINARY)
    with serve(publish("m.onnx", expander()), "--max-buffered 40") as server:
        with contextlib.ExitStack() as readers:
            for _ in range(2):
                assert b"200" in readers.enter_context(server.socket(post(large))).recv(12)
            assert 32 * MIB < server.metric("buffered_bytes") < 33 * MIB
            for body in (large, ids(4 * MIB)):
                answer = server.infer(body)
                assert is_out_of_memory(answer) and "40 MiB in all (--max-buffered)" in str(answer)
            assert server.infer(ids(3))[1]["outputs"][0]["data"] == [1, 1, 1]
        until(lambda: server.metric("buffered_bytes") == 0)
        assert server.infer(large)[0] == 200


def test_json_takes_little_more_than_its_text_and_its_tensor_and_gives_it_back():
    with serve(publish("m.onnx", largest()), "--max-buffered 16") as server:
        before = server.memory("VmRSS")
        assert server.infer(column(MIB))[1]["outputs"][0]["data"] == [1]
        assert server.infer(column(MIB, b"[]"))[0] == 400
        assert is_out_of_memory(server.infer(column(2 * MIB, b"1")), [413])
        until(lambda: server.metric("buffered_bytes") == 0)
        if not IS_SANITIZED:
            assert server.memory("VmHWM") < before + 64 * MIB
            until(lambda: server.memory("VmRSS") < before + 6 * MIB)


def test_a_request_is_refused_wherever_its_memory_runs_out():
    with serve(publish("m.onnx", lookup(1)), "--max-buffered 1") as server:
        for length in np.geomspace(20_000, 2 * MIB, 30, dtype=int):
            answer = server.infer(ids(0, id="x" * length))
            assert is_out_of_memory(answer, [413, 503]) or len(answer[1]["id"]) == length
            assert answer[0] == 200 or length > 50_000
            until(lambda: server.metric("buffered_bytes") == 0)
        assert is_out_of_memory(answer, [413, 503])


@pytest.mark.skipif(IS_SANITIZED, reason="a sanitizer ends a process whose addresses run out")
def test_a_request_gets_503_when_the_system_has_no_memory_to_parse_it():
    long_id = column(1)[:-1] + b', "id": "' + b"x" * (15 * MIB) + b'"}'
    with serve(publish("m.onnx", largest()), "--threads 1") as server:
        assert server.infer(column(10_000))[0] == 200
        size, pid = server.memory("VmSize"), server.process.pid
        _, hard = resource.prlimit(pid, resource.RLIMIT_AS)
        statuses = set()
        for room in (10, 45, 80):
            resource.prlimit(pid, resource.RLIMIT_AS, (size + room * MIB, hard))
            for answer in map(server.infer, (long_id, column(3 * MIB))):
                assert answer[0] == 200 or is_out_of_memory(answer)
                statuses.add(answer[0])
        assert 503 in statuses and server.infer(column(1))[0] == 200


def holder():
    """It holds as many floats as its first input says, for as many trips as its second."""
    g = Builder()
    size, trips = g.input(np.int64(0), [1]), g.input(np.int64(0), [1])
    held = g.Expand(g.Cast(size, to=onnx.TensorProto.FLOAT), size)
    return g.model(g.ReduceMax(g.Add(held, count_to(g, g.Squeeze(trips)))))


def hold(mebibytes, trips=1):
    body = ids(mebibytes << 18)
    body["inputs"].append(ids(trips)["inputs"][0] | {"name": "input1"})
    return body


def test_a_request_that_can_never_fit_gets_413_and_one_that_fits_later_503():
    publish("models/m.onnx", holder())
    publish("models/small.onnx", holder())
    publish("models/small.pbtxt", parameters(memory_limit_mib=8))
    with serve("models", "--memory-limit 32 --workers 2") as server:
        assert server.infer(hold(2), "small")[0] == server.infer(hold(12))[0] == 200
        status, reply = server.infer(hold(12), "small")
        assert status == 413 and "the model's memory limit" in reply["error"]
        with server.socket(post(hold(31, 2**60))):
            until(lambda: server.metric("host_memory_bytes") > 31 * MIB)
            assert [server.infer(hold(size))[0] for size in (2, 40)] == [503, 413]
            status, reply = server.infer(hold(2), "small")
            assert status == 503 and "the device's memory limit" in reply["error"]
        until(lambda: server.infer(hold(2), "small")[0] == 200)


@pytest.mark.skipif(IS_SANITIZED, reason="a sanitizer ends a process whose addresses run out")
def test_a_request_for_more_than_the_machine_has_gets_413():
    with serve(publish("m.onnx", expander())) as server:
        # A system that promises any amount would otherwise let it fill the machine.
        resource.prlimit(server.process.pid, resource.RLIMIT_AS, (1 << 38, 1 << 38))
        assert server.infer(ids(1 << 40))[0] == 413
