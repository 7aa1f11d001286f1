"""Dropout in training mode, and the optimizers beyond their first step."""

import numpy as np
import pytest
from capi import Session
from graphs import assert_close
from one_node import noise, refused, run_reference, single
from onnx import helper

TRAINING = "ai.onnx.preview.training"


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_dropout_draws_anew_in_each_run_and_scales_what_it_keeps(dtype):
    x = noise(4000, dtype=dtype)
    model, feeds = single("Dropout", x, np.float32(0.75), True, outputs=2)
    session = Session(model)
    (y, mask), (_, second_mask) = session.run(feeds), session.run(feeds)
    assert 0.2 < mask.mean() < 0.3 and (mask != second_mask).any()
    np.testing.assert_array_equal(y, x * mask * 4)


def test_with_a_seed_the_nth_draw_is_numpys_for_the_seed_plus_n():
    model, feeds = single("Dropout", noise(1000), np.float32(0.5), True, outputs=2, seed=7)
    session = Session(model)
    for seed in (7, 8):
        expected = np.random.RandomState(seed).uniform(size=1000) >= 0.5
        np.testing.assert_array_equal(session.run(feeds)[1], expected)


@pytest.mark.parametrize("ratio", [1, -0.5, np.nan])
def test_a_ratio_outside_its_range_is_refused(ratio):
    refused("ratio must be from 0 to below 1", "Dropout", noise(2), np.float32(ratio), True)


@pytest.mark.parametrize(
    ("op", "states", "attributes"),
    [
        ("Momentum", 1, {"alpha": 0.9, "beta": 0.3, "mode": "standard"}),
        ("Momentum", 1, {"alpha": 0.9, "beta": 0.3, "mode": "nesterov"}),
        ("Adagrad", 1, {"decay_factor": 0.2, "epsilon": 0.01}),
        ("Adam", 2, {"alpha": 0.8, "beta": 0.7, "epsilon": 0.01, "norm_coefficient_post": 0.1}),
    ],
)
def test_a_later_step_of_an_optimizer_is_the_standards(op, states, attributes):
    tensors = [np.abs(noise(role + 1, 5)[0]) for role in range(2 + states)]
    settings = attributes | {"domain": TRAINING, "norm_coefficient": 0.05, "outputs": 1 + states}
    model, feeds = single(op, np.float32(0.1), np.int64(3), *tensors, **settings)
    model.opset_import.append(helper.make_opsetid(TRAINING, 1))
    for actual, expected in zip(
        Session(model).run(feeds), run_reference(model, feeds), strict=True
    ):
        assert_close(actual, expected.astype(np.float32))
    refused("for each tensor", op, np.float32(0.1), np.int64(3), *tensors, tensors[0], **settings)
