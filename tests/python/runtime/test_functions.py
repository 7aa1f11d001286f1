"""Model-local functions, which the reader inlines, and sparse tensors, which it expands."""

import numpy as np
import pytest
from capi import Device, Error, Session
from graphs import Builder, assert_close, run_onnxruntime
from one_node import ints, noise
from onnx import helper, numpy_helper, parser

X = noise(2, 3, 4)


def function(text, opset=21, overload=""):
    parsed = parser.parse_function(f'<domain: "f", opset_import: ["": {opset}, "f": 1]> {text}')
    parsed.overload = overload
    return parsed


def model(nodes, *functions):
    parsed = parser.parse_model(
        '<ir_version: 10, opset_import: ["": 21, "f": 1]>'
        f"main (float[2, 3, 4] x) => (float[] y) {{ {nodes} }}"
    )
    parsed.functions.extend(function(f) if isinstance(f, str) else f for f in functions)
    return parsed


def check(proto, expected):
    for reference in (True, False):
        assert_close(Session(proto, reference=reference).run([X])[0], expected)


def refused(message, proto):
    with pytest.raises(Error, match=message):
        Session(proto)


def test_nested_calls_have_their_own_names():
    outer = "outer (y) => (x) { t = f.inner(y, y)\n x = f.inner(t, y) }"
    inner = "inner (x, t) => (y) { n = Neg(t)\n y = Mul(x, n) }"
    check(model("y = Add(n, t)\n n = f.outer(t)\n t = Abs(x)", outer, inner), abs(X) ** 3 + abs(X))


def test_outputs_may_be_inputs_constants_or_unwanted():
    parts = "parts (a) => (a, two, n, b) { two = Constant<value = float {2}>()\n n = Neg(a) }"
    check(model('p, q = f.parts(x)\n "", "", r = f.parts(q)\n y = Sum(p, q, r, r)', parts), X - 2)


@pytest.mark.parametrize(
    "call, slope",
    [
        ("leaky<slope = 0.3>", 0.3),
        ("leaky", 0.5),
        ("relay<s = 0.2>", 0.2),
        ("relay", 0.5),
        ("bare", 0.01),
    ],
)
def test_attributes_come_from_the_call_or_a_default_or_are_left_out(call, slope):
    proto = model(
        f"y = f.{call}(x)",
        "leaky <slope: float = 0.5> (a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) }",
        "bare <slope> (a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) }",
        "relay <s> (a) => (b) { b = f.leaky<slope: float = @s>(a) }",
    )
    check(proto, np.maximum(X, X * np.float32(slope)))


def test_a_constant_may_be_an_attribute():
    add = "add <t> (a) => (b) { c = Constant<value: tensor = @t>()\n b = Add(a, c) }"
    check(model("u = f.add<t = float {1}>(x)\n y = f.add<t = float[1] {4}>(u)", add), X + 5)


def test_overloads_are_told_apart():
    plain, other = "g (a) => (b) { b = Neg(a) }", "g (a) => (b) { b = Abs(a) }"
    proto = model("t = f.g(x)\n y = f.g(t)", plain, function(other, overload="other"))
    proto.graph.node[0].overload = "other"
    check(proto, -abs(X))
    proto.graph.node[0].overload = "third"
    refused('no overload "third"', proto)


def test_a_function_has_its_own_opset():
    text = "soft (a) => (b) { b = Softmax<axis = 1>(a) }"
    expected = np.exp(X) / np.exp(X).sum((1, 2), keepdims=True)
    check(model("y = f.soft(x)", function(text, opset=11)), expected)
    refused("function soft, 99, is newer", model("y = f.soft(x)", function(text, opset=99)))


def test_like_nodes_of_different_opsets_are_not_merged():
    soft = function("soft (a) => (b) { b = Softmax<axis = 1>(a) }", opset=11)
    proto = model("old = f.soft(x)\n new = Softmax<axis = 1>(x)\n y = Sub(new, old)", soft)
    e = np.exp(X)
    check(proto, e / e.sum(1, keepdims=True) - e / e.sum((1, 2), keepdims=True))


@pytest.mark.parametrize("arguments, high", [("x", None), ('x, "", k', 0.5)])
def test_inputs_stay_left_out_through_calls_and_subgraphs(arguments, high):
    relay = "relay (a, low, high) => (b) { b = f.clip(a, low, high) }"
    clip = """clip (a, low, high) => (b) {
        yes = Constant<value = bool {1}>()
        b = If(yes) <then_branch = t () => (float[] r) { r = Clip(a, low, high) },
                     else_branch = e () => (float[] r) { r = Neg(a) }>
    }"""
    nodes = f"k = Constant<value_float = 0.5>()\n y = f.relay({arguments})"
    check(model(nodes, relay, clip), X.clip(-np.inf, high))


def test_subgraphs_in_functions_call_functions_and_see_attributes():
    repeat = """repeat <step> (a, n) => (b) {
        b = Loop(n, "", a) <body = g (int64 i, bool c, float[] s) => (bool d, float[] t) {
            d = Identity(c)
            k = Constant<value_float: float = @step>()
            t = f.fma(a, k, s)
        }>
    }"""
    fma = "fma (a, b, c) => (d) { p = Mul(a, b)\n d = Add(p, c) }"
    proto = model("n = Constant<value_int = 3>()\n y = f.repeat<step = 2.0>(x, n)", repeat, fma)
    check(proto, 7 * X)


def test_a_graph_that_is_passed_in_keeps_its_own_names():
    run = """run <code> (x) => (b) {
        yes = Constant<value = bool {1}>()
        b = If(yes) <else_branch = e () => (float[] r) { r = Neg(x) },
                     then_branch = t () => (float[] r) {
            s = If(yes) <then_branch: graph = @code, else_branch: graph = @code>
            r = Add(s, x)
        }>
    }"""
    inner = "g = f.run<code = h () => (float[] s) { s = Mul(x, x) }>(x)"
    nodes = f"a = Abs(x)\n y = f.run<code = c () => (float[] g) {{ {inner} }}>(a)"
    check(model(nodes, run), X * X + X + abs(X))


def test_calls_share_a_functions_weights():
    add = function("add (a) => (b) { w = Constant<value = float {0}>()\n b = Add(a, w) }")
    add.node[0].attribute[0].t.CopyFrom(numpy_helper.from_array(np.ones((9999, 1, 1, 4), "f")))
    calls = "\n".join(f"t{i + 1} = f.add(t{i})" for i in range(50))
    session = Session(model(f"t0 = Neg(x)\n {calls}\n y = Neg(t50)", add), Device("cpu", 1))
    assert 9999 * 16 < session.device.memory.host_bytes < 10 * 9999 * 16


@pytest.mark.parametrize(
    "message, nodes, functions",
    [
        (
            "g calls itself",
            "y = f.g(x)",
            ["g (a) => (b) {b = f.h(a)}", "h (a) => (b) {b = f.g(a)}"],
        ),
        ("g is defined twice", "y = Neg(x)", ["g (a) => (a) {}"] * 2),
        ("has only 1 inputs", "y = f.g(x, x)", ["g (a) => (a) {}"]),
        ("and 1 outputs", "y, z = f.g(x)", ["g (a) => (a) {}"]),
        ("is an input that is left out", "y = f.g(x)", ["g (a, b) => (b) {}"]),
        ('inlining g.*"x" is not an input', "y = f.g(x)", ["g (a) => (b) {b = Add(a, x)}"]),
        ("cycle", "y = f.g(y)", ["g (a) => (a) {}"]),
        ("not in a function", "y = Elu<alpha: float = @a>(x)", []),
        ("not supported.*f.h", "y = f.g(x)", ["g (a) => (b) {b = f.h(a)}"]),
    ],
)
def test_bad_functions_are_refused(message, nodes, functions):
    refused(message, model(nodes, *functions))


def tower(height, body, leaf="b = Neg(a)"):
    levels = [f"g{i} (a) => (b) {{ {body.format(next=f'f.g{i + 1}')} }}" for i in range(height)]
    return model("y = f.g0(x)", *levels, f"g{height} (a) => (b) {{ {leaf} }}")


def test_calls_nest_up_to_a_limit():
    check(tower(63, "b = {next}(a)"), -X)
    refused("more than 64 deep", tower(64, "b = {next}(a)"))


def test_functions_that_expand_without_bound_are_refused():
    doubling = "t = {next}(a)\n b = {next}(t)"
    refused("more than 250000 nodes", tower(50, doubling))
    refused("more than 512 MiB", tower(50, doubling, f'b = Neg<note = "{"x" * 100000}">(a)'))


def sparse(values, indices, shape):
    parts = numpy_helper.from_array(values, "w"), numpy_helper.from_array(indices)
    return helper.make_sparse_tensor(*parts, shape)


def sparse_model(tensor, in_node=False):
    proto = model("y = Add(x, w)")
    if in_node:
        proto.graph.node.insert(0, helper.make_node("Constant", [], ["w"], sparse_value=tensor))
    else:
        proto.graph.sparse_initializer.append(tensor)
    return proto


@pytest.mark.parametrize("in_node", [False, True])
@pytest.mark.parametrize("indices", [ints(1, 6, 11), ints([0, 1], [1, 2], [2, 3]), ints()])
def test_sparse_tensors_are_zero_where_they_list_nothing(indices, in_node):
    proto = sparse_model(sparse(noise(len(indices)), indices, [3, 4]), in_node)
    check(proto, run_onnxruntime(proto, {"x": X})[0])


def test_sparse_strings_are_empty_where_they_list_nothing():
    g = Builder()
    y = g.Constant(sparse_value=sparse(np.array(["ab"], object), ints(1), [3]))
    assert Session(g.model(y)).run([])[0].tolist() == ["", "ab", ""]


@pytest.mark.parametrize(
    "message, indices, shape",
    [
        ("index 12 is out of range", ints(12), [3, 4]),
        ("index -1 is out of range", ints(-1), [3, 4]),
        ("index 4 is out of range", ints([0, 4]), [3, 4]),
        ("do not fit", ints(1, 2), [3, 4]),
        ("do not fit", ints([0, 0, 0]), [3, 4]),
        ("do not fit", np.float32([1]), [3, 4]),
        ('sparse weight "w"', ints(0), [-1]),
        ("more than 2 GiB", ints(0), [2**20, 2**19]),
    ],
)
def test_bad_sparse_tensors_are_refused(message, indices, shape):
    refused(message, sparse_model(sparse(noise(1), indices, shape)))
