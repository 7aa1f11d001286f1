"""The deployed suite: models as people publish or export them, at their real sizes.

Each is fetched or exported once into the cache. torchvision's weights are seeded, since they do not
change a network's time.
"""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import published
import zoo
from published import Writer, noise


@dataclass(frozen=True)
class Model:
    title: str
    feeds: zoo.Feeds
    source: Callable[[], Path] | None = None  # a published file
    write: Writer | None = None
    tolerance: float = 1e-4  # of the largest value of each output


def hub(repository: str, file: str) -> Callable[[], Path]:
    def fetch() -> Path:
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(repository, file))

    return fetch


def derived(name: str, convert: Callable[[Path, Path, zoo.Feeds], None]) -> Writer:
    return lambda path, feeds: convert(path_of(name), path, feeds)


def export(network: Any, path: Path, feeds: zoo.Feeds, opset: int = 17) -> None:
    """From opset 18 on, by PyTorch's newer exporter."""
    import torch

    inputs = tuple(map(torch.from_numpy, feeds.values()))
    settings: Any = {"opset_version": opset, "dynamo": opset > 17, "verbose": False}
    torch.onnx.export(network, inputs, path, input_names=list(feeds), **settings)


def seeded(build: Callable[[], Any], path: Path, feeds: zoo.Feeds) -> None:
    import published_networks
    import torch

    example = tuple(map(torch.from_numpy, feeds.values()))
    export(published_networks.seeded(build, example, 2), path, feeds)


def own(name: str) -> Writer:
    def write(path: Path, feeds: zoo.Feeds) -> None:
        import deployed_networks

        seeded(getattr(deployed_networks, name), path, feeds)

    return write


def vision(name: str, function: Callable[..., Any] | None = None, **settings: Any) -> Writer:
    def build() -> Any:
        import exports
        import torchvision

        network = torchvision.models.get_model(name, **settings)
        return exports.Wrapped(network, function) if function else network

    return partial(seeded, build)


def segmenter(name: str) -> Writer:
    return vision(name, lambda model, pixels: model(pixels)["out"], weights_backbone=None)


def detector(name: str) -> Writer:
    """Up to the heads: seeded weights give scores too close to rank."""

    def heads(model: Any, pixels: Any) -> Any:
        return tuple(model.head(list(model.backbone(pixels).values())).values())

    return vision(name, heads, weights_backbone=None)


def transformer(kind: str, repository: str, part: str = "", opset: int = 17) -> Writer:
    def write(path: Path, feeds: zoo.Feeds) -> None:
        import exports
        import transformers

        def first_output(model: Any, *inputs: Any) -> Any:
            return model(**dict(zip(feeds, inputs, strict=True)))[0]

        model = getattr(transformers, kind).from_pretrained(repository).get_submodule(part)
        export(exports.Wrapped(model, first_output).eval(), path, feeds, opset)

    return write


def classical(module: str, kind: str, **settings: Any) -> Writer:
    def write(path: Path, feeds: zoo.Feeds) -> None:
        from importlib import import_module

        from skl2onnx import to_onnx

        x = noise(2000, feeds["X"].shape[1])
        y = (x[:, 0] * x[:, 1] > 0).astype(int) + (x[:, 2] + x[:, 3] > 0.5)
        estimator = getattr(import_module(f"sklearn.{module}"), kind)(random_state=0, **settings)
        model = to_onnx(estimator.fit(x, y), x[:1], options={"zipmap": False})
        path.write_bytes(model.SerializeToString())

    return write


def follow(graph: Any, name: str, op: str, *constants: float) -> None:
    """Puts an operator behind the node whose name ends so."""
    import onnx

    index = next(index for index, node in enumerate(graph.node) if node.name.endswith(name))
    inputs = [f"{name} {place}" for place in range(1 + len(constants))]
    result, graph.node[index].output[0] = graph.node[index].output[0], inputs[0]
    graph.node.insert(index + 1, onnx.helper.make_node(op, inputs, [result]))
    graph.initializer.extend(map(onnx.numpy_helper.from_array, np.float32(constants), inputs[1:]))


def steadied(file: str, pitch: float | None = None) -> Writer:
    """Kokoro takes the phase of bins that hold only rounding noise, so 0.001 is added to each.

    It also sums its pitch into a phase. Where a moved code changes the pitch, two waves drift apart
    until they cannot be compared, so the oscillator is held at `pitch`.
    """

    def write(path: Path, _: zoo.Feeds) -> None:
        import onnx

        model = onnx.load(hub("onnx-community/Kokoro-82M-v1.0-ONNX", file)())
        follow(model.graph, "/STFT", "Add", 1e-3)
        if pitch:
            follow(model.graph, "/f0_upsamp/Resize", "Clip", pitch, pitch)
        onnx.save(model, path)

    return write


def quantize_fused(source: Path, path: Path, _: zoo.Feeds) -> None:
    from onnx import TensorProto
    from onnxruntime import quantization

    settings = {"DefaultTensorType": TensorProto.FLOAT}
    quantization.quantize_dynamic(source, path, reduce_range=True, extra_options=settings)


def quantize_statically(source: Path, path: Path, feeds: zoo.Feeds) -> None:
    """With 7-bit weights, since ONNX Runtime's sums saturate on AVX2."""
    from onnxruntime import quantization

    class Samples(quantization.CalibrationDataReader):
        left = iter([feeds])

        def get_next(self) -> zoo.Feeds | None:
            return next(self.left, None)

    unsigned = quantization.QuantType.QUInt8
    quantization.quantize_static(
        source, path, Samples(), per_channel=True, reduce_range=True, activation_type=unsigned
    )


def picture(side: int) -> zoo.Feeds:
    return {"pixels": noise(1, 3, side, side)}


def ocr(title: str, name: str, size: zoo.Size) -> Model:
    return Model(title, zoo.feeds(name, 1, size), partial(zoo.model_path, name))


# A last bit moves an 8-bit code by one, and a network carries that on. Each int8 model's tolerance
# is about twice the distance that this gives, and less than its own from the float model.
CODES, HALVES = 0.05, 5e-3
MINILM = "Xenova/all-MiniLM-L6-v2"
TEXT = zoo.feeds("minilm", 1, 128)
SENTENCE = {name: TEXT[name] for name in ("input_ids", "attention_mask")}
WORDS = {"tokens": published.tokens(1, 64)}
ROWS = {"X": noise(100, 30)}
PHRASE = published.PHRASE | {"input_ids": published.tokens(1, 12), "speed": np.float32([1])}
# Without noise, so that two runs agree.
PHONEMES = {
    "input": published.tokens(1, 40),
    "input_lengths": np.array([40]),
    "scales": np.float32([0, 1, 0]),
}
FAMILIES = {
    "alexnet": "AlexNet",
    "convnext_tiny": "ConvNeXt-T",
    "densenet121": "DenseNet-121",
    "efficientnet_b0": "EfficientNet-B0",
    "efficientnet_v2_s": "EfficientNetV2-S",
    "maxvit_t": "MaxViT-T",
    "mnasnet1_0": "MNASNet",
    "mobilenet_v2": "MobileNetV2",
    "mobilenet_v3_large": "MobileNetV3-L",
    "regnet_y_800mf": "RegNetY-800MF",
    "resnet50": "ResNet-50",
    "resnext50_32x4d": "ResNeXt-50",
    "shufflenet_v2_x1_0": "ShuffleNetV2",
    "squeezenet1_1": "SqueezeNet 1.1",
    "swin_t": "Swin-T",
    "vgg11": "VGG-11",
}

MODELS = {
    "minilm": Model("MiniLM-L6", TEXT, hub(MINILM, "onnx/model.onnx")),
    "minilm-int8": Model(
        "MiniLM-L6, int8", TEXT, hub(MINILM, "onnx/model_quantized.onnx"), None, CODES
    ),
    "minilm-float16": Model(
        "MiniLM-L6, float16", TEXT, None, derived("minilm", published.to_float16), HALVES
    ),
    "minilm-fused": Model("MiniLM-L6, fused", TEXT, write=derived("minilm", published.optimize)),
    "minilm-fused-int8": Model(
        "MiniLM-L6, fused, int8", TEXT, None, derived("minilm-fused", quantize_fused), 0.12
    ),
    "bert-23": Model(
        "BERT-base, opset 23",
        TEXT,
        write=transformer("BertModel", "google-bert/bert-base-uncased", opset=23),
    ),
    "t5": Model(
        "T5-small's encoder", SENTENCE, write=transformer("T5EncoderModel", "google-t5/t5-small")
    ),
    "lstm": Model("LSTM tagger", WORDS, write=own("lstm")),
    "gru": Model("GRU tagger", WORDS, write=own("gru")),
    "whisper": Model(
        "Whisper-tiny's encoder",
        {"input_features": noise(1, 80, 3000) / 2},
        write=transformer("WhisperModel", "openai/whisper-tiny", "encoder"),
    ),
    "wav2vec2": Model(
        "wav2vec 2.0, two seconds",
        {"input_values": noise(1, 32000)},
        write=transformer("Wav2Vec2ForCTC", "facebook/wav2vec2-base-960h"),
    ),
    "silero": Model("Silero VAD", published.SPEECH, published.MODELS["silero-vad"].path),
    "kokoro": Model("Kokoro-82M", PHRASE, None, steadied("onnx/model.onnx"), 0.1),
    "kokoro-int8": Model(
        "Kokoro-82M, int8", PHRASE, None, steadied("onnx/model_quantized.onnx", 200), 0.25
    ),
    "piper": Model(
        "Piper",
        PHONEMES,
        hub("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
    ),
    "magika": Model("Magika", published.MODELS["magika"].feeds, published.MODELS["magika"].path),
    "forest": Model("Random forest", ROWS, write=classical("ensemble", "RandomForestClassifier")),
    "boosting": Model(
        "Gradient boosting", ROWS, write=classical("ensemble", "GradientBoostingClassifier")
    ),
    "logistic": Model(
        "Logistic regression",
        {"X": noise(1000, 200)},
        write=classical("linear_model", "LogisticRegression"),
    ),
    "ocr-detector": ocr("PP-OCR detector", "detector", 640),
    "ocr-recogniser": ocr("PP-OCR recogniser", "recogniser", (48, 320)),
    "ocr-classifier": ocr("PP-OCR classifier", "classifier", (48, 192)),
    "dinov2": Model(
        "DINOv2-S",
        {"pixel_values": noise(1, 3, 224, 224)},
        write=transformer("Dinov2Model", "facebook/dinov2-small"),
    ),
    "detr": Model(
        "DETR",
        {"pixel_values": noise(1, 3, 384, 512)},
        write=transformer("DetrForObjectDetection", "facebook/detr-resnet-50"),
    ),
    **{name: Model(title, picture(224), write=vision(name)) for name, title in FAMILIES.items()},
    "googlenet": Model("GoogLeNet", picture(224), write=vision("googlenet", init_weights=False)),
    "inception": Model(
        "Inception-v3", picture(299), write=vision("inception_v3", init_weights=False)
    ),
    "vit": Model(
        "ViT-B/16",
        {"pixel_values": noise(1, 3, 224, 224)},
        write=transformer("ViTForImageClassification", "google/vit-base-patch16-224"),
    ),
    "resnet50-int8": Model(
        "ResNet-50, QDQ", picture(224), None, derived("resnet50", quantize_statically), 0.035
    ),
    "mobilenet-int8": Model(
        "MobileNetV2, QDQ", picture(224), None, derived("mobilenet_v2", quantize_statically), CODES
    ),
    "deeplab": Model("DeepLabV3", picture(512), write=segmenter("deeplabv3_mobilenet_v3_large")),
    "lraspp": Model("LR-ASPP", picture(512), write=segmenter("lraspp_mobilenet_v3_large")),
    "ssdlite": Model("SSDlite", picture(320), write=detector("ssdlite320_mobilenet_v3_large")),
    "fcos": Model("FCOS", picture(256), write=detector("fcos_resnet50_fpn")),
    "yolo": Model("YOLO", picture(640), write=own("Yolo")),
    "raft": Model(
        "RAFT-S",
        {"before": noise(1, 3, 128, 256), "after": noise(1, 3, 128, 256)[..., ::-1].copy()},
        write=vision("raft_small", lambda model, *frames: model(*frames, 4)[-1]),
    ),
    "r2plus1d": Model(
        "R(2+1)D-18", {"frames": noise(1, 3, 8, 64, 64)}, write=vision("r2plus1d_18")
    ),
    "unet": Model("U-Net with group norms", picture(256), write=own("UNet")),
    "super-resolution": Model("Super-resolution", picture(96), write=own("super_resolution")),
}


def path_of(name: str) -> Path:
    model = MODELS[name]
    if model.source:
        return model.source()
    known = zoo.cache_folder() / f"deployed-{name}" / "model.onnx"
    if not known.exists():
        # PyTorch's threads and memory stay out of the process that measures.
        subprocess.run([sys.executable, __file__, name], check=True)
    return known


def make(name: str, write: Writer) -> None:
    import exports

    exports.cached(f"deployed-{name}", lambda path: write(path, MODELS[name].feeds))


def main(names: list[str]) -> None:
    for name in names:
        if write := MODELS[name].write:
            make(name, write)


if __name__ == "__main__":
    main(sys.argv[1:] or list(MODELS))
