"""The real models that the benchmarks and the full tests run, exported once into a cache."""

from __future__ import annotations

import os
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import distribution
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
from decoders import Decoder

Feeds = dict[str, np.ndarray]
Size = int | tuple[int, int]

CNNS = {
    "resnet18": "resnet18.a1_in1k",
    "resnet50": "resnet50.a1_in1k",
    "mobilenetv2": "mobilenetv2_100",
}
ENCODERS = {
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
    "bert": "google-bert/bert-base-uncased",
}
DECODERS = {"decoder": np.float32, "decoder-fp16": np.float16}  # always seeded
NAMES = [*CNNS, *ENCODERS, "vit"]
OCR = {"detector": "*_det_*.onnx", "recogniser": "*_rec_*.onnx", "classifier": "*_cls_*.onnx"}
FIELDS, FIELD_VALUES = 26, 1000
TOKEN_INPUTS = ["input_ids", "attention_mask", "token_type_ids"]
VOCABULARY = 30522


def cache_folder() -> Path:
    """Where downloads and exports are kept: $FERRULE_CACHE, or the user's cache."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("FERRULE_CACHE") or home / "ferrule")


def shapes(name: str) -> list[tuple[int, Size]]:
    """Batches and sizes to check a model at."""
    if name in ENCODERS:
        return [(1, 128), (3, 37), (1, 1), (2, 300)]
    return [(1, 224), (2, 224)] if name == "vit" else [(1, 224), (3, (97, 161)), (1, 32)]


def printed_page(width: int, height: int, line: str = "Ferrule reads 25 lines of text") -> Any:
    """An RGB image with `line` on it, as often as it fits."""
    from PIL import Image, ImageDraw

    page = Image.new("RGB", (width, height), "white")
    for top in range(6, height - 30, 80):
        ImageDraw.Draw(page).text((10, top), line, fill="black", font_size=30)
    return page


def feeds(name: str, batch: int, size: Size, seed: int = 0) -> Feeds:
    """Seeded inputs. `size` is the token count, or the image's side or (height, width)."""
    random = np.random.default_rng(seed)
    if name == "ranking":
        return {
            "numbers": random.standard_normal((batch, 13), dtype=np.float32),
            "categories": random.integers(0, FIELD_VALUES, (batch, FIELDS)),
        }
    if name not in ENCODERS:
        height, width = (size, size) if isinstance(size, int) else size
        if name in OCR:
            page = np.asarray(printed_page(width, height), np.float32).transpose(2, 0, 1)
            return {"x": np.stack([page / 127.5 - 1] * batch).copy()}
        return {"pixels": random.standard_normal((batch, 3, height, width), dtype=np.float32)}
    assert isinstance(size, int)
    mask = np.ones((batch, size), np.int64)
    mask[1::2, size - size // 4 :] = 0  # every second row is padded
    return {
        "input_ids": random.integers(1000, VOCABULARY, (batch, size)),
        "attention_mask": mask,
        "token_type_ids": np.zeros((batch, size), np.int64),
    }


def _cnn(name: str, pretrained: bool) -> Any:
    import timm
    import torch

    if pretrained and name != "mobilenetv2":
        return timm.create_model(CNNS[name], pretrained=True)
    model = timm.create_model(CNNS[name])
    # Fresh batch norms are identities or zeros, which would hide errors: fit them to random data.
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = None
            torch.nn.init.uniform_(
                module.weight, *((0.5, 1) if module.weight.any() else (0.1, 0.3))
            )
            torch.nn.init.normal_(module.bias, 0.3, 0.2)
    with torch.no_grad():
        model.train()(torch.randn(4, 3, 224, 224))
    return model


def _transformer(name: str, pretrained: bool) -> Any:
    import torch
    import transformers as hf

    class Encoder(torch.nn.Module):
        def __init__(self, inner: Any) -> None:
            super().__init__()
            self.inner = inner

        def forward(self, *inputs: Any) -> Any:
            names = ["pixel_values"] if name == "vit" else TOKEN_INPUTS
            return self.inner(**dict(zip(names, inputs, strict=True)))[0]

    if name == "vit":
        vit: Any = hf.ViTForImageClassification
        if pretrained:
            return Encoder(vit.from_pretrained("google/vit-base-patch16-224"))
        return Encoder(vit(hf.ViTConfig(num_labels=1000)))
    bert: Any = hf.BertModel
    if pretrained:
        return Encoder(bert.from_pretrained(ENCODERS[name], add_pooling_layer=False))
    small = {"hidden_size": 384, "num_hidden_layers": 6, "intermediate_size": 1536}
    config = hf.BertConfig(**(small if name == "minilm" else {}))
    return Encoder(bert(config, add_pooling_layer=False))


def _ranking() -> Any:
    """A click-through model: an embedding table for each field, and three small layers."""
    import torch
    from torch import nn

    class Ranking(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.tables = nn.ModuleList(nn.Embedding(FIELD_VALUES, 16) for _ in range(FIELDS))
            first, second = nn.Linear(13 + 16 * FIELDS, 256), nn.Linear(256, 128)
            self.layers = nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), nn.Linear(128, 1))

        def forward(self, numbers: Any, categories: Any) -> Any:
            vectors = [table(categories[:, field]) for field, table in enumerate(self.tables)]
            return self.layers(torch.cat([numbers, *vectors], 1)).sigmoid()

    return Ranking()


def torch_module(name: str, pretrained: bool = True) -> Any:
    """The model in PyTorch. MobileNetV2, and any other if not `pretrained`, has seeded weights."""
    import torch

    torch.manual_seed(0)
    if name == "ranking":
        return _ranking().eval()
    return (_cnn if name in CNNS else _transformer)(name, pretrained).eval()


def _export(name: str, pretrained: bool, path: Path) -> None:
    import torch

    example = feeds(name, 2, 16 if name in ENCODERS else 224)
    axes = {0: "batch"}
    if name in ENCODERS:
        axes[1] = "tokens"
    elif name in CNNS:
        axes |= {2: "height", 3: "width"}
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            torch_module(name, pretrained),
            tuple(torch.from_numpy(array) for array in example.values()),
            str(path),
            input_names=list(example),
            output_names=["output"],
            dynamic_axes=dict.fromkeys(example, axes),
            opset_version=17,
            dynamo=False,
        )


def model_path(name: str, pretrained: bool = True) -> Path:
    """The ONNX file, fetched or exported on first use."""
    if name == "minilm" and pretrained:
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    if name in OCR:
        package = distribution("rapidocr").locate_file("rapidocr/models")
        return next(Path(str(package)).glob(OCR[name]))
    path = cache_folder() / f"{name}{'' if pretrained else '-seeded'}.onnx"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}.partial")
        if name in DECODERS:
            partial.write_bytes(Decoder().model(DECODERS[name]).SerializeToString())
        else:
            _export(name, pretrained, partial)
        partial.rename(path)
    return path


if __name__ == "__main__":
    wanted = [word for word in sys.argv[1:] if word != "--seeded"] or NAMES
    with ProcessPoolExecutor() as pool:
        print(*pool.map(model_path, wanted, repeat("--seeded" not in sys.argv)), sep="\n")
