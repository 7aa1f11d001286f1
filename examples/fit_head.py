"""Trains a classifier on a frozen model's embeddings, and reloads it as ONNX while it serves.

    python examples/fit_head.py [ENCODER.onnx TOKENIZER.json]

It needs `pip install onnx 'tokenizers<1'`. By default it fetches all-MiniLM-L6-v2 from Hugging
Face.
"""

from __future__ import annotations

import sys
import tempfile
import threading
from collections import Counter
from pathlib import Path
from typing import Any

import ferrule
import numpy as np
from onnx import TensorProto, helper, numpy_helper

# Model-written and model-labelled. The last two of each topic are held out.
SENTENCES = {
    "cooking": [
        "Simmer the sauce until it thickens.",
        "Knead the dough for ten minutes.",
        "Season the soup with salt and pepper.",
        "Roast the potatoes in olive oil.",
        "Whisk the eggs into the sugar.",
        "Bake the bread until it is golden.",
    ],
    "software": [
        "The compiler reported a type error.",
        "Restart the server after the update.",
        "This function leaks memory.",
        "The database query timed out.",
        "Merge the branch once the tests pass.",
        "A null pointer crashed the program.",
    ],
    "travel": [
        "Our flight was delayed by two hours.",
        "The hotel is close to the beach.",
        "Do not forget your passport.",
        "We took the night train to Vienna.",
        "The ferry to the island leaves at nine.",
        "They lost my luggage at the airport.",
    ],
}
HELD_OUT = 2


def embed(encoder: ferrule.Model, tokenizer: Any, text: str) -> ferrule.Tensor:
    """The mean of the tokens' vectors, as a row."""
    tokens = tokenizer.encode(text)
    lists = {
        "input_ids": tokens.ids,
        "attention_mask": tokens.attention_mask,
        "token_type_ids": tokens.type_ids,
    }
    outputs = encoder.run({port.name: [lists[port.name]] for port in encoder.inputs})
    return outputs[encoder.outputs[0].name].mean(axis=1).layer_norm()


def fit(embeddings: ferrule.Tensor, labels: list[int], steps: int) -> list[ferrule.Tensor]:
    """A linear layer's weights and bias, by gradient descent from zero."""
    shapes = [(embeddings.shape[1], len(SENTENCES)), (len(SENTENCES),)]
    weights, bias = (
        ferrule.tensor(np.zeros(shape, np.float32), stop_gradient=False) for shape in shapes
    )
    for step in range(steps):
        loss = (embeddings @ weights + bias).cross_entropy(labels)
        loss.backward()
        with ferrule.no_grad():
            for parameter in (weights, bias):
                assert parameter.grad is not None
                parameter -= 0.01 * parameter.grad
                parameter.clear_grad()
        if step % 25 == 0:
            print(f"step {step:3}: loss {loss.item():.4f}")
    return [weights, bias]


def publish(parameters: list[ferrule.Tensor], path: Path) -> None:
    """Written under another name and then renamed, so that a reload never sees half a file."""
    names = ["weights", "bias"]
    graph = helper.make_graph(
        [helper.make_node("Gemm", ["embeddings", *names], ["scores"])],
        "head",
        [
            helper.make_tensor_value_info(
                "embeddings", TensorProto.FLOAT, ["rows", len(parameters[0])]
            )
        ],
        [helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["rows", len(SENTENCES)])],
        [
            numpy_helper.from_array(each.numpy(), name)
            for each, name in zip(parameters, names, strict=True)
        ],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    path.with_suffix(".partial").write_bytes(model.SerializeToString())
    path.with_suffix(".partial").rename(path)


def serve(
    head: ferrule.Model, rows: ferrule.Tensor, labels: list[int], started: threading.Event
) -> None:
    """Classifies the rows over and over, until the second version has answered."""
    runs: Counter[tuple[int | None, int]] = Counter()
    with head.predictor() as predictor:
        while predictor.version != 2:
            guesses = predictor.run(rows)["scores"].argmax(axis=1)
            runs[predictor.version, int((guesses == labels).sum())] += 1
            started.set()
    for (version, right), count in runs.items():
        print(
            f"version {version}: {right} of {len(labels)} held-out sentences right ({count} runs)"
        )


def main(encoder_file: str, tokenizer_file: str) -> None:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(tokenizer_file)
    tokenizer.no_padding()
    with ferrule.Model(encoder_file) as encoder:

        def examples(part: slice) -> tuple[ferrule.Tensor, list[int]]:
            pairs = [
                (text, label)
                for label, texts in enumerate(SENTENCES.values())
                for text in texts[part]
            ]
            rows = ferrule.concat([embed(encoder, tokenizer, text) for text, _ in pairs])
            return rows, [label for _, label in pairs]

        training, held_out = examples(slice(-HELD_OUT)), examples(slice(-HELD_OUT, None))

    with tempfile.TemporaryDirectory() as folder:
        path, started = Path(folder, "head.onnx"), threading.Event()
        publish(fit(*training, steps=0), path)
        with ferrule.Model(path) as head:
            server = threading.Thread(target=serve, args=(head, *held_out, started), daemon=True)
            server.start()
            started.wait(60)
            publish(fit(*training, steps=100), path)
            head.reload(path)
            server.join()


if __name__ == "__main__":
    if len(sys.argv) == 1:
        from huggingface_hub import hf_hub_download

        main(
            *(
                hf_hub_download("Xenova/all-MiniLM-L6-v2", name)
                for name in ["onnx/model.onnx", "tokenizer.json"]
            )
        )
    elif len(sys.argv) == 3:
        main(*sys.argv[1:])
    else:
        sys.exit(__doc__)
