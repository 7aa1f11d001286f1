"""Whisper, from a sound file to English text, which is printed as it is decoded.

    python examples/transcribe.py SOUND

It needs `ffmpeg` and `pip install transformers`, and fetches whisper-tiny from Hugging Face.
"""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Iterator

import ferrule
import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream
from transformers import WhisperFeatureExtractor

REPOSITORY = "Xenova/whisper-tiny"
RATE, WINDOW_SECONDS, MOST_TOKENS = 16000, 30, 448
EMPTY_CACHE = np.zeros((1, 6, 0, 64), np.float32)
PROMPT = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]


def read_sound(path: str) -> np.ndarray:
    command = ["ffmpeg", "-v", "error", "-i", f"file:{path}", "-ac", "1", "-ar", str(RATE)]
    result = subprocess.run([*command, "-f", "f32le", "-"], stdout=subprocess.PIPE)
    if result.returncode:
        sys.exit(result.returncode)
    return np.frombuffer(result.stdout, np.float32)


def decode(
    decoder: ferrule.Model, sound: ferrule.Tensor, prompt: list[int], end: int
) -> Iterator[int]:
    """The text's caches are state. The sound's are made by the first run, and only read later."""
    pasts = {port.name.replace("past_key_values", "present"): port.name for port in decoder.inputs}
    of_sound = {present: past for present, past in pasts.items() if ".encoder." in past}
    predictor = decoder.predictor()
    for present, past in pasts.items():
        if ".decoder." in past:
            predictor.tie(present, past, EMPTY_CACHE)
    feeds = {"input_ids": [prompt], "encoder_hidden_states": sound, "use_cache_branch": [False]}
    outputs = predictor.run(feeds | dict.fromkeys(of_sound.values(), EMPTY_CACHE))
    feeds |= {past: outputs[present] for present, past in of_sound.items()}
    while predictor.length < MOST_TOKENS:
        token = int(np.asarray(outputs["logits"])[0, -1].argmax())
        if token == end:
            return
        yield token
        outputs = predictor.run(
            feeds | {"input_ids": [[token]], "use_cache_branch": [True]}, ["logits"]
        )


def main(path: str) -> None:
    samples = read_sound(path)
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    encoder = ferrule.Model(hf_hub_download(REPOSITORY, "onnx/encoder_model.onnx"))
    decoder = ferrule.Model(hf_hub_download(REPOSITORY, "onnx/decoder_model_merged.onnx"))
    prompt, end = list(map(tokenizer.token_to_id, PROMPT)), tokenizer.token_to_id("<|endoftext|>")
    spectrum, text = WhisperFeatureExtractor(), DecodeStream(skip_special_tokens=True)
    for start in range(0, len(samples), RATE * WINDOW_SECONDS):
        window = samples[start : start + RATE * WINDOW_SECONDS]
        features = spectrum(window, sampling_rate=RATE)["input_features"]
        sound = encoder.run(features, ["last_hidden_state"])["last_hidden_state"]
        for token in decode(decoder, sound, prompt, end):
            print(text.step(tokenizer, token) or "", end="", flush=True)
    print()


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) == 2 else sys.exit(__doc__))
