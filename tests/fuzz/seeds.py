"""seeds.py FOLDER: writes the fuzzers' first inputs, from onnx's node tests and from NumPy."""

import sys
from pathlib import Path

import capi  # noqa: F401
import numpy as np
import onnx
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


def main(folder):
    for target in ("model", "npy"):
        (folder / target).mkdir(parents=True, exist_ok=True)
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
