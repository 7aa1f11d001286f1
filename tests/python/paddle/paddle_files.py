"""Small Paddle models in both formats, written without Paddle; and the published ones."""

import json
import struct
from contextlib import contextmanager

import numpy as np
import pytest
import zoo
from capi import ROOT

CODES = {"bool": 0, "int32": 2, "int64": 3, "float32": 5, "int8": 21}
JSON_TYPES = {"bool": "bool", "int32": "i32", "int64": "i64", "float32": "f32", "int8": "i8"}
DENSE_TENSOR, TENSOR_ARRAY = 7, 13
HOLDERS = {"feed": 9, "fetch": 10, "scopes": 11}  # Paddle's own variables, with their kinds
# An attribute's kind and its value's field: of one, and of a list.
ATTRIBUTE_FORMS = {bool: [(6, 10), (7, 11)], int: [(0, 3), (3, 6)], float: [(1, 4), (4, 7)]}
ATTRIBUTE_FORMS |= {str: [(2, 5), (5, 8)], "sub_block": [(8, 12)]}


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
    forms = ATTRIBUTE_FORMS[name if name == "sub_block" else type(first)]
    kind, number = forms[isinstance(value, list)]
    return field(1, name) + field(2, kind) + field(number, value)


def json_attribute(value):
    if isinstance(value, list):
        return {"#": "0.a_array", "D": [json_attribute(item) for item in value]}
    kind = {bool: "bool", int: "i32", float: "f32", str: "str"}[type(value)]
    return {"#": f"0.a_{kind}", "D": value}


def listed(names):
    return names if isinstance(names, list) else [names]


class Program:
    """Variables go by name. An operator's slots are in the order of the JSON form's operands, and
    each holds a name, a list of them, or None. Blocks and arrays are for the older form only."""

    def __init__(self):
        self.types, self.weights, self.inputs, self.operators, self.outputs = {}, {}, [], [], []
        self.levels, self.arrays, self.blocks = {}, set(), []

    def input(self, name, shape, dtype="float32", lod_level=0):
        self.types[name], self.levels[name] = (dtype, shape), lod_level
        self.inputs.append(name)
        return name

    def weight(self, name, array):
        self.types[name], self.weights[name] = (array.dtype.name, array.shape), array
        return name

    def variable(self, shape, dtype="float32", is_array=False):
        name = f"value_{len(self.types) - len(self.inputs) - len(self.weights)}"
        self.types[name] = dtype, shape
        self.arrays |= {name} if is_array else set()
        return name

    def assign(self, kind, slots, results, /, **attributes):
        """`kind` is a name, or the protobuf's and then the JSON's. `results` are slots too."""
        self.operators.append((kind.split(), slots, results, attributes))
        return [name for names in results.values() for name in listed(names)]

    def add(self, kind, slots, shape, dtype="float32", result="Out", /, **attributes):
        return self.assign(kind, slots, {result: self.variable(shape, dtype)}, **attributes)[0]

    @contextmanager
    def block(self, kind, slots, **attributes):
        """The operators that are added meanwhile are the block of a `kind`."""
        outer, self.operators, known = self.operators, [], set(self.types)
        yield
        self.blocks.append(self.operators)
        inner, self.operators = self.operators, outer
        read, written = (
            sorted({name for op in inner for names in op[side].values() for name in listed(names)})
            for side in (1, 2)
        )
        inputs, scopes = ("X", "StepScopes") if kind == "while" else ("Input", "Scope")
        seen = known if kind == "while" else self.types
        results = {"Out": [name for name in written if name in seen], scopes: "scopes"}
        attributes = {"sub_block": len(self.blocks)} | attributes
        self.assign(kind, slots | {inputs: sorted(known.intersection(read))}, results, **attributes)

    def params(self):
        return b"".join(record(self.weights[name]) for name in sorted(self.weights))

    def protobuf(self):
        def operator(kinds, inputs, outputs, attributes):
            sides = [
                [field(1, slot) + field(2, names or []) for slot, names in side.items()]
                for side in (inputs, outputs)
            ]
            settings = [protobuf_attribute(*item) for item in attributes.items()]
            return field(1, sides[0]) + field(2, sides[1]) + field(3, kinds[0]) + field(4, settings)

        def variable(name):
            kind, number = (TENSOR_ARRAY, 4) if name in self.arrays else (DENSE_TENSOR, 3)
            tensor = field(1, tensor_type(*self.types[name])) + field(2, self.levels.get(name, 0))
            declared = field(1, kind) + field(number, tensor)
            return field(1, name) + field(2, declared) + field(3, name in self.weights)

        variables = [variable(name) for name in self.types] + [
            field(1, name) + field(2, field(1, kind)) + field(3, name != "scopes")
            for name, kind in HOLDERS.items()
        ]
        # Backwards, since their columns are what counts.
        feeds = [
            (["feed"], {"X": "feed"}, {"Out": x}, {"col": i}) for i, x in enumerate(self.inputs)
        ]
        ends = [
            (["fetch"], {"X": y}, {"Out": "fetch"}, {"col": i}) for i, y in enumerate(self.outputs)
        ]
        blocks = [
            field(1, index)
            + field(2, 0 if index else -1)
            + field(3, [] if index else variables)
            + field(4, [operator(*each) for each in operators])
            for index, operators in enumerate(
                [feeds[::-1] + self.operators + ends[::-1], *self.blocks]
            )
        ]
        return field(1, blocks)

    def json(self):
        ids, ops = {None: 0} | {name: index + 1 for index, name in enumerate(self.types)}, []

        def type_of(name):
            dtype, shape = self.types[name]
            element = {"#": f"0.t_{JSON_TYPES[dtype]}"}
            return {"#": "0.t_dtensor", "D": [element, shape, "NCHW", [], 0]}

        def result(name):
            return {"%": ids[name], "TT": type_of(name)}

        def operand(names):
            if not isinstance(names, list):
                return {"%": ids[names]}
            whole = {"%": len(ids) + len(ops)}
            ops.append({"#": "0.combine", "I": [operand(name) for name in names], "O": [whole]})
            return whole

        def add(kind, inputs, outputs, attributes):
            settings = [{"AT": json_attribute(v), "N": name} for name, v in attributes.items()]
            operands = [operand(names) for names in inputs]
            results = [result(name) for names in outputs for name in listed(names)]
            ops.append({"#": f"1.{kind}", "A": settings, "I": operands, "O": results})

        ops += [{"#": "p", "A": [0, 1, 1, name], "O": result(name)} for name in self.weights]
        for name in self.inputs:
            add("data", [], [name], {"name": name})
        for kinds, slots, results, attributes in self.operators:
            add(kinds[-1], slots.values(), results.values(), attributes)
        for column, name in enumerate(self.outputs):
            add("fetch", [name], [], {"name": name, "col": column})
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


def sequence_model():
    """From "words", ids below 16, to two outputs. The first has each sequence's sum of ids. The
    second has each row's id over that sum, as a softmax of logarithms, and keeps the offsets.
    An id of 0 counts as 1 there."""
    p, ids = Program(), np.arange(16, dtype=np.float32)[:, None]
    words = p.input("words", [-1, 1], "int64", lod_level=1)
    tables = p.weight("ids", ids), p.weight("logarithms", np.log(np.maximum(ids, 1)))
    plain, logarithms = (p.add("lookup_table", {"Ids": words, "W": w}, [-1, 1]) for w in tables)
    p.outputs.append(p.add("sequence_pool", {"X": plain}, [-1, 1], pooltype="SUM"))
    p.outputs.append(p.add("sequence_softmax", {"X": logarithms}, [-1, 1]))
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
