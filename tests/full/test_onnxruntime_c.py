"""Other people's programs on libonnxruntime.so, against their answers on the real library."""

import shutil
import sys

import numpy as np
import pytest
from capi import ROOT
from dropin_c import APPLICATIONS, OURS, checked, samples
from onnxruntime_c import headers, release, run_on
from programs import shell
from shim import QUIET, difference
from test_compat_onnxruntime import check_order, check_signatures, write_models


def answers(name, folder):
    application = APPLICATIONS[name]
    program = application.prepare(folder, 2)
    real, own = checked(program, program.real), checked(program, OURS)
    compared = application.compared
    assert difference(own[compared], real[compared]) <= application.tolerance
    return program, own, real


def test_sherpa_onnx_keeps_the_same_speech(tmp_path):
    _, own, _ = answers("vad", tmp_path)
    assert 0.3 < len(own["sound"]) / len(samples(tmp_path / "talk.wav")) < 0.7


def test_sherpa_onnx_speaks_alike_also_where_its_rpath_finds_the_real_library(tmp_path):
    program, own, _ = answers("tts", tmp_path)
    assert np.abs(own["sound"]).max() > 1000
    (tmp_path / "bin").mkdir()
    (tmp_path / "lib").symlink_to(program.real)
    words = shutil.copy(program.words[0], tmp_path / "bin"), *program.words[1:]
    run_on(program.real, *words, LD_LIBRARY_PATH=OURS)
    run_on(OURS, *words, LD_PRELOAD=OURS / "libonnxruntime.so")
    assert np.array_equal(program.answer()["sound"], own["sound"])


@pytest.mark.parametrize("precision", ["fp32", "int4"])
def test_genai_generates_alike(tmp_path, precision):
    _, own, real = answers(f"genai-{precision}", tmp_path)
    assert len(own["tokens"]) == len(real["tokens"]) > 128
    assert own["scores"].argmax() == real["scores"].argmax()
    assert precision == "int4" or np.array_equal(own["tokens"], real["tokens"])


def test_genai_finds_the_library_through_the_installed_shim(tmp_path):
    packages = tmp_path / "packages"
    pip = sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", packages
    fewer_parts = " ".join(f"-DFERRULE_{part}=OFF" for part in ("CUDA", "MPI", "VIDEO", "SERVE"))
    shell(*pip, ROOT, ROOT / "python/onnxruntime-shim", CMAKE_ARGS=fewer_parts)
    program = APPLICATIONS["genai-fp32"].prepare(tmp_path, 2)
    real = checked(program, program.real)
    run_on(packages / "onnxruntime/capi", *program.words, PYTHONPATH=packages, **QUIET)
    assert np.array_equal(program.answer()["tokens"], real["tokens"])


def test_the_tables_agree_with_a_later_header_too(tmp_path):
    check_order(OURS, "1.26.0")
    check_signatures(tmp_path, "1.26.0")


def test_a_program_of_an_old_release_runs(tmp_path):
    """That release's soname and symbol version are its own."""
    (tmp_path / "old.cpp").write_text("""
        #include <cstdio>
        #include <onnxruntime_cxx_api.h>
        int main(int, char **words) {
            Ort::Env environment;
            Ort::Session session(environment, words[1], Ort::SessionOptions{});
            const char *input = "steps", *output = "count";
            Ort::AllocatorWithDefaultOptions allocator;
            auto steps = Ort::Value::CreateTensor<int64_t>(allocator, nullptr, 0);
            *steps.GetTensorMutableData<int64_t>() = 3;
            auto results = session.Run({}, &input, &steps, 1, &output, 1);
            std::printf("%g", *results[0].GetTensorData<float>());
        }""")
    flags = f"-I{headers('1.16.3')}", f"-L{release('1.16.3')}/lib", "-lonnxruntime"
    program = tmp_path / "old"
    shell("c++", tmp_path / "old.cpp", "-o", program, *flags, "-Wl,--allow-shlib-undefined")
    write_models(tmp_path)
    assert run_on(OURS, program, tmp_path / "counter.onnx", LD_LIBRARY_PATH=OURS) == "3"
