"""seeds.py FOLDER: writes the fuzzers' first inputs, for each kind of file."""

import json
import random
import sys
from pathlib import Path

import capi  # noqa: F401
import numpy as np
import onnx
from random_programs import operators, random_program
from test_onnx_suite import CASES

LARGEST = 6000


def with_constant_inputs(case):
    """All but the first input as weights, so that their values are in the file to be mutated."""
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    for port, value in list(zip(model.graph.input, case.data_sets[0][0], strict=True))[1:]:
        if isinstance(value, np.ndarray | np.generic):
            model.graph.initializer.append(
                onnx.numpy_helper.from_array(np.asarray(value), port.name)
            )
    return model


def write_requests(folder):
    values = {"BOOL": True, "BYTES": "a\né", "UINT64": "7", "FP16": "NaN"}
    values |= {"FP32": 10**20, "FP64": -np.inf, "BF16": -2.5e-7, "INT64": -(2**63)}
    for name in [
        "BOOL",
        "UINT8",
        "INT16",
        "UINT64",
        "INT64",
        "FP16",
        "BF16",
        "FP32",
        "FP64",
        "BYTES",
    ]:
        port = {"name": name, "datatype": name, "shape": [1, 2]}
        wanted = {"name": name, "parameters": {"classification": 1, "binary_data": False}}
        rest = {"id": "a", "parameters": {"timeout": 1, "binary_data_output": True, "b": 2**64}}
        nested = {"inputs": [port | {"data": [[values.get(name, 1)] * 2]}], "outputs": [wanted]}
        binary = {"inputs": [port | {"parameters": {"binary_data_size": 8}}], **rest}
        (folder / name).write_text(json.dumps(nested))
        (folder / f"{name}-binary").write_text(json.dumps(binary) + "\0" * 8)
    for kind in range(50):
        (folder / f"raw-{kind}").write_bytes(bytes([0, kind, 0b101100]) + bytes(24))


def write_paddle_programs(folder):
    draws = random.Random(0)
    for index, kind in enumerate(operators() * 200):
        program = random_program(draws, kind)
        for target, graph in [("pdmodel", program.protobuf()), ("pir", program.json())]:
            (folder / target / str(index)).write_bytes(graph + b"<weights>" + program.params())


def main(folder):
    for target in ("model", "pdmodel", "pir", "npy", "request"):
        (folder / target).mkdir(parents=True, exist_ok=True)
    write_requests(folder / "request")
    write_paddle_programs(folder)
    for name, case in CASES.items():
        for index, model in enumerate([case.model, with_constant_inputs(case)]):
            if model.ByteSize() <= LARGEST:
                (folder / f"model/{name}-{index}").write_bytes(model.SerializeToString())
    for index, dtype in enumerate(["<f4", ">f8", "|b1", ">i2", ">c8", "<U3", ">U2", "|S3", "<f2"]):
        for order, version in [("C", (1, 0)), ("F", (3, 0))]:
            with open(folder / f"npy/{index}{order}", "wb") as file:
                np.lib.format.write_array(
                    file, np.arange(6).reshape(2, 3).astype(dtype, order=order), version
                )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
