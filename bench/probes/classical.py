"""The models of ai.onnx.ml: trees, linear models, SVMs, and the preparation of features."""

from __future__ import annotations

from typing import Any

import numpy as np
from graphs import Builder

from probes import Probe, single, values

DOMAIN, FEATURES = "ai.onnx.ml", 40


def full_trees(prefix: str, count: int, depth: int, votes: int, targets: int) -> dict[str, Any]:
    """Each leaf has `votes` weights; with one, each tree votes for one target."""
    random, size = np.random.default_rng(0), 2 ** (depth + 1) - 1
    trees, nodes = np.divmod(np.arange(count * size), size)
    is_branch = nodes < size // 2
    leaves = np.repeat(np.flatnonzero(~is_branch), votes)
    lists = {
        "nodes_treeids": trees,
        "nodes_nodeids": nodes,
        "nodes_modes": np.where(is_branch, "BRANCH_LEQ", "LEAF"),
        "nodes_featureids": random.integers(0, FEATURES, len(nodes)),
        "nodes_values": random.normal(0, 0.5, len(nodes)),
        "nodes_truenodeids": is_branch * (2 * nodes + 1),
        "nodes_falsenodeids": is_branch * (2 * nodes + 2),
        f"{prefix}_treeids": trees[leaves],
        f"{prefix}_nodeids": nodes[leaves],
        f"{prefix}_ids": (trees[leaves] + np.arange(len(leaves)) % votes) % targets,
        f"{prefix}_weights": random.normal(0, 0.1, len(leaves)),
    }
    return {name: column.tolist() for name, column in lists.items()}


def regressor(rows: int, count: int, depth: int, dtype: str = "float32") -> Probe:
    def build(g: Builder) -> str:
        x, trees = g.input(values(dtype, rows, FEATURES)), full_trees("target", count, depth, 1, 1)
        return str(g.TreeEnsembleRegressor(x, domain=DOMAIN, n_targets=1, **trees))

    return Probe(
        f"TreeEnsembleRegressor, {count} trees of depth {depth}, {rows} rows, {dtype}", build
    )


def classifier(rows: int, depth: int, votes: int, classes: int) -> Probe:
    def build(g: Builder) -> list[str]:
        x = g.input(values("float32", rows, FEATURES))
        trees = full_trees("class", 100, depth, votes, classes)
        trees.update(classlabels_int64s=list(range(classes)), post_transform="SOFTMAX")
        return list(g.TreeEnsembleClassifier(x, domain=DOMAIN, outputs=2, **trees))

    return Probe(f"TreeEnsembleClassifier, depth {depth}, {classes} classes, {rows} rows", build)


def linear(op: str, dtype: str, rows: int, features: int, scores: int, **attributes: Any) -> Probe:
    attributes["coefficients"] = (values("float32", scores * features) / features**0.5).tolist()
    attributes["intercepts"] = values("float32", scores).tolist()
    note = f"{rows} by {features} by {scores}"
    return single(op, dtype, (rows, features), note=note, domain=DOMAIN, **attributes)


def logistic(
    rows: int, features: int, classes: int, transform: str, dtype: str = "float32"
) -> Probe:
    labels = list(range(classes))
    return linear(
        "LinearClassifier",
        dtype,
        rows,
        features,
        classes,
        classlabels_ints=labels,
        post_transform=transform,
        outputs=2,
    )


def machine(rows: int, kernel: str, classes: int, dtype: str = "float32", **more: Any) -> Probe:
    """A regressor, if it has one class."""
    each, pairs = 200, max(classes * (classes - 1) // 2, 1)
    if classes > 1:
        more.update(classlabels_ints=range(classes), vectors_per_class=[each] * classes, outputs=2)
    return single(
        "SVMClassifier" if classes > 1 else "SVMRegressor",
        dtype,
        (rows, FEATURES),
        note=f"{kernel}, {rows} rows",
        domain=DOMAIN,
        kernel_type=kernel,
        kernel_params=[1 / FEATURES, 0.0, 3.0],
        support_vectors=values("float32", classes * each * FEATURES).tolist(),
        coefficients=values("float32", max(classes - 1, 1) * classes * each).tolist(),
        rho=[0.1] * pairs,
        **more,
    )


def prepare(op: str, dtype: str, note: str = "", **attributes: Any) -> Probe:
    return single(op, dtype, (2000, FEATURES), note=note, opset=21, domain=DOMAIN, **attributes)


PER_FEATURE = values("float32", FEATURES).tolist()
KEYS = list(range(FEATURES))
PROBES = [
    regressor(1, 1000, 6),
    regressor(5, 300, 6),
    regressor(500, 100, 3),
    regressor(500, 50, 9),
    regressor(500, 100, 6, "float64"),
    classifier(1, 8, 3, 3),
    classifier(200, 6, 10, 10),
    classifier(200, 4, 1, 5),
    logistic(1, 200, 3, "SOFTMAX"),
    logistic(1000, 30, 2, "LOGISTIC"),
    logistic(1000, 200, 3, "SOFTMAX"),
    logistic(1000, 200, 3, "SOFTMAX", "float64"),
    logistic(200, 500, 100, "SOFTMAX"),
    linear("LinearRegressor", "float32", 2000, 100, 1),
    machine(1, "RBF", 3),
    machine(100, "RBF", 2, prob_a=[-1.5], prob_b=[0.1]),
    machine(100, "RBF", 3, "float64"),
    machine(100, "POLY", 5),
    machine(100, "LINEAR", 3),
    machine(100, "RBF", 1, n_supports=200),
    prepare("Scaler", "float32", offset=PER_FEATURE, scale=PER_FEATURE),
    prepare("Scaler", "float64", offset=PER_FEATURE, scale=PER_FEATURE),
    prepare("Normalizer", "float32", "L2", norm="L2"),
    prepare("Normalizer", "float32", "MAX", norm="MAX"),
    prepare("Imputer", "float32", imputed_value_floats=PER_FEATURE, replaced_value_float=np.nan),
    prepare("Binarizer", "float32"),
    prepare("OneHotEncoder", "int64", cats_int64s=[1, 2, 3, 4]),
    prepare("OneHotEncoder", "float32", cats_int64s=[-1, 0, 1]),
    prepare("LabelEncoder", "int64", "close keys", keys_int64s=KEYS, values_floats=PER_FEATURE),
    prepare(
        "LabelEncoder",
        "int64",
        "far keys",
        keys_int64s=[key**3 for key in KEYS],
        values_floats=PER_FEATURE,
    ),
    prepare("LabelEncoder", "float32", keys_floats=PER_FEATURE, values_int64s=KEYS),
    prepare("FeatureVectorizer", "float32", inputdimensions=[FEATURES]),
    single("ArrayFeatureExtractor", "float32", (2000, FEATURES), KEYS[::2], domain=DOMAIN),
]
