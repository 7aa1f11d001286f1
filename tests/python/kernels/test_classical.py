"""The tuned kernels of tree ensembles, linear models and SVMs give the reference's answers."""

import numpy as np
import pytest
from capi import ON_GPU, Device, Error, Session
from graphs import Builder, assert_close, run_onnxruntime
from onnx import helper, numpy_helper
from random_layers import normal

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


@pytest.mark.parametrize("scores", [1, 2, 3, 4, 5, 70])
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


@pytest.mark.parametrize("transform", ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"])
@pytest.mark.parametrize("scores", [1, 3, 20])
def test_a_linear_classifier_takes_features_that_are_not_finite(engine, transform, scores):
    random, g = np.random.default_rng(scores), Builder()
    x = normal(random, 700, 11)
    x[[3, 5, 8], [0, 4, 10]] = np.nan, np.inf, -np.inf
    outputs = g.LinearClassifier(
        g.input(x),
        domain=ML,
        outputs=2,
        classlabels_ints=list(range(10, 10 + max(scores, 2))),
        post_transform=transform,
        coefficients=normal(random, scores * 11).tolist(),
        intercepts=normal(random, scores).tolist(),
    )
    check(engine.session, g, *outputs, kernels=["linear"], tolerance=1e-5)


def test_a_normalizer_by_the_maximum_skips_nan(engine):
    g, x = Builder(), normal(np.random.default_rng(0), 300, 19)
    x[1, 3], x[2], x[3], x[4] = np.nan, np.nan, 0, -np.abs(x[4]) - 1
    y = g.Normalizer(g.input(x), domain=ML, norm="MAX")
    check(engine.session, g, y, kernels=["unit_length"], tolerance=1e-7)


@pytest.mark.parametrize("keys", [[3, -2, 7, 3], [5, 10**12], [-(2**63), 1 - 2**63], [2**63 - 1]])
def test_integer_categories_are_found_however_far_apart(keys):
    g, others = Builder(), [-(2**63), -3, 0, 4, 8, 2**63 - 1]
    y = g.LabelEncoder(
        g.input(np.array(keys + others)),
        domain=ML,
        keys_int64s=keys,
        values_int64s=range(len(keys)),
    )
    model = g.model(y)
    model.opset_import.append(helper.make_opsetid(ML, 3))
    positions = {key: position for position, key in enumerate(keys)}
    assert Session(model).run(g.feeds)[0].tolist() == [
        positions.get(key, -1) for key in keys + others
    ]


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64"])
def test_an_imputer_keeps_its_columns_over_many_rows(dtype):
    g, fill = Builder(), np.arange(10, 17)
    x = np.random.default_rng(0).integers(0, 3, (301, 7)).astype(dtype)
    if "int" in dtype:
        y = g.Imputer(
            g.input(x), domain=ML, imputed_value_int64s=fill.tolist(), replaced_value_int64=0
        )
    else:
        gaps = g.input(np.where(x == 0, np.nan, x))
        y = g.Imputer(
            gaps, domain=ML, imputed_value_floats=(fill * 1.0).tolist(), replaced_value_float=np.nan
        )
    model = g.model(y)
    model.opset_import.append(helper.make_opsetid(ML, 3))
    assert_close(Session(model).run(g.feeds)[0], np.where(x == 0, fill, x).astype(dtype), 0)


def support_vectors(random, kernel, count, rows):
    return {
        "domain": ML,
        "kernel_type": kernel,
        "kernel_params": [0.1, 0.5, 3.0],
        "support_vectors": normal(random, count * 9).tolist(),
        "coefficients": normal(random, rows * count, scale=0.3).tolist(),
    }


def contests(random, kernel, sizes, probabilities):
    pairs = len(sizes) * (len(sizes) - 1) // 2
    names = ["rho", "prob_a", "prob_b"][: 3 if probabilities else 1]
    return {
        **support_vectors(random, kernel, sum(sizes), len(sizes) - 1),
        **{name: normal(random, pairs).tolist() for name in names},
        "classlabels_strings": list("abcde"[: len(sizes)]),
        "vectors_per_class": sizes,
        "outputs": 2,
    }


def check_svm(engine, g, *outputs):
    check(engine.session, g, *outputs, kernels=["svm"], tolerance=1e-5)
    model = g.model(*outputs)
    model.opset_import.append(helper.make_opsetid(ML, 3))
    for pair in zip(
        engine.session(model).run(g.feeds), run_onnxruntime(model, g.feeds), strict=True
    ):
        assert_close(*pair, 1e-5)


@pytest.mark.parametrize("kernel", ["LINEAR", "POLY", "RBF", "SIGMOID"])
@pytest.mark.parametrize("sizes", [[7, 30], [1, 64, 5], [40, 0, 33, 9, 21]])
@pytest.mark.parametrize("probabilities", [False, True])
def test_an_svm_holds_a_contest_for_each_pair_of_classes(engine, kernel, sizes, probabilities):
    random, g = np.random.default_rng(sizes), Builder()
    x = g.input(
        normal(random, 3 if len(sizes) == 3 else 203, 9).astype(
            "float64" if probabilities else "float32"
        )
    )
    check_svm(engine, g, *g.SVMClassifier(x, **contests(random, kernel, sizes, probabilities)))


@pytest.mark.parametrize("one_class", [0, 1])
@pytest.mark.parametrize("count", [0, 45])
def test_an_svm_regresses_with_or_without_support_vectors(engine, one_class, count):
    random, g = np.random.default_rng(count), Builder()
    weights = {"domain": ML, "coefficients": normal(random, 9).tolist(), "kernel_params": [0.0] * 3}
    weights = support_vectors(random, "RBF", count, 1) if count else weights
    x = g.input(normal(random, 1001, 9))
    y = g.SVMRegressor(x, n_supports=count, rho=[0.1], one_class=one_class, **weights)
    check_svm(engine, g, y)


def test_an_svm_without_support_vectors_is_a_linear_classifier(engine):
    random, g = np.random.default_rng(0), Builder()
    outputs = g.SVMClassifier(
        g.input(normal(random, 20, 9)),
        domain=ML,
        outputs=2,
        classlabels_ints=[4, 5, 6],
        coefficients=normal(random, 27).tolist(),
        kernel_params=[0.0] * 3,
        rho=[0.25] * 3,
        post_transform="SOFTMAX",
    )
    check_svm(engine, g, *outputs)


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("vectors_per_class", [2, 2], "vectors_per_class"),
        ("vectors_per_class", [2, -1, 5], "out of range"),
        ("vectors_per_class", [2, 2**63 - 1, 2], "out of range"),
        ("support_vectors", [1.0] * 55, "are not 6 vectors"),
        ("support_vectors", [1.0] * 60, "must have 10 features"),
        ("coefficients", [1.0] * 11, "coefficients"),
        ("kernel_params", [1.0], "kernel_params"),
        ("classlabels_strings", ["a"], "class labels"),
        *((name, [1.0], "has . entries") for name in ("rho", "prob_a", "prob_b")),
    ],
)
def test_an_svm_whose_lists_disagree_is_refused(name, value, reason):
    random, g = np.random.default_rng(0), Builder()
    attributes = contests(random, "RBF", [2, 2, 2], True) | {name: value}
    model = g.model(*g.SVMClassifier(g.input(normal(random, 4, 9)), **attributes))
    model.opset_import.append(helper.make_opsetid(ML, 3))
    with pytest.raises(Error, match=reason):
        Session(model).run(g.feeds)


@pytest.mark.parametrize("shape", [(5, 9), (9,)])
def test_a_bias_that_is_a_row_joins_its_product(engine, shape):
    """So skl2onnx writes a perceptron. The row makes a matrix of a vector."""
    random, g = np.random.default_rng(0), Builder()
    product = g.MatMul(g.input(normal(random, *shape)), normal(random, 9, 20))
    model = g.model(g.Relu(g.Add(product, normal(random, 1, 20))))
    session = engine.session(model)
    assert_close(session.run(g.feeds)[0], run_onnxruntime(model, g.feeds)[0])
    assert ("FusedDense" in [step["op"] for step in session.steps(g.feeds)]) == (len(shape) == 2)
