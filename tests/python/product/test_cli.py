"""The `ferrule` command, as a user types it."""

import json
import os
import subprocess

import numpy as np
import onnx
import pytest
from capi import BUILD
from command import ferrule
from graphs import Builder
from onnx import TensorProto, helper

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


def save_model(op="Relu", inputs=("x",), outputs=("y",), dtype=TensorProto.FLOAT, shape=("n", 3)):
    graph = helper.make_graph(
        [helper.make_node(op, inputs, [name]) for name in outputs],
        "graph",
        [helper.make_tensor_value_info(name, dtype, shape) for name in inputs],
        [helper.make_tensor_value_info(name, dtype, shape) for name in outputs],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]), "m.onnx")
    np.save("x.npy", X)


X = np.float32([[1, -2, 3], [-4, 5, -6]])


def test_a_lone_input_needs_no_name():
    save_model()
    assert ferrule("run", "m.onnx", "-i", "x.npy", "-o", "a/b") == "a/b/y.npy\n"
    np.testing.assert_array_equal(np.load("a/b/y.npy"), X.clip(0), strict=True)


def test_a_summary_is_text_or_json():
    save_model("Sub", inputs=("a=b", "a"))
    np.save("c=d.npy", np.float32([[np.nan, 0, 0]]))
    words = "run", "m.onnx", "-i", "a=c=d.npy", "-i", "a=b=x.npy"
    assert ferrule(*words).startswith("y: float32 [2,3]")
    (summary,) = json.loads(ferrule(*words, "--json"))["outputs"]
    assert summary["first"] == ["NaN", -2, 3, "NaN", 5, -6]


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "dtype", ["<f4", ">f4", ">f2", ">f8", "|i1", ">i2", ">u4", ">i8", "|b1", ">c8", "<U3", ">U3"]
)
def test_npy_is_read_in_every_form_that_numpy_writes(dtype, order, version):
    array = np.arange(24).reshape(2, 3, 4).astype(dtype, order=order)
    native = array.astype(array.dtype.newbyteorder("="))
    save_model("Identity", dtype=helper.np_dtype_to_tensor_dtype(native.dtype), shape=None)
    with open("x.npy", "wb") as file:
        np.lib.format.write_array(file, array, version)
    ferrule("run", "m.onnx", "-i", "x.npy", "-o", ".")
    np.testing.assert_array_equal(np.load("y.npy"), native, strict=array.dtype.kind != "U")


@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3)])
def test_scalars_and_empty_arrays_go_through(shape):
    save_model(shape=None)
    np.save("x.npy", np.ones(shape, np.float32))
    ferrule("run", "m.onnx", "-i", "x.npy", "-o", ".")
    np.testing.assert_array_equal(np.load("y.npy"), np.load("x.npy"), strict=True)


def test_no_name_steers_a_file_out_of_the_folder_or_onto_another(tmp_path):
    names = ["../up", "/root", "..", "a/b", "a%2Fb", "a\nb", "é 猫", "L" * 400, "L" * 401, '"\\']
    save_model(outputs=names)
    listed = json.loads(ferrule("run", "m.onnx", "-i", "x.npy", "-o", "out/in", "--json"))
    assert [output["name"] for output in listed["outputs"]] == names
    written = {path for path in tmp_path.rglob("*.npy") if path.name != "x.npy"}
    assert written == {tmp_path / output["file"] for output in listed["outputs"]}
    assert len(written) == len(names)
    assert {path.parent for path in written} == {tmp_path / "out/in"}


def test_an_output_never_overwrites_an_input():
    save_model()
    np.save("y.npy", X)
    assert "is an input" in ferrule("run", "m.onnx", "-i", "y.npy", "-o", ".", status=1)
    np.testing.assert_array_equal(np.load("y.npy"), X)


@pytest.mark.parametrize("command", ["run", "inspect", "bench"])
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda: os.remove("m.onnx"), "m.onnx: No such file"),
        (lambda: os.truncate("m.onnx", 0), "m.onnx is empty"),
        (lambda: os.truncate("m.onnx", 30), "truncated"),
        (lambda: (os.remove("m.onnx"), os.mkdir("m.onnx")), "is a folder"),
        (lambda: (os.remove("m.onnx"), os.mkfifo("m.onnx")), "is a pipe"),
        (lambda: save_model("Teleport"), "not supported"),
    ],
)
def test_a_bad_model_is_named_with_its_cause(command, spoil, cause):
    save_model()
    spoil()
    assert cause in ferrule(command, "m.onnx", status=1)


@pytest.mark.parametrize(
    ("argument", "array", "cause"),
    [
        ("pixels=x.npy", X, 'no input "pixels". It has "x"'),
        ("x.npy", X.astype(np.float64), 'input "x": expected float32 [n,3], got float64 [2,3]'),
        ("x.npy", X.T, 'input "x": expected float32 [n,3], got float32 [3,2]'),
        ("x.npy", X[0], "batch dimension missing"),
        ("x.npy", np.array([{}]), "object"),
        ("x=none.npy", X, "none.npy: No such file"),
        ("m.onnx", X, "m.onnx: it is not a .npy"),
    ],
)
def test_a_bad_input_is_named_with_its_cause(argument, array, cause):
    save_model()
    np.save("x.npy", array)
    assert cause in ferrule("run", "m.onnx", "-i", argument, "-o", "out", status=1)
    assert not os.path.exists("out")


def test_a_missing_or_truncated_input_is_named():
    save_model()
    assert '"x" is missing' in ferrule("run", "m.onnx", status=1)
    for size in reversed(range(0, os.path.getsize("x.npy"), 9)):
        os.truncate("x.npy", size)
        assert "x.npy" in ferrule("run", "m.onnx", "-i", "x.npy", status=1)


@pytest.mark.parametrize(
    "line",
    [
        "",
        "fly",
        "run",
        "run m.onnx --bogus",
        "run m.onnx extra",
        "run m.onnx -i",
        "run m.onnx --threads 0",
        "run m.onnx --precision fp7",
        "run m.onnx -i x.npy -i x=x.npy",
        "bench m.onnx --shape x=2by3",
        "devices --profile",
    ],
)
def test_wrong_usage_exits_2(line):
    save_model()
    assert ferrule(*line.split(), status=2)


@pytest.mark.parametrize("command", ["serve missing", "video missing -o out.mp4"])
def test_a_timeout_is_above_zero_or_none(command):
    assert "above 0, or none" in ferrule(*command.split(), "--timeout", "0", status=2)
    assert "missing" in ferrule(*command.split(), "--timeout", "none", status=1)


def test_an_option_must_be_spelled_out():
    save_model()
    assert "no option --thr" in ferrule("inspect", "m.onnx", "--thr", "1", status=2)
    assert "no option --js" in ferrule("inspect", "m.onnx", "--js", status=2)
    assert json.loads(ferrule("inspect", "m.onnx", "--threads=1", "--json"))["inputs"]


def test_control_characters_in_names_survive_json_and_reach_no_terminal():
    name = 'a\x1b\x7f\x85\x9b\xa0"\\猫'
    save_model(inputs=[name])
    (described,) = json.loads(ferrule("inspect", "m.onnx", "--json"))["inputs"]
    assert (described["name"], described["kind"]) == (name, "dense")
    assert 'a\\x1b\\x7f\\xc2\\x85\\xc2\\x9b\xa0"\\猫' in ferrule("inspect", "m.onnx")


def test_the_memory_limit_holds_for_a_run():
    save_model()
    np.save("x.npy", np.ones((200_000, 3), np.float32))
    assert ferrule("run", "m.onnx", "-i", "x.npy", "--memory-limit", "16").startswith("y:")
    assert "limit" in ferrule("run", "m.onnx", "-i", "x.npy", "--memory-limit", "1", status=1)
    assert "MiB" in ferrule(
        "run", "m.onnx", "-i", "no.npy", "--memory-limit", "536870912", status=1
    )


def test_help_and_version():
    assert ferrule("--version").startswith("ferrule 0.")
    for command in ["run", "inspect", "bench", "batch", "video", "serve", "devices"]:
        assert command in ferrule("--help")
        assert "--json" in ferrule(command, "--help")


def test_inspect_lists_the_signature_and_all_that_is_unsupported():
    save_model()
    report = json.loads(ferrule("inspect", "m.onnx", "--json"))
    assert report["inputs"][0]["shape"] == ["n", 3]
    assert report["operators"] == [{"name": "Relu", "count": 1, "supported": True}]
    g = Builder()
    onnx.save(g.model(g.Warp(g.Teleport(g.input(X)))), "m.onnx")
    result = subprocess.run([BUILD / "ferrule", "inspect", "m.onnx"], capture_output=True)
    assert result.stdout.count(b"NOT SUPPORTED") == 2
    assert "Teleport, Warp" in ferrule("run", "m.onnx", status=1)


def test_bench_gives_percentiles_and_a_profile():
    g = Builder()
    weights = np.ones((3, 5), np.float32)
    onnx.save(g.model(g.Relu(g.MatMul(g.input(X, ["n", 3]), weights))), "m.onnx")
    words = "bench", "m.onnx", "--shape", "7x3", "--runs", "50", "--profile", "--threads", "3"
    report = json.loads(ferrule(*words, "--json"))
    assert (report["run_count"], report["threads"]) == (50, 3)
    assert 0 < report["min_ms"] <= report["p50_ms"] <= report["p99_ms"] <= report["max_ms"]
    (step,) = report["steps"]
    assert (step["op"], step["shape"], step["device"]) == ("FusedDense", [7, 5], "cpu")
    assert step["gflops"] == pytest.approx(2 * 7 * 3 * 5 / step["ms"] / 1e6, rel=1e-3)
    assert (step["pieces"], report["serial_share"]) == (1, 1)
    assert "GFLOP/s" in ferrule(*words)


def test_the_profile_counts_pieces_and_the_serial_time():
    g = Builder()
    weights = np.ones((3, 512), np.float32), np.ones((512, 512), np.float32)
    y = g.MatMul(g.MatMul(g.input(X, ["n", 3]), weights[0]), weights[1])
    onnx.save(g.model(g.Relu(g.ReduceMax(y)), y), "m.onnx")
    words = "bench", "m.onnx", "--shape", "128x3", "--runs", "5", "--profile", "--threads", "16"
    report = json.loads(ferrule(*words, "--json"))
    steps = report["steps"]
    assert steps[1]["pieces"] == 16 and steps[1]["serial_ms"] < steps[1]["ms"]
    assert steps[-1]["pieces"] == 1 and steps[-1]["serial_ms"] == steps[-1]["ms"]
    serial, total = (sum(step[key] for step in steps) for key in ("serial_ms", "ms"))
    assert report["serial_share"] == pytest.approx(serial / total, rel=1e-4)
    assert "serial: " in ferrule(*words)


def test_the_profile_gives_the_shares_of_portable_kernels_and_of_copies():
    g = Builder()
    y = g.MatMul(g.input(X, ["n", 3]), np.ones((3, 64), np.float32))
    onnx.save(g.model(g.Det(y), g.Transpose(y)), "m.onnx")
    words = "bench", "m.onnx", "--shape", "64x3", "--runs", "5", "--profile"
    report, text = json.loads(ferrule(*words, "--json")), ferrule(*words)
    total = sum(step["ms"] for step in report["steps"])
    for kernel in ("portable", "copy"):
        own = sum(step["ms"] for step in report["steps"] if step["kernel"] == kernel)
        assert 0 < report[f"{kernel}_share"] == pytest.approx(own / total, rel=1e-4)
        assert f"\n{kernel}: " in text


def test_the_environment_overrides_what_is_detected():
    report = ferrule("devices", "--json", FERRULE_THREADS="5", FERRULE_ISA="portable")
    cpu = json.loads(report)["devices"][0]
    assert (cpu["threads"], cpu["instruction_set"]) == (5, "portable")
    assert "FERRULE_ISA" in ferrule("devices", status=1, FERRULE_ISA="mmx")


def test_a_full_disk_is_a_failure():
    with open("/dev/full", "w") as full:
        result = subprocess.run([BUILD / "ferrule", "--help"], stdout=full, stderr=subprocess.PIPE)
    assert (result.returncode, b"No space" in result.stderr) == (1, True)


@pytest.mark.parametrize("command", ["run", "batch"])
def test_a_limit_on_file_sizes_is_a_failure_that_names_the_file(command):
    save_model()
    np.save("x.npy", np.zeros((1_000_000, 3), np.float32))
    words = ["prlimit", "--fsize=8000000", BUILD / "ferrule", command, "m.onnx", "-i", "x.npy"]
    result = subprocess.run([*words, "-o", "out"], capture_output=True, text=True)
    assert result.returncode == 1
    assert "y.npy" in result.stderr and "File too large" in result.stderr


def test_maps_are_described_and_summed_up_and_not_written():
    header = '<ir_version: 10, opset_import: ["ai.onnx.ml": 1]>'
    ports = "(float[n,2] x) => (seq(map(string, float)) y)"
    node = 'y = ai.onnx.ml.ZipMap<classlabels_strings = ["b", "a"]>(x)'
    onnx.save(onnx.parser.parse_model(f"{header} g {ports} {{ {node} }}"), "m.onnx")
    np.save("x.npy", np.float32([[1, 2], [3, 4.5]]))
    assert "float32 by string, as a map_sequence" in ferrule("inspect", "m.onnx")
    assert json.loads(ferrule("inspect", "m.onnx", "--json"))["outputs"][0]["key_dtype"] == "string"
    (summary,) = json.loads(ferrule("run", "m.onnx", "-i", "x.npy", "--json"))["outputs"]
    assert summary["first"] == [{"a": 2, "b": 1}, {"a": 4.5, "b": 3}]
    assert "holds maps" in ferrule("run", "m.onnx", "-i", "x.npy", "-o", "out", status=1)
