"""Building the programs of tests/compat against the installed drop-ins, and running them."""

import os
import re
import subprocess

import pytest
from capi import PROGRAM, ROOT
from programs import shell

DEVICE = os.environ.get("FERRULE_TEST_DEVICE", "cpu")


def install(tmp_path_factory):
    """A new folder, with the installation in `prefix`."""
    folder = tmp_path_factory.mktemp("compat")
    shell("cmake", "--install", PROGRAM.parent, "--prefix", folder / "prefix")
    return folder


def build(folder, name, *more, paths=()):
    """With the libraries' compiler and sanitizers. `paths` are flags in place of pkg-config's."""
    settings = dict(
        re.findall(r"^(\w+):\w+=(.*)", (PROGRAM.parent / "CMakeCache.txt").read_text(), re.M)
    )
    query = "pkg-config", "--cflags", "--libs", f"ferrule-{name.split('_')[0]}"
    flags = (
        list(paths) or shell(*query, PKG_CONFIG_PATH=str(next(folder.rglob("pkgconfig")))).split()
    )
    flags += ["-std=c++11", "-g1", "-pthread", "-pedantic", "-Wall", "-Wextra", "-Werror"]
    flags += [f"-fsanitize={settings['FERRULE_SANITIZE']}"] * bool(settings["FERRULE_SANITIZE"])
    shell(
        settings["CMAKE_CXX_COMPILER"],
        ROOT / f"tests/compat/{name}.cpp",
        "-o",
        folder / name,
        *flags,
        *more,
    )
    return folder / name


def run(program, *words, devices=DEVICE, **variables):
    environment = os.environ | {
        "FERRULE_ACL_DEVICES": ", ".join([devices] * 4),
        "GLOG_minloglevel": "3",
        "TSAN_OPTIONS": "atexit_sleep_ms=0",
        **variables,
    }
    words = [program, *words]
    with subprocess.Popen(
        words, cwd=program.parent, env=environment, stderr=subprocess.PIPE, start_new_session=True
    ) as process:
        try:
            assert (process.communicate(timeout=240)[1].decode(), process.returncode) == ("", 0)
        finally:
            process.kill()
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)  # it has left no helper behind
