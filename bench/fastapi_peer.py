"""The service that people write: FastAPI around ONNX Runtime, with the fast JSON library."""

from __future__ import annotations

import os

import numpy as np
import onnxruntime
import orjson
from fastapi import FastAPI, Request, Response

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = int(os.environ["THREADS"])
session = onnxruntime.InferenceSession(os.environ["MODEL"], options)
names = [output.name for output in session.get_outputs()]
dtypes = {"FP32": np.float32, "INT64": np.int64}
app = FastAPI()


@app.post("/v2/models/m/infer")  # type: ignore[untyped-decorator]
async def infer(request: Request) -> Response:
    feeds = {
        each["name"]: np.array(each["data"], dtypes[each["datatype"]]).reshape(each["shape"])
        for each in orjson.loads(await request.body())["inputs"]
    }
    outputs = [
        {"name": name, "datatype": "FP32", "shape": array.shape, "data": array.ravel()}
        for name, array in zip(names, session.run(None, feeds), strict=True)
    ]
    body = orjson.dumps({"model_name": "m", "outputs": outputs}, option=orjson.OPT_SERIALIZE_NUMPY)
    return Response(body, media_type="application/json")
