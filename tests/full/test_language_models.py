"""Published decoders and streaming models with their state inside, and the examples on them."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import ferrule
import language
import language_models
import numpy as np
import onnxruntime
import published
import pytest
import talkers
from capi import BUILD
from graphs import assert_close
from huggingface_hub import hf_hub_download
from scipy.io import wavfile

EXAMPLES = Path(__file__).parents[2] / "examples"
TOLERANCES = {"int4": 0.1, "fp16": 0.01, "fp32": 1e-4} | dict.fromkeys(
    language_models.EXPORTERS, 1e-4
)


@pytest.mark.parametrize("form", TOLERANCES)
def test_smollm2_gives_onnx_runtimes_logits_at_every_step(form):
    path = (
        language_models.exported if form in language_models.EXPORTERS else language_models.built
    )(form)
    caches, tokens = talkers.empty_caches(path), language.text_tokens(140)
    own, peer = talkers.WithState(path, 2, caches), talkers.PlainLoop(onnxruntime, path, 2, caches)
    for first, end in [(0, 20), (20, 21), (21, 120), *((i, i + 1) for i in range(120, 140))]:
        assert_close(own.say(tokens[first:end]), peer.say(tokens[first:end]), TOLERANCES[form])


def test_int4s_perplexity_is_within_a_hundredth_of_onnx_runtimes():
    own, peer = language.perplexities()
    assert own == pytest.approx(peer, rel=0.01) and own < 50


def test_silero_vad_keeps_its_memory_inside():
    path, memory = published.MODELS["silero-vad"].path(), np.zeros((2, 1, 128), np.float32)
    predictor, peer = ferrule.Model(path).predictor(), onnxruntime.InferenceSession(path)
    predictor.tie("stateN", "state", memory)
    for chunk in np.random.default_rng(0).standard_normal((20, 1, 576), np.float32):
        feeds = {"input": chunk / 10, "sr": np.array(16000)}
        expected, memory = peer.run(None, feeds | {"state": memory})
        np.testing.assert_allclose(predictor.run(feeds)["output"], expected, atol=1e-5)
    assert_close(np.asarray(predictor.get_state("state")), memory, 1e-4)


def example(name, argument, text=""):
    environment = os.environ | {"PYTHONPATH": str(BUILD / "python")}
    command = [sys.executable, EXAMPLES / name, argument]
    return subprocess.check_output(command, input=text, text=True, env=environment)


def test_the_chat_answers_remembers_and_starts_afresh():
    question = "What is the capital of France?\n"
    output = example("chat.py", language_models.built("int4").parent, f"{question}\n{question}")
    assert "Paris" in output and output == 2 * output[: len(output) // 2]


def test_whisper_writes_down_what_piper_says(tmp_path):
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    settings = json.loads(
        Path(hf_hub_download("rhasspy/piper-voices", f"{voice}.json")).read_bytes()
    )
    phonemes = "^" + "_".join("h\u0259l\u02c8o\u028a w\u02c8\u025c\u02d0ld") + "_$"
    ids = [settings["phoneme_id_map"][phoneme][0] for phoneme in phonemes]
    speaker = ferrule.Model(hf_hub_download("rhasspy/piper-voices", voice))
    (wave,) = speaker.run(
        {"input": [ids], "input_lengths": [len(ids)], "scales": [0, 1, 0]}
    ).values()
    wavfile.write(
        tmp_path / "a: sound.wav", settings["audio"]["sample_rate"], np.asarray(wave).ravel()
    )
    assert re.findall(r"\w+", example("transcribe.py", tmp_path / "a: sound.wav").lower()) == [
        "hello",
        "world",
    ]
