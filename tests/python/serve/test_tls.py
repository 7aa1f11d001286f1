"""TLS on both ports, clients' certificates, and renewal."""

import os
import ssl
import subprocess

import numpy as np
import pytest
from capi import PROGRAM
from servers import (
    PATIENCE,
    certify,
    expander,
    ids,
    lookup,
    publish,
    serve,
    tensors,
    tls_options,
    until,
)
from tritonclient.utils import InferenceServerException

pytestmark = [pytest.mark.sanitized, pytest.mark.usefixtures("in_an_empty_folder")]


def admits(server):
    """Whether each port answers a new connection."""
    answers = []
    with server.grpc() as client:
        for ask in (lambda: server.ask("/v2/health/live")[0] == 200, client.is_server_live):
            try:
                answers.append(ask())
            except (ssl.SSLError, ConnectionError, InferenceServerException):
                answers.append(False)
    return answers


def test_both_ports_carry_large_replies_and_refuse_plain_text():
    with serve(publish("m.onnx", expander()), f"--grpc-port 0 {tls_options()}") as server:
        count = 3 << 20
        assert len(server.infer(ids(count, parameters={"binary_data_output": True}))[1]) > 4 * count
        with server.grpc() as client:
            reply = client.infer("m", tensors(input0=np.int64([count]))).get_response()
            assert reply.raw_output_contents == [np.ones(count, np.float32).tobytes()]
        server.has_tls = False
        with server.socket(b"GET /v2 HTTP/1.1\r\n\r\n") as plain, server.grpc() as client:
            with pytest.raises(InferenceServerException):
                client.is_server_live()
            assert not plain.recv(100).startswith(b"HTTP")


def test_a_client_needs_a_certificate_from_the_authorities_of_the_moment():
    options = f"--grpc-port 0 {tls_options()} --tls-client-ca clients.pem"
    for name, issuer in [
        ("clients", None),
        ("others", None),
        ("client", "clients"),
        ("stranger", "others"),
    ]:
        certify(name, issuer)
    with serve(publish("m.onnx", lookup(1)), options) as server:
        for server.identity, expected in [("client", True), ("stranger", False), (None, False)]:
            assert admits(server) == [expected] * 2
        os.replace("others.pem", "clients.pem")
        until(lambda: "is renewed" in server.log)
        for server.identity, expected in [("client", False), ("stranger", True)]:
            assert admits(server) == [expected] * 2


def test_a_renewed_certificate_serves_new_connections_and_half_of_one_does_not():
    with (
        serve(publish("m.onnx", lookup(1)), f"--grpc-port 0 {tls_options()}") as server,
        server.connect() as connection,
        server.grpc() as client,
    ):
        assert server.infer(ids(0), connection=connection)[0] == 200 and client.is_server_live()
        certify("next_ca")
        certify("next", "next_ca")
        os.replace("next.pem", "server.pem")
        until(lambda: "The old certificate stays in force" in server.log)
        assert admits(server) == [True, True]
        os.replace("next.key", "server.key")
        until(lambda: "is renewed" in server.log)
        assert admits(server) == [False, False]
        server.authority = "next_ca.pem"
        assert admits(server) == [True, True]
        assert server.infer(ids(0), connection=connection)[0] == 200 and client.is_server_live()


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ("--tls-cert server.pem", 2, "needs both"),
        ("--tls-client-ca ca.pem", 2, "needs both"),
        ("--tls-cert none.pem --tls-key server.key", 1, "none.pem: No such file"),
        ("--tls-cert server.pem --tls-key ca.key", 1, "do not match"),
        ("--tls-cert server.pem --tls-key text", 1, "text is not a PEM file"),
        (
            "--tls-cert server.pem --tls-key server.key --tls-client-ca ca.key",
            1,
            "holds no certificate",
        ),
    ],
)
def test_files_that_cannot_serve_are_named(options, status, words):
    tls_options()
    publish("text", "words")
    command = [PROGRAM, "serve", publish("m.onnx", lookup(1)), "--port", "0", *options.split()]
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode == status and words in result.stderr
