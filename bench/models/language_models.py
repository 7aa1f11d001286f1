"""Published language models in the forms that people run, made once into the cache."""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers as hf
from exports import Wrapped, cached
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LARGER = "HuggingFaceTB/SmolLM2-360M-Instruct"
# Each exporter's settings. From opset 23 on, the newer one writes the standard's Attention.
EXPORTERS = {"torchscript": (False, 17), "dynamo": (True, 20), "dynamo-23": (True, 23)}


def short(repository: str) -> str:
    return repository.split("/")[1].lower()


def built(precision: str, repository: str = SMALL, every_token: bool = False) -> Path:
    """By the GenAI builder, as int4, fp16 or fp32. It writes fp16 only for a GPU."""

    def write(path: Path) -> None:
        command = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-m", repository]
        command += ["-o", str(path.parent), "-c", str(path.parent.with_name("builder"))]
        command += ["-p", precision, "-e", "cuda" if precision == "fp16" else "cpu"]
        command += ["--extra_options", "accuracy_level=4", "hf_token=false"]
        command += [f"prune_lm_head={str(not every_token).lower()}"]
        subprocess.run(command, check=True, capture_output=True)
        settings = json.loads((file := path.with_name("genai_config.json")).read_text())
        settings["model"]["decoder"]["session_options"]["provider_options"] = []
        file.write_text(json.dumps(settings))

    return cached(f"{short(repository)}-{precision}{'-every-token' * every_token}", write)


def exported(exporter: str = "dynamo", repository: str = SMALL) -> Path:
    """By torch.onnx.export, with the builder's names and `position_ids`."""

    def step(model: Any, tokens: Any, mask: Any, positions: Any, *past: Any) -> Any:
        cache = hf.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        result = model(tokens, mask, positions, past_key_values=cache, logits_to_keep=1)
        return result.logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))

    def write(path: Path) -> None:
        model = hf.AutoModelForCausalLM.from_pretrained(repository, dtype=torch.float32)
        sizes, (dynamo, opset) = model.config, EXPORTERS[exporter]
        parts = [f"{i}.{x}" for i in range(sizes.num_hidden_layers) for x in ("key", "value")]
        inputs = {
            "input_ids": torch.tensor([[5, 6, 7]] * 2),
            "attention_mask": torch.ones(2, 8, dtype=torch.int64),
            "position_ids": torch.tensor([[5, 6, 7]] * 2),
        }
        for part in parts:
            shape = 2, sizes.num_key_value_heads, 5, sizes.head_dim
            inputs[f"past_key_values.{part}"] = torch.zeros(shape)
        axes = {name: [0, value.ndim // 2] for name, value in inputs.items()}
        shapes = tuple(dict.fromkeys(each, torch.export.Dim.DYNAMIC) for each in axes.values())
        torch.onnx.export(
            Wrapped(model, step),
            tuple(inputs.values()),
            path,
            input_names=list(inputs),
            output_names=["logits", *(f"present.{part}" for part in parts)],
            opset_version=opset,
            dynamo=dynamo,
            verbose=False,
            **({"dynamic_shapes": [shapes]} if dynamo else {"dynamic_axes": axes}),
        )

    return cached(f"{short(repository)}-{exporter}", write)


GGUF_NAMES = {
    "model.embed_tokens": "token_embd",
    "model.norm": "output_norm",
    "model.layers": "blk",
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    "self_attn.o_proj": "attn_output",
    **{f"self_attn.{part}_proj": f"attn_{part}" for part in "qkv"},
    **{f"mlp.{part}_proj": f"ffn_{part}" for part in ("gate", "up", "down")},
}


def as_gguf(precision: str, repository: str = SMALL) -> Path:
    """The same weights for llama.cpp. In int4 all are Q4_0, the head too, as the builder's are."""
    import gguf

    def write(path: Path) -> None:
        sizes = hf.AutoConfig.from_pretrained(repository)
        kind = gguf.GGMLQuantizationType[{"int4": "Q4_0", "fp16": "F16", "fp32": "F32"}[precision]]
        writer = gguf.GGUFWriter(path.with_suffix(".gguf"), "llama")
        writer.add_context_length(sizes.max_position_embeddings)
        writer.add_embedding_length(sizes.hidden_size)
        writer.add_block_count(sizes.num_hidden_layers)
        writer.add_feed_forward_length(sizes.intermediate_size)
        writer.add_head_count(sizes.num_attention_heads)
        writer.add_head_count_kv(sizes.num_key_value_heads)
        writer.add_layer_norm_rms_eps(sizes.rms_norm_eps)
        writer.add_rope_freq_base(sizes.rope_parameters["rope_theta"])
        writer.add_vocab_size(sizes.vocab_size)
        writer.add_tokenizer_model("none")
        for name, tensor in load_file(hf_hub_download(repository, "model.safetensors")).items():
            array = tensor.float().numpy()
            if "q_proj" in name or "k_proj" in name:  # It turns neighbours, and not halves.
                halves = array.reshape(-1, 2, sizes.head_dim // 2, sizes.hidden_size)
                array = np.ascontiguousarray(halves.swapaxes(1, 2)).reshape(array.shape)
            for old, new in GGUF_NAMES.items():
                name = name.replace(old, new)
            if array.ndim == 1:
                writer.add_tensor(name, array)
            else:
                writer.add_tensor(name, gguf.quantize(array, kind), raw_dtype=kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()

    return cached(f"{short(repository)}-{precision}-gguf", write).with_suffix(".gguf")
