"""What `make wheel` leaves in dist/, on each Python, in a clean place outside the checkout."""

import json
import os
import platform
import re
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest
import servers
from capi import ROOT
from package.samples import scaling
from paddle_files import dense_layer

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

TAG = f"manylinux_2_28_{platform.machine()}"
WORK = ROOT / "build/wheel"
# The part of the manylinux set that the wheel needs.
OF_THE_SYSTEM = re.compile(r"(ld-linux.*|lib(c|dl|m|pthread|rt|z))\.so\.\d")
# The loader then names each library, and refuses at once a symbol that none has.
TRACED = {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": "loaded", "LD_BIND_NOW": "1"}


def shell(*words, **options):
    return subprocess.check_output(words, text=True, **options)


def use(*words, **environment):
    """Runs a program with nothing of this process's environment."""
    return subprocess.run(words, env=TRACED | environment, capture_output=True, text=True)


def output_of(*words):
    result = use(*words)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def wheels():
    shell("make", "wheel", cwd=ROOT)
    (own,) = ROOT.glob(f"dist/ferrule-*-cp311-abi3-{TAG}.whl")
    (shim,) = ROOT.glob(f"dist/onnxruntime-*-py3-none-{TAG}.whl")
    return own, shim


@pytest.fixture(scope="module", params=["3.11", "3.12", "3.13", "3.14", "3.15"])
def programs(request, wheels, tmp_path_factory):
    """The folder bin of a new environment that has both wheels."""
    folder = tmp_path_factory.mktemp("wheel")
    create = "micromamba create --quiet --yes --override-channels --channel conda-forge --prefix"
    shell(*create.split(), folder / "python", f"python={request.param}")
    shell(folder / "python/bin/python", "-I", "-m", "venv", folder / "environment")
    install = "-I -m pip install --quiet --only-binary :all:"
    shell(folder / "environment/bin/python", *install.split(), *wheels)
    return folder / "environment/bin"


def loaded_by_the_wheel(programs):
    """The libraries that the wheel's files asked for, which must be its own or manylinux's."""
    (site,) = programs.parent.glob("lib/python*/site-packages")
    folders = site / "ferrule", site / "ferrule.libs", site / "onnxruntime/capi"
    trace = "".join(path.read_text() for path in Path().glob("loaded.*"))
    requests = re.findall(r"file=(\S+) \[0\]; +(?:needed|dynamically loaded) by (\S+)", trace)
    names = {Path(name).name for name, by in requests if Path(by).resolve().parent in folders}
    started = {Path(path) for path in re.findall(r"calling init: (\S+)", trace)}
    for name in names:
        places = {path.resolve().parent for path in started if path.name == name}
        assert OF_THE_SYSTEM.fullmatch(name) or (places and places <= set(folders)), name
    return {re.match(r"[^-.]+", name)[0] for name in names}


def test_auditwheel_gives_the_tag(wheels):
    report = " ".join(shell(WORK / "tools/bin/auditwheel", "show", wheels[0]).split())
    found = re.search(r'consistent with the following platform tag: "manylinux_2_(\d+)_', report)
    assert found and int(found[1]) <= 28, report


def test_no_file_looks_for_libraries_or_settings_where_it_was_built(wheels):
    for path in wheels:
        with zipfile.ZipFile(path) as wheel:
            assert not [name for name in wheel.namelist() if bytes(WORK) in wheel.read(name)]


def test_each_bundled_library_has_its_licence(wheels):
    with zipfile.ZipFile(wheels[0]) as wheel:
        names = wheel.namelist()
    bundled = [name for name in names if re.match(r"ferrule\.libs/.", name)]
    licensed = " ".join(re.findall(r"licenses/(\S+)/(?:COPYING|LICENSE)", " ".join(names)))
    packages = {"bz2": "bzip2", "crypto": "openssl", "hogweed": "nettle"}
    libraries = {re.search(r"/lib([^-.]+)", name)[1] for name in bundled}
    assert "gnutls" in libraries
    assert not [each for each in libraries if packages.get(each, each) not in licensed]


def test_the_compiler_gets_no_flags_from_conda(wheels):
    commands = json.loads((WORK / "ferrule/compile_commands.json").read_text())
    flags = {flag for each in commands for flag in each["command"].split()}
    pattern = r"-O|-march=(?!armv8)|-mtune|-fstack-protector|-fno-plt|-D_FORTIFY"
    assert {flag for flag in flags if re.match(pattern, flag)} == {"-O2"}


def test_python_runs_onnx_and_paddle_models(programs):
    Path("m.onnx").write_bytes(scaling())
    dense_layer().save(Path("paddle/inference"), "json")
    script = """if True:
        import ferrule, numpy
        print(ferrule.Model("m.onnx").run(21)["y"].item())
        (y,) = ferrule.Model("paddle").run(numpy.ones((1, 64), "f")).values()
        print(y.numpy()[0, 0])"""
    assert output_of(programs / "python", "-c", script).split() == ["42.0", "65.0"]
    assert {"libferrule", "libjansson"} <= loaded_by_the_wheel(programs)


def test_the_shim_runs_a_model_and_leads_to_the_c_interface(programs):
    Path("m.onnx").write_bytes(scaling())
    script = """if True:
        import ctypes, numpy, onnxruntime, os
        session = onnxruntime.InferenceSession("m.onnx")
        print(session.run(["y"], {"x": numpy.float32([21])})[0].item())
        folder = os.path.dirname(onnxruntime.__file__)
        ctypes.CDLL(f"{folder}/capi/libonnxruntime.so.1").OrtGetApiBase"""
    assert output_of(programs / "python", "-c", script) == "42.0\n"
    assert "libferrule" in loaded_by_the_wheel(programs)


def test_the_command_runs_a_model_on_an_npz_file(programs):
    Path("m.onnx").write_bytes(scaling())
    np.savez_compressed("x.npz", x=np.float32([21]))
    assert "[42]" in output_of(programs / "ferrule", "run", "m.onnx", "-i", "x.npz")
    assert "libzip" in loaded_by_the_wheel(programs)


def test_the_server_answers_http_and_grpc_over_tls(programs, monkeypatch):
    options = f"--grpc-port 0 {servers.tls_options()}"
    monkeypatch.setattr(servers, "PROGRAM", programs / "ferrule")
    for name in os.environ.keys() & {"LD_LIBRARY_PATH", "PYTHONPATH"}:
        monkeypatch.delenv(name)
    x = np.float32([21])
    with servers.serve(servers.publish("m.onnx", scaling()), options, **TRACED) as server:
        assert server.has_tls
        assert server.infer(servers.request(x=x))[1]["outputs"][0]["data"] == [42]
        with server.grpc() as client:
            assert client.infer("m", servers.tensors(x=x)).as_numpy("y").tolist() == [42]
    assert {"libmicrohttpd", "libgnutls", "libnghttp2"} <= loaded_by_the_wheel(programs)


def test_a_part_that_the_wheel_lacks_says_how_to_get_it(programs):
    Path("m.onnx").write_bytes(scaling())
    under_mpirun = {"OMPI_COMM_WORLD_SIZE": "2", "OMPI_COMM_WORLD_RANK": "0"}
    python = programs / "python", "-c"
    for package, result in [
        ("libavformat-dev", use(programs / "ferrule", "video", "in.mp4", "--model", "m.onnx")),
        ("libavformat-dev", use(*python, "from ferrule import video; video.Reader('in.mp4')")),
        ("libopenmpi-dev", use(*python, "from ferrule import comm; comm.world()", **under_mpirun)),
    ]:
        assert result.returncode == 1
        assert package in result.stderr and "`pip install .`" in result.stderr
