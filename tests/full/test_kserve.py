"""KServe's own clients, in an environment of their own, since they pin older packages."""

import subprocess
import sys

from capi import ROOT
from servers import echo, publish, serve, tls_options

CLIENT = """
import asyncio, sys
import numpy as np
from kserve import InferenceGRPCClient, InferenceRESTClient, InferInput, InferRequest, RESTConfig

async def main(url, address):
    ca = "ca.pem" if url.startswith("https") else None
    rest = InferenceRESTClient(RESTConfig(protocol="v2", retries=0, verify=ca or True))
    grpc = InferenceGRPCClient(address, use_ssl=bool(ca), root_certificates=ca)
    assert await rest.is_server_live(url) and await grpc.is_server_live()
    assert await rest.is_server_ready(url) and await grpc.is_server_ready()
    assert await rest.is_model_ready(url, "FLOAT") and await grpc.is_model_ready("FLOAT")
    assert not await grpc.is_model_ready("none")
    for name, datatype, array in [
        ("FLOAT", "FP32", np.float32([[1, 2], [3, 4.5]])),
        ("INT64", "INT64", np.int64([-(2**62), 7])),
    ]:
        for is_binary in (True, False):
            def request():
                tensor = InferInput(name, list(array.shape), datatype)
                tensor.set_data_from_numpy(array, binary_data=is_binary)
                return InferRequest(name, [tensor], request_id="a")

            over_http = await rest.infer(url, request(), model_name=name)
            for reply in (over_http, await grpc.infer(request())):
                assert reply.id == "a"
                np.testing.assert_array_equal(reply.outputs[0].as_numpy(), array, strict=True)

asyncio.run(main(*sys.argv[1:]))
"""


def test_kserves_clients_work_over_both_protocols_with_and_without_tls(in_an_empty_folder):
    environment = ROOT / "build/kserve"
    subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    subprocess.run([environment / "bin/pip", "install", "-q", "kserve"], check=True)
    for name in ("FLOAT", "INT64"):
        publish(f"models/{name}.onnx", echo(name))
    for options in ("", tls_options()):
        with serve("models", f"--grpc-port 0 {options}") as server:
            words = environment / "bin/python", "-c", CLIENT, server.url, server.grpc_address
            subprocess.run(words, check=True, env={})
