"""The queue, deadlines, slow and lost clients, the token, and stopping."""

import contextlib
import json
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from capi import PROGRAM, ROOT
from servers import (
    ENDLESS,
    IS_SANITIZED,
    PATIENCE,
    counter,
    expander,
    ids,
    lookup,
    post,
    publish,
    serve,
    until,
    value_of,
)

pytestmark = [pytest.mark.sanitized, pytest.mark.usefixtures("in_an_empty_folder")]


def test_a_full_queue_a_deadline_and_a_client_that_has_gone():
    with serve(publish("m.onnx", counter()), "--workers 1 --queue 2") as server:
        soon = {"parameters": {"timeout": 50_000}}
        assert server.infer(ids(ENDLESS, **soon))[0] == 504
        runs = server.metric('runs_total{model="m"}')
        with server.socket(post(ids(ENDLESS))) as running:
            until(lambda: server.metric("busy_workers") == 1)
            assert server.infer(ids(1, **soon))[0] == 504
            port = {"name": "input0", "datatype": "INT64", "shape": [1 << 17]}
            port["parameters"] = {"binary_data_size": 1 << 20}
            head = json.dumps({"inputs": [port], **soon}).encode()
            lengths = {"Inference-Header-Content-Length": len(head)}
            assert server.infer(head + bytes(1 << 20), headers=lengths)[0] == 504
            with server.socket(post(ids(ENDLESS))) as lost, server.socket(post(ids(7))) as patient:
                until(lambda: server.metric("queued_requests") == 2)
                status, reply = server.infer(ids(1))
                assert status == 503 and "queue is full" in reply["error"]
                assert server.ask("/v2/health/ready")[0] == 200
                lost.close()
                until(lambda: server.metric("queued_requests") == 1)
                running.close()
                assert b"200 OK" in patient.recv(100)
        assert server.metric('runs_total{model="m"}') == runs + 2


def test_a_model_that_was_quick_and_turns_slow_holds_up_no_other_request():
    with serve(publish("m.onnx", counter()), "--workers 1") as server:

        def run(count):
            return server.infer(ids(count))[1]["outputs"][0]["data"]

        assert [run(count) for count in [1] * 30 + [20_000] + [1] * 30][30] == [20_000]
        with server.socket(post(ids(ENDLESS))):
            until(lambda: server.metric("busy_workers") == 1)
            assert server.ask("/v2/health/ready")[0] == 200


@pytest.mark.skipif(IS_SANITIZED, reason="a sanitizer has its own clock_gettime")
def test_a_quick_model_starts_again_on_a_worker_after_a_millisecond_or_for_a_long_reply():
    source = ROOT / "tests/support/counted_clock.c"
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", "clock.so"], check=True)
    publish("models/m.onnx", counter())
    publish("models/wide.onnx", expander())
    with serve("models", LD_PRELOAD=os.path.abspath("clock.so")) as server:

        def runs_for(count, model):
            assert all(server.infer(ids(1), model)[0] == 200 for _ in range(20))
            before = server.metric(f'runs_total{{model="{model}"}}')
            assert server.infer(ids(count), model)[0] == 200
            return server.metric(f'runs_total{{model="{model}"}}') - before

        # A trip reads the clock a few times.
        assert [runs_for(trips, "m") for trips in (50, 1200)] == [1, 2]
        assert [runs_for(floats, "wide") for floats in (1000, 10_000)] == [1, 2]


def test_slow_clients_are_cut_off():
    with serve(publish("m.onnx", lookup(1)), "--idle-timeout 0.5") as server:
        for start in (
            b"",
            b"POST /v2/models/m/infer HTTP/1.1\r\nX: ",
            post(ids(0, id="x" * 5000))[:200],
        ):
            with server.socket(start) as connection, contextlib.suppress(ConnectionError):
                connection.settimeout(0.1)
                for _ in range(10 * PATIENCE):
                    connection.sendall(b"x" if start else b"")
                    with contextlib.suppress(TimeoutError):
                        assert connection.recv(1) == b""
                        break
                else:
                    pytest.fail("the connection stayed open")
            until(lambda: server.answers("/v2/models/m/infer", ids(0)))


def test_a_connection_too_many_is_told_so():
    with serve(publish("m.onnx", lookup(1)), "--max-connections 2") as server:
        with server.connect() as first, server.connect() as second:
            until(
                lambda: all(server.infer(ids(0), connection=c)[0] == 200 for c in (first, second))
            )
            assert "2 connections" in server.infer(ids(0))[1]["error"]
            assert server.ask("/v2/health/live")[0] == 200
        until(lambda: value_of(server) == ("1", 1))


def test_sigterm_goes_unready_and_drains():
    with serve(publish("m.onnx", counter())) as server, ThreadPoolExecutor() as pool:
        head, end, body = post(ids(5), more="Expect: 100-continue\r\n").partition(b"\r\n\r\n")
        with server.socket(head + end) as unfinished:
            assert b"100 Continue" in unfinished.recv(100)
            endless = pool.submit(server.infer, ids(ENDLESS))
            until(lambda: server.metric("busy_workers") == 1)
            server.process.terminate()
            until(
                lambda: server.ask("/v2/health/ready")[0] == 503 and server.infer(ids(1))[0] == 503
            )
            assert server.ask("/v2/health/live")[0] == 200
            unfinished.sendall(body)
            assert b"200 OK" in unfinished.recv(100) and not endless.done()
        server.process.terminate()
        assert endless.result()[0] == 503 and server.process.wait() == 0


def test_sigterm_does_not_wait_for_a_reply_that_is_read_slowly():
    floats = 16 << 20
    request = post(ids(floats, parameters={"binary_data_output": True}))
    with serve(publish("m.onnx", expander()), "--idle-timeout 1") as server:

        def begin():
            reader = server.socket()
            with contextlib.suppress(ConnectionError):
                reader.sendall(request)
                if reader.recv(12) == b"HTTP/1.1 200":
                    return reader
            reader.close()

        with until(begin) as reader, contextlib.suppress(ConnectionError):
            server.process.terminate()
            received = 0
            while server.process.poll() is None:
                received += len(reader.recv(64 << 10))
                assert received < 3 * floats
                time.sleep(0.02)
        assert server.process.wait(PATIENCE) == 0


@pytest.mark.parametrize("source", ["file", "environment"])
def test_a_token_guards_all_but_health(source):
    Path("token").write_bytes("s3cret\r\n".encode("utf-8-sig"))
    options = {"options": "--token-file token"} if source == "file" else {"FERRULE_TOKEN": "s3cret"}
    with serve(publish("m.onnx", lookup(1)), **options) as server:
        assert server.url.startswith("http://127.0.0.1:")
        for given in ("", "Bearer ", "Bearer s3cre", "Bearer s3crets3cret", "Basic s3cret"):
            assert server.infer(ids(0), headers={"Authorization": given})[0] == 401
        assert [server.ask(path)[0] for path in ("/metrics", "/v2", "/none")] == [401] * 3
        assert server.infer(ids(0), headers={"Authorization": "bearer s3cret"})[0] == 200
        assert "s3cret" not in server.log


def test_what_cannot_start_says_why():
    def failure(*words, **environment):
        result = subprocess.run(
            [PROGRAM, "serve", "--port", "0", *words],
            capture_output=True,
            text=True,
            env=os.environ | environment,
            timeout=PATIENCE,
        )
        assert result.returncode == 1, result.stderr
        return result.stderr

    assert "No such file" in failure("missing")
    assert "is empty" in failure(publish("empty.onnx", b""))
    with serve(publish("m.onnx", lookup(1))) as server:
        assert "already in use" in failure("m.onnx", "--port", str(server.port))
    assert "one token" in failure("m.onnx", FERRULE_TOKEN="")


def test_a_second_signal_cuts_off_a_client_that_is_still_sending():
    with serve(publish("m.onnx", lookup(1))) as server:
        head = b"POST /v2/models/m/infer HTTP/1.1\r\nHost: x\r\nContent-Length: 99\r\n"
        with server.socket(head + b"Expect: 100-continue\r\n\r\n") as client:
            assert b"100" in client.recv(99)
            server.process.terminate()
            until(lambda: "draining" in server.log)
            server.process.terminate()
            assert server.process.wait(PATIENCE) == 0


def test_bodies_sent_to_health_take_no_room_from_requests():
    head = b"GET /v2/health/live HTTP/1.1\r\nHost: x\r\nContent-Length: 1048576\r\n\r\n"
    with serve(publish("m.onnx", lookup(1)), "--max-body 1") as server:
        clients = [server.socket(head + bytes(1048575)) for _ in range(20)]
        assert server.infer(ids(0))[0] == 200
        for client in clients:
            with client:
                client.sendall(b"!")
                assert b" 200 " in client.recv(99)
