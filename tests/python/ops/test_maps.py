"""Maps as inputs and outputs, and the operators on them."""

import contextlib
import ctypes as C
import sys

import capi
import ferrule
import numpy as np
import onnx.parser
import pytest
from faults import check_each_allocation_may_fail, fails, probed, sweep
from graphs import run_onnxruntime
from one_node import noise


def parsed(ports, node):
    header = '<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 1]>'
    return onnx.parser.parse_model(f"{header} g {ports} {{ y = {node} }}")


def run(model, x):
    return ferrule.Model(model.SerializeToString()).run({"x": x})["y"]


def zip_map(labels):
    key, name = ("string", "strings") if isinstance(labels[0], str) else ("int64", "int64s")
    node = f"ai.onnx.ml.ZipMap<classlabels_{name} = {labels}>(x)".replace("'", '"')
    return parsed(f"(float[] x) => (seq(map({key}, float)) y)", node)


@pytest.mark.parametrize("labels", [[30, -1, 7], ["dog", "", "çat"], [5, 2, 5]])
@pytest.mark.parametrize("shape", [(4, 3), (3,), (0, 3)])
def test_zip_map_gives_onnxruntimes_dicts_in_its_order(labels, shape):
    model, x = zip_map(labels), noise(*shape)
    expected = [list(row.items()) for row in run_onnxruntime(model, {"x": x})[0]]
    assert [list(row.items()) for row in run(model, x)] == expected
    assert [list(row.items()) for row in capi.Session(model).run([x])[0]] == expected


def vectorizer(key, value, words):
    node = f"ai.onnx.ml.DictVectorizer<{key}_vocabulary = {words}>(x)".replace("'", '"')
    return parsed(f"(map({key}, {value}) x) => ({value}[] y)", node)


def cast_map(value, target, form):
    node = (
        f'ai.onnx.ml.CastMap<cast_to = "TO_{target.upper()}", map_form = "{form}", max_map = 5>(x)'
    )
    return parsed(f"(map(int64, {value}) x) => ({target}[] y)", node)


CONSUMERS = [
    (vectorizer("string", "float", ["b", "a", "z", "b"]), {"a": 1.5, "b": -2.0, "other": 3.0}),
    (vectorizer("int64", "float", [9, 3, 4]), {3: 1.5, 9: 2.0, -1: 7.0}),
    *(
        (
            cast_map("float", target, form),
            {3: 1 / 3, 1: -1.5, 9: 1e20 if target != "int64" else 2.0},
        )
        for target in ("float", "int64", "string")
        for form in ("DENSE", "SPARSE")
    ),
]


@pytest.mark.parametrize(("model", "x"), CONSUMERS, ids=range(len(CONSUMERS)))
def test_a_map_becomes_onnxruntimes_tensor(model, x):
    (expected,), actual = run_onnxruntime(model, {"x": x}), run(model, x).numpy()
    assert (actual.dtype, actual.tolist()) == (expected.dtype, expected.tolist())
    check_each_allocation_may_fail(model, {"x": {key: np.float32(x[key]) for key in x}})


def test_maps_of_the_other_types_become_tensors():
    """ONNX Runtime's Python package takes none of these."""
    assert run(vectorizer("int64", "string", [2, 1]), {1: "a"}).tolist() == [["", "a"]]
    assert run(vectorizer("string", "int64", ["a"]), {"a": 2**62 + 1}).tolist() == [[2**62 + 1]]
    assert run(vectorizer("string", "double", ["a", "b"]), {}).tolist() == [[0, 0]]
    assert run(cast_map("string", "float", "DENSE"), {4: "1.5", 2: "7"}).tolist() == [[7, 1.5]]


def test_sequences_of_maps_pass_in_and_out_and_are_described():
    kind = "seq(map(string, double))"
    model = ferrule.Model(parsed(f"({kind} x) => ({kind} y)", "Identity(x)").SerializeToString())
    assert model.inputs == [
        ferrule.ValueInfo("x", "float64", None, "map_sequence", False, "string")
    ]
    for rows in ([{"b": 0.1, "a": 2}, {}, {"b": 1, "c": 3}, {"\udcff": 4}], []):
        assert model.run({"x": rows})["y"] == rows


@pytest.mark.parametrize(
    ("model", "x", "message"),
    [
        (CONSUMERS[0][0], {1: 2.0}, "1 in a map is no string"),
        (CONSUMERS[0][0], {"a": "b"}, "'b' in a map is no float32"),
        (CONSUMERS[1][0], {2**70: 1}, "is no int64"),
        (CONSUMERS[1][0], [1.0], "given as a dict"),
        (cast_map("float", "float", "SPARSE"), {-1: 1}, "the key -1 is negative"),
        (cast_map("string", "int64", "DENSE"), {6: "x"}, 'key 6: "x" is not a number'),
        (zip_map([1, 2]), noise(2, 3), "3 columns, but there are 2 class labels"),
        (parsed("(map(int64, float) x) => (float[] y)", "Relu(x)"), {}, "not a map from int64"),
        (parsed("(seq(map(int64, float)) x) => (int64 y)", "SequenceLength(x)"), [{}], "of maps"),
    ],
    ids=range(9),
)
def test_a_wrong_map_is_refused_with_its_fault(model, x, message):
    with pytest.raises(ferrule.InvalidArgumentError, match=message):
        run(model, x)


@pytest.mark.parametrize("x", [{1: np.float32(1)}, {"a": 1.0}, noise(3), [noise(3)]])
def test_an_input_of_another_kind_or_type_is_refused(x):
    with pytest.raises(capi.Error, match="expected a map from string to float32, got"):
        capi.Session(CONSUMERS[0][0]).run([x])


def test_the_last_of_equal_keys_counts_and_bad_arguments_are_refused():
    keys, values = capi.ints([5, 1, 5]), capi.ints([10, 20, 30])
    entries = C.byref(capi.Map(3, C.addressof(keys), C.addressof(values)))
    made = capi.Tensor(capi.make(capi.lib.frl_tensor_create_map, 7, 7, entries))
    assert list(made.value().items()) == [(1, 20), (5, 30)]
    for message, function, *arguments in [
        ("keys are int64 or strings", capi.lib.frl_tensor_create_map, 1, 7, entries),
        ("values are NULL", capi.lib.frl_tensor_create_map, 7, 7, C.byref(capi.Map(3))),
        ("has no item 0", capi.lib.frl_tensor_get_item, made.handle, C.c_size_t(0)),
        ("has no map 1", capi.lib.frl_tensor_get_map, made.handle, C.c_size_t(1)),
    ]:
        with pytest.raises(capi.Error, match=message):
            capi.make(function, *arguments)


def test_each_allocation_of_maps_may_fail():
    check_each_allocation_may_fail(zip_map(["b", "a"]), {"x": noise(100, 2)})
    (maps,) = probed.Session(zip_map([1]), probed.Device("cpu", 1)).run_tensors(
        [probed.Tensor.wrap(noise(2, 1))]
    )
    sweep(lambda skip: fails(maps.value, skip))
    sweep(lambda skip: fails(lambda: probed.Tensor.wrap({"b": "x", "a": "y"}), skip))


def test_converting_maps_leaks_no_object_or_handle():
    kind = "seq(map(string, string))"
    model = ferrule.Model(parsed(f"({kind} x) => ({kind} y)", "Identity(x)").SerializeToString())
    good, bad = [{"key": "value", "other": ""}, {"key": "b"}], [{"key": "value"}, {"key": 1}]

    def exercise(count):
        for _ in range(count):
            model.run({"x": good})
            with contextlib.suppress(ferrule.InvalidArgumentError):
                model.run({"x": bad})
        return ferrule.live_handles(), sys.getrefcount(good[0]), sys.getallocatedblocks()

    before, after = exercise(10), exercise(2000)
    assert after[:2] == before[:2] and after[2] - before[2] < 200
