"""Pretrained networks against ONNX Runtime: each shape, instruction set and thread count."""

import functools
import re
import subprocess

import numpy as np
import onnxruntime
import pytest
import zoo
from capi import BUILD, ROOT, Device, Error, Session
from engine import INSTRUCTION_SETS
from graphs import assert_close


@functools.cache
def expected_answers(name):
    peer = onnxruntime.InferenceSession(zoo.model_path(name))
    cases = [zoo.feeds(name, *shape) for shape in zoo.shapes(name)]
    return [(feeds, peer.run(None, feeds)[0]) for feeds in cases]


@pytest.mark.parametrize("instruction_set", INSTRUCTION_SETS)
@pytest.mark.parametrize("name", zoo.NAMES)
def test_answers_match_and_no_thread_count_changes_a_bit(name, instruction_set, monkeypatch):
    monkeypatch.setenv("FERRULE_ISA", instruction_set)
    try:
        devices = [Device("cpu", threads) for threads in (1, 2, 7)]
    except Error as error:
        pytest.skip(str(error))
    sessions = [Session(zoo.model_path(name), device) for device in devices]
    for feeds, expected in expected_answers(name):
        first, *others = (session.run(feeds)[0] for session in sessions)
        assert_close(first, expected, 1e-4)
        assert all(other.tobytes() == first.tobytes() for other in others)


def test_the_demo_scores_as_the_models_own_pipeline_does():
    from transformers import AutoTokenizer

    texts = [
        "How do I keep my service from crashing?",
        "Don't let the server go down (ever)!",
        "Crème brûlée costs $12.50 in Łódź — naïvely.",
        "東京 is\tunpronounceableish 🙂",
    ]
    tokenizer = AutoTokenizer.from_pretrained(zoo.ENCODERS["minilm"])
    peer = onnxruntime.InferenceSession(zoo.model_path("minilm"))
    vectors = [peer.run(None, dict(tokenizer(text, return_tensors="np")))[0][0] for text in texts]
    means = [mean / np.linalg.norm(mean) for mean in (tokens.mean(0) for tokens in vectors)]
    report = subprocess.check_output([ROOT / "examples/search/demo.sh", BUILD, *texts], text=True)
    rows = {row[2]: row for row in re.findall(r"^ *(-?\d\.\d+) +(\d+) +[\d.]+  (.*)", report, re.M)}
    for text, tokens, mean in list(zip(texts, vectors, means, strict=True))[1:]:
        assert int(rows[text][1]) == len(tokens)
        assert float(rows[text][0]) == pytest.approx(mean @ means[0], abs=1e-3)
