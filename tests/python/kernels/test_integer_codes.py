"""Between its layers, a quantized network stays in bytes and on the tuned kernels."""

import numpy as np
import pytest
from capi import ON_GPU, Session
from graphs import Builder, assert_close, run_onnxruntime
from onnx import helper
from random_layers import normal, pick
from test_integer_layers import check, codes

pytestmark = pytest.mark.skipif(ON_GPU, reason="integer operators run on the CPU")
BYTES = pytest.mark.parametrize("dtype", [np.uint8, np.int8])
MICROSOFT = {"domain": "com.microsoft"}


class Codes(Builder):
    def __init__(self, dtype=np.uint8):
        super().__init__()
        self.random, self.dtype = np.random.default_rng(0), dtype

    def affine(self, scale):
        return np.float32(scale), self.dtype(np.iinfo(self.dtype).min + 117)

    def bytes(self, *shape):
        return self.input(codes(self.random, *shape, dtype=self.dtype))

    def real(self, scale, *shape):
        return self.DequantizeLinear(self.bytes(*shape), *self.affine(scale))

    def model(self, *outputs):
        model = super().model(*outputs)
        model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
        return model


def kernels(model, feeds):
    return [step["kernel"] for step in Session(model).steps(feeds)]


@BYTES
@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("order", [[0, 1, 2, 3], [0, 3, 1, 2]])
def test_a_scale_along_any_axis_in_any_layout(engine, dtype, axis, order):
    g = Codes(dtype)
    x = normal(g.random, 3, 37, 41, 19)
    x[0, 0, 0, :3] = np.inf, -np.inf, np.nan
    count = x.transpose(order).shape[axis]
    scales = np.float32(g.random.uniform(0.01, 0.03, count))
    affine = scales, codes(g.random, count, dtype=dtype)
    y = g.QuantizeLinear(g.Transpose(g.input(x), perm=order), *affine, axis=axis)
    check(engine, g, g.DequantizeLinear(y, *affine, axis=axis), ["quantize", "dequantize"])


FUNCTIONS = {
    "rescaling": lambda g, x: x,
    "silu": lambda g, x: g.Mul(x, g.Sigmoid(x)),
    "hard_swish": lambda g, x: g.Div(g.Mul(x, g.Clip(g.Add(x, 3.0), 0.0, 6.0)), 6.0),
    "new_axes": lambda g, x: g.Mul(x, np.float32([[[[-0.7]]]])),
    "quantized_part": lambda g, x: g.Mul(
        x, g.DequantizeLinear(g.QuantizeLinear(g.Tanh(x), *g.affine(0.01)), *g.affine(0.01))
    ),
}


@BYTES
@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_function_of_one_tensor_is_a_table(engine, dtype, function):
    g = Codes(dtype)
    y = FUNCTIONS[function](g, g.Transpose(g.real(0.05, 7, 33, 301), perm=[0, 2, 1]))
    check(engine, g, g.QuantizeLinear(y, *g.affine(0.031)), ["table_int8"])


@BYTES
@pytest.mark.parametrize("op", ["Add", "Mul"])
@pytest.mark.parametrize("other", [(2, 19, 31, 37), (19, 1, 1), (37,), (2, 1, 31, 1)])
def test_sums_and_products_broadcast_in_bytes(engine, dtype, op, other):
    g = Codes(dtype)
    x = g.Transpose(g.bytes(2, 31, 37, 19), perm=[0, 3, 1, 2])
    operands = [(x, *g.affine(0.0213)), (g.bytes(*other), *g.affine(0.0171))]
    left, right = operands[:: pick(g.random, 1, -1) if len(other) > 1 else 1]
    y = getattr(g, f"QLinear{op}")(*left, *right, *g.affine(0.0337), **MICROSOFT)
    check(engine, g, y, ["arithmetic_int8"], off_by=1)


@BYTES
def test_codes_are_moved_and_joined_as_bytes(dtype):
    g = Codes(dtype)
    x = g.Resize(g.real(0.05, 1, 8, 5, 6), None, np.float32([1, 1, 2, 2]))
    first, second = g.Split(g.real(0.031, 1, 16, 10, 12), axis=1, num_outputs=2, outputs=2)
    y = g.Concat(second, x, normal(g.random, 1, 2, 10, 12), first, axis=1)
    model = g.model(g.QuantizeLinear(y, *g.affine(0.031)))
    assert_close(Session(model).run(g.feeds)[0], run_onnxruntime(model, g.feeds)[0])
    used = kernels(model, g.feeds)
    assert used.count("table_int8") == 1 and not {"portable", "quantize", "dequantize"} & {*used}


def test_floats_that_others_read_survive_the_move_to_bytes():
    g = Codes()
    x = g.real(0.05, 4, 6)
    flat = g.Reshape(x, np.array([-1]))
    joined = g.Concat(flat, g.real(0.02, 5), axis=0)
    total = g.Add(x, g.real(0.03, 6))
    quantized = [g.QuantizeLinear(y, *g.affine(0.04)) for y in (joined, total, g.Mul(x, x))]
    for outputs in [x, *quantized], [flat, joined, total, *quantized]:
        model = g.model(*outputs)
        expected = Session(model, reference=True).run(g.feeds)
        for actual, wanted in zip(Session(model).run(g.feeds), expected, strict=True):
            np.testing.assert_allclose(actual, wanted, atol=1 if actual.dtype == np.uint8 else 0)


@pytest.mark.parametrize("seed", range(8))
def test_a_product_of_two_activations_is_exact(engine, seed):
    random, g = np.random.default_rng(seed), Builder()
    rows, depth, columns = (int(n) for n in random.integers(1, 150, 3))
    a = codes(random, 2, pick(random, 1, 3), rows, depth)
    b = codes(random, *pick(random, (), (3,), (2, 1)), columns, depth)
    zeros = [g.input(codes(random, dtype=x.dtype)) for x in (a, b)]
    order = [*range(b.ndim - 2), b.ndim - 1, b.ndim - 2]
    second = g.Transpose(g.input(b), perm=order) if seed % 2 else g.input(b.transpose(order).copy())
    check(engine, g, g.MatMulInteger(g.input(a), second, *zeros[: seed % 3]), ["matmul_int8"])


@BYTES
def test_a_qdq_product_of_two_activations_is_one_kernel(engine, dtype):
    g = Codes(dtype)
    y = g.MatMul(g.real(0.0113, 3, 50, 33), g.real(0.0127, 3, 33, 70))
    check(engine, g, g.QuantizeLinear(y, *g.affine(0.171)), ["matmul_int8"], off_by=1)


def test_dynamically_quantized_projections_are_joined(engine):
    g = Codes()
    x, scale, zero = g.DynamicQuantizeLinear(g.input(normal(g.random, 9, 40)), outputs=3)

    def project(columns, each):
        weights = codes(g.random, 40, columns, dtype=np.int8)
        sums = g.MatMulInteger(x, weights, zero, codes(g.random, *each, dtype=np.int8))
        y = g.Mul(g.Cast(sums, to=1), g.Mul(scale, np.abs(normal(g.random, *each, scale=0.01))))
        return g.Reshape(g.Add(y, normal(g.random, columns)), np.array([9, -1, 4]))

    model = g.model(project(24, [24]), project(8, []), project(12, [12]))
    expected = Session(model, reference=True).run(g.feeds)
    for actual, wanted in zip(engine.session(model).run(g.feeds), expected, strict=True):
        assert_close(actual, wanted, 1e-6)
    assert kernels(model, g.feeds).count("gemm_int8") == 1
