"""Finding, reading and refusing Paddle models. tests/full has Paddle itself as the oracle."""

import ctypes as C
import json
import pickle
import random
import subprocess

import ferrule
import numpy as np
import pytest
import zoo
from capi import PROGRAM, Device, Error, Handle, Session, check, lib, sized
from graphs import assert_close
from paddle_files import SHARED_INPUTS, Program, dense_layer, record, shared_model
from random_programs import operators, random_program

X = np.float32([[1] * 64, [-1] * 64])
Parts = sized(
    graph_path=C.c_char_p,
    graph=C.c_char_p,
    graph_size=C.c_size_t,
    weights_path=C.c_char_p,
    weights=C.c_char_p,
    weights_size=C.c_size_t,
)
each_format = pytest.mark.parametrize("suffix", ["pdmodel", "json"])


def check_version(model, version=1):
    (y,) = ferrule.Model(model).run({"x": X}).values()
    assert y.numpy().tolist() == [[64 * version + 1] * 64, [0] * 64]


def refusal(path):
    with pytest.raises(Error) as caught:
        Session(path)
    return str(caught.value)


@each_format
def test_a_model_is_found_by_its_file_prefix_weights_or_folder(tmp_path, suffix):
    graph = dense_layer().save(tmp_path / "模型 1/inference", suffix)
    (graph.parent / "config.json").write_text("{}")
    for path in (graph, graph.with_suffix(""), graph.with_suffix(".pdiparams"), graph.parent):
        check_version(path)
    check_version(graph.rename(graph.with_suffix(".onnx")))


def test_a_folder_with_two_models_lists_them(tmp_path):
    dense_layer().save(tmp_path / "a")
    dense_layer().save(tmp_path / "b", "json")
    assert "a.pdmodel" in refusal(tmp_path) and "b.json" in refusal(tmp_path)


def test_json_may_be_saved_by_an_editor(tmp_path):
    path = dense_layer().save(tmp_path / "m", "json")
    pretty = json.dumps(json.loads(path.read_text()), indent=4).replace("\n", "\r\n")
    for start in ("\ufeff", "\n", "\r\n  "):
        path.write_bytes((start + pretty + "\r\n").encode())
        check_version(path)


def test_the_first_generations_folders_load(tmp_path):
    program = dense_layer()
    (tmp_path / "__model__").write_bytes(program.protobuf())
    assert "weights are missing" in refusal(tmp_path)
    for name, array in program.weights.items():
        (tmp_path / name).write_bytes(record(array))
    check_version(tmp_path)
    (tmp_path / "__params__").write_bytes(dense_layer(2).params())
    check_version(tmp_path, 2)


def test_a_weights_name_cannot_lead_out_of_the_folder(tmp_path):
    p, array = Program(), np.float32([1])
    p.outputs.append(p.add("relu", {"X": p.weight("../secret", array)}, [1]))
    (tmp_path / "secret").write_bytes(record(array))
    (tmp_path / "m").mkdir()
    (tmp_path / "m/__model__").write_bytes(p.protobuf())
    assert "outside the model's folder" in refusal(tmp_path / "m")


@each_format
def test_the_parts_load_from_memory_and_reload_across_formats(tmp_path, suffix):
    graph, weights = (
        dense_layer().save(tmp_path / "m", suffix).read_bytes(),
        dense_layer(3).params(),
    )
    session = Session(dense_layer(2).save(tmp_path / "other"))
    parts = Parts(graph=graph, graph_size=len(graph))
    with pytest.raises(Error, match="needs its weights too"):
        check(lib.frl_model_load_parts(Handle(0), C.byref(parts), None, C.byref(Handle())))
    assert session.run({"x": X})[0][0, 0] == 129
    parts.weights, parts.weights_size = weights, len(weights)
    check(lib.frl_model_reload_parts(session.model, C.byref(parts)))
    assert session.run({"x": X})[0][0, 0] == 193


@each_format
@pytest.mark.parametrize(
    ("weights", "words"),
    [
        (dense_layer(width=32).params(), "the graph has it as float32 [64], and the file as"),
        (dense_layer().params()[:-1], "cut short"),
        (dense_layer().params() * 2, "bytes follow the last of its 2 weights"),
        (b"", "ends before it"),
        (pickle.dumps({}, 4), "pickle"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    ],
    ids=["another's", "short", "long", "empty", "checkpoint", "pointer"],
)
def test_weights_that_are_not_the_graphs_are_refused(tmp_path, suffix, weights, words):
    path = dense_layer().save(tmp_path / "m", suffix)
    (tmp_path / "m.pdiparams").write_bytes(weights)
    assert words in refusal(path) and "m.pdiparams" in refusal(path)


@each_format
def test_a_graph_that_is_cut_anywhere_is_refused(tmp_path, suffix):
    path = dense_layer(width=2).save(tmp_path / "m", suffix)
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        assert str(path) in refusal(path)


@each_format
def test_all_unsupported_operators_are_listed_at_once(tmp_path, suffix):
    p = dense_layer()
    for kind in ("beam_search", "relu", "warpctc"):
        p.outputs[0] = p.add(kind, {"X": p.outputs[0]}, [-1, 64])
    message = refusal(p.save(tmp_path / "m", suffix))
    assert "paddle.beam_search" in message and "paddle.warpctc" in message
    assert "relu" not in message


def test_old_operators_keep_their_own_meanings(tmp_path):
    """Those that neither Paddle 2 nor 3 still writes; and inputs in the order of their columns."""
    p, random = Program(), np.random.default_rng(0)
    x, ids = random.standard_normal((2, 3, 4), np.float32), np.int64([[2], [0]])
    weight, shift = random.standard_normal((12, 5), np.float32), np.float32([1, 2, 3])
    p.input("x", [-1, 3, 4]), p.input("ids", [-1, 1], "int64")
    p.weight("w", weight), p.weight("shift", shift)
    p.outputs += [
        p.add("mul", {"X": "x", "Y": "w"}, [-1, 5], x_num_col_dims=1),
        p.add("elementwise_add", {"X": "x", "Y": "shift"}, [-1, 3, 4], axis=1),
        p.add("lookup_table", {"Ids": "ids", "W": "w"}, [-1, 5], padding_idx=0),
        p.add("matmul", {"X": "x", "Y": "x"}, [-1, 3, 3], transpose_Y=True, alpha=0.5),
        p.add("flatten2", {"X": "x"}, [-1, 4], axis=2),
        p.add("expand", {"X": "x"}, [-1, 3, 8], expand_times=[1, 1, 2]),
        p.add("reduce_sum", {"X": "x"}, [1], reduce_all=True),
    ]
    expected = [
        x.reshape(2, 12) @ weight,
        x + shift[:, None],
        weight[[2, 0]] * np.float32([[1], [0]]),
    ]
    expected += [x @ x.transpose(0, 2, 1) / 2, x.reshape(6, 4), np.tile(x, 2), x.sum()[None]]
    model = ferrule.Model(p.save(tmp_path / "m"))
    assert [port.name for port in model.inputs] == ["x", "ids"]
    for answer, wanted in zip(model.run({"x": x, "ids": ids}).values(), expected, strict=True):
        assert_close(answer.numpy(), wanted, 1e-5)


def test_sizes_and_remainders_follow_paddle_and_not_onnx(tmp_path):
    p, x = Program(), np.float32([[[[1, 2, 3, 4, 5], [6, 7, 8, 9, -1e8]]]])
    p.input("x", [1, 1, 2, 5]), p.weight("divisor", np.float32([0.3]))
    pool = {"pooling_type": "avg", "ksize": [3, 2], "strides": [3, 2]}
    resize = {"align_corners": False, "align_mode": 0, "out_h": 1, "out_w": 1}
    p.outputs += [
        p.add("pool2d", {"X": "x"}, [1, 1, 1, 2], **pool),
        p.add("bilinear_interp_v2", {"X": "x"}, [1, 1, 1, 1], **resize),
        p.add("elementwise_mod", {"X": "x", "Y": "divisor"}, [1, 1, 2, 5], axis=-1),
    ]
    expected = [np.float32([[[[4, 6]]]]), x[:, :, :1, :1], x % np.float32(0.3)]
    answers = ferrule.Model(p.save(tmp_path / "m")).run({"x": x}).values()
    for answer, wanted in zip(answers, expected, strict=True):
        assert_close(answer.numpy(), wanted, 1e-5)


def test_the_newer_graph_is_taken_where_both_lie_beside_the_weights(tmp_path):
    dense_layer(1).save(tmp_path / "m")
    graph = dense_layer(2).save(tmp_path / "m", "json")
    ones = np.ones((1, 64), np.float32)
    (tmp_path / "m.pdmodel").write_bytes(b"of an older export")
    for path in (tmp_path, tmp_path / "m", graph):
        model = ferrule.Model(path)
        (answer,) = model.run({model.inputs[0].name: ones}).values()
        assert answer.numpy()[0, 0] == 64 * 2 + 1


@each_format
def test_a_senseless_operator_runs_or_is_refused_as_the_files_fault(tmp_path, suffix):
    draws, outcomes, device = random.Random(0), [], Device(memory_limit=1 << 26)
    for kind in operators() * 4:
        p = random_program(draws, kind)
        feeds = {name: np.ones(p.types[name][1], p.types[name][0]) for name in p.inputs}
        feeds |= {f"{name}@lod": draws.choice([None, np.int64([0, 1, 2])]) for name in p.inputs}
        try:
            outcomes.append(len(Session(p.save(tmp_path / "m", suffix), device).run(feeds)))
        except Error as error:
            assert error.status != "FRL_INTERNAL", error
    assert len(outcomes) > 100


@pytest.mark.parametrize("name", SHARED_INPUTS)
def test_a_published_model_runs_fused_as_it_does_node_by_node(name, engine):
    session, plain = engine.session(shared_model(name)), Session(shared_model(name), reference=True)
    for feeds in SHARED_INPUTS[name]():
        for answer, wanted in zip(session.run(feeds), plain.run(feeds), strict=True):
            assert_close(answer, wanted, max(1e-4, engine.tolerance))


def test_the_published_classifier_tells_which_way_up_text_is(tmp_path):
    page = zoo.printed_page(192, 48)
    (tmp_path / "labels.txt").write_text("upright\nturned\n")
    for label, angle in [("upright", 0), ("turned", 180)]:
        page.rotate(angle).save(tmp_path / "page.png")
        options = "--preprocess signed --input-size 192x48 --top 1 --labels labels.txt -i page.png"
        words = [PROGRAM, "run", shared_model("ppocr_cls"), *options.split()]
        assert label in subprocess.check_output(words, cwd=tmp_path, text=True)
