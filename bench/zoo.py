"""The real models that the benchmarks and the full tests run, exported once into a cache."""

from __future__ import annotations

import os
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np

Feeds = dict[str, np.ndarray]

CNNS = {
    "resnet18": "resnet18.a1_in1k",
    "resnet50": "resnet50.a1_in1k",
    "mobilenetv2": "mobilenetv2_100",
}
ENCODERS = {
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
    "bert": "google-bert/bert-base-uncased",
}
NAMES = [*CNNS, *ENCODERS, "vit"]
TOKEN_INPUTS = ["input_ids", "attention_mask", "token_type_ids"]
VOCABULARY = 30522


def cache_folder() -> Path:
    """Where downloads and exports are kept: $FERRULE_CACHE, or the user's cache."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("FERRULE_CACHE") or home / "ferrule")


def shapes(name: str) -> list[tuple[int, int | tuple[int, int]]]:
    """Batches and sizes to check a model at."""
    if name in ENCODERS:
        return [(1, 128), (3, 37), (1, 1), (2, 300)]
    return [(1, 224), (2, 224)] if name == "vit" else [(1, 224), (3, (97, 161)), (1, 32)]


def feeds(name: str, batch: int, size: int | tuple[int, int], seed: int = 0) -> Feeds:
    """Seeded inputs. `size` is the token count, or the image's side or (height, width)."""
    random = np.random.default_rng(seed)
    if name not in ENCODERS:
        height, width = (size, size) if isinstance(size, int) else size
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


def torch_module(name: str, pretrained: bool = True) -> Any:
    """The model in PyTorch. MobileNetV2, and all others if not `pretrained`, have seeded weights."""
    import torch

    torch.manual_seed(0)
    return (_cnn if name in CNNS else _transformer)(name, pretrained).eval()


def _export(name: str, pretrained: bool, path: Path) -> None:
    import torch

    example = feeds(name, 2, 16 if name in ENCODERS else 224)
    axes = {0: "batch"}
    if name in ENCODERS:
        axes[1] = "tokens"
    elif name in CNNS:
        axes |= {2: "height", 3: "width"}
    partial = path.with_suffix(f".{os.getpid()}.partial")
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            torch_module(name, pretrained),
            tuple(torch.from_numpy(array) for array in example.values()),
            str(partial),
            input_names=list(example),
            output_names=["output"],
            dynamic_axes=dict.fromkeys(example, axes),
            opset_version=17,
            dynamo=False,
        )
    partial.rename(path)


def model_path(name: str, pretrained: bool = True) -> Path:
    """The ONNX file, fetched or exported on first use."""
    if name == "minilm" and pretrained:
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    path = cache_folder() / f"{name}{'' if pretrained else '-seeded'}.onnx"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        _export(name, pretrained, path)
    return path


if __name__ == "__main__":
    for wanted in [word for word in sys.argv[1:] if word != "--seeded"] or NAMES:
        print(model_path(wanted, "--seeded" not in sys.argv))
