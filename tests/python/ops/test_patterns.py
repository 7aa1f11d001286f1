"""Tokenizer and RegexFullMatch, against ONNX Runtime's, which use RE2."""

import random

import numpy as np
import pytest
from capi import Error, Session
from faults import check_each_allocation_may_fail
from graphs import run_onnxruntime
from one_node import check, refused, run, single
from onnx import helper

TEXTS = np.array(
    ["Dogs bark, loudly!", "", "a_1 ÉCOLE école; 東京\nx.y", "  ", "aab-abb ab", "l'été?"], object
)


def tokenizer(texts, **attributes):
    settings = {"mark": 0, "mincharnum": 1, "pad_value": "#"} | attributes
    model, feeds = single("Tokenizer", texts, domain="com.microsoft", **settings)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return model, feeds


def check_tokens(texts, **attributes):
    model, feeds = tokenizer(texts, **attributes)
    (actual,), (expected,) = Session(model).run(feeds), run_onnxruntime(model, feeds)
    assert (actual.shape, actual.tolist()) == (expected.shape, expected.tolist()), attributes


@pytest.mark.parametrize(
    "attributes",
    [
        {"tokenexp": "[a-zA-Z0-9_]+"},
        {"tokenexp": r"\b\w\w+\b", "mark": 1},
        {"tokenexp": r"\S+", "mincharnum": 3, "pad_value": ""},
        {"tokenexp": "."},
        {"tokenexp": "(?i)école|a|ab|[[:upper:]][[:^space:]]{2,3}?"},
        {"tokenexp": r"(?ms)^.|.$|\x{6771}|\x41|\Q.y\E|[]\d-]|\055"},
        {"tokenexp": "(?P<first>q)", "mark": 1},
        {"separators": [""], "mark": 1},
        {"separators": [" ", "[.]", r"\?", ",", ";", "\n"]},
        {"separators": [r"\W+", "b+"], "mincharnum": 2},
    ],
    ids=str,
)
def test_tokens_are_onnxruntimes(attributes):
    check_tokens(TEXTS, **attributes)
    check_tokens(TEXTS.reshape(3, 2), **attributes)


def random_pattern(draw, depth=0):
    def piece():
        if draw.random() < 0.1:
            return draw.choice(["^", "$", r"\b"])
        atom = draw.choice(["a", "b", "é", ".", "[^a]", "[a-c ]", r"\w", r"\W", r"[^\Wb]"])
        if depth < 2 and draw.random() < 0.3:
            atom = f"({draw.choice(['', '?:', '?i:'])}{random_pattern(draw, depth + 1)})"
        return atom + draw.choice(
            ["", "", "", "*", "+", "?", "{2}", "{0,2}", "{1,3}", "{2,}", "{0}"]
        )

    choices = draw.randint(1, 3)
    return "|".join("".join(piece() for _ in range(draw.randint(1, 3))) for _ in range(choices))


def test_random_patterns_match_what_re2_matches():
    draw = random.Random(0)
    texts = np.array(["".join(draw.choices("aabbé A", k=n % 9)) for n in range(60)], object)
    for _ in range(100):
        pattern = random_pattern(draw)
        check_tokens(texts, tokenexp=pattern)
        check("RegexFullMatch", texts, pattern=pattern)


def test_a_pattern_that_would_backtrack_without_end_takes_linear_time():
    texts = np.array(["a" * 20000, "a" * 20000 + "b"], object)
    assert run("RegexFullMatch", texts, pattern="(a*|a+)*b")[0].tolist() == [False, True]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("(a", "a group has no end"),
        ("a)", "no beginning"),
        ("[a", "ends too soon"),
        ("a\\", "ends too soon"),
        ("a**", "nothing to repeat"),
        ("[b-a]", "backwards"),
        ("a{1001}", "above 1000"),
        ("[[:kind:]]", "unknown class"),
        ("(?=a)", "only a name or the flags"),
        (r"(a)\1", "no valid escape"),
        (r"\p{L}", "not supported"),
        ("((a{1000}){1000}){1000}", "more than 65536 instructions"),
        ("(" * 5000, "nest more than"),
    ],
    ids=range(13),
)
def test_a_bad_pattern_is_refused_with_its_fault(pattern, message):
    refused(message, "RegexFullMatch", TEXTS, pattern=pattern)


def test_bytes_that_are_not_text_match_nothing_and_give_no_tokens():
    texts = np.array([b"ok", b"a\xe6"], object)
    assert run("RegexFullMatch", texts, pattern=".*")[0].tolist() == [True, False]
    model, feeds = tokenizer(texts, tokenexp=".+")
    with pytest.raises(Error, match="element 1: it is not UTF-8 at byte 1"):
        Session(model).run(feeds)


@pytest.mark.parametrize("attributes", [{"tokenexp": r"\w{1,200}"}, {"separators": [" ", ","]}])
def test_each_allocation_may_fail(attributes):
    check_each_allocation_may_fail(*tokenizer(np.tile(TEXTS, 50), **attributes))
