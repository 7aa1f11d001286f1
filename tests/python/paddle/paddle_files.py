"""Small Paddle models in both formats, written without Paddle; and the published ones."""

import json
import struct

import numpy as np
import pytest
import zoo
from capi import ROOT

CODES = {"bool": 0, "int32": 2, "int64": 3, "float32": 5}
JSON_TYPES = {"bool": "bool", "int32": "i32", "int64": "i64", "float32": "f32"}
DENSE_TENSOR = 7


def varint(number):
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, list):
        return b"".join(field(number, item) for item in value)
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, float):
        return varint(number << 3 | 5) + struct.pack("<f", value)
    value = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(value)) + value


def tensor_type(dtype, shape):
    return field(1, CODES[dtype]) + field(2, list(shape))


def record(array):
    header = tensor_type(array.dtype.name, array.shape)
    return bytes(16) + struct.pack("<i", len(header)) + header + array.tobytes()


def protobuf_attribute(name, value):
    first = value[0] if isinstance(value, list) else value
    numbers = {bool: (10, 11), int: (3, 6), float: (4, 7), str: (5, 8)}[type(first)]
    return field(1, name) + field(numbers[isinstance(value, list)], value)


def json_attribute(value):
    if isinstance(value, list):
        return {"#": "0.a_array", "D": [json_attribute(item) for item in value]}
    kind = {bool: "bool", int: "i32", float: "f32", str: "str"}[type(value)]
    return {"#": f"0.a_{kind}", "D": value}


class Program:
    """Variables go by name. An operator's slots are in the order of the JSON form's operands."""

    def __init__(self):
        self.types, self.weights, self.inputs, self.operators, self.outputs = {}, {}, [], [], []

    def input(self, name, shape, dtype="float32"):
        self.types[name] = dtype, shape
        self.inputs.append(name)
        return name

    def weight(self, name, array):
        self.types[name], self.weights[name] = (array.dtype.name, array.shape), array
        return name

    def add(self, kind, slots, shape, dtype="float32", /, **attributes):
        """`kind` is a name, or the protobuf's and then the JSON's."""
        name = f"value_{len(self.operators)}"
        self.types[name] = dtype, shape
        self.operators.append((kind.split(), slots, name, attributes))
        return name

    def params(self):
        return b"".join(record(self.weights[name]) for name in sorted(self.weights))

    def protobuf(self):
        def operator(kind, inputs, outputs, attributes):
            sides = [
                [field(1, slot) + field(2, name) for slot, name in side.items()]
                for side in (inputs, outputs)
            ]
            settings = [protobuf_attribute(*item) for item in attributes.items()]
            return field(1, sides[0]) + field(2, sides[1]) + field(3, kind) + field(4, settings)

        variables = [
            field(1, name)
            + field(2, field(1, DENSE_TENSOR) + field(3, field(1, tensor_type(*declared))))
            + field(3, name in self.weights)
            for name, declared in self.types.items()
        ]
        # Backwards, since their columns are what counts.
        feeds = [operator("feed", {}, {"Out": x}, {"col": i}) for i, x in enumerate(self.inputs)]
        body = [operator(k[0], slots, {"Out": y}, a) for k, slots, y, a in self.operators]
        ends = [operator("fetch", {"X": y}, {}, {"col": i}) for i, y in enumerate(self.outputs)]
        return field(
            1, field(1, 0) + field(3, variables) + field(4, feeds[::-1] + body + ends[::-1])
        )

    def json(self):
        ids = {name: index + 1 for index, name in enumerate(self.types)}

        def result(name):
            dtype, shape = self.types[name]
            element = {"#": f"0.t_{JSON_TYPES[dtype]}"}
            return {
                "%": ids[name],
                "TT": {"#": "0.t_dtensor", "D": [element, shape, "NCHW", [], 0]},
            }

        def operator(kind, inputs, outputs, attributes):
            return {
                "#": f"1.{kind}",
                "A": [{"AT": json_attribute(v), "N": name} for name, v in attributes.items()],
                "I": [{"%": ids[name]} for name in inputs],
                "O": [result(name) for name in outputs],
            }

        ops = [{"#": "p", "A": [0, 1, 1, name], "O": result(name)} for name in self.weights]
        ops += [operator("data", [], [name], {"name": name}) for name in self.inputs]
        ops += [operator(k[-1], slots.values(), [y], a) for k, slots, y, a in self.operators]
        ops += [
            operator("fetch", [y], [], {"name": y, "col": i}) for i, y in enumerate(self.outputs)
        ]
        program = {"regions": [{"blocks": [{"ops": ops}]}]}
        return json.dumps(
            {"base_code": {"magic": "pir", "version": 1}, "program": program}
        ).encode()

    def save(self, prefix, suffix="pdmodel"):
        prefix.parent.mkdir(parents=True, exist_ok=True)
        prefix.with_suffix(".pdiparams").write_bytes(self.params())
        path = prefix.with_suffix(f".{suffix}")
        path.write_bytes(self.json() if suffix == "json" else self.protobuf())
        return path


def dense_layer(version=1, width=64):
    """From "x", [rows, width], to relu(version * the row's sum + 1) in each column."""
    p = Program()
    x, shape = p.input("x", [-1, width]), [-1, width]
    # Their order in the file is that of their names' bytes.
    weight = p.weight("layer_2.w", np.full((width, width), version, np.float32))
    bias = p.weight("layer_10.b", np.ones(width, np.float32))
    y = p.add("matmul_v2 matmul", {"X": x, "Y": weight}, shape)
    y = p.add("elementwise_add add", {"X": y, "Y": bias}, shape)
    p.outputs.append(p.add("relu", {"X": y}, shape))
    return p


def shared_model(name):
    folder = ROOT.parent / "shared/models" / name
    if not folder.is_dir():
        pytest.skip(f"the published model {name} is not in ../shared/models")
    return folder


def pages(*sizes):
    return lambda: [zoo.feeds("detector", batch, size) for batch, size in sizes]


SHARED_INPUTS = {
    "ppocr_cls": pages((1, (48, 192)), (3, (48, 100))),
    "ppocr_v3_det": pages((1, (160, 480)), (2, (96, 64))),
    "mtcnn_pnet": pages((1, (12, 12)), (2, (57, 83))),
}
