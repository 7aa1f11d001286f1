"""Each way to install the package, into a clean environment outside the checkout; and its uses."""

import re
import subprocess
import sys
from pathlib import Path

import ferrule
import numpy as np
import pytest
from capi import BUILD, ROOT
from graphs import Builder
from package.samples import finished, interpret, scaling

NO_CUDA = "--config-settings=cmake.define.FERRULE_CUDA=OFF"  # three of the four, for time


def shell(*words, cwd):
    return subprocess.check_output(words, cwd=cwd, text=True)


@pytest.mark.parametrize("way", ["folder", "wheel", "sdist", "git"])
def test_an_install_works_and_brings_the_command(way, tmp_path):
    programs = tmp_path / "environment/bin"
    shell(sys.executable, "-m", "venv", programs.parent, cwd=tmp_path)
    wanted = [ROOT] if way == "folder" else [f"git+file://{ROOT}", NO_CUDA]
    if way in ("wheel", "sdist"):
        build = (
            "-m",
            "build",
            f"--{way}",
            "-Ccmake.define.FERRULE_CUDA=OFF",
            "-o",
            tmp_path / "dist",
        )
        shell(sys.executable, *build, ROOT, cwd=tmp_path)
        wanted = [*(tmp_path / "dist").iterdir(), NO_CUDA]
        assert way == "sdist" or "-cp311-abi3-" in wanted[0].name
    shell(programs / "pip", "install", "-q", *wanted, cwd=tmp_path)
    (tmp_path / "m.onnx").write_bytes(scaling())
    np.save(tmp_path / "x.npy", np.float32([21]))
    script = "import ferrule; print(ferrule.Model('m.onnx').run(21)['y'].item(), ferrule.__file__)"
    assert shell(programs / "python", "-c", script, cwd=tmp_path).startswith(
        f"42.0 {programs.parent}"
    )
    assert "[42]" in shell(programs / "ferrule", "run", "m.onnx", "-i", "x.npy", cwd=tmp_path)
    files = {path.name for path in programs.parent.glob("lib/*/site-packages/ferrule/*")}
    assert {"libferrule-python.so", "_core.pyi", "py.typed"} <= files


def test_the_extension_calls_the_same_functions_whichever_pythons_headers_it_is_built_with(
    tmp_path,
):
    """One wheel serves every version. The headers are the system's and pyenv's."""
    folders = [
        *Path("/usr/include").glob("python3.*"),
        *Path.home().glob(".pyenv/versions/*/include/python3.*"),
    ]
    versions = {
        int(match[1]): each
        for each in folders
        if (match := re.fullmatch(r"python3\.(\d+)", each.name))
    }
    if 11 not in versions or max(versions) < 13:
        pytest.skip("it needs the headers of Python 3.11, and of 3.13 or later")

    def imports(minor):
        flags = "-shared", "-fPIC", "-D_GNU_SOURCE", "-Iinclude", "-Isrc", f"-I{versions[minor]}"
        shell(
            "cc", *flags, *ROOT.glob("python/extension/*.c"), "-o", tmp_path / "core.so", cwd=ROOT
        )
        return set(re.findall(r"\b_?Py\w+", shell("nm", "-u", "core.so", cwd=tmp_path)))

    assert imports(max(versions)) == imports(11) > {"_PyArg_ParseTuple_SizeT"}


@pytest.mark.skipif(not (BUILD / "libferrule_cuda.so").exists(), reason="built without nvcc")
@pytest.mark.parametrize(("preset", "wanted"), [("release", {80, 90}), ("aarch64", {80, 87, 90})])
def test_the_default_build_has_code_for_each_family_of_gpus(preset, wanted, tmp_path):
    settings = "-DFERRULE_CUDA=ON", "-DFERRULE_CUDA_ARCHITECTURES=", "-GUnix Makefiles"
    shell("cmake", "--preset", preset, "-B", tmp_path, *settings, cwd=ROOT)
    rules = (tmp_path / "CMakeFiles/ferrule_cuda.dir/build.make").read_text()
    nvcc = re.search(r"\S*nvcc", rules)[0]
    blackwell = {100, 120} if "sm_120" in shell(nvcc, "--list-gpu-code", cwd=ROOT) else set()
    assert {int(each) for each in re.findall(r"code=sm_(\d+)", rules)} >= wanted | blackwell
    assert "code=compute_80" in rules


def test_pytorch_shares_memory_both_ways():
    import torch

    source = torch.arange(12.0).reshape(3, 4).T[1:]
    for tensor in (ferrule.tensor(source), ferrule.from_dlpack(torch.to_dlpack(source))):
        assert torch.from_dlpack(tensor).data_ptr() == source.data_ptr()
        assert torch.equal(torch.from_dlpack(ferrule.Model(scaling()).run(source)["y"]), 2 * source)
    assert torch.from_dlpack(ferrule.tensor(source.bfloat16()) + 1).dtype == torch.bfloat16


def test_fit_head_learns_and_reloads_into_the_running_model():
    example = str(ROOT / "examples/fit_head.py")
    script = f"import runpy; runpy.run_path({example!r}, run_name='__main__')"
    report = interpret(script, HF_HUB_VERBOSITY="error")
    # The same descent in NumPy, on ONNX Runtime's embeddings, also gets five.
    assert re.findall(r"version (\d): (\d) of 6", report) == [("1", "2"), ("2", "5")]


def test_make_install_serves_the_readmes_c_example(tmp_path):
    readme = (ROOT / "README.md").read_text()
    shell("make", cwd=ROOT)
    shell("make", "install", f"DESTDIR={tmp_path}/staged here", cwd=ROOT)
    (tmp_path / "staged here/usr/local").rename(tmp_path / "prefix")
    (tmp_path / "main.c").write_text(re.findall(r"```c\n(.*?)```", readme, re.S)[0])
    g = Builder()
    (tmp_path / "model.onnx").write_bytes(finished(g, scores=g.Mul(g.input(np.float32(0)), 2.0)))
    np.save(tmp_path / "cat.npy", np.float32([21]))
    (build,) = re.findall(r"`(cc main.c .*?)`", readme)
    paths = "export PKG_CONFIG_PATH=prefix/lib/pkgconfig LD_LIBRARY_PATH=prefix/lib"
    shell("sh", "-c", f"{paths} && {build} && ./a.out", cwd=tmp_path)
    assert np.load(tmp_path / "scores.npy").tolist() == [42]
