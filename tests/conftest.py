"""Puts the package that was built on the path before any test imports it, and shares a fixture."""

import capi  # noqa: F401
import pytest


@pytest.fixture
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
