"""A Llama-like decoder with seeded weights, as ONNX Runtime's GenAI builder writes them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

Arrays = dict[str, np.ndarray]
EPSILON = 1e-5


@dataclass(frozen=True)
class Decoder:
    """The defaults are SmolLM2-135M's sizes."""

    layers: int = 30
    width: int = 576
    heads: int = 9
    key_heads: int = 3
    depth: int = 64
    inner: int = 1536
    vocabulary: int = 49152
    positions: int = 2048

    @property
    def caches(self) -> dict[str, str]:
        """Each present, with the past that it continues."""
        parts = [f"{layer}.{part}" for layer in range(self.layers) for part in ("key", "value")]
        return {f"present.{part}": f"past_key_values.{part}" for part in parts}

    def weights(self) -> Arrays:
        random = np.random.default_rng(0)

        def matrix(rows: int, columns: int) -> np.ndarray:
            return (random.random((rows, columns), np.float32) - 0.5) * (12 / rows) ** 0.5

        def scale() -> np.ndarray:
            return random.random(self.width, np.float32) + 0.5

        angles = np.outer(range(self.positions), 1e5 ** -(np.arange(0, self.depth, 2) / self.depth))
        head = matrix(self.width, self.vocabulary)
        arrays = {"head": head, "embedding": head.T * self.width**0.5, "norm": scale()}
        arrays |= {"cos": np.cos(angles), "sin": np.sin(angles)}
        for layer in range(self.layers):
            arrays |= {
                f"{layer}.first_norm": scale(),
                f"{layer}.qkv": matrix(self.width, (self.heads + 2 * self.key_heads) * self.depth),
                f"{layer}.out": matrix(self.heads * self.depth, self.width),
                f"{layer}.second_norm": scale(),
                f"{layer}.gate": matrix(self.width, self.inner),
                f"{layer}.up": matrix(self.width, self.inner),
                f"{layer}.down": matrix(self.inner, self.width),
            }
        return arrays

    def nodes(self) -> list[onnx.NodeProto]:
        nodes: list[onnx.NodeProto] = []

        def add(op: str, *inputs: str, outputs: list[str] | None = None, **attributes: Any) -> str:
            outputs = outputs or [f"{op}{len(nodes)}"]
            nodes.append(helper.make_node(op, inputs, outputs, f"{op}{len(nodes)}", **attributes))
            return outputs[0]

        def skip_norm(stream: str, addend: str, scale: str) -> tuple[str, str]:
            outputs = [f"{scale}.normal", "", "", f"{scale}.sum"]
            settings: dict[str, Any] = {"domain": "com.microsoft", "epsilon": EPSILON}
            op = "SkipSimplifiedLayerNormalization"
            return add(op, stream, addend, scale, outputs=outputs, **settings), outputs[3]

        last = add("Sub", add("ReduceSum", "attention_mask", "ones", keepdims=0), "one")
        total = add("Gather", add("Shape", "attention_mask"), "one")
        lengths = [add("Cast", each, to=TensorProto.INT32) for each in (last, total)]
        stream = add("Gather", "embedding", "input_ids")
        x = add("SimplifiedLayerNormalization", stream, "0.first_norm", epsilon=EPSILON)
        for layer in range(self.layers):
            presents = [f"present.{layer}.{part}" for part in ("key", "value")]
            x = add(
                "GroupQueryAttention",
                *[add("MatMul", x, f"{layer}.qkv"), "", ""],
                *[*(self.caches[name] for name in presents), *lengths, "cos", "sin"],
                outputs=[f"{layer}.attended", *presents],
                domain="com.microsoft",
                num_heads=self.heads,
                kv_num_heads=self.key_heads,
                do_rotary=1,
            )
            x, stream = skip_norm(stream, add("MatMul", x, f"{layer}.out"), f"{layer}.second_norm")
            gate, up = add("MatMul", x, f"{layer}.gate"), add("MatMul", x, f"{layer}.up")
            x = add(
                "MatMul", add("Mul", add("Mul", gate, add("Sigmoid", gate)), up), f"{layer}.down"
            )
            scale = f"{layer + 1}.first_norm" if layer + 1 < self.layers else "norm"
            x, stream = skip_norm(stream, x, scale)
        add("MatMul", x, "head", outputs=["logits"])
        return nodes

    def model(self, dtype: Any = np.float32) -> onnx.ModelProto:
        code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        constants = {name: array.astype(dtype) for name, array in self.weights().items()}
        constants |= {"one": np.array(1), "ones": np.array([1])}
        value = helper.make_tensor_value_info

        def cache(name: str, length: str) -> onnx.ValueInfoProto:
            return value(name, code, ["batch", self.key_heads, length, self.depth])

        inputs = [
            value("input_ids", TensorProto.INT64, ["batch", "tokens"]),
            value("attention_mask", TensorProto.INT64, ["batch", "total"]),
            *(cache(name, "past") for name in self.caches.values()),
        ]
        outputs = [value("logits", code, ["batch", "tokens", self.vocabulary])]
        outputs += [cache(name, "present") for name in self.caches]
        graph = helper.make_graph(self.nodes(), "decoder", inputs, outputs)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
        model.graph.initializer.extend(
            numpy_helper.from_array(array, name) for name, array in constants.items()
        )
        return model

    def feeds(self, batch: int, context: int, capacity: int, dtype: Any = np.float32) -> Arrays:
        """For one token, the last of `context`, with caches and a mask that have room for more."""
        random = np.random.default_rng(1)
        shape = batch, self.key_heads, capacity, self.depth
        return {
            "input_ids": random.integers(0, self.vocabulary, (batch, 1)),
            "attention_mask": np.tile(np.arange(capacity) < context, (batch, 1)).astype(np.int64),
            **{
                name: random.standard_normal(shape, np.float32).astype(dtype)
                for name in self.caches.values()
            },
        }
