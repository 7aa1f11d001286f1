"""Normalizations, the rarer convolutions and pools, attention and losses."""

import itertools

import numpy as np
import pytest
from capi import ON_GPU, Session
from faults import check_each_allocation_may_fail
from graphs import Builder, assert_close, assert_matches_onnxruntime, run_onnxruntime
from one_node import (
    check,
    check_spoiled_inputs_run_or_are_refused,
    check_types_and_threads_agree,
    ints,
    noise,
    refused,
    run,
    run_reference,
    single,
)
from onnx import helper


def statistics(*shape):
    rng = np.random.default_rng(1)
    return [rng.uniform(0.5, 2, shape).astype(np.float32) for _ in range(4)]


@pytest.mark.parametrize("opset", [7, 9, 14, 15])
@pytest.mark.parametrize("shape", [(2, 3), (2, 3, 5), (1, 3, 4, 5)])
def test_batch_normalization_infers_in_every_opset(opset, shape):
    check("BatchNormalization", noise(*shape), *statistics(3), opset=opset, momentum=0.5)


def test_batch_normalization_can_have_statistics_for_each_element():
    check("BatchNormalization", noise(2, 3, 4), *statistics(3, 4), opset=7, spatial=0)


def test_old_batch_normalization_trains_when_it_has_more_outputs():
    x = noise(4, 3, 5)
    old = run("BatchNormalization", x, *statistics(3), opset=9, outputs=5)
    new = run_reference(
        *single("BatchNormalization", x, *statistics(3), training_mode=1, outputs=3)
    )
    for actual, expected in zip(old, [*new, x.mean((0, 2)), x.var((0, 2))], strict=True):
        assert_close(actual, expected)


def test_group_normalization_scales_whole_groups_before_opset_21():
    x, (scale, bias, *_) = noise(2, 6, 5), statistics(2)
    (old,) = run("GroupNormalization", x, scale, bias, opset=18, num_groups=2)
    new = single("GroupNormalization", x, scale.repeat(3), bias.repeat(3), num_groups=2)
    assert_close(old, *run_onnxruntime(*new))


@pytest.mark.parametrize("scale", [(), (4,), (3, 1), (2, 1, 4)])
def test_rms_normalization_broadcasts_its_scale(scale):
    check("RMSNormalization", noise(2, 3, 4), noise(*scale), opset=23, axis=1, oracle=run_reference)


@pytest.mark.parametrize("axes", [[0], [-1], [0, 2], [0, 1, 2]])
def test_mean_variance_normalization_spans_any_axes(axes):
    check("MeanVarianceNormalization", noise(5, 6, 7), opset=29, axes=axes, oracle=run_reference)


def test_lp_normalization_survives_huge_and_zero_rows():
    (y,) = run("LpNormalization", np.array([[3e200, 4e200], [0, 0]]))
    assert_close(y, np.array([[0.6, 0.8], [0, 0]]))


@pytest.mark.parametrize(("size", "beta"), [(3, 0.75), (4, 0.5), (99, 0.75)])
def test_lrn_takes_even_and_oversized_windows(size, beta):
    check("LRN", noise(2, 6, 5), size=size, alpha=0.7, beta=beta, oracle=run_reference)


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.parametrize(
    "lists",
    [
        {},
        {"strides": [2], "pads": [1, 2], "output_padding": [1]},
        {"strides": [3], "dilations": [2]},
        {"strides": [2], "auto_pad": "SAME_UPPER"},
        {"strides": [2], "auto_pad": "SAME_LOWER"},
        {"strides": [2], "auto_pad": "VALID"},
        {"strides": [2], "output_shape": [8]},
        {"strides": [2], "output_shape": [10]},
    ],
)
def test_conv_transpose_places_its_output(rank, groups, lists):
    attributes = {
        k: v if isinstance(v, str) else np.repeat(v, rank).tolist() for k, v in lists.items()
    }
    x, w = noise(2, 4, *[4] * rank), noise(4, 3, *[3] * rank)
    check("ConvTranspose", x, w, noise(3 * groups), group=groups, **attributes)


@pytest.mark.parametrize("p", [1, 2, 3])
def test_lp_pools_take_any_order(p):
    x = noise(2, 3, 7, 6)
    check("GlobalLpPool", x, opset=7, p=p)
    check("LpPool", x, opset=18, p=p, kernel_shape=[3, 2], strides=[2, 2], pads=[1, 0, 1, 1])


def test_col2im_adds_integers_exactly():
    columns = np.full((1, 2, 2), 2**60 + 1)
    (image,) = run("Col2Im", columns, ints(3), ints(2))
    assert_close(image, np.array([[[1, 2, 1]]]) * (2**60 + 1))


def test_deform_conv_mixes_groups_and_offset_groups():
    x, w = noise(2, 6, 5, 4), noise(4, 3, 2, 3)
    offsets, mask = noise(2, 36, 3, 2), noise(2, 18, 3, 2)
    window = {"strides": [2, 1], "dilations": [2, 1], "pads": [1, 0, 1, 0]}
    check("DeformConv", x, w, offsets, noise(4), mask, group=2, offset_group=3, **window)


@pytest.mark.parametrize("rank", [1, 3])
def test_deform_conv_with_whole_offsets_is_a_shifted_conv(rank):
    x, w = noise(1, 2, *[4] * rank), noise(3, 2, *[2] * rank)
    offsets = np.ones((1, 2**rank * rank, *[3] * rank), np.float32)
    shifted = single("Conv", x[(..., *[slice(1, None)] * rank)], w, pads=[0] * rank + [1] * rank)
    assert_close(*run("DeformConv", x, w, offsets), *run_onnxruntime(*shifted))


def test_attention_never_reads_padding_into_its_result():
    q, k, v = noise(1, 2, 3, 4), noise(1, 1, 5, 4), noise(1, 1, 5, 6)
    expected = run_reference(*single("Attention", q, k[:, :, :3], v[:, :, :3], opset=24))
    k[:, :, 3:] = v[:, :, 3:] = np.nan
    assert_close(*run("Attention", q, k, v, None, None, None, ints(3), opset=24), *expected)


def test_attention_without_keys_gives_zeros():
    (y,) = run("Attention", noise(1, 2, 3, 4), noise(1, 2, 0, 4), noise(1, 2, 0, 5), opset=23)
    assert_close(y, np.zeros((1, 2, 3, 5), np.float32))


@pytest.mark.parametrize(("stage", "causal"), list(itertools.product(range(4), [0, 1])))
def test_attention_reports_each_stage_with_a_cache(stage, causal):
    inputs = noise(2, 3, 16), noise(2, 3, 8), noise(2, 3, 10), noise(4, 3, 5)
    past = noise(2, 2, 2, 4), noise(2, 2, 2, 5)
    heads = {"q_num_heads": 4, "kv_num_heads": 2}
    options = {
        "is_causal": causal,
        "qk_matmul_output_mode": stage,
        "softcap": min(stage, 1.0) * 2.0,
    }
    check(
        "Attention", *inputs, *past, opset=23, outputs=4, oracle=run_reference, **heads, **options
    )


def test_rotary_embedding_shares_positions_across_the_batch():
    caches = noise(9, 2), noise(9, 2)[::-1].copy()
    check(
        "RotaryEmbedding",
        noise(2, 3, 4, 6),
        *caches,
        ints([8, 0, 3, 3]),
        opset=23,
        rotary_embedding_dim=4,
        oracle=run_reference,
    )


def test_the_sum_of_no_losses_is_zero():
    (loss,) = run("SoftmaxCrossEntropyLoss", noise(0, 3), ints(), reduction="sum")
    assert_close(loss, np.zeros((), np.float32))


X = noise(2, 4, 3, 3)
VALID = [
    ("BatchNormalization", [X, *statistics(4)], {"training_mode": 1, "outputs": 3}),
    ("InstanceNormalization", [X, noise(4), noise(4)], {}),
    ("GroupNormalization", [X, noise(4), noise(4)], {"num_groups": 2}),
    ("RMSNormalization", [X, noise(3)], {"opset": 23}),
    ("LpNormalization", [X], {}),
    ("MeanVarianceNormalization", [X], {}),
    ("LRN", [X], {"size": 3}),
    ("ConvTranspose", [X, noise(4, 2, 2, 2), noise(2)], {}),
    ("LpPool", [X], {"kernel_shape": [2, 2]}),
    ("GlobalLpPool", [X], {}),
    ("MaxUnpool", [X, np.arange(72).reshape(X.shape)], {"kernel_shape": [2, 2]}),
    ("Col2Im", [noise(2, 4, 4), ints(3, 3), ints(2, 2)], {}),
    ("DeformConv", [X, noise(2, 4, 2, 2), noise(2, 8, 2, 2), noise(2), noise(2, 4, 2, 2)], {}),
    ("Attention", [X, X, X, noise(3, 6), X, X], {"opset": 24, "outputs": 4}),
    (
        "RotaryEmbedding",
        [noise(2, 1, 1, 4), noise(3, 2), noise(3, 2), ints([2], [0])],
        {"opset": 23},
    ),
    ("NegativeLogLikelihoodLoss", [noise(2, 4), ints(3, 0), noise(4)], {"reduction": "none"}),
    ("SoftmaxCrossEntropyLoss", [noise(2, 4), ints(3, 0), noise(4)], {"outputs": 2}),
]


@pytest.mark.parametrize("case", VALID, ids=lambda case: case[0])
def test_types_and_thread_counts_agree(case):
    check_types_and_threads_agree(*case)


@pytest.mark.parametrize("case", VALID, ids=lambda case: case[0])
def test_spoiled_inputs_run_or_are_refused(case):
    check_spoiled_inputs_run_or_are_refused(*case)


@pytest.mark.parametrize("case", VALID[:-1], ids=lambda case: case[0])
def test_an_empty_batch_gives_an_empty_result(case):
    op, inputs, attributes = case
    emptied = [x[:0] if len(x) == 2 and x.shape != (2,) else x for x in inputs]
    if op == "DeformConv":
        emptied[1] = inputs[1]
    if op.endswith("Loss"):
        emptied[1] = ints()
    assert len(run(op, *emptied, **attributes)[0]) == 0


def test_bad_arguments_are_named():
    refused("the variance must be", "BatchNormalization", X, *statistics(4)[:3], noise(5))
    refused("do not divide", "GroupNormalization", X, noise(4), noise(4), num_groups=3)
    refused("p must be 1 or 2", "LpNormalization", X, p=3)
    refused("size is 0", "LRN", X, size=0)
    refused("pads of axis 2", "ConvTranspose", X, noise(4, 1, 1, 1), pads=[2, 0, 2, 0])
    refused("index 128 is out", "MaxUnpool", X, np.full(X.shape, 128), kernel_shape=[2, 2])
    refused("the input must be", "Col2Im", noise(1, 4, 5), ints(3, 3), ints(2, 2))
    refused("the offsets must be", "DeformConv", X, noise(2, 4, 2, 2), noise(2, 4, 2, 2))
    refused("number of heads", "Attention", X[0], X[0], X[0], opset=23)
    refused("holds 4, but", "Attention", X, X, X, None, None, None, ints(1, 4), opset=24)
    caches = noise(3, 1), noise(3, 1)
    refused("position 3 is out", "RotaryEmbedding", noise(1, 1, 1, 2), *caches, ints([3]), opset=23)
    refused("label -1 is out", "NegativeLogLikelihoodLoss", noise(1, 4), ints(-1))


def flex_attention():
    """Grouped heads, and subgraphs that read an input and a weight of the outer graph."""
    g, scores, shares = Builder(26), Builder(prefix="scores"), Builder(prefix="shares")
    q, k, v = (g.input(noise(2, *shape)) for shape in [(4, 3, 8), (2, 5, 8), (2, 5, 6)])
    bias, factor = g.input(noise(4, 3, 5)), g.weight(noise(5))
    biased = scores.Add(scores.input(noise(1)), bias)
    mods = {
        "score_mod": scores.graph(biased),
        "prob_mod": shares.graph(shares.Mul(shares.input(noise(1)), factor)),
    }
    model = g.model(g.FlexAttention(q, k, v, scale=0.3, domain="ai.onnx.preview", **mods))
    model.opset_import.append(helper.make_opsetid("ai.onnx.preview", 1))
    return model, g.feeds


def test_flex_attention_takes_grouped_heads_and_captured_values():
    model, feeds = flex_attention()
    q, k, v, bias = feeds.values()
    shares = np.exp(q @ k.repeat(2, 1).swapaxes(2, 3) * 0.3 + bias)
    expected = shares / shares.sum(3, keepdims=True) * noise(5) @ v.repeat(2, 1)
    assert_close(Session(model).run(feeds)[0], expected)
    check_each_allocation_may_fail(model, feeds)


@pytest.mark.parametrize(("summed_axis", "is_shared"), [(1, False), (0, False), (1, True)])
@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax"])
def test_a_spelled_out_softmax_becomes_the_operator_only_if_it_is_one(op, summed_axis, is_shared):
    g = Builder()
    x = g.input(noise(4, 4, 3))
    shifted = g.Sub(x, g.ReduceMax(x, ints(1)))
    powers = g.Exp(shifted)
    total = g.ReduceSum(powers, ints(summed_axis))
    y = g.Div(powers, total) if op == "Softmax" else g.Sub(shifted, g.Log(total))
    session = assert_matches_onnxruntime(g, y, *[powers] * is_shared)
    ops = [step["op"] for step in session.steps(g.feeds) if not ON_GPU or step["op"] != "Copy"]
    assert (ops == [op]) == (summed_axis == 1 and not is_shared)
    check_each_allocation_may_fail(g.model(y), g.feeds)
