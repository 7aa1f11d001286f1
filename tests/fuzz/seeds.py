"""seeds.py FOLDER: writes the fuzzers' first inputs, for each kind of file."""

import contextlib
import json
import random
import sys
from pathlib import Path

import capi  # noqa: F401
import numpy as np
import onnx
import onnxruntime
from graphs import Builder
from PIL import Image
from random_programs import operators, random_program
from servers import parameters
from test_onnx_suite import CASES
from test_sequences import config
from test_settings import BAD_SETTINGS, EVERY_SPELLING
from tritonclient.grpc.service_pb2 import ModelInferRequest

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


def write_messages(folder):
    fields = {"BOOL": "bool", "UINT8": "uint", "INT16": "int", "UINT64": "uint64"}
    fields |= {"INT64": "int64", "FP16": "fp32", "FP32": "fp32", "FP64": "fp64", "BYTES": "bytes"}
    marks = {"timeout": {"int64_param": 1}, "sequence_start": {"bool_param": True}}
    for name, field in fields.items():
        port = {"name": name, "datatype": name, "shape": [1, 2]}
        typed = {
            "contents": {f"{field}_contents": [{"BYTES": b"a", "BOOL": True}.get(name, 1)] * 2}
        }
        wanted = {"name": name, "parameters": {"classification": {"int64_param": 1}}}
        sequence = {"string_param": "a"} if name < "G" else {"uint64_param": 7}
        for index, message in enumerate(
            [
                ModelInferRequest(inputs=[port | typed], outputs=[wanted], id="a"),
                ModelInferRequest(
                    inputs=[port],
                    raw_input_contents=[bytes(8)],
                    parameters=marks | {"sequence_id": sequence},
                ),
            ]
        ):
            (folder / f"{name}-{index}").write_bytes(message.SerializeToString())


def write_settings(folder):
    limits = parameters(timeout_seconds=1.5, default_version=2, memory_limit_mib=1, max_sequences=1)
    control = "control_input {control {kind: 2 fp32_false_true: [0, 1.5f] bool_false_true: t}}"
    texts = [EVERY_SPELLING, limits, config(control), *(text for text, _ in BAD_SETTINGS)]
    for index, text in enumerate(texts):
        (folder / str(index)).write_bytes(text.encode() if isinstance(text, str) else text)


def write_paddle_programs(folder):
    draws = random.Random(0)
    for index, kind in enumerate(operators() * 200):
        program = random_program(draws, kind)
        for target, graph in [("pdmodel", program.protobuf()), ("pir", program.json())]:
            (folder / target / str(index)).write_bytes(graph + b"<weights>" + program.params())


def write_patterns(folder):
    patterns = [r"(?i)^\w+@[a-z.-]{2,9}$", r"\b(?:é|\x{1F600}|[^\d\s])*?\B", r"(?P<a>\Q.*\E)\z"]
    patterns += [r"(?ms:[[:alpha:]\-\]]|.){3,}\012\A", r"(a|b*)+(?-i)c?\x41"]
    for index, pattern in enumerate(patterns):
        (folder / str(index)).write_text(f"{pattern}\0Ab@c.de é\n.*abbcA")


def write_flat_models(folder):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    for name, case in list(CASES.items())[::7]:
        options.optimized_model_filepath = str(folder / f"{name}.ort")
        with contextlib.suppress(Exception):  # it refuses many, by classes with no common base
            onnxruntime.InferenceSession(with_constant_inputs(case).SerializeToString(), options)


def write_ascend_files(folder):
    g = Builder()
    pixels = g.input(np.float32(0), ["n", 3, "h", "w"])
    onnx.save(g.model(g.Neg(pixels)), folder.parents[1] / "net.onnx")
    aipp = """aipp_op { aipp_mode: static input_format : %s related_input_rank: 0 # note
        src_image_size_w: 8 src_image_size_h: 8 crop: true load_start_pos_h: 2 crop_size_h: 4
        crop_size_w: 4 csc_switch: true rbuv_swap_switch: true ax_swap_switch: false matrix_r0c1: 9
        input_bias_1: 128 output_bias_0: 1 padding: true left_padding_size: 2 padding_value: 3
        mean_chn_0: 104 min_chn_1: 0.5 var_reci_chn_2: 0.25 }"""
    shape = f'--input_shape="{pixels}:%s" '
    texts = [
        shape % "1,3,4,6" + "--insert_op_conf aipp.cfg\0" + aipp % form
        for form in ("YUV420SP_U8", "RGB888_U8", "XRGB8888_U8", "YUV400_U8")
    ]
    texts += [
        shape % "-1,3,4,4" + "--dynamic_batch_size=1,2,4 --output_type=FP16 > log",
        shape % "1,3,-1,-1" + "--dynamic_image_size='4,4;8,6' \\\n --input_format=NHWC",
        shape % "-1,3,-1,4" + f"--dynamic_dims='1,2;3,4' --input_fp16_nodes={pixels}",
        shape % "1~4,3,-1,4" + "--out_nodes=Neg1:0 --framework 5",
    ]
    devices = [{"device_id": str(rank), "rank_id": str(rank)} for rank in range(2)]
    table = {"status": "completed", "version": "1.0", "server_count": "1"}
    instances = [{"server_id": "a", "devices": devices[:1], "rank_id": "0"}]
    texts.append(json.dumps(table | {"server_list": [{"server_id": "a", "device": devices}]}))
    texts.append(json.dumps({"group_count": "1", "group_list": [{"instance_list": instances}]}))
    for index, text in enumerate(texts):
        (folder / str(index)).write_text(text)


def write_pictures(folder):
    exif = Image.Exif()
    for suffix in ("png", "tiff", "avif"):
        for orientation in (2, 6, 7):
            exif[0x112] = orientation
            Image.new("RGB", (4, 4)).save(folder / f"{orientation}.{suffix}", exif=exif)


def main(folder):
    for target in (
        "model",
        "pdmodel",
        "pir",
        "npy",
        "request",
        "message",
        "settings",
        "regex",
        "flat",
        "ascend",
        "stills",
    ):
        (folder / target).mkdir(parents=True, exist_ok=True)
    write_requests(folder / "request")
    write_messages(folder / "message")
    write_settings(folder / "settings")
    write_patterns(folder / "regex")
    write_flat_models(folder / "flat")
    write_ascend_files(folder / "ascend")
    write_pictures(folder / "stills")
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
