"""Libraries that run on ONNX Runtime, each used as its own manual shows.

A function loads one, and returns a call that does a job with it. None knows which engine serves.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import application_files as files
import numpy as np

Job = Callable[[], Any]

# These lie in the cache, apart from the environment, since optimum needs an older transformers.
FASTEMBED = "fastembed==0.10.0 loguru mmh3 py-rust-stemmers"
PIPER = "piper-tts==1.8.0 pathvalidate"
FASTER_WHISPER = "faster-whisper==1.2.1 ctranslate2 av"
OPTIMUM = (
    "optimum==2.1.0 optimum-onnx==0.1.0 transformers==4.57.6 huggingface_hub==0.36.2 "
    "tokenizers==0.22.2"
)


@dataclass(frozen=True)
class Application:
    title: str
    start: Callable[[Any], Job]
    prepare: Callable[[], Any]  # makes what `start` is given
    packages: tuple[str, ...] = ()
    tolerance: float = 1e-4  # of the largest number in each array


def fastembed(folder: Path) -> Job:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    name, texts = "Xenova/all-MiniLM-L6-v2", files.sentences(32)
    TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), 384)
    model = TextEmbedding(name, specific_model_path=str(folder))
    return lambda: list(model.embed(texts))


def magika(documents: list[bytes]) -> Job:
    from magika import Magika

    model = Magika()

    def job() -> Any:
        results = [model.identify_bytes(content) for content in documents]
        return [str(each.output.label) for each in results], np.array(
            [each.score for each in results]
        )

    return job


def onnx_asr(paths: tuple[Path, Path]) -> Job:
    import onnx_asr

    detector = Path(str(distribution("silero-vad").locate_file("silero_vad/data")))
    model = onnx_asr.load_model("whisper", paths[0]).with_vad(onnx_asr.load_vad("silero", detector))
    return lambda: [(part.start, part.end, part.text) for part in model.recognize(paths[1])]


def rapidocr(page: Any) -> Job:
    from rapidocr import RapidOCR

    reader = RapidOCR(params={"Global.log_level": "error"})

    def job() -> Any:
        result = reader(page)
        return result.txts, result.boxes, np.array(result.scores)

    return job


def silero_vad(samples: Any) -> Job:
    import torch
    from silero_vad import get_speech_timestamps, load_silero_vad

    model = load_silero_vad(onnx=True)
    return lambda: get_speech_timestamps(torch.from_numpy(samples), model)


def faster_whisper(samples: Any) -> Job:
    from faster_whisper.vad import get_speech_timestamps

    return lambda: get_speech_timestamps(samples)


def piper(path: str) -> Job:
    from piper import PiperVoice, SynthesisConfig

    voice, steady = PiperVoice.load(path), SynthesisConfig(noise_scale=0, noise_w_scale=0)
    return lambda: [part.audio_float_array for part in voice.synthesize(files.SPEECH[0], steady)]


def optimum(kind: str, binds: bool, folder: Path) -> Job:
    import optimum.onnxruntime
    from transformers import AutoTokenizer

    model = getattr(optimum.onnxruntime, kind).from_pretrained(folder, use_io_binding=binds)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    if kind == "ORTModelForFeatureExtraction":
        batch = tokenizer(files.sentences(8), padding=True, return_tensors="pt")
        return lambda: model(**batch).last_hidden_state.numpy()
    prompt = tokenizer(f"translate English to German: {files.SPEECH[0]}", return_tensors="pt")
    settings = {"min_new_tokens": 24, "max_new_tokens": 24, "pad_token_id": tokenizer.eos_token_id}
    return lambda: tokenizer.batch_decode(model.generate(**prompt, **settings))


def skl2onnx(exported: list[tuple[bytes, dict[str, Any]]]) -> Job:
    import onnxruntime

    sessions = [(onnxruntime.InferenceSession(model), feeds) for model, feeds in exported]
    return lambda: [session.run(None, feeds) for session, feeds in sessions]


def torch_onnx(_: None) -> Job:
    import torch

    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True).eval()
    tokens = torch.randn(8, 64, 256)
    program: Any = torch.onnx.export(layer, (tokens,), verbose=False)
    return lambda: [result.numpy() for result in program(tokens)]


_BY_OPTIMUM = {
    "minilm": ("FeatureExtraction", "sentence-transformers/all-MiniLM-L6-v2", "feature-extraction"),
    "distilgpt2": ("CausalLM", "distilbert/distilgpt2", "text-generation-with-past"),
    "t5-small": ("Seq2SeqLM", "google-t5/t5-small", "text2text-generation-with-past"),
}
APPLICATIONS = {
    "fastembed": Application("fastembed, 32 sentences", fastembed, files.minilm, (FASTEMBED,)),
    "magika": Application("magika, 10 files", magika, files.documents),
    "onnx-asr": Application(
        "onnx-asr, Whisper tiny after voice detection",
        onnx_asr,
        files.whisper_and_speech,
        ("onnx-asr==0.12.0", OPTIMUM, PIPER),
    ),
    "rapidocr": Application("rapidocr, a page", rapidocr, files.page),
    "silero-vad": Application("silero-vad", silero_vad, files.samples, (PIPER,)),
    **{
        f"optimum-{name}" + "-bound" * binds: Application(
            f"optimum, {name}" + ", IO binding" * binds,
            partial(optimum, f"ORTModelFor{kind}", binds),
            partial(files.by_optimum, repository, task),
            (OPTIMUM,),
        )
        for name, (kind, repository, task) in _BY_OPTIMUM.items()
        for binds in (False, True)
    },
    "skl2onnx": Application("skl2onnx, 9 default exports", skl2onnx, files.estimators),
    "faster-whisper": Application(
        "faster-whisper's voice detection", faster_whisper, files.samples, (FASTER_WHISPER, PIPER)
    ),
    "piper": Application("piper-tts, a sentence", piper, files.voice, (PIPER,), 1e-3),
    "torch.onnx": Application("torch.onnx, a transformer layer", torch_onnx, type(None)),
}
