"""The models that people have: decoders, speech, detection, OCR, and what other tools write."""

import json
import sys
from importlib.metadata import distribution

import exports
import ferrule
import ferrule.onnxruntime
import numpy as np
import onnx
import onnxruntime
import pytest
import zoo
from graphs import assert_close
from huggingface_hub import errors, hf_hub_download
from onnx import TensorProto, helper

ENGINES = ferrule.onnxruntime, onnxruntime


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape, dtype=np.float32)


def check(path, *cases, tolerance=1e-4):
    own, peer = (engine.InferenceSession(path) for engine in ENGINES)
    for feeds in cases:
        results = own.run(None, feeds)
        for actual, expected in zip(results, peer.run(None, feeds), strict=True):
            assert_close(actual, expected, tolerance)
    return results


def check_as_close_to_fp32(path, name):
    """By the root mean square over a few inputs: the largest error alone is mostly chance."""
    cases = [zoo.feeds(name, *shape) for shape in zoo.shapes(name)[:2]]

    def answers(session):
        return np.concatenate([session.run(None, feeds)[0].ravel() for feeds in cases])

    exact = answers(onnxruntime.InferenceSession(zoo.model_path(name)))
    options = onnxruntime.SessionOptions()
    # ONNX Runtime cannot load some float16 files with its higher levels.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    sessions = (
        ferrule.onnxruntime.InferenceSession(path),
        onnxruntime.InferenceSession(path, options),
    )
    own, peer = (np.sqrt(np.mean((answers(session) - exact) ** 2)) for session in sessions)
    print(f"error {own:.3g}, against ONNX Runtime's {peer:.3g}")
    assert own <= 1.5 * peer


@pytest.mark.parametrize("variant", ["quantized", "int8", "uint8", "fp16", "q4", "q4f16", "bnb4"])
def test_minilm_variants(variant):
    try:
        path = hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/model_{variant}.onnx")
    except (errors.HfHubHTTPError, errors.EntryNotFoundError) as error:
        pytest.skip(f"it cannot be had: {error}")
    check_as_close_to_fp32(path, "minilm")


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("minilm", "dynamic"),
        ("resnet18", "dynamic"),
        ("resnet50", "QDQ"),
        ("resnet18", "QOperator"),
        ("mobilenetv2", "QOperator"),
    ],
)
def test_what_the_quantizer_writes(name, form):
    check_as_close_to_fp32(exports.quantized(name, form), name)


def test_what_the_transformer_optimizer_writes():
    path = exports.optimized("minilm")
    assert "Attention" in {node.op_type for node in onnx.load(path).graph.node}
    check(path, *(zoo.feeds("minilm", *shape) for shape in zoo.shapes("minilm")))
    check_as_close_to_fp32(exports.optimized("minilm", half=True), "minilm")


@pytest.mark.parametrize("name", ["resnet18", "minilm"])
def test_what_the_dynamo_exporter_writes(name):
    check(exports.by_dynamo(name), *(zoo.feeds(name, *shape) for shape in zoo.shapes(name)[:2]))


def test_gpt2_generates_the_same_text_with_its_cache():
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained("openai-community/gpt2")

    def generate(session):
        text, past = (
            tokenizer.encode("The capital of France is"),
            [np.zeros((1, 12, 0, 64), np.float32)] * 24,
        )
        for _ in range(12):
            seen = past[0].shape[2]
            mask = np.triu(np.full((len(text), len(text)), -1e9, np.float32), 1)[seen:]
            feeds = {
                "tokens": [text[seen:]],
                "positions": [list(range(seen, len(text)))],
                "mask": mask[None, None],
            }
            logits, *past = session.run(
                None, feeds | {f"past{i}": each for i, each in enumerate(past)}
            )
            text.append(int(logits[0, -1].argmax()))
            yield logits, tokenizer.decode(text)

    runs = (generate(engine.InferenceSession(exports.gpt2())) for engine in ENGINES)
    for (actual, text), (expected, peer_text) in zip(*runs, strict=True):
        assert_close(actual, expected, 1e-4)
        assert text == peer_text
    assert "French" in text or "Paris" in text


def test_whisper():
    (audio,) = check(exports.whisper("encoder"), {"features": noise(1, 80, 3000) / 3})
    prompt = np.array([[50258, 50259, 50359, 50363, 440, 1723]])
    check(
        exports.whisper("decoder"),
        *({"tokens": prompt[:, :count], "audio": audio} for count in (2, 6)),
    )


def test_detr():
    check(exports.detr(), {"pixels": noise(1, 3, 256, 320)}, {"pixels": noise(1, 3, 301, 217)})


def test_piper_speaks():
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    with open(hf_hub_download("rhasspy/piper-voices", f"{voice}.json")) as file:
        numbers = json.load(file)["phoneme_id_map"]
    phonemes = "^" + "_".join("h\u0259l\u02c8o\u028a w\u02c8\u025c\u02d0ld") + "_$"
    ids = np.array([[numbers[phoneme][0] for phoneme in phonemes]])
    feeds = {"input": ids, "input_lengths": np.array([ids.size]), "scales": np.float32([0, 1, 0])}
    (wave,) = check(hf_hub_download("rhasspy/piper-voices", voice), feeds, tolerance=1e-3)
    assert wave.size > 8000 and wave.std() > 0.01


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("detector", [640, (96, 352)]),
        ("classifier", [(48, 192)]),
        ("recogniser", [(48, 320), (48, 517)]),
    ],
)
def test_pp_ocr(name, sizes):
    check(zoo.model_path(name), *(zoo.feeds(name, 2, size) for size in sizes))


def test_rapidocr_reads_a_page_through_the_drop_in(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", ferrule.onnxruntime)
    from rapidocr import RapidOCR

    handles, line = ferrule.live_handles(), "Ferrule reads 25 lines of text"
    reader = RapidOCR()
    assert reader(np.asarray(zoo.printed_page(640, 240, line))).txts == (line,) * 3
    assert ferrule.live_handles() >= handles + 3
    assert not reader(np.full((240, 640, 3), 255, np.uint8)).txts


@pytest.mark.parametrize("file", ["silero_vad.onnx", "silero_vad_16k_op15.onnx"])
def test_silero_vad_keeps_its_state(file):
    path = str(distribution("silero-vad").locate_file(f"silero_vad/data/{file}"))
    time = np.arange(20 * 576, dtype=np.float32) / 16000
    voice = sum(np.sin(2 * np.pi * 120 * k * time * (1 + time / 4)) / k for k in range(1, 20)) / 8

    def listen(session):
        state = np.zeros((2, 1, 128), np.float32)
        for chunk in voice.reshape(20, 1, 576):
            chance, state = session.run(
                None, {"input": chunk, "state": state, "sr": np.array(16000)}
            )
            yield chance, state

    own, peer = (zip(*listen(engine.InferenceSession(path)), strict=True) for engine in ENGINES)
    for actual, expected in zip(own, peer, strict=True):
        assert_close(np.stack(actual), np.stack(expected), 1e-4)


def test_weights_over_two_gigabytes(tmp_path):
    rows, width = 570_000, 1024
    with open(tmp_path / "table", "wb") as file:  # sparse, but for its last row
        file.seek((rows - 1) * width * 4)
        file.write(noise(width).tobytes())
    table = TensorProto(
        name="table",
        data_type=TensorProto.FLOAT,
        dims=[rows, width],
        data_location=TensorProto.EXTERNAL,
    )
    table.external_data.add(key="location", value="table")
    ports = [[helper.make_empty_tensor_value_info(name)] for name in ("row", "y")]
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "row"], ["y"])], "graph", *ports, [table]
    )
    (tmp_path / "m.onnx").write_bytes(helper.make_model(graph).SerializeToString())
    assert_close(ferrule.Model(tmp_path / "m.onnx").run(rows - 1)["y"].numpy(), noise(width), 0)
