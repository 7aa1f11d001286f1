"""A chat with SmolLM2, whose caches stay inside the predictor.

    python -m onnxruntime_genai.models.builder -m HuggingFaceTB/SmolLM2-135M-Instruct -o smol \
        -p int4 -e cpu --extra_options accuracy_level=4 prune_lm_head=true hf_token=false
    python examples/chat.py smol

It needs `pip install 'tokenizers<1'`. Each line is a turn, and an empty one starts afresh.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import ferrule
import numpy as np
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

LONGEST_REPLY = 256


def open_conversation(folder: Path) -> ferrule.Predictor:
    sizes = json.loads((folder / "genai_config.json").read_bytes())["model"]["decoder"]
    model = ferrule.Model(folder / sizes["filename"])
    predictor = model.predictor()
    for port in model.inputs:
        if port.name.startswith("past_key_values"):
            empty = np.zeros((1, sizes["num_key_value_heads"], 0, sizes["head_size"]), port.dtype)
            predictor.tie(port.name.replace("past_key_values", "present"), port.name, empty)
    return predictor


def reply(predictor: ferrule.Predictor, tokens: list[int], end: int) -> Iterator[int]:
    """The likeliest tokens, up to the end of the model's turn."""
    for count in range(LONGEST_REPLY + 1):
        mask = np.ones((1, predictor.length + len(tokens)), np.int64)
        logits = predictor.run({"input_ids": [tokens], "attention_mask": mask})["logits"]
        tokens = [int(np.asarray(logits)[0, -1].argmax())]
        if tokens == [end] or count == LONGEST_REPLY:
            return
        yield tokens[0]


def main(folder: Path) -> None:
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    predictor = open_conversation(folder)
    for line in sys.stdin:
        if not line.strip():
            predictor.reset()
            continue
        turn = f"<|im_start|>user\n{line.strip()}<|im_end|>\n<|im_start|>assistant\n"
        tokens = tokenizer.encode(("<|im_end|>\n" if predictor.length else "") + turn).ids
        text = DecodeStream(skip_special_tokens=True)
        for token in reply(predictor, tokens, tokenizer.token_to_id("<|im_end|>")):
            print(text.step(tokenizer, token) or "", end="", flush=True)
        print()


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__))
