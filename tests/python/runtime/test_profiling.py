"""Totals by operator, kernel and node, and traces."""

import json
from pathlib import Path

import ferrule
import numpy as np
import onnx
import pytest
from command import ferrule as command
from graphs import Builder

X = np.ones((256, 256), np.float32)


@pytest.fixture(autouse=True)
def long_model(in_an_empty_folder):
    g = Builder()
    value = g.input(X, X.shape)
    for _ in range(40):
        value = g.Softmax(g.MatMul(value, value))
        g.nodes[-1].name += '"\n\\'
    onnx.save(g.model(value), "m.onnx")


def test_every_grouping_sums_to_the_same_time():
    profile = ferrule.profile(ferrule.Model("m.onnx"), X, runs=3)
    total = sum(each.seconds for each in profile.steps)
    for rows in (profile.by_node, profile.by_operator, profile.by_kernel):
        seconds = [each.seconds for each in rows]
        assert sum(seconds) == pytest.approx(total) and seconds == sorted(seconds, reverse=True)
    assert [each.calls for each in profile.by_operator if each.op == "Softmax"] == [40]
    assert len(str(profile).splitlines()) < 40


def test_a_rows_shape_is_a_tuple_or_none_where_its_steps_differ():
    g = Builder()
    row = g.MatMul(np.ones(256, np.float32), g.MatMul(g.input(X), X))
    model = ferrule.Model(g.model(g.MatMul(row, row)).SerializeToString(), reference=True)
    profile = ferrule.profile(model, X, runs=1)
    assert [each.shape for each in profile.steps if each.op == "MatMul"] == [X.shape, (256,), ()]
    assert [each.shape for each in profile.by_operator if each.op == "MatMul"] == [None]


def test_the_command_leads_with_totals():
    words = "bench", "m.onnx", "--runs", "2", "--profile"
    assert (
        len(command(*words).splitlines()) < 40 < 80 < len(command(*words, "--steps").splitlines())
    )
    report = json.loads(command(*words, "--json"))
    assert "Softmax" in [each["op"] for each in report["by_operator"]]
    assert len(report["steps"]) >= 80


def test_a_trace_names_a_row_for_each_thread():
    command("bench", "m.onnx", "--runs", "2", "--threads", "2", "--trace", "trace.json")
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    spans = [each for each in events if each["ph"] == "X"]
    named = {each["tid"] for each in events if each["name"] == "thread_name"}
    assert {each["tid"] for each in spans} <= named and len(spans) >= 80
    assert min(each["dur"] for each in spans) >= 0
