"""The real ONNX Runtime's headers and library, and telling which library a program has loaded."""

import fcntl
import functools
import os
import re
import shutil
import subprocess
import tempfile
from importlib.metadata import distribution
from pathlib import Path

import pytest
from programs import shell
from zoo import cache_folder

# The builds of conda-forge's onnxruntime-cpp.
BUILDS = {"1.16.3": "h9322a40_4_cpu", "1.24.2": "hc421db2_0_cpu", "1.26.0": "he83aaa8_200_cuda129"}


def release(version="1.24.2"):
    """A folder with its `include` and `lib`, fetched once."""
    folder = cache_folder() / f"onnxruntime-cpp-{version}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_name(f"{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            client = next(filter(shutil.which, ["micromamba", "mamba", "conda"]), None)
            if not client:
                pytest.skip("ONNX Runtime's headers come from conda-forge: install micromamba")
            with tempfile.TemporaryDirectory(dir=folder.parent) as partial:
                package = f"onnxruntime-cpp={version}={BUILDS[version]}"
                words = "-y", "--no-deps", "--override-channels", "-c", "conda-forge", package
                shell(client, "create", "-p", f"{partial}/new", *words, CONDA_OVERRIDE_CUDA="12.9")
                Path(partial, "new").rename(folder)
    return folder


def wheel_folder():
    """That of the library in the real Python package, which needs less of the system."""
    return Path(distribution("onnxruntime").locate_file("onnxruntime/capi"))


def headers(version="1.24.2"):
    return next((release(version) / "include").rglob("onnxruntime_c_api.h")).parent


@functools.cache
def slots(version, table="OrtApi"):
    """The header's names in order, and for each whether it gives a status."""
    text = shell("cc", "-E", "-P", "-w", headers(version) / "onnxruntime_c_api.h")
    members = re.search(rf"struct {table} {{(.*?)\n}};", text, re.S)[1].split(";")[:-1]
    return {
        re.search(r"\(\s*\*\s*(\w+)", member)[1]: member.lstrip().startswith("OrtStatus")
        for member in members
    }


def run_on(folder, *words, **variables):
    """Runs a program, which must load a libonnxruntime from `folder` and none from elsewhere."""
    with tempfile.TemporaryDirectory() as logs:
        tracing = {"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": f"{logs}/log"}
        environment = {"ORT_DISABLE_TELEMETRY": "1"} | {k: str(v) for k, v in variables.items()}
        result = subprocess.run(
            words, env=os.environ | environment | tracing, capture_output=True, timeout=600
        )
        log = "".join(file.read_text() for file in Path(logs).iterdir())
    assert result.returncode == 0, result.stderr.decode()
    loaded = re.findall(r"calling init: (.*/(?:libonnxruntime\.so|onnxruntime_pybind).*)", log)
    assert {Path(file).parent.resolve() for file in loaded} == {Path(folder).resolve()}
    return result.stdout.decode()
