"""Unchanged programs from start to exit, on Ferrule's libonnxruntime.so and on the real one.

dropin_c.py [options] [APPLICATION...]. The two take turns. A first run of each, which is not timed,
shows which library was loaded and gives the answers to compare.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import wave
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import published
import timing
from capi import BUILD
from dropin import installed
from onnxruntime_c import run_on, wheel_folder
from shim import QUIET, difference

OURS = BUILD.resolve() / "onnxruntime"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
SENTENCE = "The quick brown fox jumps over the lazy dog."
SOUNDS = "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ"  # noqa: RUF001
VAD_RATE = 16000
GENERATE = """
import sys, numpy, onnxruntime_genai as genai
folder, threads, answer = sys.argv[1:]
config = genai.Config(folder)
config.overlay('{"model":{"decoder":{"session_options":{"intra_op_num_threads":%s}}}}' % threads)
model = genai.Model(config)
prompt = genai.Tokenizer(model).encode("Once upon a time, in a village by the sea, " * 8)
settings = genai.GeneratorParams(model)
length = len(prompt) + 128
settings.set_search_options(do_sample=False, min_length=length, max_length=length)
generator = genai.Generator(model, settings)
generator.append_tokens(prompt)
scores = generator.get_output("logits").copy()
while not generator.is_done():
    generator.generate_next_token()
numpy.savez(answer, scores=scores, tokens=generator.get_sequence(0))
"""


@dataclass(frozen=True)
class Program:
    words: list[str | Path]
    real: Path  # the folder of the library that it comes with
    settings: Callable[[Path], dict[str, str]]  # what makes it load that of a folder
    answer: Callable[[], dict[str, np.ndarray]]  # of its last run


def sherpa_folder() -> Path:
    return Path(installed("sherpa-onnx-bin==2.0.1 sherpa-onnx-core==2.0.1"))


def samples(path: Path) -> np.ndarray:
    with wave.open(str(path)) as file:
        return np.frombuffer(file.readframes(file.getnframes()), np.int16).astype(np.float32)


def sherpa(name: str, words: list[str | Path], sound: Path) -> Program:
    return Program(
        [sherpa_folder() / "bin" / name, *words],
        sherpa_folder() / "sherpa_onnx/lib",
        lambda library: {"LD_LIBRARY_PATH": str(library)},
        lambda: {"sound": samples(sound)},
    )


def synthesis(folder: Path, threads: int, sentences: int = 8) -> Program:
    """The voice gets the metadata that sherpa-onnx wants, and no noise, so that runs agree."""
    from huggingface_hub import hf_hub_download

    model = onnx.load(hf_hub_download("rhasspy/piper-voices", VOICE))
    about = json.loads(Path(hf_hub_download("rhasspy/piper-voices", f"{VOICE}.json")).read_text())
    facts = {"model_type": "vits", "comment": "piper", "language": "English", "n_speakers": "1"}
    facts |= {"voice": "en-us", "sample_rate": str(about["audio"]["sample_rate"])}
    onnx.helper.set_model_props(model, facts)
    onnx.save(model, folder / "model")
    tokens = (f"{token} {ids[0]}\n" for token, ids in about["phoneme_id_map"].items())
    (folder / "tokens").write_text("".join(tokens))
    lexicon = dict(zip(SENTENCE.lower().strip(".").split(), SOUNDS.split(), strict=True))
    (folder / "lexicon").write_text("".join(f"{x} {' '.join(y)}\n" for x, y in lexicon.items()))
    words: list[str | Path] = [f"--vits-{x}={folder / x}" for x in ("model", "tokens", "lexicon")]
    words += ["--vits-noise-scale=0", "--vits-noise-scale-w=0", f"--num-threads={threads}"]
    words += [f"--output-filename={folder}/speech.wav", " ".join([SENTENCE] * sentences)]
    return sherpa("sherpa-onnx-offline-tts", words, folder / "speech.wav")


def detection(folder: Path, threads: int) -> Program:
    """Five minutes, in which a sentence from the real library alternates with silence."""
    speaker = synthesis(folder, threads, sentences=1)
    checked(speaker, speaker.real)
    with wave.open(str(folder / "speech.wav")) as file:
        moments = np.arange(0, file.getnframes(), file.getframerate() / VAD_RATE)
    speech = samples(folder / "speech.wav")
    speech = np.interp(moments, np.arange(len(speech)), speech)
    with wave.open(str(folder / "talk.wav"), "wb") as talk:
        talk.setparams((1, 2, VAD_RATE, 0, "NONE", ""))
        period = np.pad(speech, (0, 4 * VAD_RATE - len(speech)))
        talk.writeframes(np.tile(period, 75).astype(np.int16).tobytes())
    words: list[str | Path] = [f"--silero-vad-model={published.MODELS['silero-vad'].path()}"]
    words += [f"--vad-num-threads={threads}", folder / "talk.wav", folder / "kept.wav"]
    return sherpa("sherpa-onnx-vad", words, folder / "kept.wav")


def generation(precision: str, folder: Path, threads: int) -> Program:
    """GenAI takes the library from the folder `capi` of whatever package is named onnxruntime."""
    import language_models

    def settings(library: Path) -> dict[str, str]:
        package = folder / library.name / "onnxruntime"
        if not package.exists():
            package.mkdir(parents=True)
            (package / "__init__.py").touch()
            (package / "capi").symlink_to(library)
        return {"PYTHONPATH": str(package.parent)}

    model, answer = language_models.built(precision).parent, folder / "answer.npz"
    return Program(
        [sys.executable, "-c", GENERATE, model, str(threads), answer],
        wheel_folder(),
        settings,
        lambda: dict(np.load(answer)),
    )


@dataclass(frozen=True)
class Application:
    title: str
    prepare: Callable[[Path, int], Program]
    compared: str
    tolerance: float


APPLICATIONS = {
    "vad": Application("sherpa-onnx, Silero VAD on 5 minutes", detection, "sound", 0),
    "tts": Application("sherpa-onnx, a Piper voice on 8 sentences", synthesis, "sound", 1e-2),
    "genai-fp32": Application(
        "GenAI, SmolLM2-135M fp32, 128 tokens", partial(generation, "fp32"), "scores", 1e-4
    ),
    # Both round the activations to 8 bits, each in its own way.
    "genai-int4": Application(
        "GenAI, SmolLM2-135M int4, 128 tokens", partial(generation, "int4"), "scores", 0.1
    ),
}


def checked(program: Program, library: Path) -> dict[str, np.ndarray]:
    """Its answer, from a run that loads no library but that of the folder."""
    run_on(library, *program.words, **QUIET, **program.settings(library))
    return program.answer()


def seconds(program: Program, library: Path) -> float:
    environment = os.environ | QUIET | program.settings(library)
    began = time.perf_counter()
    subprocess.run(program.words, env=environment, check=True, capture_output=True)
    return time.perf_counter() - began


def measure(application: Application, threads: int, rounds: int) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        program = application.prepare(Path(folder), threads)
        libraries = OURS, program.real
        error = difference(*(checked(program, each)[application.compared] for each in libraries))
        turns = [[seconds(program, each) for each in libraries] for _ in range(rounds)]
    ours, theirs = ([turn[side] for turn in turns] for side in (0, 1))
    is_right = error <= application.tolerance
    times = [f"{statistics.median(each):.3f}" for each in (ours, theirs)]
    verdict = f"{error:.0e}" + " WRONG" * (not is_right)
    timing.print_row([application.title, threads, *times, timing.ratio_text(theirs, ours), verdict])
    return is_right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="APPLICATION", help=", ".join(APPLICATIONS))
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    timing.print_header("Program", "Threads", "Ferrule, s", "Real, s", "Speed-up", "Difference")
    verdicts = [
        measure(APPLICATIONS[name], threads, arguments.rounds)
        for name in arguments.names or APPLICATIONS
        for threads in arguments.threads
    ]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
