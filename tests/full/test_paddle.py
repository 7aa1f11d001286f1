"""Models that Paddle itself saves, in both formats, against its own predictor."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import paddle_published
import pytest
import sequence_cases  # noqa: F401
import tensor_cases  # noqa: F401
from capi import ROOT, Session
from graphs import assert_close
from paddle_cases import CASES
from paddle_files import SHARED_INPUTS, shared_model

NETWORKS = "resnet18 resnet50 mobilenetv2 mobilenetv3 lcnet detector recogniser ernie ranking"
OPERATORS = "convolutions pools norms resizes pads activations arithmetic reductions movement"
OPERATORS += " lines indexing assignments recurrent detection control quantized"
SCRIPTS = dict.fromkeys(NETWORKS.split(), "bench/models/paddle_zoo.py") | dict.fromkeys(
    OPERATORS.split(), "tests/full/paddle_operators.py"
)


def run_script(is_paddle_2, script, *arguments):
    paths = [Path(sys.prefix, "paddle2")] * is_paddle_2 + [ROOT / "bench/models"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))}
    command = [sys.executable, ROOT / script, *arguments]
    subprocess.run(command, env=environment, check=True, timeout=600)


def check_against_paddle(prefix, feeds, folder, is_paddle_2=True):
    given, answers = folder / "feeds.npz", folder / "answers.npz"
    np.savez(given, **feeds)
    run_script(is_paddle_2, "bench/models/paddle_peer.py", prefix, given, answers)
    expected = np.load(answers).values()
    for answer, wanted in zip(Session(prefix).run(feeds), expected, strict=True):
        assert_close(answer, wanted, 1e-4)


# Paddle 2.6 no longer has cos_sim.
@pytest.mark.parametrize("name", [name for name in CASES if name != "cosines"])
def test_a_case_of_the_quick_tests_matches_paddles_predictor(name, tmp_path):
    CASES[name].program.weight("without_which_paddle_cannot_load", np.float32([0]))
    CASES[name].program.save(tmp_path / "m")
    check_against_paddle(tmp_path / "m", CASES[name].feeds, tmp_path)


@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize("name", paddle_published.NAMES)
def test_a_packaged_model_matches_paddles_predictor(name, batch, tmp_path):
    feeds = paddle_published.feeds(name, batch if name == "slanet" else batch**4)
    # Paddle 2.6 fails on this export of SLANet, and Paddle 3 has no sequences.
    check_against_paddle(paddle_published.fetch(name), feeds, tmp_path, name != "slanet")


@pytest.mark.parametrize("suffix", ["json", "pdmodel"])
@pytest.mark.parametrize("name", SCRIPTS)
def test_a_saved_model_matches_paddles_predictor(name, suffix, tmp_path):
    run_script(suffix == "pdmodel", SCRIPTS[name], tmp_path, name)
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
