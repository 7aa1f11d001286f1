"""gRPC, by Triton's client and by bare messages. It must behave as HTTP does."""

import contextlib
import queue
import random
import socket
import struct
import threading

import grpc
import numpy as np
import pytest
from onnx import TensorProto, helper
from servers import (
    CHANNEL,
    ENDLESS,
    PATIENCE,
    counter,
    echo,
    expander,
    ids,
    lookup,
    publish,
    serve,
    tensors,
    until,
)
from tritonclient.grpc import service_pb2
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

pytestmark = [pytest.mark.sanitized, pytest.mark.usefixtures("in_an_empty_folder")]
SERVICE = "/inference.GRPCInferenceService/"
FIELDS = {"BOOL": "bool", "FLOAT": "fp32", "DOUBLE": "fp64", "STRING": "bytes", "FLOAT16": None}
FIELDS |= {
    f"{u}INT{bits}": f"{u.lower()}int" + "64" * (bits == 64)
    for u in ("", "U")
    for bits in (8, 16, 32, 64)
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    publish(folder / "m.onnx", lookup(5))
    publish(folder / "slow.onnx", counter())
    for name in FIELDS:
        publish(folder / name / "3/model.onnx", echo(name))
    with serve(folder, "--grpc-port 0 --max-body 8 --workers 2") as running:
        yield running


@pytest.fixture
def client(server):
    with server.grpc() as own:
        yield own


@pytest.fixture
def channel(server):
    with grpc.insecure_channel(server.grpc_address, CHANNEL) as own:
        yield own


def message(model="m", name="input0", datatype="INT64", shape=(1,), raw=(), **contents):
    tensor = {"name": name, "datatype": datatype, "shape": shape}
    tensor["contents"] = {f"{field}_contents": data for field, data in contents.items()} or None
    return service_pb2.ModelInferRequest(
        model_name=model, inputs=[tensor], raw_input_contents=raw
    ).SerializeToString()


def failure(call, *arguments, **options):
    with pytest.raises((grpc.RpcError, InferenceServerException)) as caught:
        list(call(*arguments, **options))
    if isinstance(error := caught.value, grpc.RpcError):
        return error.code().name, error.details()
    return error.status().removeprefix("StatusCode."), error.message()


def test_tritons_client_reads_health_metadata_and_statistics(server, client, channel):
    assert client.is_server_live() and client.is_server_ready()
    assert [client.is_model_ready(*each) for each in [("FLOAT", "3"), ("FLOAT", "2"), ("é",)]] == [
        True,
        False,
        False,
    ]
    assert channel.unary_unary("/grpc.health.v1.Health/Check")(b"") == b"\x08\x01"
    assert client.get_server_metadata(as_json=True) == server.ask("/v2")[1]
    metadata = client.get_model_metadata("m")
    assert metadata.versions == ["1"] and metadata.inputs[0].shape == [-1]
    assert [(row.name, row.state) for row in client.get_model_repository_index().models] == list(
        server.states().items()
    )
    before = client.get_inference_statistics("m", "1").model_stats[0]
    client.infer("m", tensors(input0=np.int64([0])))
    assert failure(client.infer, "m", tensors(input0=np.int64([64])))[0] == "INVALID_ARGUMENT"
    after = {each.name: each for each in client.get_inference_statistics().model_stats}["m"]
    assert (
        after.inference_count == after.inference_stats.success.count == before.inference_count + 1
    )
    assert after.inference_stats.fail.count == before.inference_stats.fail.count + 1
    assert after.inference_stats.compute_infer.ns > before.inference_stats.compute_infer.ns
    assert failure(client.get_model_metadata, "100% é\n") == (
        "NOT_FOUND",
        'there is no model "100% é\n". The repository\'s index lists them',
    )
    assert failure(client.unload_model, "m")[0] == "PERMISSION_DENIED"
    assert failure(client.get_system_shared_memory_status)[0] == "UNIMPLEMENTED"


@pytest.mark.parametrize("name", FIELDS)
def test_every_type_comes_back_from_raw_and_from_typed_contents(client, channel, name):
    dtype = helper.tensor_dtype_to_np_dtype(getattr(TensorProto, name))
    ends = {"b": [True, False], "O": [b"", b"\xff\0a"], "f": [-np.inf, 0.1]}.get(dtype.kind)
    array = np.array([ends or [np.iinfo(dtype).min, np.iinfo(dtype).max]] * 3, dtype)
    result = client.infer(name, tensors(**{name: array}), request_id="é")
    np.testing.assert_array_equal(result.as_numpy(f"out_{name}"), array, strict=True)
    reply = result.get_response()
    assert (reply.model_name, reply.model_version, reply.id) == (name, "3", "é")
    if FIELDS[name]:
        typed = message(
            name,
            name,
            np_to_triton_dtype(dtype),
            array.shape,
            **{FIELDS[name]: array.ravel().tolist()},
        )
        other = service_pb2.ModelInferResponse.FromString(
            channel.unary_unary(SERVICE + "ModelInfer")(typed)
        )
        assert (other.outputs, other.raw_output_contents) == (
            reply.outputs,
            reply.raw_output_contents,
        )


@pytest.mark.parametrize("algorithm", [None, "gzip", "deflate"])
def test_large_and_compressed_messages_pass_and_the_limit_is_on_what_they_hold(client, algorithm):
    for count in (0, 1000, 1 << 20):
        array = np.arange(count, dtype=np.int32) // 100
        result = client.infer("INT32", tensors(INT32=array), compression_algorithm=algorithm)
        np.testing.assert_array_equal(result.as_numpy("out_INT32"), array)
    large = tensors(INT32=np.zeros(3 << 20, np.int32))
    status, words = failure(client.infer, "INT32", large, compression_algorithm=algorithm)
    assert status == "RESOURCE_EXHAUSTED" and "8 MiB (--max-body)" in words


BAD_MESSAGES = [
    (b"\xff" * 20, "a number has no end"),
    (message(int64=[0])[:-1], "ends within a field"),
    (b"\x0b", "no known type"),
    (b"\x08\x01", "a name must be text"),
    (b"\x0a\x01m" + b"\x78\x00" * 300_000, "fields"),
    (b"\x0a\x01m\x1a\x01\xff", "must be UTF-8"),
    (b"\x0a\x01m", '"input0" is missing'),
    (message(name="x"), 'no input "x"'),
    (message(datatype="FP32"), 'must be "INT64"'),
    (message(shape=[-1]), "whole numbers"),
    (message(shape=[1] * 13), "axes"),
    (message(shape=[2**62, 8]), "too large"),
    (message(shape=[2**40], int64=[1]), "but its contents have 1"),
    (message(int64=[1, 2]), "but its contents have 2"),
    (message(fp32=[1]), "not in the field for INT64"),
    (message(raw=[bytes(7)]), "binary data have 7 bytes"),
    (message(raw=[bytes(8)] * 2), "one entry for each input"),
    (message(raw=[bytes(8)], int64=[1]), "both contents and raw"),
    (message("INT8", "INT8", "INT8", int=[128]), "not a value of INT8"),
    (message("UINT16", "UINT16", "UINT16", uint=[1 << 16]), "not a value of UINT16"),
    (message("FLOAT16", "FLOAT16", "FP16", fp32=[1]), "needs raw_input_contents"),
]


def test_a_bad_message_is_told_why_and_the_next_works(channel):
    infer = channel.unary_unary(SERVICE + "ModelInfer")
    for data, words in BAD_MESSAGES:
        status, details = failure(infer, data)
        assert status == "INVALID_ARGUMENT" and words in details
        assert infer(message(int64=[1]))
    many = channel.stream_stream(SERVICE + "ModelInfer")
    for count, words in [(0, "ends before its message"), (2, "takes one message")]:
        assert words in failure(many, iter([message(int64=[1])] * count))[1]


def test_a_stream_answers_in_order_and_goes_on_after_a_request_fails(client, channel):
    replies, digits = queue.Queue(), [i % 70 for i in range(1000)]
    client.start_stream(lambda result, error: replies.put(error or result))
    for number, digit in enumerate(digits):
        client.async_stream_infer(
            "m", tensors(input0=np.int64([digit] * 300)), request_id=str(number)
        )
    for number, digit in enumerate(digits):
        reply = replies.get(timeout=PATIENCE)
        if digit < 64:
            assert reply.get_response().id == str(number)
            assert reply.get_response().parameters["triton_final_response"].bool_param
        else:
            assert "Gather" in reply.message()
    client.stop_stream()
    assert replies.empty()
    stream = channel.stream_stream(SERVICE + "ModelStreamInfer")
    assert list(stream(iter([]))) == []
    for last, status in [(b"\xff", "INVALID_ARGUMENT"), (bytes(9 << 20), "RESOURCE_EXHAUSTED")]:
        call = stream(iter([message(int64=[1]), last]))
        assert next(call) and failure(lambda call=call: call)[0] == status


def test_a_deadline_a_cancellation_and_a_closed_channel_each_end_the_run(server, client):
    endless = tensors(input0=np.int64([ENDLESS]))
    status, words = failure(client.infer, "slow", endless, timeout=30_000)
    assert status == "DEADLINE_EXCEEDED" and "0.03 seconds" in words
    assert failure(client.infer, "slow", endless, client_timeout=0.03)[0] == "DEADLINE_EXCEEDED"
    until(lambda: server.metric("busy_workers") == 0)
    with grpc.insecure_channel(server.grpc_address, CHANNEL) as own:
        calls = [
            own.unary_unary(SERVICE + "ModelInfer").future(message("slow", int64=[ENDLESS]))
            for _ in range(3)
        ]
        until(lambda: server.metric("busy_workers") == 2 and server.metric("queued_requests") == 1)
        calls[0].cancel()
        until(lambda: server.metric("queued_requests") == 0)
    until(lambda: server.metric("busy_workers") == 0)


def test_the_token_the_repository_and_the_limit_on_connections():
    publish("models/m.onnx", lookup(1))
    token = {"headers": {"authorization": "Bearer s3cret"}}
    options = "--grpc-port 0 --allow-load --max-connections 1"
    with (
        serve("models", options, FERRULE_TOKEN="s3cret") as server,
        contextlib.ExitStack() as stack,
    ):

        def admitted():
            stack.close()
            client = stack.enter_context(server.grpc())
            with contextlib.suppress(InferenceServerException):
                return client.get_server_metadata(**token) and client

        client = until(admitted)
        assert client.is_server_ready()
        for headers in ({}, {"authorization": "Bearer s3cre"}):
            assert failure(client.is_model_ready, "m", headers=headers)[0] == "UNAUTHENTICATED"
        errors = queue.Queue()
        client.start_stream(lambda result, error: errors.put(error))
        assert "Bearer TOKEN" in errors.get(timeout=PATIENCE).message()
        client.unload_model("m", **token)
        assert not client.is_model_ready("m", **token)
        assert failure(client.load_model, "m", config="{}", **token)[0] == "INVALID_ARGUMENT"
        client.load_model("m", **token)
        assert client.get_model_metadata("m", **token).versions == ["2"]
        assert server.infer(ids(0), **token)[0] == 503
        with server.grpc() as surplus:
            assert surplus.is_server_live()
            assert "--max-connections" in failure(surplus.get_server_metadata, **token)[1]


def test_sigterm_finishes_what_has_begun_and_ends_idle_streams():
    publish("models/m.onnx", counter())
    publish("models/wide.onnx", expander())
    with (
        serve("models", "--grpc-port 0 --workers 2") as server,
        grpc.insecure_channel(server.grpc_address, CHANNEL) as channel,
    ):
        inbox = queue.Queue()
        inbox.put(message(int64=[1]))
        idle = channel.stream_stream(SERVICE + "ModelStreamInfer")(iter(inbox.get, None))
        assert next(idle)
        # A reply is more than flow control lets through before it is read. Each has a stream of its
        # own, since a stream with an unread reply takes no further request.
        wide = message("wide", int64=[1 << 22])
        unread = [channel.stream_stream(SERVICE + "ModelStreamInfer")(iter([wide])) for _ in "ab"]
        endless = channel.unary_unary(SERVICE + "ModelInfer").future(message(int64=[ENDLESS]))
        until(
            lambda: (
                server.metric('requests_total{model="wide",code="200"}') == 2
                and server.metric("busy_workers") == 1
            )
        )
        server.process.terminate()
        assert failure(lambda: idle) == ("UNAVAILABLE", "the server is shutting down")
        inbox.put(None)
        with server.grpc() as late:
            assert late.is_server_live() and not late.is_server_ready()
            assert failure(late.get_server_metadata)[0] == "UNAVAILABLE"
        assert [len(reply) >> 20 for stream in unread for reply in stream] == [16] * 2
        assert not endless.done()
        server.process.terminate()
        assert failure(endless.result)[0] == "UNAVAILABLE" and server.process.wait(PATIENCE) == 0


def test_a_stream_that_is_not_read_holds_few_replies():
    with (
        serve(publish("m.onnx", expander()), "--grpc-port 0 --max-buffered 20") as server,
        grpc.insecure_channel(server.grpc_address, CHANNEL) as channel,
    ):
        unread = channel.stream_stream(SERVICE + "ModelStreamInfer")(
            iter([message(int64=[1 << 20])] * 20)
        )
        until(lambda: server.metric('requests_total{model="m",code="200"}') >= 2)
        assert server.infer(ids(1 << 20, parameters={"binary_data_output": True}))[0] == 200
        assert [len(reply) >> 20 for reply in unread] == [4] * 20


def frame(kind, flags, stream, payload=b""):
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + payload


def opening(stream, method="ModelInfer", **more):
    headers = {":method": "POST", ":scheme": "http", ":authority": "a", ":path": SERVICE + method}
    headers |= {"content-type": "application/grpc"} | {
        k.replace("_", "-"): v for k, v in more.items()
    }
    block = b"".join(
        bytes([0, len(k)]) + k.encode() + bytes([len(v)]) + v.encode() for k, v in headers.items()
    )
    return frame(1, 4, stream, block)


PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(4, 0, 0)


def converse(server, data, closes):
    """All that comes back, until the server closes the connection."""
    host, port = server.grpc_address.split(":")
    received = b""
    with (
        socket.create_connection((host, port), PATIENCE) as connection,
        contextlib.suppress(ConnectionError),
    ):
        connection.sendall(data)
        if closes:
            connection.shutdown(socket.SHUT_WR)
        while piece := connection.recv(1 << 16):
            received += piece
    return received


def test_idle_and_slow_clients_are_cut_off_and_a_channel_comes_back():
    with (
        serve(publish("m.onnx", lookup(1)), "--grpc-port 0 --idle-timeout 0.3") as server,
        server.grpc() as client,
    ):
        until(client.is_server_live)
        half = PREFACE + opening(1) + frame(0, 0, 1, struct.pack(">BI", 0, 100))
        threads = [
            threading.Thread(target=converse, args=(server, data, False)) for data in (b"", PREFACE)
        ]
        for thread in threads:
            thread.start()
        until(lambda: frame(3, 0, 1, struct.pack(">I", 8)) in converse(server, half, False))
        for thread in threads:
            thread.join()
        assert "came too slowly" in server.log and client.is_server_live()


def test_no_order_of_frames_harms_the_server(server, client):
    draws, good = random.Random(0), message(int64=[1])
    bodies = [good, message("slow", int64=[ENDLESS]), good[:-2], b"", b"\x1f\x8b\x08"]
    for _ in range(150):
        data = PREFACE
        for stream in range(1, 8, 2):
            method = draws.choice(["ModelInfer", "ModelStreamInfer", "ModelConfig", "None"])
            more = draws.choice(
                [{}, {}, {"grpc_encoding": "gzip"}, {"grpc_encoding": "x"}, {"grpc_timeout": "1n"}]
            )
            data += opening(stream, method, **more)
            sent = draws.choices(bodies, [9, 1, 1, 1, 1], k=draws.choice([0, 1, 1, 2, 50]))
            body = b"".join(
                struct.pack(">BI", draws.random() < 0.02, len(each)) + each for each in sent
            )
            cut = draws.randint(0, len(body))
            data += frame(0, 0, stream, body[:cut])
            data += draws.choice(
                [
                    frame(0, 1, stream, body[cut:]),
                    frame(0, 1, stream),
                    frame(3, 0, stream, bytes(4)),
                    b"",
                ]
            )
        converse(server, data + draws.randbytes(draws.choice([0, 0, 20])), True)
    converse(server, b"GET / HTTP/1.1\r\nHost: a\r\n\r\n", True)
    until(lambda: server.metric("busy_workers") == server.metric("queued_requests") == 0)
    assert client.infer("m", tensors(input0=np.int64([0])))
