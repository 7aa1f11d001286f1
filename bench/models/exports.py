"""Models beyond the benchmark's, fetched or exported once into the cache."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers as hf
import zoo


class Wrapped(torch.nn.Module):
    """`function(model, *inputs)` as a module, for the exporters."""

    def __init__(self, model: Any, function: Callable[..., Any]) -> None:
        super().__init__()
        self.model, self.function = model.eval(), function

    def forward(self, *inputs: Any) -> Any:
        return self.function(self.model, *inputs)


def cached(name: str, write: Callable[[Path], None]) -> Path:
    """The path of a file that `write(path)` makes the first time, in a folder of its own."""
    folder = zoo.cache_folder() / name
    if not folder.exists():
        partial = folder.with_suffix(".partial")
        partial.mkdir(parents=True, exist_ok=True)
        with warnings.catch_warnings(), torch.no_grad():
            warnings.simplefilter("ignore")
            write(partial / "model.onnx")
        partial.rename(folder)
    return folder / "model.onnx"


def export(path: Path, module: Wrapped, inputs: dict[str, Any], axes: dict[str, list[int]]) -> None:
    """By the TorchScript exporter. `axes` lists the ones of each input that vary."""
    names, example = list(inputs), tuple(inputs.values())
    torch.onnx.export(
        module, example, path, input_names=names, dynamic_axes=axes, opset_version=17, dynamo=False
    )


def gpt2() -> Path:
    """Takes tokens, their positions, an additive mask and each layer's keys and values so far."""

    def step(model: Any, tokens: Any, positions: Any, mask: Any, *past: Any) -> Any:
        cache = hf.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        result = model(tokens, past_key_values=cache, position_ids=positions, attention_mask=mask)
        return result.logits, *(
            part for layer in cache.layers for part in (layer.keys, layer.values)
        )

    def write(path: Path) -> None:
        model = hf.GPT2LMHeadModel.from_pretrained(
            "openai-community/gpt2", attn_implementation="eager"
        )
        inputs = {
            "tokens": torch.tensor([[5, 6, 7]]),
            "positions": torch.tensor([[2, 3, 4]]),
            "mask": torch.zeros(1, 1, 3, 5),
        }
        past = {f"past{index}": torch.zeros(1, 12, 2, 64) for index in range(24)}
        axes = {"tokens": [1], "positions": [1], "mask": [2, 3]} | {name: [2] for name in past}
        export(path, Wrapped(model, step), inputs | past, axes)

    return cached("gpt2", write)


def whisper(part: str) -> Path:
    def decode(model: Any, tokens: Any, audio: Any) -> Any:
        # Without a mask it looks for packed sequences, by an operator that cannot be exported.
        mask = torch.ones_like(tokens)
        return model.proj_out(
            model.model.decoder(tokens, mask, encoder_hidden_states=audio, use_cache=False)[0]
        )

    def write(path: Path) -> None:
        model = hf.WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
        if part == "encoder":
            module = Wrapped(model, lambda model, features: model.model.encoder(features)[0])
            export(path, module, {"features": torch.zeros(1, 80, 3000)}, {})
        else:
            inputs = {"tokens": torch.tensor([[1, 2, 3]]), "audio": torch.zeros(1, 1500, 384)}
            export(path, Wrapped(model, decode), inputs, {"tokens": [1]})

    return cached(f"whisper-{part}", write)


def detr() -> Path:
    def write(path: Path) -> None:
        model = hf.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")
        module = Wrapped(model, lambda model, pixels: model(pixels)[:2])
        export(path, module, {"pixels": torch.zeros(1, 3, 256, 320)}, {"pixels": [2, 3]})

    return cached("detr", write)


def by_dynamo(name: str) -> Path:
    def write(path: Path) -> None:
        example = zoo.feeds(name, 2, 16 if name in zoo.ENCODERS else 224)
        axes = {
            axis: torch.export.Dim.DYNAMIC
            for axis in ([0, 1] if name in zoo.ENCODERS else [0, 2, 3])
        }
        inputs = tuple(map(torch.from_numpy, example.values()))
        shapes = [(axes,) * len(inputs)] if name in zoo.ENCODERS else [axes]
        torch.onnx.export(
            zoo.torch_module(name),
            inputs,
            path,
            input_names=list(example),
            dynamic_shapes=shapes,
            dynamo=True,
            verbose=False,
        )

    return cached(f"{name}-dynamo", write)


def quantized(name: str, form: str) -> Path:
    """By ONNX Runtime's quantizer: dynamic, QDQ or QOperator."""
    from onnxruntime import quantization

    class Samples(quantization.CalibrationDataReader):
        def __init__(self) -> None:
            self.feeds = (zoo.feeds(name, *zoo.shapes(name)[0], seed=seed) for seed in range(1, 4))

        def get_next(self) -> zoo.Feeds | None:
            return next(self.feeds, None)

    def write(path: Path) -> None:
        source = path.with_name("source.onnx")
        source.write_bytes(zoo.model_path(name).read_bytes())
        if form == "dynamic":
            quantization.quantize_dynamic(source, path, reduce_range=True)
        else:
            settings = {
                "activation_type": quantization.QuantType.QUInt8,
                "per_channel": True,
                "reduce_range": True,
            }
            quantization.quantize_static(
                source, path, Samples(), quantization.QuantFormat[form], **settings
            )
        source.unlink()

    return cached(f"{name}-{form}", write)


def optimized(name: str, half: bool = False) -> Path:
    """By ONNX Runtime's transformer optimizer."""
    from onnxruntime.transformers import optimizer

    def write(path: Path) -> None:
        model = optimizer.optimize_model(str(zoo.model_path(name)))
        if half:
            model.convert_float_to_float16()
        model.save_model_to_file(str(path))

    return cached(f"{name}-optimized{'-fp16' * half}", write)
