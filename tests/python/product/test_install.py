"""The installed library, as a C or C++ project meets it; and the examples."""

import http.server
import os
import re
import shutil
import subprocess
import threading

import numpy as np
import onnx
import pytest
from capi import BUILD, ROOT
from graphs import Builder
from programs import shell, symbols

HELLO = ROOT / "examples/hello.c"
PUBLIC_FUNCTIONS = {
    name
    for header in (ROOT / "include/ferrule").glob("*.h")
    if header.name not in ("video.h", "detector.h")  # of the video library
    for name in re.findall(r"^FRL_API [^(]*?(frl_\w+)\(", header.read_text(), re.M)
}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Moved after the install, so that nothing in it can depend on where it was put."""
    folder = tmp_path_factory.mktemp("install")
    shell("cmake", "--install", BUILD, "--prefix", folder / "first", "--strip")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def library(prefix):
    return next(prefix.rglob("libferrule.so"))


def check_hello(program, folder, **environment):
    g = Builder()
    x = np.float32([1.5])
    onnx.save(g.model(g.Mul(g.input(x), 3.0)), folder / "m.onnx")
    np.save(folder / "x.npy", x)
    assert shell(program, folder / "m.onnx", folder / "x.npy", **environment) == "4.5\n"


@pytest.mark.parametrize("static", [False, True])
def test_hello_builds_with_pkg_config(library, tmp_path, static):
    query = ["pkg-config", "--cflags", "--libs", "ferrule", *["--static"] * static]
    flags = shell(*query, PKG_CONFIG_PATH=str(library.parent / "pkgconfig"))
    if static:
        flags = flags.replace("-lferrule", "-l:libferrule.a")
    strict = "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"
    shell("cc", *strict, HELLO, "-o", tmp_path / "hello", *flags.split())
    check_hello(tmp_path / "hello", tmp_path, LD_LIBRARY_PATH="" if static else str(library.parent))
    assert len(HELLO.read_text().splitlines()) <= 20


@pytest.mark.parametrize("target", ["ferrule", "ferrule_static"])
def test_hello_builds_with_find_package(prefix, tmp_path, target):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.16)\nproject(hello C)\n"
        "find_package(ferrule 0.1 REQUIRED)\n"
        f'add_executable(hello "{HELLO}")\ntarget_link_libraries(hello ferrule::{target})\n'
    )
    shell("cmake", "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    shell("cmake", "--build", tmp_path / "build")
    check_hello(tmp_path / "build/hello", tmp_path)


def test_each_header_stands_alone_in_c99_and_cpp(prefix):
    for header in (prefix / "include/ferrule").glob("*.h"):
        for language in (["cc", "-std=c99", "-xc"], ["c++", "-std=c++11", "-xc++"]):
            strict = "-pedantic", "-Wall", "-Wextra", "-Werror", "-fsyntax-only"
            shell(*language, *strict, f"-I{prefix}/include", "-include", header, os.devnull)


def test_the_header_may_be_included_as_extern_c(prefix, tmp_path):
    (tmp_path / "a.cc").write_text(
        'extern "C" {\n#include <ferrule/ferrule.h>\n}\nauto x = FRL_SIZED(frl_run_options);\n'
    )
    shell("c++", "-fsyntax-only", f"-I{prefix}/include", tmp_path / "a.cc")


def test_the_installed_command_finds_its_library(prefix):
    assert "cpu" in shell(prefix / "bin/ferrule", "devices")


def test_the_core_is_small_and_needs_only_libc_and_jansson(library):
    dynamic = shell("readelf", "--dynamic", library)
    assert library.stat().st_size < 4 << 20
    assert "[libferrule.so.0]" in dynamic and "NODELETE" in dynamic
    needed = set(re.findall(r"NEEDED.*\[(?!ld-)(\w+)", dynamic))
    assert needed <= {"libc", "libm", "libpthread", "libdl", "libjansson"}


def test_both_libraries_export_the_public_functions_and_nothing_else(library):
    exported = PUBLIC_FUNCTIONS | {"frl_private_0_2_0"}  # the table of src/extension
    assert symbols("-D", "--defined-only", library) == exported
    archive = symbols("-g", "--defined-only", library.with_suffix(".a"))
    assert archive - {"ferrule.o:"} == exported


def test_the_core_cannot_exit_take_signals_or_leave_named_objects(library):
    forbidden = """abort exit _exit __assert_fail raise kill signal sigaction atexit __cxa_atexit
        on_exit pthread_key_create __cxa_thread_atexit_impl setlocale setenv fork vfork posix_spawn
        system popen shm_open sem_open semget shmget mq_open sched_setaffinity
        pthread_setaffinity_np"""
    imported = symbols("-D", "--undefined-only", library)
    assert "pthread_create" in imported
    assert imported & set(forbidden.split()) == set()


def test_the_random_walk_and_the_manual_cover_every_public_function():
    for file in ("tests/lifetimes/walk.c", "docs/c-api.md"):
        assert PUBLIC_FUNCTIONS - set(re.findall(r"frl_\w+", (ROOT / file).read_text())) == set()


@pytest.fixture
def make(tmp_path):
    """Runs make in a tree of links, where it finds no optional library and compiles nothing."""
    tree, programs, hidden = (tmp_path / name for name in ("tree", "bin", "hide.cmake"))
    tree.mkdir()
    programs.mkdir()
    for name in ("Makefile", "CMakeLists.txt", "cmake", "include", "scripts", "src"):
        (tree / name).symlink_to(ROOT / name)
    hidden.write_text(
        f"set(CMAKE_FIND_ROOT_PATH {tree})\nset(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)\n"
        "set(CMAKE_DISABLE_FIND_PACKAGE_MPI ON)\n"
    )
    installers = ("apt", "apt-get", "dpkg", "micromamba", "pip", "pip3", "python3", "sudo")
    usual = dict.fromkeys(installers, f'echo "$0 $*" >>{tmp_path}/installed')
    usual["cmake"] = f'[ "$1" != -B ] || exec {shutil.which("cmake")} "$@"'
    usual["ldconfig"] = ":"
    for name in "ar as cc cat dirname id ld make nproc objcopy ranlib sed uname".split():
        usual[name] = f'exec {shutil.which(name)} "$@"'

    def run(*targets, without=None):
        for name, script in usual.items():
            if name != without:
                (programs / name).write_text(f"#!/bin/sh\n{script}\n")
                (programs / name).chmod(0o755)
        environment = {"PATH": str(programs), "CMAKE_TOOLCHAIN_FILE": str(hidden)}
        environment["PKG_CONFIG_LIBDIR"] = str(tree)
        result = subprocess.run(
            ["make", *targets], cwd=tree, env=environment, capture_output=True, text=True
        )
        assert not (tmp_path / "installed").exists()
        return result

    return run


def test_make_installs_nothing_and_ends_with_the_parts_that_it_left_out(make, tmp_path):
    assert "Run make first" in make("install").stderr
    result = make()
    assert result.returncode == 0, result.stderr
    report = result.stdout.split("parts were left out")[1]
    for package in "jansson", "avformat", "microhttpd", "gnutls28", "zip", "openmpi":
        assert f"lib{package}-dev" in report
    assert "CUDA toolkit" in report
    (tmp_path / "tree/build/default/ferrule").touch()
    assert make("install").returncode == 0


@pytest.mark.parametrize(
    ("target", "program", "words"),
    [
        ("all", "cc", "install -y gcc libc6-dev"),
        ("all", "cmake", "install -y cmake"),
        ("wheel", "micromamba", "needs micromamba"),
    ],
)
def test_make_names_a_missing_tool_and_does_not_install_it(make, target, program, words):
    result = make(target, without=program)
    assert result.returncode != 0 and words in result.stderr


def test_the_demo_says_when_it_cannot_fetch_and_runs_a_generated_model(tmp_path):
    class Refusing(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(503)

    with http.server.HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        report = shell(
            ROOT / "examples/search/demo.sh",
            BUILD,
            *["Café crème", "a train at noon", "CAFE CREME", "crème brûlée"],
            HF_ENDPOINT=f"http://127.0.0.1:{server.server_port}",
            FERRULE_CACHE=str(tmp_path),
            no_proxy="127.0.0.1",
        )
        server.shutdown()
    assert "cannot be reached" in report
    ranked = re.findall(r"^ *(-?\d\.\d+) +\d+ +[\d.]+  (.*)", report, re.M)
    assert [sentence for _, sentence in ranked] == ["CAFE CREME", "crème brûlée", "a train at noon"]
    assert ranked[0][0] == "1.000"
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_the_cuda_plug_in_has_no_descriptors_of_its_own():
    """They would have other addresses than the core's, so node_is would never find them."""
    if not (BUILD / "libferrule_cuda.so").exists():
        pytest.skip("the plug-in is built where nvcc is")
    descriptors = set(re.findall(r"ROW\((\w+)\)", (ROOT / "src/ops/operators.h").read_text()))
    held = symbols(BUILD / "libferrule_cuda.so")
    assert "conv" in descriptors and "gpu_tables" in held
    assert not held & {f"op_{name}" for name in descriptors}
