"""The programs of tests/compat, built against the installed drop-in headers and libraries."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from compat_programs import DEVICE, build, install, run
from onnx import TensorProto, helper, numpy_helper
from paddle_files import dense_layer
from programs import shell, symbols

pytestmark = pytest.mark.sanitized
LIBRARIES = {
    "ascendcl": ["acl/*.h", "acl/ops/acl_cblas.h", "aclnn*/*.h"],
    "hccl": ["hccl/*.h"],
    "paddle_inference_c": ["pd_*.h"],
}


def classifier(rows):
    nodes = [
        helper.make_node("MatMul", ["pixels", "twice"], ["scores"]),
        helper.make_node("ArgMax", ["scores"], ["label"], axis=1, keepdims=0),
    ]
    ports = [("pixels", TensorProto.FLOAT, [rows, 8]), ("scores", TensorProto.FLOAT, [rows, 8])]
    values = [
        helper.make_tensor_value_info(*p) for p in [*ports, ("label", TensorProto.INT64, [rows])]
    ]
    twice = numpy_helper.from_array(2 * np.eye(8, dtype=np.float32), "twice")
    return helper.make_model(
        helper.make_graph(nodes, "classifier", values[:1], values[1:], [twice])
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The installation, and the files that the programs read."""
    folder = install(tmp_path_factory)
    onnx.save(classifier(2), folder / "classifier.om", "protobuf")
    onnx.save(classifier("rows"), folder / "open.om", "protobuf")
    ports = [("x", [8]), ("y", ["found"])]
    x, y = ([helper.make_tensor_value_info(n, TensorProto.FLOAT, s)] for n, s in ports)
    unique = helper.make_graph([helper.make_node("Unique", ["x"], ["y"])], "unique", x, y)
    onnx.save(helper.make_model(unique), folder / "unique.om", "protobuf")
    (folder / "compiled.om").write_bytes(b"IMOD" + bytes(252))
    (folder / "acl.json").write_bytes("\ufeff{\r\n}\r\n".encode())
    dense_layer(1).save(folder / "1/model")
    dense_layer(2).save(folder / "2/model", "json")
    return folder


def test_200_exits_through_atexit_are_clean(folder):
    program, shared = build(folder, "acl_exit"), set(Path("/dev/shm").glob("sem.*"))
    for choices in range(200 if DEVICE == "cpu" else 16):
        run(program, str(choices))
    assert set(Path("/dev/shm").glob("sem.*")) <= shared


def test_a_product_with_no_model_exits_through_atexit(folder):
    libraries = "acl_op_compiler", "acl_cblas", "opapi", "nnopbase", "acl_rt"
    program = build(folder, "acl_product", *(f"-l{name}" for name in libraries))
    for choices in range(48 if DEVICE == "cpu" else 12):
        run(program, str(choices))


def test_a_classifier_in_the_ascendcl_style(folder):
    run(build(folder, "acl_classifier"))


def test_every_hccl_operation_on_four_ranks(folder):
    run(build(folder, "hccl_ranks"), devices="cpu")


def test_paddle_clones_while_their_parent_is_replaced(folder):
    run(build(folder, "paddle_clones"))


@pytest.mark.parametrize("name", LIBRARIES)
def test_a_library_exports_what_its_c99_headers_declare_and_shadows_nothing(folder, name):
    (library,) = folder.rglob(f"lib{name}.so")
    include = folder / "prefix/include/ferrule/compat"
    headers = [header for pattern in LIBRARIES[name] for header in include.glob(pattern)]
    strict = "cc", "-std=c99", "-xc", "-pedantic", "-Wall", "-Wextra", "-Werror"
    shell(*strict, "-Wno-unused-const-variable", "-fsyntax-only", *headers)
    prefix = {"ascendcl": "acl", "hccl": "Hccl"}.get(name, "PD_")
    text = shell(*strict, "-E", "-P", *headers)
    declared = set(re.findall(rf'visibility\("default"\)[^;]*?\b({prefix}\w+)\(', text))
    exported = {s for s in symbols("-D", "--defined-only", library) if not s.startswith("__")}
    assert library.parent.match("ferrule/compat") and exported - {"frl_private_acl"} == declared
