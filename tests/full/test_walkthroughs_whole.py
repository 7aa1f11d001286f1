"""The tutorial and CONTRIBUTING.md, with their builds, in a copy of the checkout."""

import subprocess

from capi import ROOT
from walkthroughs import CONTRIBUTING, blocks, copy_checkout, follow_contributing, follow_tutorial


def test_the_tutorial_works_from_a_fresh_checkout(tmp_path):
    copy_checkout(tmp_path)
    follow_tutorial(tmp_path, installs=True, PYTHONPATH="")


def test_the_example_in_contributing_builds_and_passes_its_tests(tmp_path, monkeypatch):
    monkeypatch.delenv("FERRULE_BUILD", raising=False)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    copy_checkout(tmp_path)
    (tmp_path / ".venv").symlink_to(ROOT / ".venv")
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    follow_contributing(tmp_path)
    commands = [text for _, language, text in blocks(CONTRIBUTING) if language == "text"]
    assert len(commands) == 3
    subprocess.run(["bash", "-ec", "".join(commands)], cwd=tmp_path, check=True)
