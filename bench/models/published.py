"""The kinds of model that people publish, to show that none leaves the GPU in mid-graph.

Most are made offline, with seeded weights; run this file to make them all at once. The rest are
published files, which are there only if their package or their download is.
"""

from __future__ import annotations

import multiprocessing
import os
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path
from typing import Any

import numpy as np
import zoo

Writer = Callable[[Path, zoo.Feeds], None]


class MissingError(Exception):
    """A published file is not on this machine."""


@dataclass(frozen=True)
class Model:
    name: str
    path: Callable[[], Path]
    feeds: zoo.Feeds
    write: Writer | None = None  # unless it is a published file
    comparable: bool = True  # whether two correct runtimes agree on its outputs


def noise(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).standard_normal(shape, dtype=np.float32)


def tokens(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).integers(1, 100, shape)


def made(name: str, write: Writer, **feeds: np.ndarray) -> Model:
    def path() -> Path:
        known = zoo.cache_folder() / f"published-{name}" / "model.onnx"
        if not known.exists():
            # PyTorch would bring its own NVIDIA libraries into the caller's process.
            subprocess.run([sys.executable, __file__, name], check=True)
        return known

    return Model(name, path, feeds, write)


def exported(network: str, varying: tuple[int, ...] = (0,)) -> Writer:
    """`network` is a name in published_networks.py, and `varying` the inputs' free axes."""

    def write(path: Path, feeds: zoo.Feeds) -> None:
        import exports
        import published_networks
        import torch

        inputs = {name: torch.from_numpy(array) for name, array in feeds.items()}
        module = published_networks.seeded(
            getattr(published_networks, network), tuple(inputs.values())
        )
        exports.export(path, module, inputs, {name: list(varying) for name in inputs})

    return write


def converted(source: Writer, convert: Callable[[Path, Path, zoo.Feeds], None]) -> Writer:
    def write(path: Path, feeds: zoo.Feeds) -> None:
        original = path.with_name("source.onnx")
        source(original, feeds)
        convert(original, path, feeds)
        original.unlink()

    return write


def to_float16(source: Path, path: Path, _: zoo.Feeds) -> None:
    import onnx
    from onnxruntime.transformers.onnx_model import OnnxModel

    model = OnnxModel(onnx.load(source))
    model.convert_float_to_float16(use_symbolic_shape_infer=False)
    model.save_model_to_file(str(path))


def optimize(source: Path, path: Path, _: zoo.Feeds) -> None:
    from onnxruntime.transformers import optimizer

    optimizer.optimize_model(str(source), opt_level=0).save_model_to_file(str(path))


def quantize_dynamically(source: Path, path: Path, _: zoo.Feeds) -> None:
    from onnxruntime import quantization

    quantization.quantize_dynamic(source, path)


def quantize_weights(source: Path, path: Path, _: zoo.Feeds) -> None:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(str(source), block_size=32)
    quantizer.process()
    quantizer.model.save_model_to_file(str(path))


def quantize_statically(form: str, source: Path, path: Path, feeds: zoo.Feeds) -> None:
    """The last layers stay in floats, unless all before them is exact: a sum in another order can
    move a code by one, which is 4e-3 of its range."""
    from onnxruntime import quantization

    class Samples(quantization.CalibrationDataReader):
        left = iter([feeds])

        def get_next(self) -> zoo.Feeds | None:
            return next(self.left, None)

    quantization.quantize_static(
        source,
        path,
        Samples(),
        quantization.QuantFormat[form],
        ["Conv", "Relu", "MaxPool", "Add", *(["GlobalAveragePool"] if form == "QOperator" else [])],
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
    )


def tree_attributes(trees: list[Any]) -> dict[str, list[Any]]:
    """TreeEnsembleClassifier's lists for scikit-learn's trees, whose leaves hold fractions."""
    nodes, votes = [], []
    for number, tree in enumerate(trees):
        for node in range(tree.node_count):
            left, right = int(tree.children_left[node]), int(tree.children_right[node])
            test = "BRANCH_LEQ", int(tree.feature[node]), float(tree.threshold[node]), left, right
            nodes.append((number, node, *(test if left >= 0 else ("LEAF", 0, 0.0, 0, 0))))
            shares = tree.value[node, 0] / len(trees) if left < 0 else []
            votes += [(number, node, label, float(share)) for label, share in enumerate(shares)]
    tables: dict[str, tuple[str, list[Any]]] = {
        "nodes": ("treeids nodeids modes featureids values truenodeids falsenodeids", nodes),
        "class": ("treeids nodeids ids weights", votes),
    }
    return {
        f"{prefix}_{name}": [row[column] for row in rows]
        for prefix, (names, rows) in tables.items()
        for column, name in enumerate(names.split())
    }


def write_classifier(kind: str, path: Path, feeds: zoo.Feeds) -> None:
    """A fitted pipeline of scikit-learn, with the nodes that skl2onnx would give it."""
    import onnx
    from onnx import helper
    from sklearn import ensemble, linear_model

    x = noise(500, feeds["features"].shape[1])
    y = (x[:, 0] * x[:, 1] > 0).astype(int) + (x[:, 2] > 0.5)
    offset, scale = x.mean(0), 1 / x.std(0)
    node = partial(helper.make_node, domain="ai.onnx.ml")
    if kind == "TreeEnsembleClassifier":
        forest = ensemble.RandomForestClassifier(50, max_depth=8, random_state=0)
        fitted = tree_attributes([tree.tree_ for tree in forest.fit((x - offset) * scale, y)])
        fitted["classlabels_int64s"] = [0, 1, 2]
    else:
        line = linear_model.LogisticRegression().fit((x - offset) * scale, y)
        fitted = {"coefficients": line.coef_.ravel(), "intercepts": line.intercept_}
        fitted["classlabels_ints"] = [0, 1, 2]
    transform = "NONE" if kind == "TreeEnsembleClassifier" else "SOFTMAX"
    nodes = [
        node("Scaler", ["features"], ["scaled"], offset=offset, scale=scale),
        node(kind, ["scaled"], ["label", "scores"], post_transform=transform, **fitted),
        node("Normalizer", ["scores"], ["probabilities"], norm="L1"),
    ]
    inputs = [helper.make_tensor_value_info("features", onnx.TensorProto.FLOAT, [None, x.shape[1]])]
    outputs = [helper.make_empty_tensor_value_info(name) for name in ("label", "probabilities")]
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
    graph = helper.make_graph(nodes, kind, inputs, outputs)
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)


def packaged(name: str, package: str, pattern: str, feeds: zoo.Feeds) -> Model:
    def path() -> Path:
        try:
            return max(Path(str(distribution(package).locate_file(""))).glob(pattern))
        except PackageNotFoundError as error:
            raise MissingError(f"{package} is not installed") from error

    return Model(name, path, feeds)


def ocr(name: str, size: zoo.Size) -> Model:
    return packaged(name, "rapidocr", f"rapidocr/models/{zoo.OCR[name]}", zoo.feeds(name, 1, size))


def kokoro() -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"))
    except OSError as error:
        raise MissingError("Kokoro is not in the cache, and cannot be fetched") from error


IMAGE = noise(2, 3, 64, 64)
BOXES = np.float32([[n % 2, 3 * n, 9 - n, 30 + 7 * n, 50 - 4 * n] for n in range(5)])
TEXT = {
    "input_ids": tokens(2, 24),
    "attention_mask": (np.arange(24) < np.array([[24], [17]])).astype(np.int64),
    "token_type_ids": np.zeros((2, 24), np.int64),
}
MINILM, RESNET = exported("MiniLm", (0, 1)), exported("resnet")
CLASSIFIERS = "densenet shufflenet efficientnet convnext inception".split()
SPEECH = {"input": noise(1, 576) / 4, "state": noise(2, 1, 128) / 4, "sr": np.array(16000)}
PHRASE = {"input_ids": tokens(1, 4), "style": noise(1, 256) / 10, "speed": np.float32([2])}

MADE = [
    *(made(name, exported(name), pixels=IMAGE) for name in CLASSIFIERS),
    made("swin", exported("swin", ()), pixels=IMAGE),
    made("video", exported("video"), frames=noise(1, 3, 6, 32, 32)),
    made("deeplab", exported("deeplab", (0, 2, 3)), pixels=IMAGE),
    made("detr", exported("detr", (2, 3)), pixels=IMAGE),
    made("yolo", exported("Yolo", (0, 2, 3)), pixels=IMAGE),
    made("mask-head", exported("MaskHead", ()), pixels=IMAGE, boxes=BOXES),
    made("unet", exported("UNet"), latents=noise(2, 4, 16, 16), step=np.float32([3, 20])),
    made("super-resolution", exported("super_resolution", (0, 2, 3)), pixels=noise(1, 3, 24, 32)),
    made("whisper-encoder", exported("whisper_encoder"), features=noise(1, 80, 100)),
    made("wav2vec2", exported("wav2vec2", (0, 1)), samples=noise(1, 6000)),
    made("speech", exported("Speech", ()), tokens=tokens(1, 12), style=noise(1, 16)),
    *(made(name, exported(name, (0, 1)), tokens=tokens(3, 20)) for name in ("lstm", "gru")),
    made("forest", partial(write_classifier, "TreeEnsembleClassifier"), features=noise(200, 12)),
    made("logistic", partial(write_classifier, "LinearClassifier"), features=noise(200, 12)),
    made("minilm-float16", converted(MINILM, to_float16), **TEXT),
    made("minilm-optimized", converted(MINILM, optimize), **TEXT),
    made("minilm-dynamic", converted(MINILM, quantize_dynamically), **TEXT),
    made("minilm-4-bit", converted(MINILM, quantize_weights), **TEXT),
    made("resnet-dynamic", converted(RESNET, quantize_dynamically), pixels=IMAGE),
    made("resnet-qdq", converted(RESNET, partial(quantize_statically, "QDQ")), pixels=IMAGE),
    made("resnet-qlinear", converted(RESNET, partial(quantize_statically, "QOperator")), x=IMAGE),
]
FOUND = [
    ocr("detector", (64, 160)),
    ocr("recogniser", (48, 160)),
    ocr("classifier", (48, 192)),
    packaged("silero-vad", "silero-vad", "silero_vad/data/silero_vad.onnx", SPEECH),
    packaged(
        "magika", "magika", "magika/models/*/model.onnx", {"bytes": np.int32(tokens(1, 2048))}
    ),
    # It takes the phase of bins that hold only rounding noise.
    Model("kokoro", kokoro, PHRASE, comparable=False),
]
MODELS = {model.name: model for model in MADE + FOUND}


def make(name: str) -> Path:
    import exports

    model = MODELS[name]
    if (write := model.write) is None:
        return model.path()
    return exports.cached(f"published-{name}", lambda path: write(path, model.feeds))


def main(names: list[str]) -> None:
    """Imports once and then forks: the imports take longer than the exports."""
    os.environ["OMP_NUM_THREADS"] = "1"
    import published_networks  # noqa: F401

    workers = min(len(os.sched_getaffinity(0)), len(names))
    with ProcessPoolExecutor(workers, multiprocessing.get_context("fork")) as pool:
        for result in [pool.submit(make, name) for name in names]:
            print(result.result(), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or [model.name for model in MADE])
