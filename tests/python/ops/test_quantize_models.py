"""Small models that have been through ONNX Runtime's quantizer give its answers."""

import numpy as np
import onnx
import pytest
from capi import Session
from graphs import Builder, assert_close, run_onnxruntime
from one_node import ints, noise
from onnx import helper
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer


def weights(*shape, fan_in):
    return noise(*shape) / np.float32(fan_in**0.5)


def finish(g, output, shape):
    model = g.model(output)
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info(output, 1, shape))
    return model, g.feeds


def cnn():
    g = Builder()
    x = g.input(noise(2, 3, 20, 20), [2, 3, 20, 20])
    x = g.Relu(g.Conv(x, weights(16, 3, 3, 3, fan_in=27), noise(16), pads=[1] * 4))
    x = g.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2])
    y = g.LeakyRelu(g.Conv(x, weights(16, 1, 3, 3, fan_in=9), group=16, pads=[1] * 4))
    y = g.Conv(y, weights(16, 16, 1, 1, fan_in=16))
    x = g.Concat(g.Add(x, y), g.Mul(x, g.Sigmoid(y)), axis=1)
    x = g.Flatten(g.GlobalAveragePool(g.AveragePool(x, kernel_shape=[3, 3])))
    return finish(g, g.Gemm(x, weights(10, 32, fan_in=32), noise(10), transB=1), [2, 10])


def transformer():
    g = Builder()
    x = g.Gather(noise(50, 64), g.input(np.arange(24).reshape(2, 12) * 2, [2, 12]))

    def dense(x, depth, width, seed):
        return g.Add(g.MatMul(x, weights(seed, depth, width, fan_in=depth)[0]), noise(width) / 9)

    def heads(seed, order):
        return g.Transpose(g.Reshape(dense(x, 64, 64, seed), ints(2, 12, 4, 16)), perm=order)

    scores = g.Mul(g.MatMul(heads(1, [0, 2, 1, 3]), heads(2, [0, 2, 3, 1])), 0.25)
    y = g.MatMul(g.Softmax(scores), heads(3, [0, 2, 1, 3]))
    y = g.Reshape(g.Transpose(y, perm=[0, 2, 1, 3]), ints(2, 12, 64))
    x = g.LayerNormalization(g.Add(x, y), noise(64))
    return finish(g, dense(g.Gelu(dense(x, 64, 96, 4)), 96, 64, 5), [2, 12, 64])


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, feeds):
        self.left = iter([feeds])

    def get_next(self):
        return next(self.left, None)


def check(model, feeds, operators, tolerance):
    assert operators <= {node.op_type for node in model.graph.node}
    (expected,) = run_onnxruntime(model, feeds)
    for reference in (True, False):
        assert_close(Session(model, reference=reference).run(feeds)[0], expected, tolerance)


# A float that differs in its last bit can round to the next code, which is 1/255 of a range.
TWO_CODES = 2 * 2 / 255
# ONNX Runtime's products of uint8 and int8 saturate on some processors, unless weights have 7 bits.
NARROW = {"reduce_range": True}


@pytest.mark.parametrize(("build", "op"), [(cnn, "ConvInteger"), (transformer, "MatMulInteger")])
@pytest.mark.parametrize("weight_type", [QuantType.QUInt8, QuantType.QInt8])
def test_dynamic_quantization(build, op, weight_type, tmp_path):
    model, feeds = build()
    path = tmp_path / "quantized.onnx"
    quantization.quantize_dynamic(model, path, weight_type=weight_type, **NARROW)
    check(onnx.load(path), feeds, {op, "DynamicQuantizeLinear"}, TWO_CODES)


QLINEAR = {
    cnn: "Conv Add Mul Sigmoid LeakyRelu Concat AveragePool GlobalAveragePool",
    transformer: "MatMul Add Mul Softmax",
}


@pytest.mark.parametrize("build", [cnn, transformer])
@pytest.mark.parametrize("form", [QuantFormat.QDQ, QuantFormat.QOperator])
@pytest.mark.parametrize("signed", [False, True])
def test_static_quantization(build, form, signed, tmp_path):
    model, feeds = build()
    path = tmp_path / "quantized.onnx"
    activations = QuantType.QInt8 if signed else QuantType.QUInt8
    options = {"quant_format": form, "activation_type": activations, "per_channel": not signed}
    quantization.quantize_static(model, path, Calibration(feeds), **options, **NARROW)
    fused = {f"QLinear{name}" for name in QLINEAR[build].split()}
    operators = fused if form == QuantFormat.QOperator else {"QuantizeLinear", "DequantizeLinear"}
    check(onnx.load(path), feeds, operators, TWO_CODES)


@pytest.mark.parametrize("form", [QuantFormat.QDQ, QuantFormat.QOperator])
@pytest.mark.parametrize("symmetric", [False, True])
def test_four_bit_weights(form, symmetric):
    model, feeds = transformer()
    fused = form == QuantFormat.QOperator
    types = ("MatMul", "Gather") if fused else ("MatMul",)
    quantizer = MatMulNBitsQuantizer(
        model, block_size=32, is_symmetric=symmetric, quant_format=form, op_types_to_quantize=types
    )
    quantizer.process()
    operators = {"MatMulNBits", "GatherBlockQuantized"} if fused else {"DequantizeLinear"}
    check(quantizer.model.model, feeds, operators, 1e-5)


@pytest.mark.parametrize("quant_type", [0, 1])
def test_bnb4_weights(quant_type):
    model, feeds = transformer()
    quantizer = MatMulBnb4Quantizer(model, quant_type, 64)
    quantizer.process()
    check(quantizer.model.model, feeds, {"MatMulBnb4"}, 1e-5)
