"""The installed libonnxruntime.so, under programs that were built for the real one."""

import ctypes as C
import re

import numpy as np
import onnx
import onnxruntime
import pytest
from capi import PROGRAM, ROOT
from compat_programs import install
from onnx import numpy_helper, parser
from onnxruntime_c import headers, run_on, slots, wheel_folder
from programs import shell, symbols

SOURCES = ROOT / "src/compat/onnxruntime"
TABLES = {
    "OrtApi": None,
    "OrtModelEditorApi": "GetModelEditorApi",
    "OrtCompileApi": "GetCompileApi",
    "OrtInteropApi": "GetInteropApi",
}
MODELS = {
    "layer": """layer (float[batch, 2] x, float scale, float[2] bias, float[2] more)
            => (float[batch, 2] y, float[batch, 2] minus, float total)
            <float[2] bias = {10, 20}, float[2] more = {0, 0}> {
        product = MatMul(x, w)
        scaled = Mul(product, scale)
        y = Sum(scaled, bias, more)
        minus = Neg(x)
        total = ReduceSum <keepdims = 0> (x)
    }""",
    "strings": """strings (string[n] words) => (string[n] joined) <string end = {"!"}> {
        joined = StringConcat(words, end)
    }""",
    "sequences": """sequences (seq(float[]) items, optional(float[2]) extra)
            => (seq(float[]) longer, bool has_extra) <float[1] last = {7}> {
        longer = SequenceInsert(items, last)
        has_extra = OptionalHasElement(extra)
    }""",
    "maps": """maps (map(string, float) counts) => (seq(map(int64, float)) scores) {
        row = ai.onnx.ml.DictVectorizer <string_vocabulary = ["a", "b"]> (counts)
        scores = ai.onnx.ml.ZipMap <classlabels_int64s = [5, 3]> (row)
    }""",
    "cache": """cache (float[1, 1, 8] query, float[1, 1, 8] new, float[1, 1, past, 8] keys,
            float[1, 1, past, 8] values, int32[1] last, int32 total)
            => (float[1, 1, 8] mean, float[1, 1, present, 8] next_keys,
                float[1, 1, present, 8] next_values) {
        mean, next_keys, next_values = com.microsoft.GroupQueryAttention
            <num_heads = 1, kv_num_heads = 1> (query, new, new, keys, values, last, total)
    }""",
    "counter": """counter (int64 steps) => (float count) <float zero = {0}, bool yes = {1}> {
        count = Loop <body = step (int64 i, bool go, float before) => (bool on, float after) {
            one = Constant <value_float = 1.0> ()
            on = Identity(go)
            after = Add(before, one)
        }> (steps, yes, zero)
    }""",
    "unknown": "unknown (float x) => (float y) { y = com.microsoft.NoSuchThing(x) }",
}


def write_models(folder):
    opsets = '["" : 21, "ai.onnx.ml" : 3, "com.microsoft" : 1]'
    for name, graph in MODELS.items():
        model = parser.parse_model(f"<ir_version: 10, opset_import: {opsets}> {graph}")
        if name == "layer":
            model.graph.initializer.append(
                numpy_helper.from_array(np.float32([[1, 2], [3, 4]]), "w")
            )
            model.producer_name, model.domain, model.model_version = "maker", "org.example", 7
            model.doc_string, model.graph.doc_string = "of the model", "of the graph"
            onnx.helper.set_model_props(model, {"rate": "16000", "empty": ""})
        onnx.save(model, folder / f"{name}.onnx")
    for name in ("layer", "counter", "maps"):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(folder / f"{name}.ort")
        options.log_severity_level = 3
        onnxruntime.InferenceSession(folder / f"{name}.onnx", options)
    (folder / "apart").mkdir()
    settings = {"save_as_external_data": True, "size_threshold": 0, "location": "weights"}
    onnx.save(onnx.load(folder / "layer.onnx"), folder / "apart/layer.onnx", **settings)


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    """The library's folder, in an installation that has been moved."""
    folder = install(tmp_path_factory)
    return next((folder / "prefix").rename(folder / "moved").glob("lib*/ferrule/onnxruntime"))


def build_client(folder):
    """Linked to the real library, with the compiler and the sanitizers of ours."""
    (folder / "libonnxruntime.so.1").symlink_to(next(wheel_folder().glob("libonnxruntime.so*")))
    cache = (PROGRAM.parent / "CMakeCache.txt").read_text()
    settings = dict(re.findall(r"^(\w+):\w+=(.*)", cache, re.M))
    flags = ["-std=c++17", "-pthread", "-Wall", "-Wextra", "-Werror", "-isystem", headers()]
    flags += [folder / "libonnxruntime.so.1"]
    if sanitizers := settings["FERRULE_SANITIZE"]:
        flags += [f"-fsanitize={sanitizers}", "-g1", "-DSANITIZED"]
    source = ROOT / "tests/compat/onnxruntime/client.cpp"
    shell(settings["CMAKE_CXX_COMPILER"], source, "-o", folder / "client", *flags)
    write_models(folder)
    return folder / "client", bool(sanitizers)


@pytest.mark.sanitized
def test_a_client_of_the_cpp_header_runs_as_on_the_real_library_and_survives_misuse(ours, tmp_path):
    client, is_sanitized = build_client(tmp_path)
    if not is_sanitized:
        assert run_on(tmp_path, client, tmp_path, LD_LIBRARY_PATH=tmp_path) == "another\n"
    quiet = {"TSAN_OPTIONS": "atexit_sleep_ms=0"}
    assert run_on(ours, client, tmp_path, "misuse", LD_LIBRARY_PATH=ours, **quiet) == "Ferrule\n"


def check_order(folder, version):
    """Each slot that gives a status is called with zeros, which it must refuse in its own name."""
    word = C.c_void_p
    function = C.CFUNCTYPE(word, *[word] * 12)

    def call(table, index, *arguments):
        address = C.cast(table, C.POINTER(word))[index]
        return function(address)(*arguments, *[None] * (12 - len(arguments)))

    library = C.CDLL(str(folder / "libonnxruntime.so.1"))
    library.OrtGetApiBase.restype = word
    api, names = call(library.OrtGetApiBase(), 0, 32), list(slots(version))

    def refusal(table, index):
        status = call(table, index)
        message = C.string_at(call(api, names.index("GetErrorMessage"), status)).decode()
        call(api, names.index("ReleaseStatus"), status)
        return message

    for title, getter in TABLES.items():
        table = call(api, names.index(getter)) if getter else api
        for index, (name, gives_status) in enumerate(slots(version, title).items()):
            if gives_status and name not in ("CreateStatus", "ReleaseAvailableProviders"):
                assert refusal(table, index).startswith(f"{name}: ")
            elif name != "CreateStatus":
                call(table, index)
    assert "Ferrule does not implement it" in refusal(api, 500)
    rows = re.findall(r"\b[A-Z]+\((?!OWN)(\w+)", (SOURCES / "slots.h").read_text())
    assert rows[: len(names)] == names and len(names) > 400


def test_the_tables_are_in_the_headers_order_and_no_slot_is_null(ours):
    check_order(ours, "1.24.2")


def check_signatures(folder, version):
    paths = [f"-I{ROOT}/src", f"-I{ROOT}/include"]
    text = shell(
        "cc", "-E", "-P", *paths, *sorted(set(SOURCES.rglob("*.c")) - {SOURCES / "table.c"})
    )
    own = re.findall(r"([\w *]+?) ort_([A-Z]\w+)\(([^()]*)\); \1 ort_\2\(", text)
    tables = {name: table for table in list(TABLES)[:2] for name in slots(version, table)}
    checks = [
        f"__builtin_types_compatible_p({result} (*)({given}), __typeof__((({table} *)0)->{name}))"
        for result, name, given in own
        if (table := tables.get(name))
    ]
    numbers = re.findall(r"^ +(\w+) = (-?\d+)", (SOURCES / "abi.h").read_text(), re.M)
    assert len(checks) > 165 and len(numbers) > 20
    checks += [f"{name} == {number}" for name, number in numbers]
    (folder / "checks.c").write_text("".join(f'_Static_assert({x}, "");\n' for x in checks))
    header = headers(version) / "onnxruntime_c_api.h"
    shell("cc", "-fsyntax-only", "-include", header, folder / "checks.c")


def test_each_function_and_number_is_as_the_header_declares_it(tmp_path):
    check_signatures(tmp_path, "1.24.2")


def test_it_exports_two_functions_and_no_header_is_installed(ours):
    for name in ("libonnxruntime.so", "libonnxruntime.so.1"):
        exported = symbols("-D", "--defined-only", ours / name)
        assert {symbol for symbol in exported if not symbol.startswith("VERS_")} == {
            "OrtGetApiBase",
            "OrtSessionOptionsAppendExecutionProvider_CPU",
        }
    assert list(ours.parents[2].rglob("onnxruntime*.h")) == []


@pytest.mark.parametrize(
    ("version", "suffix"), [("1.12.1", ".1.12.1"), ("1.28.2", ""), ("1.32.0", ".1")]
)
def test_a_program_that_was_linked_to_any_release_loads_it(ours, tmp_path, version, suffix):
    """The release is a stand-in, with the real one's soname and symbol version."""
    stand_in, program = tmp_path / f"libonnxruntime.so{suffix}", tmp_path / "program"
    (tmp_path / "nodes").write_text(f"VERS_{version} {{ global: *; }};")
    (tmp_path / "library.c").write_text("void *OrtGetApiBase(void) { return 0; }")
    (tmp_path / "program.c").write_text(
        "int puts(const char *);\n"
        "struct { const char *(**(*get)(unsigned))(void); } *OrtGetApiBase(void);\n"
        f"int main(void) {{ puts(OrtGetApiBase()->get({version.split('.')[1]})"
        f"[{list(slots('1.24.2')).index('GetBuildInfoString')}]()); }}"
    )
    naming = f"-Wl,-soname,{stand_in.name},--version-script,{tmp_path}/nodes"
    shell("cc", "-shared", "-fPIC", tmp_path / "library.c", "-o", stand_in, naming)
    shell("cc", tmp_path / "program.c", "-o", program, stand_in)
    assert "Ferrule" in run_on(ours, program, LD_LIBRARY_PATH=ours)

    # An RPATH comes before LD_LIBRARY_PATH.
    pinned = f"-Wl,--disable-new-dtags,-rpath,{tmp_path}"
    shell("cc", tmp_path / "program.c", "-o", program, stand_in, pinned)
    both = f"{ours}/libonnxruntime.so {ours}/libonnxruntime.so.1"
    if suffix in ("", ".1"):
        assert "Ferrule" in run_on(ours, program, LD_PRELOAD=both)
    assert "Ferrule" in shell(program, LD_PRELOAD=both)
