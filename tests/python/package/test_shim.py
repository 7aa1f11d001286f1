"""The distribution that provides `onnxruntime`, in a process without the real library."""

import shutil
import tomllib

import ferrule.onnxruntime
import pytest
import shim
from capi import BUILD
from ort_mistakes import MISTAKES, commit
from ort_programs import PROGRAMS
from ort_promises import PROMISES, keep, on_gpu
from samples import interpret

STAND_IN_GPU = BUILD.resolve() / "stand-in-gpu"


@pytest.fixture(scope="module")
def own():
    with shim.process(on_ferrule=True) as call:
        yield call


def mismatches(own, real):
    if type(own) is type(real) and isinstance(own, list | tuple) and len(own) == len(real):
        for pair in zip(own, real, strict=True):
            yield from mismatches(*pair)
    elif shim.difference(own, real) != 0:
        yield own, real


def here(function, *arguments):
    return function(*arguments)


@pytest.mark.parametrize("program", PROGRAMS)
def test_as_with_the_real_package(program, own, tmp_path):
    expected = shim.by_the_real_one(here, program, tmp_path)
    shutil.rmtree(tmp_path)
    tmp_path.mkdir()
    answer = shim.by_ferrule(own, program, tmp_path)
    assert not list(mismatches(answer, expected))


@pytest.mark.parametrize("name", MISTAKES)
def test_the_clause_that_catches_a_mistake_still_does(name, own):
    (real_class, *_), real_text, expected = shim.by_the_real_one(here, commit, name)
    classes, text, answer = shim.by_ferrule(own, commit, name)
    assert real_class in classes and shim.difference(answer, expected) == 0
    if real_class in ("NoSuchFile", "InvalidProtobuf"):
        assert text.split(" : ")[:3] == real_text.split(" : ")[:3]


@pytest.mark.parametrize("promise", PROMISES)
def test_beyond_the_real_package(promise, own, tmp_path):
    assert shim.by_ferrule(own, keep, promise, tmp_path) == [[-1, 2]]


@pytest.mark.skipif(not STAND_IN_GPU.exists(), reason="built without nvcc")
def test_values_stay_on_a_gpu(monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(STAND_IN_GPU))
    with shim.process(on_ferrule=True) as call:
        shim.by_ferrule(call, keep, on_gpu, None)


def test_the_distribution_has_the_packages_version_and_says_whose_it_is():
    project = tomllib.loads((shim.SHIM / "pyproject.toml").read_text())["project"]
    assert project["version"] == f"{ferrule.onnxruntime.__version__}+ferrule"
    assert "not Microsoft's" in project["description"]


def test_a_program_may_put_the_module_in_the_real_ones_place_itself():
    script = """
        import sys, shim
        sys.modules["onnxruntime"] = ferrule.onnxruntime
        import ort_promises
        promise = ort_promises.the_tools_import_and_name_themselves_when_used
        print(shim.by_ferrule(lambda call, *more: call(*more), ort_promises.keep, promise, None))
        from onnxruntime.capi.onnxruntime_pybind11_state import Fail
        assert Fail is ort_promises.errors.Fail
    """
    assert interpret(script) == "[[-1.0, 2.0]]\n"
