"""The log: a line for each failure, which no client can forge, and for which no request waits."""

import datetime
import json
import re
import subprocess

import numpy as np
import pytest
from capi import PROGRAM
from servers import PATIENCE, Server, ids, lookup, publish, serve, tensors, until
from tritonclient.utils import InferenceServerException

pytestmark = [pytest.mark.sanitized, pytest.mark.usefixtures("in_an_empty_folder")]
FORGERY = 'a" status=200\nferrule: 2000-01-01T00:00:00.000Z info \r\x85\u2028\x1b[2J\\'


def fields_of_text(line):
    time, level, rest = re.fullmatch(r"ferrule: (\S+) (info|warning|error) (.*)", line).groups()
    value = r'"(?:[^"\\]|\\.)*"|[\d.]+'
    if not re.fullmatch(rf"request( \w+=({value}))+", rest):
        return {"time": time, "level": level, "message": rest}
    fields = {key: json.loads(text) for key, text in re.findall(rf" (\w+)=({value})", rest)}
    return {"time": time, "level": level, "message": "request"} | fields


@pytest.mark.parametrize(("form", "read"), [("text", fields_of_text), ("json", json.loads)])
def test_each_failure_is_one_line_with_its_id(form, read):
    options = f"--grpc-port 0 --log-format {form}"
    with serve(publish("m.onnx", lookup(1)), options) as server, server.grpc() as client:
        assert server.infer(ids(0, id="fine"))[0] == 200
        assert server.infer(ids(64, id=FORGERY))[0] == 400
        assert server.infer(ids(0, id="lost"), "%0A%E2%80%A8")[0] == 404
        assert server.infer(b"{", headers={"X-Request-Id": "header"})[0] == 400
        with pytest.raises(InferenceServerException):
            client.infer("m", tensors(**{FORGERY: np.int64([0])}), request_id=FORGERY)
        with server.connect() as connection:
            connection.request("GET", "/none")
            given = connection.getresponse().getheader("X-Request-Id")
        lines = [read(line) for line in server.log.splitlines()]
    for line in lines:
        age = datetime.datetime.now(datetime.UTC) - datetime.datetime.fromisoformat(line["time"])
        assert abs(age.total_seconds()) < 3000
    assert [(line["level"], line["message"][:12]) for line in lines[:2]] == [
        ("info", "m: version 1"),
        ("warning", "request"),
    ]
    assert [
        [line.get(key) for key in ("id", "protocol", "model", "status")] for line in lines[1:]
    ] == [
        [FORGERY, "http", "m", 400],
        ["lost", "http", "\n\u2028", 404],
        ["header", "http", "m", 400],
        [FORGERY, "grpc", "m", 400],
        [given, "http", None, 404],
    ]
    assert "Gather" in lines[1]["error"] and lines[1]["version"] == "1" and given


def test_the_access_log_has_every_request():
    with serve(publish("m.onnx", lookup(1)), "--access-log") as server:
        assert server.infer(ids(0, id="fine"))[0] == 200
        line = fields_of_text(server.log.splitlines()[-1])
    assert (line["id"], line["level"], line["route"], line["status"]) == (
        "fine",
        "info",
        "infer",
        200,
    )
    assert line["client"].startswith("127.0.0.1:") and line["seconds"] > 0


def test_a_log_that_is_not_read_holds_up_no_request_and_counts_what_it_drops():
    words = [PROGRAM, "serve", publish("m.onnx", lookup(1)), "--port", "0", "--json"]
    body = ids(0)
    body["inputs"][0]["name"] = "\u2028" * 60
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            server, count = Server(process, None), 2500
            until(lambda: server.answers("/v2/health/ready"))
            with server.connect() as connection:
                assert {server.infer(body, connection=connection)[0] for _ in range(count)} == {400}
            logged = 0
            while not (
                dropped := re.search(
                    rb"(\d+) lines were dropped", line := process.stderr.readline()
                )
            ):
                logged += b" request id=" in line
            assert logged + int(dropped[1]) == count
            process.terminate()
            assert process.wait(PATIENCE) == 0
        finally:
            process.kill()
