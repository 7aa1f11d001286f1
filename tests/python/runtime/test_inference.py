"""What the option infer_outputs tells of a model's outputs."""

import ferrule
import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
from faults import check_each_allocation_may_fail
from one_node import noise
from test_every_operator import GROUPS, as_value

BRANCH = "{0} () => ({0}_out) {{ {0}_out = {1} }}"
# The inputs, and the nodes that make y.
CASES = {
    "names_pass": ("float[N,3] x", "y = Relu(x)"),
    "sum_of_names": ("float[N,3] x", "y = Concat<axis=0>(x, x)"),
    "product": ("float[N,?] x, float[4,5] w", "y = MatMul(x, w)"),
    "broadcast": ("float[N,?,?] x, float[N,?,8] b", "y = Add(x, b)"),
    "convolution": ("float[N,3,H,W] x, float[8,3,3,3] w", "y = Conv<pads=[1,1,1,1]>(x, w)"),
    "wide_stride": ("float[N,1,T] x, float[8,1,400] w", "y = Conv<strides=[160]>(x, w)"),
    "clamp": (
        "float[N,M] x",
        "a = Constant<value_ints=[0]>() b = Constant<value_ints=[4]>() y = Slice(x, a, b, a)",
    ),
    "computed_shape": ("float[2,3] x, float[6] z", "s = Shape(x) y = Reshape(z, s)"),
    "shape": ("float[N,3] x", "y = Shape(x)"),
    "data_decides": ("float[N,3] x", "y = NonZero(x)"),
    "unranked": ("float[] x", "r = Relu(x) y = Greater(r, x)"),
    "text": ("int64[N] x", "y = Cast<to=8>(x)"),
    "sequence": ("float[N] x", "y = SequenceConstruct(x, x)"),
    "maps": ("float[N,1] x", 'y = ai.onnx.ml.ZipMap<classlabels_strings=["a"]>(x)'),
    "branches": (
        "float[N,3] x, bool c",
        f"y = If<then_branch={BRANCH.format('a', 'Neg(x)')}, "
        f"else_branch={BRANCH.format('b', 'Concat<axis=1>(x, x)')}>(c)",
    ),
}


def parsed(inputs, nodes, output="y"):
    header = '<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 1]>'
    return onnx.parser.parse_model(f"{header} g ({inputs}) => ({output}) {{ {nodes} }}")


def inferred(model):
    return ferrule.Model(model.SerializeToString(), infer_outputs=True).outputs


def in_onnxruntimes_words(value):
    name = f"tensor({value.dtype.replace('float32', 'float')})"
    forms = {"sequence": f"seq({name})", "map_sequence": f"seq(map({value.key_dtype},{name}))"}
    return forms.get(value.kind, name), [] if value.kind in forms else list(value.shape or ())


@pytest.mark.parametrize("output", ["y", "declared"])
@pytest.mark.parametrize("name", CASES)
def test_an_output_is_described_as_by_onnxruntime(name, output):
    model = parsed(*CASES[name])
    if output == "declared":
        (port,) = onnx.shape_inference.infer_shapes(model).graph.output
        for axis, dim in enumerate(port.type.tensor_type.shape.dim):
            dim.dim_param = f"axis{axis}"
        model.graph.output[0].CopyFrom(port)
    (expected,) = onnxruntime.InferenceSession(model.SerializeToString()).get_outputs()
    assert in_onnxruntimes_words(*inferred(model)) == (expected.type, expected.shape)


def test_nothing_is_inferred_unasked_and_a_wrong_declaration_stays():
    (value,) = ferrule.Model(parsed(*CASES["names_pass"]).SerializeToString()).outputs
    assert (value.dtype, value.shape) == ("undefined", None)
    assert inferred(parsed(*CASES["names_pass"], "float[?,5] y"))[0].shape == (None, 5)


def test_a_reload_infers_anew():
    model = ferrule.Model(
        parsed("float[N,3] x", "y = Relu(x)").SerializeToString(), infer_outputs=True
    )
    model.reload(parsed("float[N,3] x", "y = Transpose(x)").SerializeToString())
    assert model.outputs[0].shape == (3, "N")


@pytest.mark.parametrize("varying_axes", [0, 1, 12])
def test_all_that_is_inferred_of_the_standards_tests_is_true(varying_axes):
    """Inputs past the first are weights, unless no axis varies."""
    ranked = 0
    for case in (case for group in GROUPS.values() for case in group):
        model = onnx.ModelProto.FromString(case.model.SerializeToString())
        inputs, outputs = ([as_value(value) for value in each] for each in case.data_sets[0])
        sizes = {}
        for index, (port, value) in enumerate(zip(model.graph.input, inputs, strict=True)):
            for axis, dim in enumerate(
                port.type.tensor_type.shape.dim[:varying_axes] * (index == 0)
            ):
                dim.dim_param = f"axis{axis}"
                sizes[dim.dim_param] = value.shape[axis]
            if varying_axes and index > 0 and isinstance(value, np.ndarray):
                model.graph.initializer.append(onnx.numpy_helper.from_array(value, port.name))
        for port in model.graph.output:
            port.ClearField("type")
        for told, result in zip(inferred(model), outputs, strict=True):
            if not isinstance(result, np.ndarray):
                continue
            assert told.dtype in ("undefined", ferrule._arrays.dtype_name(result.dtype)), case.name
            for size, actual in zip(told.shape or (), result.shape, strict=told.shape is not None):
                assert sizes.get(size, size) in (None, actual), case.name
            ranked += told.shape is not None
    assert ranked > 500


def test_each_allocation_may_fail():
    feeds = {"x": noise(2, 3), "c": np.True_}
    check_each_allocation_may_fail(parsed(*CASES["branches"]), feeds, infer_outputs=True)
