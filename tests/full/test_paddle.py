"""Models that Paddle itself saves, in both formats, against its own predictor."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from capi import ROOT, Session
from graphs import assert_close
from paddle_files import SHARED_INPUTS, shared_model

NETWORKS = "resnet18 resnet50 mobilenetv2 mobilenetv3 lcnet detector recogniser ernie ranking"
OPERATORS = "convolutions pools norms resizes pads activations arithmetic reductions movement"
SCRIPTS = dict.fromkeys(NETWORKS.split(), "bench/paddle_zoo.py") | dict.fromkeys(
    OPERATORS.split(), "tests/full/paddle_operators.py"
)


@pytest.mark.parametrize("suffix", ["json", "pdmodel"])
@pytest.mark.parametrize("name", SCRIPTS)
def test_a_saved_model_matches_paddles_predictor(name, suffix, tmp_path):
    paths = [Path(sys.prefix, "paddle2")] * (suffix == "pdmodel") + [ROOT / "bench"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))}
    subprocess.run(
        [sys.executable, ROOT / SCRIPTS[name], tmp_path, name], env=environment, check=True
    )
    saved = np.load(tmp_path / f"{name}.npz")
    feeds = {key: saved[key] for key in saved if key.startswith("x")}
    answers = Session(tmp_path / f"{name}.{suffix}").run(feeds)
    assert len(answers) == len(saved) - len(feeds)
    for index, answer in enumerate(answers):
        expected = saved[f"y{index}"]
        assert (index, answer.dtype, answer.shape) == (index, expected.dtype, expected.shape)
        assert_close(answer, expected, 1e-4)


@pytest.mark.parametrize("name", SHARED_INPUTS)
def test_a_published_model_matches_paddles_predictor(name):
    from paddle_peer import Peer

    folder = shared_model(name)
    session = Session(folder)
    for feeds in SHARED_INPUTS[name]():
        expected = Peer(folder / "inference", feeds).answers()
        for answer, wanted in zip(session.run(feeds), expected, strict=True):
            assert_close(answer, wanted, 1e-4)
