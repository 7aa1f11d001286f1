"""Building small models, and comparing Ferrule's answers with an oracle's."""

import numpy as np
import onnxruntime
from capi import Session
from onnx import helper, numpy_helper

onnxruntime.set_default_logger_severity(4)


class Builder:
    """`g.Relu(g.Add(x, array))` adds nodes. Arrays become weights, and None a left-out input."""

    def __init__(self, opset=21, prefix=""):
        self.opset, self.prefix = opset, prefix
        self.nodes, self.weights, self.inputs, self.feeds = [], [], [], {}

    def _name(self, stem):
        return f"{self.prefix}{stem}{len(self.nodes) + len(self.weights) + len(self.inputs)}"

    def input(self, example, shape=None):
        """An input like `example`, which `feeds` then holds for it. Any shape by default."""
        name, example = self._name("input"), np.asarray(example)
        dtype = helper.np_dtype_to_tensor_dtype(example.dtype)
        self.inputs.append(helper.make_tensor_value_info(name, dtype, shape))
        self.feeds[name] = example
        return name

    def weight(self, array):
        array = np.float32(array) if type(array) is float else array
        self.weights.append(numpy_helper.from_array(np.asarray(array), self._name("weight")))
        return self.weights[-1].name

    def __getattr__(self, op):
        def add(*inputs, outputs=1, **attributes):
            names = [
                x if isinstance(x, str) else "" if x is None else self.weight(x) for x in inputs
            ]
            name = self._name(op)
            results = [f"{name}_{index}" for index in range(outputs)]
            self.nodes.append(helper.make_node(op, names, results, name, **attributes))
            return results[0] if outputs == 1 else results

        return add

    def graph(self, *outputs):
        declared = [helper.make_empty_tensor_value_info(name) for name in outputs]
        return helper.make_graph(
            self.nodes, self._name("graph"), self.inputs, declared, self.weights
        )

    def model(self, *outputs):
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(self.graph(*outputs), opset_imports=opsets, ir_version=10)


def run_onnxruntime(model, feeds):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def assert_close(actual, expected, tolerance=1e-5):
    """Same type and shape; floats within `tolerance` of the largest finite one, the rest equal."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if actual.dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected)
        return
    largest = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * largest)


def assert_matches_onnxruntime(builder, *outputs, tolerance=1e-5):
    """Checks the tuned and the portable kernels both, and returns the tuned session."""
    model = builder.model(*outputs)
    expected = run_onnxruntime(model, builder.feeds)
    for reference in (True, False):
        session = Session(model, reference=reference)
        for actual, wanted in zip(session.run(builder.feeds), expected, strict=True):
            assert_close(actual, wanted, tolerance)
    return session
