"""Unchanged applications on the onnxruntime shim, against their answers on the real package."""

import json
import subprocess
import sys

import application_files
import dropin
import numpy as np
import pytest
import shim
from applications import APPLICATIONS
from capi import ROOT
from package.samples import scaling

# What shows that an answer which both engines give is no empty one.
LANDMARKS = {
    "magika": "python",
    "onnx-asr": application_files.SPEECH[0],
    "rapidocr": "Ferrule reads 25 lines of text",
    "silero-vad": "start",
    "faster-whisper": "start",
    "optimum-t5-small": "Fuchs",
    "optimum-t5-small-bound": "Fuchs",
}


@pytest.mark.parametrize("name", APPLICATIONS)
def test_an_application_gives_the_same_answers(name):
    application = APPLICATIONS[name]
    given = dropin.prepared(application)
    with dropin.process(application, True) as own, dropin.process(application, False) as real:
        for call in (own, real):
            call(dropin.start, application, given)
        answer, difference = dropin.compare(own, real)
    assert difference <= application.tolerance
    assert len(answer) > 0 and LANDMARKS.get(name, "") in str(answer)


def helpers():
    """The real package needs PyTorch to import these."""
    import onnxruntime
    import torch
    from onnxruntime import quantization
    from onnxruntime.transformers.io_binding_helper import TypeHelper

    names = "CalibrationMethod QuantFormat QuantType QuantizationMode".split()
    types = [f"tensor({name})" for name in "float double float16 int64 int32 uint8 bool".split()]
    session = onnxruntime.InferenceSession(scaling())
    return (
        [(str(each), each.value) for name in names for each in getattr(quantization, name)],
        [np.dtype(TypeHelper.ort_type_to_numpy_type(each)).name for each in types],
        [TypeHelper.ort_type_to_torch_type(each) for each in [*types, "tensor(bfloat16)"]],
        [TypeHelper.ort_type_to_onnx_type(each) for each in types],
        str(TypeHelper.numpy_type_to_torch_type(np.float16)),
        np.dtype(TypeHelper.torch_type_to_numpy_type(torch.int32)).name,
        [TypeHelper.get_input_type(session, "x"), TypeHelper.get_output_type(session, "z")],
        list(TypeHelper.get_io_torch_type_map(session).items()),
        session.run(None, {"x": np.float32([1])}),
    )


def test_the_helpers_that_libraries_import_give_the_same_answers():
    with shim.process(True) as own, shim.process(False) as real:
        answers = shim.by_ferrule(own, helpers), shim.by_the_real_one(real, helpers)
    assert shim.difference(*answers) == 0, answers


def test_pip_installs_the_shim_from_git_and_then_leaves_the_real_one_out(tmp_path):
    def shell(program, *words):
        return subprocess.check_output(
            [tmp_path / "bin" / program, *words], cwd=tmp_path, text=True
        )

    def installed():
        return {
            each["name"]: each["version"]
            for each in json.loads(shell("pip", "list", "--format=json"))
        }

    subprocess.run([sys.executable, "-m", "venv", tmp_path], check=True)
    url = f"git+file://{ROOT}"
    shell("pip", "install", "-q", url, "--config-settings=cmake.define.FERRULE_CUDA=OFF")
    assert "onnxruntime" not in installed()
    shell("pip", "install", "-q", f"{url}#subdirectory=python/onnxruntime-shim")
    shell("pip", "install", "-q", "--upgrade", "magika")
    assert installed()["onnxruntime"].endswith("+ferrule")
    shell("pip", "check")
    assert "not Microsoft's" in shell("pip", "show", "onnxruntime")
    script = f"""if True:
        import sys, magika
        sys.path.append({str(ROOT / "tests/python")!r})
        from shim import witnessed
        seen = witnessed(magika.Magika().identify_path, {__file__!r})
        print(seen.answer.output.label, seen.runs, seen.real_is_loaded)
    """
    assert shell("python", "-c", script) == "python 1 False\n"
    shell("pip", "uninstall", "-y", "onnxruntime")
    shell("pip", "install", "-q", "onnxruntime")
    assert "Ferrule" not in shell(
        "python", "-c", "import onnxruntime as o; print(o.get_build_info())"
    )
