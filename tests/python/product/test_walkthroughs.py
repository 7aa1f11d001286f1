"""The tutorial and CONTRIBUTING.md, less their long builds, which tests/full runs too."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from capi import BUILD
from programs import shell
from walkthroughs import copy_checkout, follow_contributing, follow_tutorial

UNREACHABLE = 5, 6, 7, 28  # curl's statuses for no proxy, no host, no connection and no answer


def test_the_tutorial_prints_what_it_shows(tmp_path):
    probe = "curl -sI --max-time 20 https://huggingface.co"
    if subprocess.run(probe.split(), capture_output=True).returncode in UNREACHABLE:
        pytest.skip("the tutorial's model is on Hugging Face, which cannot be reached")
    shell("cmake", "--install", BUILD, "--prefix", tmp_path)
    path = f"{tmp_path}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}"
    follow_tutorial(tmp_path, installs=False, PATH=path, PYTHONPATH=str(BUILD / "python"))


def test_the_code_in_contributing_fits_the_sources_and_compiles(tmp_path):
    copy_checkout(tmp_path, "src", "include", "tests/backend", "tests/python/ops")
    sources = [path for path in follow_contributing(tmp_path) if path.suffix == ".c"]
    assert len(sources) > 5
    options = "-fsyntax-only", "-Wall", "-Wmissing-prototypes", "-Werror", "-D_GNU_SOURCE"
    shell("cc", *options, "-DFOR_PORTABLE", f"-I{tmp_path}/src", f"-I{tmp_path}/include", *sources)
