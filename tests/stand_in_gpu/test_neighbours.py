"""The Python package beside other users of the GPU: their streams, libraries and forks."""

import contextlib
import ctypes as C
import os
import re
import signal
import subprocess
import sys
import types

import ferrule
import numpy as np
import pytest
from ferrule import __main__ as command
from ferrule import _nvidia
from ferrule.onnxruntime import OrtValue
from package.samples import interpret, scaling
from stand_in import FOLDER, behaving, counter, driver

X = np.arange(1, 1001, dtype=np.float32)
LEGACY = 1


@pytest.mark.parametrize("version", [None, (1, 0)])
@pytest.mark.parametrize("stream", [None, LEGACY, driver.stand_in_side_stream()], ids="nls")
def test_an_exported_tensor_outlives_the_work_that_its_consumer_has_queued(stream, version):
    value, read = OrtValue.ortvalue_from_numpy(X, "cuda"), np.zeros_like(X)
    capsule = value.__dlpack__(stream=stream, max_version=version)
    to, source, queue = map(C.c_void_p, (read.ctypes.data, value.data_ptr(), stream))
    driver.cuMemcpyDtoHAsync_v2(to, source, C.c_size_t(X.nbytes), queue)
    waits_for_all = counter("waits for all")
    del value
    assert not read.any()
    del capsule
    np.testing.assert_array_equal(read, X)
    assert waits_for_all() == (stream not in (None, LEGACY))


def test_a_pytorch_tensor_is_taken_from_a_gpu_that_is_not_its_current_one(monkeypatch):
    current = [0]

    @contextlib.contextmanager
    def device(ordinal):
        current.append(ordinal)
        yield
        current.pop()

    class Foreign(OrtValue):
        def __dlpack__(self, **options):
            if current[-1] != self.__dlpack_device__()[1]:
                raise BufferError
            return super().__dlpack__(**options)

    cuda = types.SimpleNamespace(device=device)
    torch = types.SimpleNamespace(cuda=cuda, is_tensor=lambda value: isinstance(value, Foreign))
    monkeypatch.setitem(sys.modules, "torch", torch)
    with behaving(gpus=2):
        given = Foreign.ortvalue_from_numpy(X, "cuda", 1)
        result = ferrule.Model(scaling(), device="cuda:1").run({"x": given})["y"]
    assert result.tolist() == (2 * X).tolist() and current == [0]


def test_a_server_may_list_the_providers_and_then_fork_its_workers():
    script = """
        import ctypes, os
        import ferrule.onnxruntime as ort
        print(ort.get_available_providers()[0], ort.get_device(), len(ort.get_ep_devices()))
        print(ctypes.CDLL("libcuda.so.1").stand_in_count(b"starts"), flush=True)
        if os.fork() == 0:
            zero = ort.OrtValue.ortvalue_from_shape_and_type([1], "int8", "cuda")
            print(zero.numpy(), flush=True)
            os._exit(0)
        os.wait()
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
        print(ort.get_available_providers())
    """
    printed = interpret(script, OPENBLAS_NUM_THREADS="1").splitlines()
    assert printed == ["CUDAExecutionProvider GPU 2", "0", "[0]", "['CPUExecutionProvider']"]


def library(path):
    """It has the name of one of NVIDIA's, and the stand-in's functions."""
    path.parent.mkdir(parents=True, exist_ok=True)
    link = f"-Wl,-soname,{path.name},--no-as-needed", f"-L{FOLDER}", "-l:libcuda.so.1"
    subprocess.run(["cc", "-shared", "-xc", "/dev/null", "-o", path, *link], check=True)
    return path


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A driver alone, and packages as pip lays them out."""
    root = tmp_path_factory.mktemp("site")
    (root / "driver").mkdir()
    for each in [*FOLDER.glob("libcudnn_*"), FOLDER / "libcuda.so.1"]:
        (root / "driver" / each.name).symlink_to(each)
    for package, name in ("cu13", _nvidia.BLAS), ("cudnn", _nvidia.DNN), ("nccl", _nvidia.NCCL):
        library(root / "nvidia" / package / "lib" / name)
    return root


def loaded_by(statement, site, *folders):
    script = f"""
        import pathlib, sys
        sys.path.insert(0, {str(site)!r})
        {statement}
        print(pathlib.Path("/proc/self/maps").read_text())
    """
    path = os.pathsep.join(map(str, [site / "driver", *folders]))
    found = re.findall(
        r"(/\S*)/lib(?:cublasLt|cudnn|nccl)\.so", interpret(script, LD_LIBRARY_PATH=path)
    )
    return sorted({os.path.relpath(folder, site) for folder in found})


def test_the_libraries_that_pip_installed_come_before_the_systems(site):
    loaded = loaded_by("ferrule.comm.world(device='cuda').close()", site)
    assert loaded == ["nvidia/cu13/lib", "nvidia/cudnn/lib", "nvidia/nccl/lib"]


def test_a_library_that_the_user_chose_comes_before_pips(site):
    library(site / "named" / _nvidia.BLAS)
    library(site / "on-path" / _nvidia.DNN)
    statement = f"ferrule.onnxruntime.preload_dlls(directory={str(site / 'named')!r}); "
    statement += "ferrule._core._open_memory('cuda')"
    assert loaded_by(statement, site, site / "on-path") == ["named", "on-path"]


def test_the_command_gets_pips_libraries_after_the_users(site, monkeypatch):
    seen = []
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(site / "driver"))
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(
        os, "execv", lambda *_: seen.extend(os.environ["LD_LIBRARY_PATH"].split(":"))
    )
    command.main()
    packages = [f"nvidia/{name}/lib" for name in ("cu13", "cudnn", "nccl")]
    assert seen == [str(site / folder) for folder in ["driver", *packages]]
