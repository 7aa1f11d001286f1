"""The AArch64 build, under emulation: that checks its answers, and says nothing of its speed."""

import os
import subprocess

import numpy as np
import pytest
from capi import BUILD, ON_GPU
from graphs import Builder, assert_close, run_onnxruntime
from random_layers import normal
from test_integer_layers import codes

pytestmark = pytest.mark.skipif(ON_GPU, reason="there is no cross build beside a GPU's")


def emulate(cpu, program, *arguments):
    command = ["qemu-aarch64", "-cpu", cpu, BUILD.with_name("aarch64") / program, *arguments]
    environment = {"PATH": os.environ["PATH"], "QEMU_LD_PREFIX": "/usr/aarch64-linux-gnu"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_each_kernel_agrees_with_the_reference():
    lines = emulate("neoverse-n1", "check_kernels", "--quick").splitlines()
    report = [line.split() for line in lines]
    assert ["neon", "gemm_tile", "ok"] in report
    assert ["neon-dotprod", "integer_tile", "ok"] in report


@pytest.mark.parametrize(
    ("cpu", "kernels"), [("cortex-a53", "neon"), ("neoverse-n1", "neon-dotprod")]
)
def test_a_model_of_every_kind_of_layer(cpu, kernels, tmp_path):
    random, g = np.random.default_rng(0), Builder()
    image = g.input(normal(random, 1, 3, 40, 36))
    x = g.Relu(g.Conv(image, normal(random, 64, 3, 3, 3, scale=0.2), pads=[1] * 4))
    x = g.Conv(x, normal(random, 64, 64, 3, 3, scale=0.04), pads=[1] * 4)
    x = g.Conv(x, normal(random, 64, 1, 3, 3, scale=0.3), group=64, strides=[2, 2])
    x = g.LayerNormalization(g.Reshape(x, np.array([1, 64, -1])), normal(random, 19 * 17))
    x = g.Gelu(g.MatMul(x, normal(random, 19 * 17, 30, scale=0.05)))
    x = g.MatMul(g.Softmax(g.MatMul(x, g.Transpose(x, perm=[0, 2, 1]))), x)
    quantized = g.QuantizeLinear(image, 0.03, np.uint8(120))
    weights = codes(random, 21, 3, 3, 3, dtype=np.uint8)
    sums = g.ConvInteger(quantized, weights, np.uint8(120), np.uint8(99), pads=[1] * 4)
    model = g.model(x, sums)
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    np.save(tmp_path / "in.npy", g.feeds[image])
    assert f'"{kernels}"' in emulate(cpu, "ferrule", "devices", "--json")
    emulate(cpu, "ferrule", "run", tmp_path / "m.onnx", "-i", tmp_path / "in.npy", "-o", tmp_path)
    for name, expected in zip((x, sums), run_onnxruntime(model, g.feeds), strict=True):
        assert_close(np.load(tmp_path / f"{name}.npy"), expected)
