"""If, Loop, Scan and SequenceMap, beyond the node tests."""

import numpy as np
import pytest
from capi import Error, Session
from graphs import Builder, assert_close, run_onnxruntime
from one_node import noise
from onnx import helper, parser


def model(text, opset=21):
    return parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> main {text}')


def check(proto, **feeds):
    feeds = {name: x if isinstance(x, list) else np.asarray(x) for name, x in feeds.items()}
    results = zip(Session(proto).run(feeds), run_onnxruntime(proto, feeds), strict=True)
    for actual, expected in results:
        is_list = isinstance(expected, list)
        for pair in zip(actual, expected, strict=True) if is_list else [(actual, expected)]:
            assert_close(*pair)


@pytest.mark.parametrize("a, b", [(True, True), (True, False), (False, True)])
def test_nested_branches_read_outer_values_and_may_differ_in_shape(a, b):
    text = """(bool a, bool b, float[N] x) => (float[M] y) <float[1] w = {2}> {
        n = Neg(x)
        y = If(a) <
            then_branch = t () => (float[M] r) {
                r = If(b) <then_branch = tt () => (float[M] s) { s = Concat<axis = 0>(x, n, x) },
                           else_branch = te () => (float[M] s) { s = Mul(n, w) }>
            },
            else_branch = e () => (float[M] r) { r = Identity(w) }>
    }"""
    check(model(text), a=a, b=b, x=noise(3))


GROWING = """(int64 trips, bool go, int64 last, float[2] x) => (float[N] all, float[T, 2] each) {
    all, each = Loop(trips, go, x) <body = b (int64 i, bool c, float[K] so_far)
            => (bool more, float[L] longer, float[2] item) {
        more = Less(i, last)
        f = Cast<to = 1>(i)
        item = Mul(x, f)
        longer = Concat<axis = 0>(so_far, item)
    }>
}"""


@pytest.mark.parametrize(
    "trips, go, last", [(9, True, 99), (9, True, 3), (0, True, 9), (-1, True, 9), (5, False, 9)]
)
def test_a_loop_ends_by_its_count_or_its_condition(trips, go, last):
    check(model(GROWING), trips=trips, go=go, last=last, x=noise(2))


def test_a_loop_stacks_strings():
    text = """(int64 trips, string[2] x) => (string[2] last, string[T, 2] each) {
        last, each = Loop(trips, "", x) <body = b (int64 i, bool c, string[2] s)
                => (bool more, string[2] longer, string[2] item) {
            more = Identity(c)
            longer = StringConcat(s, x)
            item = StringConcat(x, longer)
        }>
    }"""
    check(model(text), trips=7, x=np.array(["ab", ""], object))


def test_items_of_unlike_shapes_are_not_stacked():
    text = GROWING.replace("float[2] item) {", "float[L] longer) {")
    with pytest.raises(Error, match=r"iteration 1 gave float32 \[6\], unlike"):
        Session(model(text)).run([np.array(3), np.array(True), np.array(9), noise(2)])


def scan(attributes="", opset=21, lengths=""):
    text = f"""(float[] start, float[] x, float[] y, float k)
            => (float[] end, float[] u, float[] v) {{
        end, u, v = Scan({lengths} start, x, y) <num_scan_inputs = 2, {attributes}
            body = b (float[2, 3] s, float[2, 3] p, float[2, 3] q)
                => (float[2, 3] next, float[2, 3] sum, float[2, 3] same) {{
            scaled = Mul(s, k)
            next = Add(scaled, p)
            sum = Sub(next, q)
            same = Identity(q)
        }}>
    }}"""
    return model(text, opset)


def scan_feeds(x, y, start=(2, 3)):
    return {"start": noise(*start), "x": noise(*x), "y": noise(*y) + 1, "k": noise()}


@pytest.mark.parametrize(
    "attributes, x, y",
    [
        ("scan_input_directions = [1, 0], scan_output_directions = [0, 1],", (5, 2, 3), (5, 2, 3)),
        ("scan_input_axes = [1, -1], scan_input_directions = [0, 1],", (2, 5, 3), (2, 3, 5)),
        ("scan_output_axes = [-1, 1], scan_output_directions = [1, 1],", (5, 2, 3), (5, 2, 3)),
    ],
)
def test_scan_goes_along_any_axis_in_either_direction(attributes, x, y):
    check(scan(attributes), **scan_feeds(x, y))


def test_scan_over_nothing_keeps_its_state():
    feeds = scan_feeds((0, 2, 3), (0, 2, 3))
    end, u, v = Session(scan("scan_output_axes = [0, 2],")).run(feeds)
    assert_close(end, feeds["start"], 0)
    assert (u.shape, v.shape) == ((0, 2, 3), (2, 3, 0))


def test_scan_has_a_batch_in_opset_8():
    feeds = scan_feeds((4, 5, 2, 3), (4, 5, 2, 3), (4, 2, 3))
    check(scan("directions = [0, 1],", 8, '"",'), **feeds)
    with pytest.raises(Error, match="sequence_lens") as failure:
        Session(scan("", 8, "k,"))
    assert failure.value.status == "FRL_UNSUPPORTED"


def test_scan_takes_strings():
    body, g = Builder(prefix="body_"), Builder()
    words = np.array([["a", "bc", ""], ["d", "e", "fgh"]], object)
    item = body.input(words[:, 0])
    graph = body.graph(body.StringConcat(item, item))
    ways = {"scan_input_axes": [1], "scan_output_axes": [1], "scan_output_directions": [1]}
    y = g.Scan(g.input(words), body=graph, num_scan_inputs=1, **ways)
    assert_close(Session(g.model(y)).run(g.feeds)[0], (words * 2)[:, ::-1])


@pytest.mark.parametrize(
    "message, attributes",
    [
        ("must have the size 5", "scan_input_axes = [0, 1],"),
        ("scan input 1: .*axis", "scan_input_axes = [0, 3],"),
        ("scan output 0: .*axis", "scan_output_axes = [-4, 0],"),
        ("must have 2 entries", "scan_output_axes = [0],"),
        ("only 0 and 1", "scan_input_directions = [0, 2],"),
    ],
)
def test_bad_scans_are_refused(message, attributes):
    with pytest.raises(Error, match=message):
        Session(scan(attributes)).run(scan_feeds((5, 2, 3), (5, 2, 3)))


@pytest.mark.parametrize("count", [0, 4, -1])
def test_scan_checks_its_number_of_scanned_inputs(count):
    proto = scan()
    proto.graph.node[0].attribute[0].CopyFrom(helper.make_attribute("num_scan_inputs", count))
    with pytest.raises(Error, match="from 1 to 3"):
        Session(proto)


MAP = """(seq(float[N]) a, seq(float[N]) b, float k, seq(float[N]) whole)
        => (seq(float[N]) sums, seq(int64) counts) {
    sums, counts = SequenceMap(a, k, b) <body = f (float[N] p, float s, float[N] q)
            => (float[N] sum, int64 count) {
        sum = Sum(p, s, q)
        count = SequenceLength(whole)
    }>
}"""


def test_sequence_map_splits_its_sequences_but_not_those_it_captures():
    items = [noise(2), noise(0), noise(5)]
    check(model(MAP), a=items, b=items, k=noise(), whole=items[:2])


def test_sequence_map_takes_empty_sequences_and_refuses_unequal_ones():
    session = Session(model(MAP))
    assert session.run([[], [], noise(), []]) == [[], []]
    with pytest.raises(Error, match="input 2 has 1 items, but input 0 has 0"):
        session.run([[], [noise(1)], noise(), []])
