"""Paddle's sequences, control flow, detection heads and quantized layers, against NumPy."""

import json
import subprocess

import ferrule
import numpy as np
import pytest
import sequence_cases  # noqa: F401
import tensor_cases  # noqa: F401
from capi import PROGRAM, Error, Session
from graphs import assert_close
from paddle_cases import CASES, Case, Weight, normal, rows
from paddle_files import Program, dense_layer, sequence_model

WORDS = np.int64([[1], [2], [1], [5], [3], [3], [2]])
FILES = [(name, suffix) for name, each in CASES.items() for suffix in each.formats]


def failure(path, feeds=None):
    with pytest.raises(Error) as caught:
        Session(path).run(feeds)
    assert caught.value.status != "FRL_INTERNAL"
    return str(caught.value)


@pytest.mark.parametrize("reference", [False, True])
@pytest.mark.parametrize(("name", "suffix"), FILES)
def test_an_operator_gives_numpys_answer(name, suffix, reference, tmp_path):
    case = CASES[name]
    session = Session(case.program.save(tmp_path / "m", suffix), reference=reference)
    answers = dict(zip(session.output_names, session.run(case.feeds), strict=True))
    assert answers.keys() == case.answers.keys()
    for key, wanted in case.answers.items():
        assert (key, answers[key].dtype, answers[key].shape) == (key, wanted.dtype, wanted.shape)
        assert_close(answers[key], wanted, 1e-5)


@pytest.mark.parametrize("name", ["quantized_with_linear_pairs", "quantized_and_frozen"])
def test_quantized_layers_run_on_the_8_bit_kernels(name, tmp_path):
    steps = Session(CASES[name].program.save(tmp_path / "m")).steps(CASES[name].feeds)
    assert sum("int8" in step["kernel"] for step in steps) == len(CASES[name].answers)


def test_offsets_are_optional_inputs_and_outputs_after_the_files_own(tmp_path):
    model = ferrule.Model(sequence_model().save(tmp_path / "m"))
    assert [(port.name, port.optional) for port in model.inputs] == [
        ("words", False),
        ("words@lod", True),
    ]
    assert [port.name for port in model.outputs] == ["value_2", "value_3", "value_3@lod"]
    for given, offsets in [({}, [0, 7]), ({"words@lod": np.int64([0, 3, 3, 7])}, [0, 3, 3, 7])]:
        sums, shares, ends = (y.numpy() for y in model.run({"words": WORDS} | given).values())
        assert sums[:, 0].tolist() == [part.sum() for part in np.split(WORDS, offsets[1:-1])]
        assert_close(shares, np.float32(WORDS / np.repeat(sums, np.diff(offsets), 0)), 1e-6)
        assert ends.tolist() == offsets


def test_a_model_that_needs_no_offsets_has_none(tmp_path):
    model = ferrule.Model(dense_layer().save(tmp_path / "m"))
    assert len(model.inputs) == len(model.outputs) == 1


def test_the_command_runs_with_offsets_or_without(tmp_path):
    path = sequence_model().save(tmp_path / "m")
    np.save(tmp_path / "words.npy", WORDS), np.save(tmp_path / "ends.npy", np.int64([0, 3, 7]))
    for more, sums in [([], [17]), (["-i", "words@lod=ends.npy"], [4, 13])]:
        words = [PROGRAM, "run", path, "-i", "words=words.npy", *more, "-o", "out"]
        subprocess.run(words, cwd=tmp_path, check=True)
        assert np.load(tmp_path / "out/value_2.npy")[:, 0].tolist() == sums


@pytest.mark.parametrize(
    ("offsets", "words"),
    [
        ([1, 7], "must start at 0, not at 1"),
        ([0, 5, 2, 7], "must not fall, but 2 follows 5"),
        ([0, 3, 6], "must end at the number of rows, 7, not at 6"),
        ([0, 2**62], "must end at the number of rows"),
        ([], "starts with 0"),
    ],
)
def test_bad_offsets_are_refused_by_name(offsets, words, tmp_path):
    message = failure(sequence_model().save(tmp_path / "m"), [WORDS, np.int64(offsets)])
    assert words in message and "words@lod" in message


@pytest.mark.parametrize("lengths", [(), (0,), (0, 0), (2, 0, 1)])
def test_empty_sequences_pass_through_a_tagger(lengths, tmp_path):
    c = Case()
    slots = {"Input": rows(6), "Weight": Weight(normal(2, 6))}
    slots = {"Emission": c.step("gru", slots, [-1, 2], "float32", "Hidden")}
    slots["Transition"] = Weight(normal(4, 2))
    c.program.outputs.append(c.step("crf_decoding", slots, [-1, 1], "int64", "ViterbiPath"))
    session, x = Session(c.program.save(tmp_path / "m")), normal(sum(lengths), 6)
    offsets = np.cumsum([0, *lengths])
    path, ends = session.run([x, offsets])
    assert path.shape == (len(x), 1) and ends.tolist() == offsets.tolist()
    assert path.tolist() == session.run([x, np.unique(offsets)])[0].tolist()


X, IMAGE = rows(6), normal(1, 2, 4, 4)
GRU = {"Input": X, "Weight": Weight(normal(2, 6))}
SLICE = {"axes": [0], "steps": [1], "decrease_axes": [0], "values": [1.0]}
BAD = [
    ("sequence_pool", {"X": X}, {"pooltype": "MEDIAN"}, 'pooltype is "MEDIAN"'),
    ("sequence_pad", {"X": X, "PadValue": normal(1)}, {"padded_length": 4}, "5 does not fit"),
    ("sequence_unpad", {"X": IMAGE, "Length": np.int64([3])}, {}, "out of range"),
    ("sequence_unpad", {"X": IMAGE, "Length": np.int64([-1])}, {}, "must not fall"),
    ("sequence_conv", {"X": X, "Filter": normal(6, 2)}, {"contextLength": 7}, "context of 7"),
    ("sequence_expand", {"X": normal(3, 2), "Y": X}, {}, "sequence_expand"),
    ("lod_reset", {"X": X}, {"target_lod": [0, 4]}, "must end at the number of rows"),
    ("gru", GRU | {"Weight": normal(2, 5)}, {}, "must be [D,3D]"),
    ("gru", GRU, {"activation": "gelu"}, 'activation is "gelu"'),
    ("rnn", {"Input": IMAGE, "PreState": IMAGE, "WeightList": [IMAGE]}, {}, "1 weights for 1"),
    ("crf_decoding", {"Emission": X, "Transition": normal(6, 6)}, {}, "steps between tags"),
    ("prior_box", {"Input": IMAGE, "Image": IMAGE}, {}, "0 min_sizes"),
    ("multiclass_nms", {"BBoxes": normal(1, 3, 4), "Scores": normal(1, 2, 4)}, {}, "does not suit"),
    (
        "multiclass_nms3",
        {"BBoxes": normal(3, 2, 4), "Scores": normal(3, 2), "RoisNum": np.int32([4, -1])},
        {},
        "do not add up",
    ),
    ("set_value", {"Input": IMAGE}, SLICE | {"starts": [1], "ends": [2]}, "out of range"),
    ("einsum", {"Operands": [IMAGE]}, {"equation": "a' b=@0 $9"}, "einsum"),
    ("quantize_linear", {"X": IMAGE, "Scale": normal(1)}, {"bit_length": 64}, "64 bits"),
]
RESULTS = {"gru": "Hidden", "crf_decoding": "ViterbiPath", "prior_box": "Boxes"}


@pytest.mark.parametrize(("kind", "slots", "attributes", "words"), BAD, ids=[b[0] for b in BAD])
def test_a_bad_argument_is_named(kind, slots, attributes, words, tmp_path):
    c, result = Case(), "Y" if "linear" in kind else RESULTS.get(kind, "Out")
    c.program.outputs.append(c.step(kind, slots, [-1], "float32", result, **attributes))
    assert words in failure(c.program.save(tmp_path / "m"), c.feeds)


def test_a_second_level_of_offsets_is_refused(tmp_path):
    p = sequence_model()
    p.outputs.append(p.add("sequence_pool", {"X": p.outputs[0]}, [-1, 1]))
    assert "Only one level" in failure(p.save(tmp_path / "m"))


def endless(depth=1, **attributes):
    p = Program()
    p.outputs.append(x := p.add("assign", {"X": p.input("x", [1], "bool")}, [1], "bool"))

    def nest(level):
        with p.block("while", {"Condition": x}, **attributes):
            nest(level - 1) if level > 1 else p.assign("assign", {"X": x}, {"Out": x})

    nest(depth)
    return p


def test_a_loop_may_take_no_turn_and_an_endless_one_meets_its_deadline(tmp_path):
    session = Session(endless().save(tmp_path / "m"))
    assert session.run([np.array([False])])[0].tolist() == [False]
    with pytest.raises(Error, match="deadline"):
        session.run([np.array([True])], timeout_seconds=0.01)


@pytest.mark.parametrize(
    ("program", "words"),
    [
        (endless(sub_block=0), "lacks block 0, or uses it twice"),
        (endless(sub_block=9), "lacks block 9"),
        (endless(33), "nest over 32 deep"),
    ],
    ids=["itself", "missing", "deep"],
)
def test_blocks_that_form_no_shallow_tree_are_refused(program, words, tmp_path):
    assert words in failure(program.save(tmp_path / "m"))


def test_an_array_is_fetched_as_a_sequence_and_takes_no_gap(tmp_path):
    c, item = Case(), normal(1)
    array, slots = c.program.variable([1], is_array=True), {"X": c.take(item)}
    slots["I"] = c.take(np.int64([0]))
    c.program.outputs += c.program.assign("write_to_array", slots, {"Out": array})
    path = c.program.save(tmp_path / "m")
    assert Session(path).run(c.feeds) == [[item]]
    assert "would leave a gap" in failure(path, [item, np.int64([1])])


def counting_program(path, yielded=(21, 20), fetched=30):
    """In JSON: while n < limit, n doubles if it is under 5 and else grows by 1."""
    p = Program()
    p.outputs.append(p.input("n", [1]))
    p.input("limit", [1]), p.weight("five", np.float32([5]))
    whole = json.loads(p.save(path, "json").read_text())
    ops = whole["program"]["regions"][0]["blocks"][0]["ops"]
    number = ops[1]["O"][0]["TT"]

    def op(kind, inputs, result=None, *regions):
        results = [{"%": result, "TT": number}] if result else []
        made = {"#": kind, "I": [{"%": each} for each in inputs], "O": results}
        return made | {"regions": [{"blocks": [block]} for block in regions]}

    one = op("1.divide", [3, 3], 12)
    sides = [op("1.add", [-1, -1], 11)], [one, op("1.add", [-1, 12], 13)]
    sides = [{"ops": [*side, op("2.yield", [side[-1]["O"][0]["%"]])]} for side in sides]
    body = [op("1.less_than", [-1, 3], 10), op("1.if", [10], 20, *sides)]
    body += [op("1.less_than", [20, 2], 21), op("2.yield", yielded)]
    loop = op("1.while", [9, 1], 30, {"args": [{"#": -1, "TT": number}], "ops": body})
    ops[-1:] = [op("1.less_than", [1, 2], 9), loop, ops[-1] | {"I": [{"%": fetched}]}]
    path.with_suffix(".json").write_text(json.dumps(whole))
    return path


def test_a_json_parameter_that_does_not_persist_is_not_among_the_weights(tmp_path):
    whole = json.loads((path := dense_layer().save(tmp_path / "m", "json")).read_text())
    state = {"#": "p", "A": [0, 1, 1, "dropout_state"], "O": {"%": 99}, "OA": [0, 1, 0]}
    whole["program"]["regions"][0]["blocks"][0]["ops"].append(state)
    path.write_text(json.dumps(whole))
    assert Session(path).run([np.ones((1, 64), "f")])[0][0, 0] == 65


def test_json_loops_and_branches_run(tmp_path):
    session = Session(counting_program(tmp_path / "m"))
    ends = [session.run([np.float32([n]), np.float32([7])])[0][0] for n in (1, 1.5, 5.5, 9)]
    assert ends == [8, 7, 7.5, 9]


def test_a_json_block_keeps_its_values_and_yields_what_it_must(tmp_path):
    assert "must yield 2" in failure(counting_program(tmp_path / "m", yielded=[21]))
    assert "outside its block" in failure(counting_program(tmp_path / "m", fetched=20))
