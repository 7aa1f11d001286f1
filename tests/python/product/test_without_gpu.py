"""Asking for a GPU where there is none, or where its driver is not usable."""

import json
import os
import re
import subprocess

import pytest
from capi import BUILD

HAS_PLUGIN = (BUILD / "libferrule_cuda.so").exists()
needs_plugin = pytest.mark.skipif(not HAS_PLUGIN, reason="built without nvcc")


def devices(**environment):
    command = [environment.pop("program", BUILD / "ferrule"), "devices", "--json"]
    output = subprocess.check_output(command, env=os.environ | environment)
    return json.loads(output)["devices"]


def test_without_the_plugin_cuda_says_how_to_get_it(tmp_path):
    subprocess.run(["cmake", "--install", BUILD, "--prefix", tmp_path], check=True)
    for plugin in tmp_path.rglob("libferrule_cuda.so"):
        plugin.unlink()
    cpu, gpu = devices(program=tmp_path / "bin/ferrule")
    assert cpu["usable"] and not gpu["usable"]
    assert "Build Ferrule with the CUDA toolkit" in gpu["reason"]


def fake_driver(folder, version, result):
    """A libcuda.so.1 with every function that the plug-in names, each of which gives `result`."""
    plugin = (BUILD / "libferrule_cuda.so").read_bytes().decode("latin-1")
    names = set(re.findall(r"cu[A-Z]\w+", plugin, re.ASCII))
    special = {
        "cuDriverGetVersion": f"(int *v) {{ *v = {version}; return 0; }}",
        "cuGetErrorString": '(int c, const char **s) { *s = "no device is detected"; return 0; }',
    }
    source = "".join(
        f"int {name}{special.get(name, f'() {{ return {result}; }}')}\n" for name in names
    )
    build = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", folder / "libcuda.so.1"]
    subprocess.run(build, input=source if version else "int nothing;", text=True, check=True)


@needs_plugin
@pytest.mark.parametrize(
    ("version", "cause"),
    [
        (None, "libcuda.so.1 is too old: it lacks"),
        (11020, "supports CUDA 11.2, but Ferrule was built for"),
        (99000, "cuInit failed: no device is detected"),
    ],
)
def test_a_driver_that_cannot_serve_is_named(tmp_path, version, cause):
    fake_driver(tmp_path, version, result=100)
    assert cause in devices(LD_LIBRARY_PATH=str(tmp_path))[1]["reason"]


@needs_plugin
def test_a_missing_driver_is_named(tmp_path):
    (tmp_path / "libcuda.so.1").touch()
    assert "Install NVIDIA's driver" in devices(LD_LIBRARY_PATH=str(tmp_path))[1]["reason"]


@pytest.fixture
def bench(tmp_path):
    """Runs `ferrule bench` on a small model, with any GPU hidden."""
    model = tmp_path / "m.onnx"
    subprocess.run([BUILD / "small_model", model, tmp_path / "vocab.txt"], check=True)

    def run(device, **environment):
        words = "bench", model, "--shape", "1x4", "--runs", "1", "--device", device
        settings = os.environ | {"CUDA_VISIBLE_DEVICES": ""} | environment
        return subprocess.run(
            [BUILD / "ferrule", *words], capture_output=True, text=True, env=settings
        )

    return run


def test_cuda_never_falls_back_and_auto_says_why_it_did(bench):
    refused = bench("cuda")
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "cuda: " in refused.stderr
    chosen = bench("auto")
    assert chosen.stdout.startswith("device: cpu")
    assert "auto chose the CPU" in chosen.stderr
    assert refused.stderr.split("cuda: ", 1)[1][:60] in chosen.stderr


def test_nothing_touches_cuda_before_it_is_asked_for(bench):
    assert "cuda" not in bench("cpu", LD_DEBUG="files").stderr
    assert "libferrule_cuda" in bench("auto", LD_DEBUG="files").stderr
