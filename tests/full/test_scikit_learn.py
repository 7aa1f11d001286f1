"""skl2onnx's default exports give ONNX Runtime's answers: every estimator, and common pipelines."""

import ferrule
import numpy as np
import onnxruntime
import pytest
from skl2onnx import supported_converters, to_onnx
from skl2onnx.common import data_types
from sklearn.base import is_classifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from sklearn.svm import SVC
from sklearn.utils import all_estimators

pytestmark = pytest.mark.filterwarnings("ignore")
DRAW = np.random.default_rng(0)
TRAINING, TRIAL = (np.abs(DRAW.standard_normal((rows, 5), np.float32)) for rows in (90, 40))
TRIAL = TRIAL.clip(max=TRAINING.max(0))  # CategoricalNB knows no other categories
CLASSES = np.digitize(TRAINING[:, 0] + TRAINING[:, 1] - TRAINING[:, 2], [0.3, 1.1])
WORDS = "The cat dog, Bird; été runs a I fast! slow über_x 42 and".split()
TEXTS = np.array([" ".join(DRAW.choice(WORDS, DRAW.integers(0, 12))) for _ in CLASSES], object)
# These need arguments or other data; or as they come, skl2onnx or ONNX Runtime refuses them.
LEFT_OUT = """
    ColumnTransformer CountVectorizer DictVectorizer FeatureHasher FeatureUnion
    GaussianProcessClassifier GaussianRandomProjection GenericUnivariateSelect GridSearchCV
    IsolationForest KBinsDiscretizer KernelCenterer LabelBinarizer LabelEncoder LocalOutlierFactor
    MultiOutputClassifier MultiOutputRegressor NearestNeighbors OneHotEncoder OneVsOneClassifier
    OneVsRestClassifier Pipeline RFE RFECV RadiusNeighborsClassifier RadiusNeighborsRegressor
    RandomTreesEmbedding SelectFromModel SelectPercentile StackingClassifier StackingRegressor
    TargetEncoder TfidfVectorizer TransformedTargetRegressor TunedThresholdClassifierCV
    VotingClassifier VotingRegressor
""".split()
KINDS = dict(all_estimators())
NAMES = sorted(KINDS.keys() & set(supported_converters(from_sklearn=True)) - set(LEFT_OUT))
# The rest of KernelPCA's components would be rounding errors, scaled up.
SETTINGS = {"KernelPCA": {"n_components": 3}}


def check(estimator, value, **export):
    data = to_onnx(estimator, **export).SerializeToString()
    peer = onnxruntime.InferenceSession(data)
    feeds = {peer.get_inputs()[0].name: value}
    results = ferrule.Model(data).run(feeds).values()
    for actual, expected in zip(results, peer.run(None, feeds), strict=True):
        if isinstance(expected, list):
            assert [list(row) for row in actual] == [list(row) for row in expected]
            pair = [np.array([list(row.values()) for row in each]) for each in (actual, expected)]
        else:
            pair = [actual.numpy(), expected]
        if pair[1].dtype.kind == "f":
            np.testing.assert_allclose(*pair, rtol=1e-3, atol=1e-4, strict=True)
        else:
            np.testing.assert_array_equal(*pair, strict=True)


@pytest.mark.parametrize("name", NAMES)
def test_an_estimator_gives_onnxruntimes_answers(name):
    estimator = KINDS[name](**SETTINGS.get(name, {}))
    if "random_state" in estimator.get_params():
        estimator.set_params(random_state=0)
    others = [CLASSES // 2 * 3 + 2, np.array(["b", "a", "c"])[CLASSES]]
    for labels in [CLASSES + 1, *others * is_classifier(estimator)]:
        check(estimator.fit(TRAINING, labels), TRIAL, X=TRIAL[:1])


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid"])
def test_support_vectors_give_probabilities(kernel):
    for labels in (CLASSES, CLASSES // 2):
        estimator = SVC(kernel=kernel, probability=True, random_state=0)
        check(estimator.fit(TRAINING, labels), TRIAL, X=TRIAL[:1])


@pytest.mark.parametrize("vectorizer", [CountVectorizer, TfidfVectorizer])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"ngram_range": (1, 3), "stop_words": "english"},
        {"analyzer": "char", "ngram_range": (1, 2)},
        {"lowercase": False, "binary": True, "token_pattern": r"\b\w+\b"},
    ],
    ids=str,
)
def test_a_text_pipeline(vectorizer, settings):
    pipeline = make_pipeline(vectorizer(**settings), LogisticRegression()).fit(TEXTS, CLASSES)
    types = [("text", data_types.StringTensorType([None, 1]))]
    check(
        pipeline, TEXTS[:, None], initial_types=types, options={vectorizer: {"locale": "C.UTF-8"}}
    )


def test_a_pipeline_of_dicts():
    rows = [dict(zip("abcde", row.tolist(), strict=True)) for row in TRAINING]
    pipeline = make_pipeline(DictVectorizer(sparse=False), LogisticRegression()).fit(rows, CLASSES)
    kind = data_types.DictionaryType(
        data_types.StringTensorType([1]), data_types.FloatTensorType([1])
    )
    check(pipeline, {"a": 1.0, "c": 2.0}, initial_types=[("row", kind)])


@pytest.mark.parametrize("encoder", [OneHotEncoder, OrdinalEncoder])
def test_a_pipeline_of_categories(encoder):
    table = np.array(["x", "y", "z"], object)[TRAINING[:, :2].clip(0, 2).astype(int)]
    pipeline = make_pipeline(encoder(), LogisticRegression()).fit(table, CLASSES)
    check(pipeline, table, initial_types=[("row", data_types.StringTensorType([None, 2]))])
