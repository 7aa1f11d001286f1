"""The ai.onnx.ml operators."""

from statistics import NormalDist

import numpy as np
import pytest
from capi import Device, Error, Session
from graphs import assert_close, run_onnxruntime
from one_node import ints, noise, run_reference, single, spoil
from onnx import helper, numpy_helper

MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]


def build(op, *inputs, version=None, **attributes):
    outputs = 2 if op.endswith("Classifier") else 1
    model, feeds = single(op, *inputs, outputs=outputs, **attributes)
    model.graph.node[0].domain = "ai.onnx.ml"
    version = version or (5 if op == "TreeEnsemble" else 4)
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", version))
    return model, feeds


def run(op, *inputs, threads=1, **attributes):
    model, feeds = build(op, *inputs, **attributes)
    return Session(model, Device(threads=threads)).run(feeds)


def check(op, *inputs, oracle=run_onnxruntime, **attributes):
    model, feeds = build(op, *inputs, **attributes)
    for actual, expected in zip(Session(model).run(feeds), oracle(model, feeds), strict=True):
        assert_close(actual, expected)


def strings(*values):
    return np.array(values, object)


def tensor(values, dtype=np.float32):
    return numpy_helper.from_array(np.array(values, dtype))


def samples(rows=50, dtype=np.float32):
    """Small whole numbers, which often equal a threshold, and a few missing values."""
    x = np.round(noise(rows, 4) * 2)
    if np.dtype(dtype).kind == "f":
        x.flat[::7] = np.nan
    return x.astype(dtype)


def trees_by_id(prefix, targets, lowest=-1.0):
    """Five trees of seven branches and eight leaves, with a weight for each target in each."""
    rng = np.random.default_rng(targets)
    trees, nodes = np.divmod(np.arange(75), 15)
    leaves = np.repeat(np.flatnonzero(nodes >= 7), targets)
    lists = {
        "nodes_treeids": trees,
        "nodes_nodeids": nodes,
        "nodes_modes": np.where(nodes < 7, rng.choice(MODES, 75), "LEAF"),
        "nodes_featureids": rng.integers(0, 4, 75),
        "nodes_values": rng.integers(-2, 3, 75).astype(float),
        "nodes_truenodeids": np.where(nodes < 7, 2 * nodes + 1, 0),
        "nodes_falsenodeids": np.where(nodes < 7, 2 * nodes + 2, 0),
        "nodes_missing_value_tracks_true": rng.integers(0, 2, 75),
        f"{prefix}_treeids": trees[leaves],
        f"{prefix}_nodeids": nodes[leaves],
        f"{prefix}_ids": np.arange(len(leaves)) % targets,
        f"{prefix}_weights": rng.uniform(lowest, max(0.2, -lowest), len(leaves)),
    }
    return {name: values.tolist() for name, values in lists.items()}


def trees_by_position(dtype=np.float32):
    return {
        "n_targets": 2,
        "tree_roots": [0, 3],
        "nodes_modes": tensor([0, 6, 3, 6], np.uint8),
        "nodes_featureids": [0, 1, 2, 3],
        "nodes_splits": tensor([0, 0, 1, 0], dtype),
        "membership_values": tensor([2, -1, 1, np.nan, 3, np.nan], dtype),
        "nodes_missing_value_tracks_true": [1, 0, 0, 1],
        "nodes_truenodeids": [1, 0, 2, 4],
        "nodes_trueleafs": [0, 1, 1, 1],
        "nodes_falsenodeids": [2, 1, 3, 5],
        "nodes_falseleafs": [0, 1, 1, 1],
        "leaf_targetids": [0, 1, 0, 1, 0, 0],
        "leaf_weights": tensor([1, -2, 3, 4, -0.5, 6], dtype),
    }


REGRESSOR = {**trees_by_id("target", 2), "n_targets": 2}
CLASSIFIER = {**trees_by_id("class", 3), "classlabels_strings": ["a", "bb", ""]}
LINEAR = {"coefficients": noise(12).tolist(), "intercepts": [0.5, 0.0, -1.0]}


@pytest.mark.parametrize("aggregate", ["SUM", "AVERAGE", "MIN", "MAX"])
def test_tree_regressor_aggregates_as_onnxruntime_does(aggregate):
    for x in (samples(), samples(dtype=np.float64), samples(1)):
        more = {"aggregate_function": aggregate, "base_values": [1.0, -2.0]}
        check("TreeEnsembleRegressor", x, **more, **REGRESSOR)


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_classifiers_transform_scores_as_onnxruntime_does(transform):
    for dtype in (np.float32, np.int64):
        check("TreeEnsembleClassifier", samples(50, dtype), post_transform=transform, **CLASSIFIER)
    labels = {"classlabels_ints": [7, 8, 9]}
    check("LinearClassifier", noise(9, 4), post_transform=transform, **labels, **LINEAR)


@pytest.mark.parametrize(("lowest", "transform"), [(0, "NONE"), (-1, "NONE"), (-1, "LOGISTIC")])
@pytest.mark.parametrize("base", [None, [0.125]])
def test_one_score_from_trees_serves_two_classes(lowest, transform, base):
    more = {"classlabels_int64s": [0, 1], "post_transform": transform, "base_values": base}
    check("TreeEnsembleClassifier", samples(), **trees_by_id("class", 1, lowest), **more)


def test_a_tied_vote_goes_to_the_first_class():
    trees = {**trees_by_id("class", 1), "class_weights": [0.1] * 40, "classlabels_int64s": [4, 5]}
    labels, scores = run("TreeEnsembleClassifier", samples(1), **trees)
    assert (labels.tolist(), scores.tolist()) == ([4], [[0.5, 0.5]])


def test_one_linear_score_serves_two_classes():
    x, more = noise(9, 2), {"classlabels_strings": ["no", "yes"], "post_transform": "LOGISTIC"}
    labels, scores = run("LinearClassifier", x, coefficients=[1.0, -1.0], intercepts=[0.5], **more)
    margin = x[:, 0] - x[:, 1] + 0.5
    assert labels.tolist() == ["yes" if value > 0 else "no" for value in margin]
    assert_close(scores, 1 / (1 + np.exp(np.stack([margin, -margin], 1))))


@pytest.mark.parametrize("aggregate", range(4))
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_tree_ensemble_tests_sets_and_missing_values(aggregate, dtype):
    trees = trees_by_position(dtype)
    check("TreeEnsemble", samples(50, dtype), aggregate_function=aggregate, **trees)


def test_the_order_of_nodes_and_the_threads_do_not_matter():
    x = samples(3000)
    reverse = {k: v[::-1] if k.startswith("nodes_") else v for k, v in REGRESSOR.items()}
    (expected,) = run("TreeEnsembleRegressor", x, **REGRESSOR)
    assert_close(run("TreeEnsembleRegressor", x, **reverse)[0], expected, 1e-7)
    assert_close(run("TreeEnsembleRegressor", x, threads=3, **REGRESSOR)[0], expected, 0)


def test_probit_is_the_normal_quantile():
    x = np.array([1e-30, 1e-6, 0.01, 0.2, 0.499, 0.5, 0.7, 0.999999, 0, 1, 2])
    (y,) = run("LinearRegressor", x[:, None], coefficients=[1.0], post_transform="PROBIT")
    expected = [*map(NormalDist().inv_cdf, x[:-3]), -np.inf, np.inf, np.nan]
    np.testing.assert_allclose(y[:, 0], expected, rtol=1e-7)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64, np.int32])
def test_features_of_each_type_are_prepared_as_onnxruntime_does(dtype):
    x = (noise(6, 4) * 3).astype(dtype)
    x[2] = 0
    check("Scaler", x, offset=noise(4).tolist(), scale=[1.0, 2.0, -3.0, 0.1])
    check("Scaler", x[0], offset=[0.5], scale=[3.0])
    for norm in ("MAX", "L1", "L2"):
        check("Normalizer", x, norm=norm)
    check("FeatureVectorizer", x, x, x, inputdimensions=[4, 2, 5])
    check("ArrayFeatureExtractor", x, ints(3, 0, 3))
    check("ArrayFeatureExtractor", x[0], ints(1, 2, 0, 0).reshape(2, 2))
    check("Binarizer", x, threshold=1.0, oracle=run_reference)
    if dtype != np.int32:
        check("OneHotEncoder", x, cats_int64s=[2, 0, -1])


def test_imputer_replaces_only_the_missing_value():
    values = [1.0, 2.0, 3.0, 4.0]
    check("Imputer", samples(), imputed_value_floats=values, replaced_value_float=np.nan)
    check("Imputer", samples(), imputed_value_floats=[9.0], replaced_value_float=1.0)
    check("Imputer", samples(9, np.int64), imputed_value_int64s=[2**60 + 1], replaced_value_int64=1)


def test_encoders_match_onnxruntime():
    words, numbers = strings("b", "", "zz", "a"), ints(1, 0, 5, -1)
    for x in (words, numbers):
        check("CategoryMapper", x, cats_strings=["a", "b", ""], cats_int64s=[5, 1, 3])
        check("LabelEncoder", x, classes_strings=["a", "b"], default_int64=7, version=1)
    check("LabelEncoder", words, keys_strings=["a", ""], values_floats=[1.5, 2.5], version=2)
    check("LabelEncoder", numbers, keys_int64s=[5], values_strings=["five"], default_string="?")
    check("LabelEncoder", samples(), keys_floats=[np.nan, 0.0, 2.0], values_int64s=[1, 2, 3])
    check("OneHotEncoder", words, cats_strings=["a", "b", ""])
    check("ArrayFeatureExtractor", words, ints(2, 2, 0))


def test_the_last_of_a_repeated_key_wins():
    assert run("LabelEncoder", ints(1), keys_int64s=[1, 1], values_int64s=[2, 3])[0].tolist() == [3]


def test_nan_is_not_a_category():
    assert run("OneHotEncoder", np.float32(np.nan), cats_int64s=[0, 1])[0].tolist() == [0, 0]


@pytest.mark.parametrize(
    ("message", "op", "change"),
    [
        ("cycle", "TreeEnsembleRegressor", {"nodes_truenodeids": [0] * 75}),
        ("cycle", "TreeEnsemble", {"nodes_trueleafs": [0, 0, 1, 1]}),
        ("has no node 99", "TreeEnsembleRegressor", {"nodes_truenodeids": [99] * 75}),
        ("twice", "TreeEnsembleRegressor", {"nodes_treeids": [0] * 75}),
        ("names target or class 1", "TreeEnsembleRegressor", {"n_targets": 1}),
        ("base_values", "TreeEnsembleRegressor", {"base_values": [1.0] * 3}),
        ("links to leaf 6", "TreeEnsemble", {"nodes_truenodeids": [1, 0, 2, 6]}),
        ("too few sets", "TreeEnsemble", {"membership_values": tensor([1, np.nan])}),
    ],
)
def test_broken_trees_are_refused_at_load(message, op, change):
    trees = trees_by_position() if op == "TreeEnsemble" else REGRESSOR
    with pytest.raises(Error, match=message) as failure:
        Session(build(op, samples(), **{**trees, **change})[0])
    assert failure.value.status == "FRL_BAD_MODEL"


@pytest.mark.parametrize(
    ("message", "op", "inputs", "attributes"),
    [
        ("read feature 3", "TreeEnsembleRegressor", [noise(2, 3)], REGRESSOR),
        ("must have 4 features", "LinearRegressor", [noise(2, 3)], {"targets": 3, **LINEAR}),
        ("2 offsets", "Scaler", [noise(2, 3)], {"offset": [1.0, 2.0]}),
        ("not one of the categories", "OneHotEncoder", [ints(4)], {"cats_int64s": [1], "zeros": 0}),
        ("out of range", "ArrayFeatureExtractor", [noise(2, 3), ints(3)], {}),
        ("keys are int64", "LabelEncoder", [noise(2)], {"keys_int64s": [1], "values_int64s": [1]}),
    ],
)
def test_bad_inputs_are_named(message, op, inputs, attributes):
    with pytest.raises(Error, match=message):
        run(op, *inputs, **attributes)


CASES = {
    "TreeEnsemble": trees_by_position(),
    "TreeEnsembleClassifier": CLASSIFIER,
    "TreeEnsembleRegressor": REGRESSOR,
    "LinearClassifier": {"classlabels_ints": [1, 2, 3], **LINEAR},
    "LinearRegressor": {"targets": 3, **LINEAR},
    "Scaler": {"offset": [1.0] * 4, "scale": [2.0] * 4},
    "Normalizer": {"norm": "L2"},
    "Binarizer": {"threshold": 1.0},
    "Imputer": {"imputed_value_floats": [1.0] * 4},
    "OneHotEncoder": {"cats_int64s": [0, 1]},
    "LabelEncoder": {"keys_floats": [0.0, 1.0], "values_strings": ["a", "b"], "default_string": ""},
    "FeatureVectorizer": {"inputdimensions": [5]},
}


@pytest.mark.parametrize("op", CASES)
def test_no_rows_give_no_rows(op):
    assert {len(output) for output in run(op, noise(0, 4), **CASES[op])} == {0}


def spoil_attribute(value):
    yield from (None, "text", -1, 2**62, tensor([]))
    if isinstance(value, list):
        yield value + value[:1]
        yield from ([extreme] * len(value) for extreme in (-1, 2**62, "text"))


@pytest.mark.parametrize("op", CASES)
def test_spoiled_inputs_and_attributes_run_or_are_refused(op):
    device, good, x = Device(threads=1, memory_limit=1 << 26), CASES[op], samples(3)
    trials = [(spoiled, good) for spoiled in spoil(x)]
    trials += [(x, {**good, name: bad}) for name in good for bad in spoil_attribute(good[name])]
    for spoiled, attributes in trials:
        model, feeds = build(op, spoiled, **attributes)
        try:
            Session(model, device).run(feeds)
        except Error as error:
            assert error.status != "FRL_INTERNAL", error
