"""A conversation with a language model in each engine, behind one interface."""

from __future__ import annotations

import ctypes
import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import ferrule
import numpy as np


class Talker(Protocol):
    def say(self, tokens: Sequence[int]) -> np.ndarray:
        """Adds tokens, and returns the logits that the model gives."""

    def rewind(self, length: int) -> None:
        """Goes back to a length at which it has been."""


def feeds_for(tokens: Sequence[int], length: int, has_positions: bool) -> dict[str, np.ndarray]:
    end = length + len(tokens)
    feeds = {"input_ids": np.array([tokens]), "attention_mask": np.ones((1, end), np.int64)}
    return feeds | ({"position_ids": np.arange(length, end)[None]} if has_positions else {})


def empty_caches(path: Path) -> dict[str, np.ndarray]:
    """The builder leaves a head's size open. It is 64 in all of these models."""
    with ferrule.Model(path, threads=1) as model:
        return {
            port.name: np.zeros((1, int(port.shape[1] or 0), 0, 64), port.dtype)
            for port in model.inputs
            if port.name.startswith("past") and port.shape
        }


class WithState:
    def __init__(self, path: Path, threads: int, caches: dict[str, np.ndarray]) -> None:
        self.model = ferrule.Model(path, threads=threads)
        self.has_positions = "position_ids" in [port.name for port in self.model.inputs]
        self.predictor, self.length = self.model.predictor(), 0
        for name, empty in caches.items():
            self.predictor.tie(name.replace("past_key_values", "present"), name, empty)

    def say(self, tokens: Sequence[int]) -> np.ndarray:
        outputs = self.predictor.run(feeds_for(tokens, self.length, self.has_positions))
        self.length += len(tokens)
        return np.asarray(outputs["logits"])[0]

    def rewind(self, length: int) -> None:
        self.predictor.truncate(length)
        self.length = length


class PlainLoop:
    """Feeds presents back as pasts. `runtime` is onnxruntime, or Ferrule's module of that name."""

    def __init__(
        self, runtime: Any, path: Path, threads: int, caches: dict[str, np.ndarray]
    ) -> None:
        options = runtime.SessionOptions()
        options.intra_op_num_threads = threads
        self.session = runtime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        self.has_positions = "position_ids" in [port.name for port in self.session.get_inputs()]
        self.names = ["logits", *(name.replace("past_key_values", "present") for name in caches)]
        self.pasts, self.length = caches, 0
        self.saved = {0: caches}

    def say(self, tokens: Sequence[int]) -> np.ndarray:
        feeds = feeds_for(tokens, self.length, self.has_positions) | self.pasts
        logits, *presents = self.session.run(self.names, feeds)
        self.pasts = dict(zip(self.pasts, presents, strict=True))
        self.length += len(tokens)
        if len(tokens) > 1:
            self.saved[self.length] = self.pasts
        return logits[0]

    def rewind(self, length: int) -> None:
        self.pasts, self.length = self.saved[length], length


class GenAI:
    def __init__(self, path: Path, threads: int, capacity: int) -> None:
        import onnxruntime_genai as genai

        config = genai.Config(str(path.parent))
        options = {"session_options": {"intra_op_num_threads": threads}}
        config.overlay(json.dumps({"model": {"decoder": options}}))
        self.model = genai.Model(config)
        parameters = genai.GeneratorParams(self.model)
        parameters.set_search_options(max_length=capacity)
        self.generator = genai.Generator(self.model, parameters)

    def say(self, tokens: Sequence[int]) -> np.ndarray:
        self.generator.append_tokens(np.array(tokens, np.int32))
        return self.generator.get_output("logits")[0]

    def rewind(self, length: int) -> None:
        self.generator.rewind_to(length)


class LlamaCpp:
    def __init__(self, path: Path, threads: int, capacity: int, flash: bool) -> None:
        import llama_cpp as llama

        self.llama = llama
        logging.getLogger("llama-cpp-python").setLevel(logging.CRITICAL + 1)
        llama.llama_backend_init()
        self.model = llama.llama_model_load_from_file(
            bytes(path), llama.llama_model_default_params()
        )
        settings = llama.llama_context_default_params()
        settings.n_ctx, settings.n_threads, settings.n_threads_batch = capacity, threads, threads
        settings.flash_attn_type = int(flash)
        self.context = llama.llama_init_from_model(self.model, settings)
        self.vocabulary = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(self.model))

    def __del__(self) -> None:
        self.llama.llama_free(self.context)
        self.llama.llama_model_free(self.model)

    def say(self, tokens: Sequence[int]) -> np.ndarray:
        array = (ctypes.c_int32 * len(tokens))(*tokens)
        if self.llama.llama_decode(
            self.context, self.llama.llama_batch_get_one(array, len(tokens))
        ):
            raise RuntimeError("llama.cpp refused the tokens")
        logits = self.llama.llama_get_logits_ith(self.context, -1)
        return np.ctypeslib.as_array(logits, (1, self.vocabulary)).copy()

    def rewind(self, length: int) -> None:
        self.llama.llama_memory_seq_rm(self.llama.llama_get_memory(self.context), 0, length, -1)
