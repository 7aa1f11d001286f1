"""Opening a GPU whose driver or libraries lack something. Each case needs a new process."""

import json
import os
import shutil
import subprocess

import pytest
from capi import BUILD
from stand_in import FOLDER, words

NO_BINARY, NO_COMPILER, NEWER_PTX, NOT_SUPPORTED = 209, 221, 222, 801
ADVICE = "Update the driver to one for CUDA 1"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    subprocess.run([BUILD / "small_model", folder / "m.onnx", folder / "vocab.txt"], check=True)
    return folder / "m.onnx"


def bench(model, device, settings=None, **environment):
    command = BUILD / "ferrule", "bench", model, "--shape", "1x4", "--runs", "1", "--device", device
    environment = os.environ | {"STAND_IN_GPU": words(settings or {})} | environment
    return subprocess.run(command, capture_output=True, text=True, env=environment)


def assert_refused(cause, model, settings=None, **environment):
    refused, chosen = (bench(model, each, settings, **environment) for each in ("cuda", "auto"))
    assert (refused.returncode, chosen.returncode) == (1, 0)
    assert cause in refused.stderr and cause in chosen.stderr
    assert chosen.stdout.startswith("device: cpu")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"driver": 11020}, "supports CUDA 11.2, but Ferrule was built for"),
        ({"cuInit": 100}, "cuInit failed"),
        ({"gpus": 0}, "the driver sees 0"),
        ({"major": 7}, "has compute capability 7.0, and Ferrule needs 8.0"),
        ({"cuModuleLoadData": NEWER_PTX}, ADVICE),
        ({"cuModuleLoadData": NO_BINARY}, "FERRULE_CUDA_ARCHITECTURES"),
        ({"cuModuleGetFunction": NO_COMPILER}, ADVICE),
        ({"cublasLtCreate": 3}, "the GPU is out of memory"),
        ({"cudnnCreate": 1001}, "cudnnCreate failed"),
    ],
)
def test_a_gpu_that_cannot_serve_says_why_and_auto_takes_the_cpu(model, settings, cause):
    assert_refused(cause, model, settings)


@pytest.mark.parametrize("part", sorted(path.name for path in FOLDER.glob("libcudnn_*")))
def test_a_cudnn_that_lacks_a_part_is_never_called(model, tmp_path, part):
    """An empty file hides the system's. cuDNN's own first call would abort."""
    shutil.copytree(FOLDER, tmp_path, symlinks=True, dirs_exist_ok=True)
    (tmp_path / part).unlink()
    (tmp_path / part).touch()
    assert_refused(f"lacks its part {part}", model, LD_LIBRARY_PATH=str(tmp_path))


@pytest.mark.parametrize("settings", [{"pools": 0}, {"cuMemPoolCreate": NOT_SUPPORTED}])
def test_a_gpu_without_memory_pools_serves(model, settings):
    result = bench(model, "cuda", settings)
    assert result.returncode == 0 and result.stdout.startswith("device: cuda:0"), result.stderr


def test_each_gpu_is_listed():
    command, environment = [BUILD / "ferrule", "devices", "--json"], {"STAND_IN_GPU": "gpus=2"}
    devices = json.loads(subprocess.check_output(command, env=os.environ | environment))["devices"]
    assert [each["name"] for each in devices if each["usable"]] == ["cpu", "cuda:0", "cuda:1"]


@pytest.mark.parametrize(
    "words", [["fork"], ["comm", "a_lone_rank_runs_every_collective_on_its_device"]], ids=" ".join
)
def test_a_lifetime_program_passes(words):
    subprocess.run([BUILD / f"lifetimes_{words[0]}", "cuda", *words[1:]], check=True)
