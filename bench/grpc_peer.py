"""The gRPC service that people write: grpcio around ONNX Runtime. Several may share one port."""

from __future__ import annotations

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import onnxruntime
from tritonclient.grpc import service_pb2

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = int(os.environ["THREADS"])
session = onnxruntime.InferenceSession(os.environ["MODEL"], options)
names = [output.name for output in session.get_outputs()]
dtypes = {"FP32": np.float32, "INT64": np.int64}


def infer(message: bytes, context: object) -> bytes:
    request = service_pb2.ModelInferRequest.FromString(message)
    feeds = {
        each.name: np.frombuffer(raw, dtypes[each.datatype]).reshape(each.shape)
        for each, raw in zip(request.inputs, request.raw_input_contents, strict=True)
    }
    reply = service_pb2.ModelInferResponse(model_name="m")
    for name, array in zip(names, session.run(None, feeds), strict=True):
        reply.outputs.add(name=name, datatype="FP32", shape=array.shape)
        reply.raw_output_contents.append(array.tobytes())
    return bytes(reply.SerializeToString())


methods = {"ModelInfer": grpc.unary_unary_rpc_method_handler(infer)}
service = grpc.method_handlers_generic_handler("inference.GRPCInferenceService", methods)
server = grpc.server(ThreadPoolExecutor(options.intra_op_num_threads), [service])
server.add_insecure_port(f"127.0.0.1:{sys.argv[1]}")
server.start()
server.wait_for_termination()
