"""Inputs with defaults, and weights that the caller replaces."""

import ctypes as C

import capi
import ferrule
import numpy as np
import onnx
import pytest
from faults import check_each_allocation_may_fail, fails, probed, sweep
from graphs import Builder, assert_close, run_onnxruntime
from one_node import noise
from onnx import helper


class Example:
    """A product with the default `w`, and a branch that reads the default `b`."""

    def __init__(self):
        g, branch = Builder(), Builder(prefix="branch")
        self.x = g.input(noise(3, 40), ["rows", 40])
        self.w, self.b = g.weight(noise(32, 40)), g.weight(noise(32))
        g.inputs.append(helper.make_tensor_value_info(self.w, 1, [32, 40]))
        g.inputs.append(helper.make_tensor_value_info(self.b, 1, ["width"]))
        body = branch.graph(branch.Add(g.MatMul(self.x, g.Transpose(self.w)), self.b))
        self.model = g.model(g.If(np.True_, then_branch=body, else_branch=body))
        self.model.graph.doc_string = "about the graph"
        self.data, self.feeds = self.model.SerializeToString(), g.feeds

    def check(self, model, fed, meant=None):
        (expected,) = run_onnxruntime(self.model, self.feeds | (meant or fed))
        (actual,) = model.run(self.feeds | fed).values()
        assert_close(actual.numpy(), expected)


e = Example()


def test_defaults_are_listed_and_are_no_inputs():
    model = ferrule.Model(e.data)
    assert [value.name for value in model.inputs] == [e.x]
    assert [(value.name, value.shape) for value in model.defaults] == [
        (e.w, (32, 40)),
        (e.b, ("width",)),
    ]
    assert model.metadata.graph_description == "about the graph"
    e.check(model, {})


def test_an_old_file_that_lists_every_weight_has_no_defaults():
    old = onnx.ModelProto.FromString(e.data)
    old.ir_version = 3
    assert ferrule.Model(old.SerializeToString()).defaults == []


def test_overridable_defaults_follow_the_inputs_and_may_be_fed_or_left_out():
    model = ferrule.Model(e.data, overridable=[e.b, e.w])
    for _ in range(2):
        assert [(value.name, value.optional) for value in model.inputs] == [
            (e.x, False),
            (e.b, True),
            (e.w, True),
        ]
        for fed in ({}, {e.b: noise(1)}, {e.w: -noise(32, 40), e.b: 2 * noise(32)}, {}):
            e.check(model, fed)
        model.reload(e.data)
    with pytest.raises(ferrule.InvalidArgumentError, match=r"expected float32 \[32,40\]"):
        model.run(e.feeds | {e.w: noise(40, 32)})


def test_a_replaced_weight_is_copied_outlasts_reloads_and_needs_no_data(tmp_path):
    path, w = tmp_path / "m.onnx", -noise(32, 40)
    onnx.save(onnx.ModelProto.FromString(e.data), path, save_as_external_data=True, location="data")
    (tmp_path / "data").unlink()
    model, meant = ferrule.Model(path, weights={e.w: w}), {e.w: w.copy()}
    w[:] = 0
    e.check(model, {}, meant)
    model.reload(path)
    e.check(model, {}, meant)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"overridable": [e.x]}, f'no input "{e.x}" with a default'),
        ({"overridable": [e.b, e.b]}, "named twice"),
        ({"weights": {"other": noise(1)}}, 'no weight "other" to replace'),
        (
            {"weights": {e.b: noise(31)}},
            r"is float32 \[32\], and cannot be replaced by float32 \[31\]",
        ),
    ],
)
def test_a_wrong_name_or_shape_is_refused(options, message):
    with pytest.raises(ferrule.InvalidArgumentError, match=message):
        ferrule.Model(e.data, **options)


def test_each_allocation_may_fail():
    names = (C.c_char_p * 2)(e.w.encode(), e.b.encode())
    feeds = e.feeds | {e.w: None, e.b: noise(32)}
    check_each_allocation_may_fail(
        e.model, feeds, overridable=names, overridable_count=2, infer_outputs=True
    )

    class Weight(C.Structure):
        _fields_ = (("name", C.c_char_p), ("tensor", capi.Handle))

    tensor, device = probed.Tensor.wrap(noise(32, 40)), probed.Device("cpu", 1)
    weight = Weight(names[0], tensor.handle)
    options = {"weights": C.addressof(weight), "weight_count": 1}
    sweep(lambda skip: fails(lambda: probed.Session(e.data, device, **options), skip))
