"""The example's library of operators, from Python and the command."""

import ferrule
import numpy as np
import onnx
import pytest
from capi import BUILD
from command import ferrule as command
from graphs import Builder, assert_close

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")
X = np.random.default_rng(0).standard_normal((5, 9000), np.float32)
(SNAKE,) = map(str, BUILD.glob("**/libsnake.so"))


def save(alpha):
    g = Builder()
    result = g.Neg(g.Snake(g.Transpose(g.input(X)), alpha=alpha, domain="com.example"))
    model = g.model(result)
    model.opset_import.add(domain="com.example", version=1)
    onnx.save(model, "m.onnx")
    np.save("x.npy", X)
    return result


def test_an_operator_runs_for_the_model_that_is_given_it_and_no_other():
    result, expected = save(2.0), -(X + np.sin(2 * X) ** 2 / 2).T
    model = ferrule.Model("m.onnx", operator_libraries=[SNAKE])
    model.reload("m.onnx")
    assert_close(model.run(X)[result].numpy(), expected)
    with pytest.raises(ferrule.Error, match="Snake"):
        ferrule.Model("m.onnx")
    command("run", "m.onnx", "-i", "x.npy", "--operators", SNAKE, "-o", "out")
    assert_close(np.load(f"out/{result}.npy"), expected)
    assert "Snake" in command("inspect", "m.onnx", "--operators", SNAKE)
    assert ferrule.check("m.onnx", X, [expected], operator_libraries=[SNAKE]).passed


def test_its_error_names_the_node():
    save(0.0)
    with pytest.raises(ferrule.InvalidArgumentError, match=r"Snake2.*alpha that is not 0"):
        ferrule.Model("m.onnx", operator_libraries=[SNAKE]).run(X)


@pytest.mark.parametrize("library", ["absent.so", "x.npy", str(BUILD / "libferrule.so")])
def test_what_is_no_library_of_operators_is_refused_by_name(library):
    save(1.0)
    assert library in command("run", "m.onnx", "-i", "x.npy", "--operators", library, status=1)
