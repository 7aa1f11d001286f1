"""The models and inputs of the applications, made once into the cache."""

from __future__ import annotations

import json
import pickle
import wave
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

SPEECH = (
    "The quick brown fox jumps over the lazy dog.",
    "Programs that stay up must not crash, hang or leak.",
)
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def made(name: str, write: Callable[[Path], object]) -> Path:
    """A folder that `write` fills the first time."""
    import exports

    return exports.cached(f"application-{name}", lambda path: write(path.parent)).parent  # type: ignore[arg-type]


def sentences(count: int) -> list[str]:
    """Of many lengths, from 4 words to 60."""
    words, random = " ".join(SPEECH).split(), np.random.default_rng(0)
    return [" ".join(random.choice(words, random.integers(4, 60))) for _ in range(count)]


def page() -> Any:
    import zoo

    return np.asarray(zoo.printed_page(640, 400))


def minilm() -> Path:
    from huggingface_hub import hf_hub_download

    names = (
        "onnx/model.onnx tokenizer.json tokenizer_config.json special_tokens_map.json config.json"
    )
    files = [hf_hub_download("Xenova/all-MiniLM-L6-v2", name) for name in names.split()]
    return Path(files[-1]).parent


def voice() -> str:
    from huggingface_hub import hf_hub_download

    hf_hub_download("rhasspy/piper-voices", f"{VOICE}.json")
    return hf_hub_download("rhasspy/piper-voices", VOICE)


def speech() -> Path:
    """SPEECH as Piper reads it, with a second of silence after each sentence."""

    def write(folder: Path) -> None:
        from piper import PiperVoice, SynthesisConfig

        reader, steady = PiperVoice.load(voice()), SynthesisConfig(noise_scale=0, noise_w_scale=0)
        with wave.open(str(folder / "speech.wav"), "wb") as file:
            file.setparams((1, 2, reader.config.sample_rate, 0, "NONE", ""))
            for chunk in reader.synthesize(" ".join(SPEECH), steady):
                file.writeframes(chunk.audio_int16_bytes + bytes(2 * chunk.sample_rate))

    return made("speech", write) / "speech.wav"


def samples() -> Any:
    """The speech at 16 kHz, three times over."""
    from scipy.io import wavfile
    from scipy.signal import resample_poly

    rate, numbers = wavfile.read(speech())
    return np.tile(resample_poly(numbers / 32768, 16000, rate).astype(np.float32), 3)


def by_optimum(repository: str, task: str) -> Path:
    def write(folder: Path) -> None:
        from optimum.exporters.onnx import main_export

        main_export(repository, folder, task=task, do_validation=False)
        if (folder / "decoder_model_merged.onnx").exists():
            for part in ("decoder_model.onnx", "decoder_with_past_model.onnx"):
                (folder / part).unlink()

    return made(repository.rpartition("/")[2], write)


def whisper_and_speech() -> tuple[Path, Path]:
    return by_optimum("openai/whisper-tiny", "automatic-speech-recognition-with-past"), speech()


def _estimators() -> dict[str, tuple[Any, Any, Any]]:
    """Each with its rows and its targets."""
    from sklearn import datasets, ensemble, linear_model, neural_network, preprocessing, svm
    from sklearn.feature_extraction import DictVectorizer
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline

    rows, classes = datasets.make_classification(
        600, 20, n_informative=8, n_classes=3, random_state=0
    )
    rows, words = rows.astype(np.float32), np.array(["low", "middle", "high"])[classes]
    texts = np.array(sentences(len(rows)), object)
    kinds = np.array([text.split()[:3] for text in texts], object)
    record = {f"f{index}": float(number) for index, number in enumerate(rows[0])}
    records = [dict(zip(record, map(float, row), strict=True)) for row in rows]
    scaled, logistic = preprocessing.StandardScaler, linear_model.LogisticRegression
    return {
        "logistic": (make_pipeline(scaled(), logistic()), rows, words),
        "forest": (ensemble.RandomForestClassifier(50, random_state=0), rows, classes),
        "boosting": (ensemble.GradientBoostingRegressor(random_state=0), rows, rows[:, 0]),
        "svc": (make_pipeline(scaled(), svm.SVC(probability=True, random_state=0)), rows, classes),
        "svr": (svm.SVR(), rows, rows[:, 0]),
        "perceptron": (neural_network.MLPClassifier(random_state=0), rows, words),
        "categories": (make_pipeline(preprocessing.OneHotEncoder(), logistic()), kinds, classes),
        "text": (make_pipeline(TfidfVectorizer(), logistic()), texts, words),
        "records": (make_pipeline(DictVectorizer(), linear_model.Ridge()), records, rows[:, 0]),
    }


def estimators() -> list[tuple[bytes, dict[str, Any]]]:
    """scikit-learn's models as skl2onnx exports them by default, with inputs."""

    def write(folder: Path) -> None:
        import onnx
        import skl2onnx
        from skl2onnx.common import data_types as types

        exported = []
        for estimator, rows, targets in _estimators().values():
            estimator.fit(rows, targets)
            if isinstance(rows, list):
                kind = types.DictionaryType(types.StringTensorType([1]), types.FloatTensorType([1]))
                rows = rows[0]
            else:
                tensor = types.StringTensorType if rows.dtype == object else types.FloatTensorType
                kind = tensor([None, *rows.shape[1:]])
            model = skl2onnx.convert_sklearn(estimator, initial_types=[("X", kind)])
            for node in model.graph.node:  # ONNX Runtime needs en_US installed, if none is named
                if node.op_type == "StringNormalizer":
                    node.attribute.append(onnx.helper.make_attribute("locale", "C"))
            exported.append((model.SerializeToString(), {"X": rows}))
        (folder / "models.pickle").write_bytes(pickle.dumps(exported))

    return pickle.loads((made("scikit-learn", write) / "models.pickle").read_bytes())


def documents() -> list[bytes]:
    """Of several formats."""
    root = Path(__file__).parents[2]
    names = "README.md Makefile CMakeLists.txt LICENSE pyproject.toml docs/performance.png"
    names += " bench/timing.py bench/c/repeat.c scripts/need"
    table = json.dumps([{"text": text} for text in sentences(20)]).encode()
    return [table, *((root / name).read_bytes() for name in names.split())]
