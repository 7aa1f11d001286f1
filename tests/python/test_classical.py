"""The tuned kernels of tree ensembles and linear models give the reference's answers."""

import numpy as np
import pytest
from capi import ON_GPU, Device, Session
from graphs import Builder, assert_close
from onnx import helper, numpy_helper
from test_layers import normal

pytestmark = pytest.mark.skipif(ON_GPU, reason="these are the CPU's kernels")

ML = "ai.onnx.ml"
MEMBER = 6
# Thresholds and features are drawn from these, so that they are often equal.
LEVELS = [-np.inf, -2.5, -1, -0.0, 0, 0.1, float(np.float32(0.1)), 1, 3, np.inf]


def check(make_session, g, *outputs, kernels, tolerance, version=3):
    """Also that threads change no bit."""
    model = g.model(*outputs)
    model.opset_import.append(helper.make_opsetid(ML, version))
    session = make_session(model, 1)
    results = session.run(g.feeds)
    for actual, wanted in zip(results, Session(model, reference=True).run(g.feeds), strict=True):
        assert_close(actual, wanted, tolerance)
    for again, first in zip(make_session(model, 3).run(g.feeds), results, strict=True):
        assert_close(again, first, 0)
    assert [step["kernel"] for step in session.steps(g.feeds) if step["op"] != "Copy"] == kernels


def on_threads(model, threads):
    return Session(model, Device("cpu", threads))


def tangled_trees(random, trees, dtype):
    """Every kind of test, with links to any later node: so depths vary, and subtrees are shared."""
    count, leaves = 200, 50
    modes = random.integers(0, MEMBER + 1, count)
    sets = [[*random.choice(LEVELS, random.integers(1, 7)), np.nan] for m in modes if m == MEMBER]
    lists = {
        "tree_roots": random.integers(0, count, trees),
        "nodes_featureids": random.integers(0, 9, count),
        "nodes_missing_value_tracks_true": random.integers(0, 2, count),
        "leaf_targetids": random.integers(0, 3, leaves),
    }
    for side in ("true", "false"):
        links = np.arange(count) + random.integers(1, 40, count)
        lists[f"nodes_{side}leafs"] = (links >= count).astype(int)
        lists[f"nodes_{side}nodeids"] = np.where(links >= count, links % leaves, links)
    tensors = {
        "nodes_modes": modes.astype(np.uint8),
        "nodes_splits": random.choice(LEVELS, count).astype(dtype),
        "membership_values": np.concatenate(sets).astype(dtype),
        # Eighths add up exactly, in any order.
        "leaf_weights": (random.integers(-40, 40, leaves) / 8).astype(dtype),
    }
    attributes = {name: column.tolist() for name, column in lists.items()}
    return attributes | {name: numpy_helper.from_array(array) for name, array in tensors.items()}


@pytest.mark.parametrize("aggregate", range(4))
@pytest.mark.parametrize(("rows", "trees"), [(1, 12000), (13, 1001), (16, 3), (701, 30)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_trees_take_every_kind_of_test_for_any_number_of_rows(aggregate, rows, trees, dtype):
    random, g = np.random.default_rng([aggregate, rows]), Builder()
    x = g.input(random.choice([*LEVELS, np.nan], (rows, 10)).astype(dtype))
    forest = tangled_trees(random, trees, dtype)
    y = g.TreeEnsemble(x, domain=ML, n_targets=3, aggregate_function=aggregate, **forest)
    check(on_threads, g, y, kernels=["trees"], tolerance=0, version=5)


@pytest.mark.parametrize("labels", [["no", "yes"], ["a", "b", "c"]])
@pytest.mark.parametrize("rows", [3, 40])
def test_stumps_and_bare_leaves_choose_a_string_label(labels, rows):
    random, g, count = np.random.default_rng(rows), Builder(), 300
    nodes = [(tree, node) for tree in range(count) for node in range(3 if tree % 5 else 1)]
    leaves = [(tree, node) for tree, node in nodes if node or tree % 5 == 0]
    outputs = g.TreeEnsembleClassifier(
        g.input(random.integers(-3, 3, (rows, 4))),
        domain=ML,
        outputs=2,
        classlabels_strings=labels,
        post_transform="LOGISTIC",
        nodes_treeids=[tree for tree, _ in nodes],
        nodes_nodeids=[node for _, node in nodes],
        nodes_modes=["BRANCH_LT" if tree % 5 and not node else "LEAF" for tree, node in nodes],
        nodes_featureids=random.integers(0, 4, len(nodes)).tolist(),
        nodes_values=random.integers(-3, 3, len(nodes)).astype(float).tolist(),
        nodes_truenodeids=[1] * len(nodes),
        nodes_falsenodeids=[2] * len(nodes),
        class_treeids=[tree for tree, _ in leaves],
        class_nodeids=[node for _, node in leaves],
        class_ids=[tree % 3 if len(labels) == 3 else 0 for tree, _ in leaves],
        class_weights=(random.integers(-8, 9, len(leaves)) / 64).tolist(),
    )
    check(on_threads, g, *outputs, kernels=["trees"], tolerance=0)


@pytest.mark.parametrize("scores", [1, 3, 5, 70])
@pytest.mark.parametrize(("rows", "features"), [(1, 7), (1013, 301)])
def test_a_linear_pipeline_runs_on_tuned_kernels(engine, scores, rows, features):
    random, g = np.random.default_rng([scores, rows]), Builder()
    x = g.input(normal(random, rows, features))
    x = g.Scaler(x, domain=ML, offset=normal(random, features).tolist(), scale=[0.5])
    weights = {
        "coefficients": normal(random, scores * features, scale=features**-0.5).tolist(),
        "intercepts": normal(random, scores).tolist(),
    }
    labels = [f"class {index}" for index in range(max(scores, 2))]
    label, shares = g.LinearClassifier(
        x, domain=ML, outputs=2, classlabels_strings=labels, post_transform="SOFTMAX", **weights
    )
    outputs = label, g.Normalizer(shares, domain=ML, norm="L2")
    outputs += (g.LinearRegressor(x, domain=ML, targets=scores, **weights),)
    kernels = ["scaler", "linear", "unit_length", "linear"]
    check(engine.session, g, *outputs, kernels=kernels, tolerance=1e-5)
