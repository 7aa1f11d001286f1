"""Operators on strings and tokens."""

import numpy as np
import pytest
from capi import Error, Session
from faults import check_each_allocation_may_fail
from graphs import Builder, assert_matches_onnxruntime
from one_node import check, single
from onnx import TensorProto

POOL = {
    "mode": "TF",
    "min_gram_length": 1,
    "max_gram_length": 3,
    "max_skip_count": 2,
    "ngram_counts": [0, 2, 6],
    "ngram_indexes": [4, 0, 2, 1, 3],
    "pool_int64s": [0, 1, 0, 1, 2, 2, 0, 1, 2],
}


def run(op, *inputs, outputs=1, **attributes):
    g = Builder()
    names = getattr(g, op)(
        *[g.input(np.array(x, object)) for x in inputs], outputs=outputs, **attributes
    )
    model = g.model(names) if outputs == 1 else g.model(*names)
    return [y.tolist() for y in Session(model).run(g.feeds)]


def test_concat_broadcasts_both_sides():
    assert run("StringConcat", [["a"], [""]], ["é", ""]) == [[["aé", "a"], ["é", ""]]]
    assert run("StringConcat", "a", "b") == ["ab"]
    assert run("StringConcat", [], "b") == [[]]


@pytest.mark.parametrize("delimiter", ["", "-", "--"])
@pytest.mark.parametrize("maxsplit", [-1, 0, 1])
def test_split_is_pythons(delimiter, maxsplit):
    texts = ["", " ", "a", " a\tb\u3000é  c ", "---a--b-", "à -"]
    pieces = [(t if delimiter else t.strip()).split(delimiter or None, maxsplit) for t in texts]
    width = max(map(len, pieces))
    assert run("StringSplit", texts, outputs=2, delimiter=delimiter, maxsplit=maxsplit) == [
        [p + [""] * (width - len(p)) for p in pieces],
        [len(p) for p in pieces],
    ]


@pytest.mark.parametrize(("action", "change"), [("LOWER", str.lower), ("UPPER", str.upper)])
def test_case_follows_unicode(action, change):
    # Blocks whose mappings have not changed in recent versions of Unicode.
    codes = [
        *range(1, 0x180),
        *range(0x370, 0x590),
        *range(0x1E00, 0x2200),
        *range(0x10400, 0x10450),
    ]
    letters = [c for c in map(chr, codes) if len(change(c)) == 1] + ["ȺȺȺⱥ"]
    assert run("StringNormalizer", letters, case_change_action=action) == [
        list(map(change, letters))
    ]


def test_stop_words_match_whole_elements_in_any_case():
    assert run("StringNormalizer", [["ÉTÉ", "été x", ""]], stopwords=["Été"]) == [[["été x", ""]]]


def test_turkish_case_is_refused():
    with pytest.raises(Error, match="tr_TR"):
        run("StringNormalizer", ["I"], case_change_action="LOWER", locale="tr_TR")


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
@pytest.mark.parametrize("strings", [False, True])
def test_tfidf_matches_onnxruntime(mode, strings):
    tokens = np.random.default_rng(0).integers(0, 4, (3, 20))
    attributes = POOL | {"mode": mode, "weights": [0.5, 2.0, 3.0, 4.0, 5.0]}
    if strings:
        attributes["pool_strings"] = list(map(str, attributes.pop("pool_int64s")))
    g = Builder()
    x = g.input(tokens.astype(str).astype(object) if strings else tokens)
    assert_matches_onnxruntime(g, g.TfIdfVectorizer(x, **attributes))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ngram_counts": [0, 2, 60]}, "ngram_counts"),
        ({"ngram_indexes": [0]}, "more n-grams"),
        ({"ngram_indexes": [-1]}, "holds -1"),
        ({"mode": "IDF", "weights": [1.0]}, "1 weights"),
        ({}, "the pool is int64"),
    ],
)
def test_bad_pool_is_named(change, message):
    with pytest.raises(Error, match=message):
        run("TfIdfVectorizer", ["a"], **POOL | change)


@pytest.mark.parametrize(
    "x",
    [
        np.float32([1 / 3, -0.0, 1e20, 1e-5, 2, np.inf, -np.inf, np.nan]),
        np.float64([[1 / 3, 123456789, -1e-300]]),
        np.float16(0.1),
        np.int64([0, -20, -(2**63), 2**63 - 1]),
        np.uint64([2**64 - 1]),
        np.int8([-128, 65]),
        np.bool_([True, False]),
        np.zeros((0, 2), np.int32),
    ],
    ids=lambda x: x.dtype.name,
)
def test_numbers_are_cast_to_onnxruntimes_strings(x):
    check("Cast", x, to=TensorProto.STRING)
    check_each_allocation_may_fail(*single("Cast", x, to=TensorProto.STRING))


def test_a_cast_like_a_constant_string_gives_strings():
    g = Builder()
    model = g.model(g.CastLike(g.input(np.int32([7])), np.array(["a"], object)))
    assert Session(model).run(g.feeds)[0].tolist() == ["7"]
