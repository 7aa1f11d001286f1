"""Inner values, checks against the reference kernels, and what can be refused before a run."""

import json

import ferrule
import numpy as np
import onnx
import pytest
from command import ferrule as command
from ferrule import video
from graphs import Builder, assert_close
from test_random_graphs import random_graph

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")
X = np.float32([[1, -2, 3], [-4, 5, -6]])
WEIGHTS = np.arange(12, dtype=np.float32).reshape(3, 4) - 5


def layer():
    """Saves a model whose three nodes fuse, and gives its values' names."""
    g = Builder()
    product = g.MatMul(g.input(X, X.shape), WEIGHTS)
    biased = g.Add(product, np.float32([1, 2, 3, 4]))
    result = g.Relu(biased)
    onnx.save(g.model(result), "m.onnx")
    np.save("x.npy", X)
    return product, biased, result


def test_a_value_within_a_fusion_can_be_asked_for():
    product, _, result = layer()
    outputs = ferrule.Model("m.onnx", inner_values=[product]).run(X)
    assert list(outputs) == [result, product]
    assert_close(outputs[product].numpy(), X @ WEIGHTS)
    command("run", "m.onnx", "-i", "x.npy", "--value", product, "-o", "out")
    assert_close(np.load(f"out/{product}.npy"), X @ WEIGHTS)
    assert "nowhere" in command("run", "m.onnx", "-i", "x.npy", "--value", "nowhere", status=1)


def test_a_value_in_a_loop_is_stacked():
    body, g = Builder(prefix="body"), Builder()
    _, going, carried = (body.input(each) for each in (np.int64(0), True, X))
    doubled = body.Add(carried, carried)
    graph = body.graph(body.Identity(going), body.Neg(doubled))
    model = g.model(g.Loop(np.int64(3), np.bool_(True), g.input(X), body=graph))
    outputs = ferrule.Model(model.SerializeToString(), inner_values=[doubled]).run(X)
    assert_close(outputs[doubled].numpy(), np.stack([2 * X, -4 * X, 8 * X]))


def test_looking_changes_no_fusion():
    layer()
    steps = ferrule.profile(ferrule.Model("m.onnx"), X, 1).steps
    report = ferrule.check("m.onnx", X)
    assert report.passed
    assert [each.step for each in report.values if each.kernel] == [each.op for each in steps]


def test_the_step_that_differs_is_named_and_those_after_it_are_not():
    """A tuned product sums in another order, which a tolerance near zero can see."""
    random, g = np.random.default_rng(0), Builder()
    x, weights = (random.standard_normal(s, np.float32) for s in [(9, 2000), (2000, 40)])
    product = g.MatMul(g.Neg(g.input(x)), weights)
    model = g.model(g.CumSum(g.Sign(product), np.int64(0))).SerializeToString()
    report = ferrule.check(model, x, tolerance=1e-12)
    assert [each.name for each in report.values if each.comparison.differs] == [product]
    assert report.first_difference.op == "MatMul" and not report.passed
    assert ferrule.check(model, x).passed
    assert ferrule.check(model, x, tolerance=0).first_difference.name == product


def test_the_first_nan_and_infinity_are_found_within_a_fusion():
    g = Builder()
    infinite = g.Div(g.input(X), 0.0)
    nan = g.Sub(infinite, infinite)
    onnx.save(g.model(g.Exp(g.Neg(nan))), "m.onnx")
    np.save("x.npy", X)
    report = ferrule.check("m.onnx", X)
    assert (report.first_infinity.name, report.first_nan.name) == (infinite, nan)
    assert report.first_difference is None and not report.passed
    assert "NaN" in command("check", "m.onnx", "-i", "x.npy", status=1)


def test_saved_results_are_compared_in_each_form():
    product, _, result = layer()
    right = (X @ WEIGHTS + np.float32([1, 2, 3, 4])).clip(0)
    np.save("y.npy", right)
    np.savez("y.npz", right)
    np.savez_compressed("named.npz", **{result: right, product: X @ WEIGHTS})
    command("run", "m.onnx", "-i", "x.npy", "--reference", "-o", "out")
    words = "check", "m.onnx", "-i", "x.npy", "--json", "--expect"
    for saved in ["y.npy", f"{result}=y.npy", "y.npz", "named.npz", "out"]:
        report = json.loads(command(*words, saved))
        assert report["passed"] and report["expected"][0]["name"] == result
    right[1, 2] += 1
    np.save("y.npy", right)
    assert "saved" in command(*words, "y.npy", status=1)
    found = ferrule.check("m.onnx", X, [right]).expected[result]
    assert (found.differing_count, found.worst_index, found.worst_expected) == (1, 6, right[1, 2])


def negation():
    """Saves a model whose result is exact, and gives its values' names."""
    g = Builder()
    inner = g.Abs(g.input(X, X.shape))
    result = g.Neg(inner)
    onnx.save(g.model(result), "m.onnx")
    np.save("x.npy", X)
    return inner, result


def test_a_tolerance_of_zero_is_exact_as_in_the_command():
    negation()
    near = np.nextafter(-abs(X), 0)
    np.save("y.npy", near)
    words = "check", "m.onnx", "-i", "x.npy", "--expect", "y.npy"
    command(*words)
    command(*words, "--tolerance", "0", status=1)
    assert ferrule.check("m.onnx", X, [near]).passed
    assert not ferrule.check("m.onnx", X, [near], tolerance=0).passed
    assert ferrule.check("m.onnx", X, [-abs(X)], tolerance=0).passed


def test_a_wrong_shape_is_a_difference_and_a_failed_report_is_false():
    _, result = negation()
    report = ferrule.check("m.onnx", X, [X.T])
    assert report.expected[result].differs and "[3,2]" in report.expected[result].reason
    assert not report and "[3,2]" in str(report)
    assert ferrule.check("m.onnx", X)


@pytest.mark.parametrize("form", [np.asarray, ferrule.tensor, lambda y: [y], lambda y: iter([y])])
@pytest.mark.parametrize("asks_for_inner", [False, True])
def test_an_array_or_a_list_stands_for_the_models_own_outputs(form, asks_for_inner):
    inner, result = negation()
    report = ferrule.check("m.onnx", X, form(-abs(X)), inner_values=[inner] * asks_for_inner)
    assert report.passed and list(report.expected) == [result]


@pytest.mark.parametrize("expected", [X, [X], [X, X, X]])
def test_a_wrong_number_of_results_is_refused(expected):
    g = Builder()
    x = g.input(X)
    with pytest.raises(ferrule.InvalidArgumentError, match="results are expected"):
        ferrule.check(g.model(g.Neg(x), g.Abs(x)).SerializeToString(), X, expected)


def test_values_have_tuples_for_shapes_and_are_counted_apart_from_elements():
    negation()
    values = ferrule.check("m.onnx", X).values
    assert {each.shape for each in values} == {X.shape}
    report = json.loads(command("check", "m.onnx", "-i", "x.npy", "--json"))
    assert report["compared_value_count"] == sum(bool(each.kernel) for each in values)
    assert report["differing_value_count"] == 0 and "differing_count" not in report


@pytest.mark.parametrize("seed", range(40))
def test_a_sound_graph_raises_no_alarm(seed):
    g, outputs = random_graph(seed)
    report = ferrule.check(g.model(*outputs).SerializeToString(), g.feeds, validate=True)
    assert report.first_difference is None


@pytest.mark.parametrize(
    "wrong",
    [
        lambda g, x: g.Cast(x, to=onnx.TensorProto.COMPLEX64),
        lambda g, x: g.Add(x, np.int64(1)),
        lambda g, x: g.MatMul(x, np.ones((5, 2), np.float32)),
    ],
)
def test_inspect_fails_for_what_no_run_could_pass(wrong):
    g = Builder()
    onnx.save(g.model(wrong(g, g.Relu(g.input(X, X.shape)))), "m.onnx")
    with pytest.raises(ferrule.Error):
        ferrule.Model("m.onnx").run(X)
    assert g.nodes[-1].name in command("inspect", "m.onnx", status=1)


@pytest.mark.parametrize("equation", ["bij,bjk->bik", "...ij,...jk", "iijjkk,k", "bij, bj\0 bik"])
@pytest.mark.parametrize("shape", [None, [5, 98, 3]])
def test_ranks_that_are_not_known_are_not_forced_on_an_equation(equation, shape):
    g = Builder()
    model = g.model(g.Einsum(g.input(X, shape), g.input(X), equation=equation)).SerializeToString()
    try:
        ferrule.Model(model, validate=True, infer_outputs=True)
    except ferrule.Error as error:
        assert "Einsum" in str(error) and equation not in ("bij,bjk->bik", "...ij,...jk")


def test_inputs_come_from_npz_files_and_as_numbers():
    g = Builder()
    x, rate = g.input(X, X.shape), g.input(np.int64(0), [])
    result = g.Mul(x, g.Cast(rate, to=onnx.TensorProto.FLOAT))
    onnx.save(g.model(result), "m.onnx")
    np.savez("both.npz", **{rate: np.int64(7), x: X})
    np.savez("ordered.npz", X, np.int64(7))
    np.savez_compressed("one.npz", **{x: X})
    for inputs in (["both.npz"], ["ordered.npz"], ["one.npz", "-i", f"{rate}=7"]):
        command("run", "m.onnx", "-i", *inputs, "-o", "out")
        assert_close(np.load(f"out/{result}.npy"), 7 * X)
    with open("one.npz", "r+b") as file:
        file.truncate(100)
    assert "one.npz" in command("run", "m.onnx", "-i", "one.npz", status=1)
    assert "No such file" in command("run", "m.onnx", "-i", "absent.npz", status=1)


def test_a_string_input_may_be_typed():
    g = Builder()
    text = g.input(np.array(["a"], object), [1])
    onnx.save(g.model(g.Identity(text)), "m.onnx")
    (output,) = json.loads(command("run", "m.onnx", "-i", f"{text}=é, 1", "--json"))["outputs"]
    assert output["first"] == ["é, 1"]


@pytest.mark.parametrize("read", [ferrule.Model, video.Reader, video.load_image])
def test_a_missing_file_is_also_pythons_own_error(read):
    with pytest.raises(FileNotFoundError, match="absent") as caught:
        read("absent")
    assert isinstance(caught.value, ferrule.Error)


def test_min_and_argmin_are_numpys():
    assert_close(ferrule.tensor(X).min(0).numpy(), X.min(0))
    assert_close(ferrule.tensor(X).argmin(1).numpy(), X.argmin(1))
