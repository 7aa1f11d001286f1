"""The operators that ONNX Runtime's optimizers write, against ONNX Runtime."""

import numpy as np
import pytest
from capi import Device, Error, Session
from graphs import Builder, assert_close, assert_matches_onnxruntime, run_onnxruntime
from one_node import ints, noise, spoil
from onnx import helper

MS = "com.microsoft"


class Contrib(Builder):
    def model(self, *outputs):
        model = super().model(*outputs)
        model.opset_import.append(helper.make_opsetid(MS, 1))
        return model


def cpu_steps(g, *outputs):
    """Checks the answers on the device under test, and gives the CPU's steps."""
    assert_matches_onnxruntime(g, *outputs)
    return Session(g.model(*outputs), Device("cpu")).steps(g.feeds)


def build(op, inputs, attributes, fed=None):
    """One node, whose first `fed` inputs are fed and the rest weights. `keep` picks outputs."""
    g, attributes = Contrib(17), dict(attributes)
    keep = attributes.pop("keep", [0])
    inputs = [g.input(x) if x is not None and i < (fed or 99) else x for i, x in enumerate(inputs)]
    domain = "" if op == "SimplifiedLayerNormalization" else MS
    getattr(g, op)(*inputs, outputs=max(keep) + 1, domain=domain, **attributes)
    names = [name if i in keep else "" for i, name in enumerate(g.nodes[-1].output)]
    g.nodes[-1].output[:] = names
    return g, [name for name in names if name]


def run(op, inputs, attributes, device=None, fed=None):
    g, outputs = build(op, inputs, attributes, fed)
    return Session(g.model(*outputs), device).run(g.feeds)


def int32(values):
    return np.array(values, np.int32)


def flags(*shape):
    mask = int32(noise(*shape) > 0)
    mask[..., 0] = 1
    return mask


X, Y, Z = noise(2, 3, 8), noise(3, 2, 8).reshape(2, 3, 8), noise(48).reshape(2, 3, 8)
GAMMA, BETA, BIAS = noise(3, 8)
QKV = [X, noise(8, 24) / 3, noise(24)]
KEY, VALUE = noise(2, 5, 8), noise(2, 5, 12)
PAST = noise(2, 2, 2, 4, 4)
IDS = int32([[1, 4, 2], [0, 3, 3]])
TABLES = [noise(5, 8), noise(4, 8)]
CONV = [noise(1, 4, 5, 5), noise(6, 2, 3, 3), noise(6)]
POSITIONS = ints(3, 0, 1, 5, 2, 4).reshape(2, 3)
CACHES = list(noise(2, 6, 2))
TWO = {"num_heads": 2}
CAUSAL = TWO | {"unidirectional": 1}
GROUPS = {"num_heads": 4, "kv_num_heads": 2, "keep": [0, 1, 2]}
GROUPED = [noise(2, 3, 64), *noise(2, 2, 3, 32)]
PROMPT = [None, None, int32([2, 2]), int32(3)]
CACHE = list(noise(2, 2, 2, 6, 16))
ANGLES = list(noise(2, 9, 8))

CASES = [
    ("Gelu", [X], {}),
    ("BiasGelu", [X, BIAS], {}),
    ("FastGelu", [X], {}),
    ("FastGelu", [X, BIAS], {}),
    ("QuickGelu", [X], {}),
    ("QuickGelu", [X], {"alpha": 0.5}),
    ("SimplifiedLayerNormalization", [X, GAMMA], {}),
    ("SimplifiedLayerNormalization", [X, Y[0]], {"axis": 1, "epsilon": 0.5}),
    ("SkipLayerNormalization", [X / 100, Y / 100, GAMMA], {}),
    ("SkipLayerNormalization", [X, Y[0], GAMMA, BETA], {"epsilon": 0.5}),
    ("SkipLayerNormalization", [X, Y, GAMMA, BETA, BIAS], {"keep": [0, 3]}),
    ("SkipSimplifiedLayerNormalization", [X / 100, Y / 100, GAMMA], {}),
    ("SkipSimplifiedLayerNormalization", [X, Y, GAMMA, BIAS], {"keep": [0, 3]}),
    ("EmbedLayerNormalization", [IDS, None, *TABLES, None, GAMMA, BETA], {"keep": [0, 1]}),
    (
        "EmbedLayerNormalization",
        [IDS, IDS % 2, *TABLES, noise(2, 8), GAMMA, BETA, flags(2, 3), IDS[1:]],
        {"keep": [0, 1, 2]},
    ),
    ("FusedMatMul", [X, noise(8, 5)], {"alpha": 0.3}),
    ("FusedMatMul", [X, noise(5, 3)], {"transA": 1, "transB": 1}),
    ("FusedMatMul", [BIAS, X], {"transA": 1, "transB": 1}),
    ("FusedMatMul", [noise(4, 2, 3, 5), noise(2, 3, 5, 6)], {"transBatchA": 1}),
    ("FusedMatMul", [noise(2, 3, 4, 5), noise(6, 2, 3, 5)], {"transBatchB": 1, "transB": 1}),
    ("FusedGemm", [X[0], noise(8, 8), BIAS], {"activation": "Relu", "alpha": 0.5, "beta": 2.0}),
    (
        "FusedGemm",
        [X[0], noise(5, 3)],
        {"activation": "LeakyRelu", "activation_alpha": 0.3, "transA": 1, "transB": 1},
    ),
    ("FusedConv", CONV, {"group": 2, "activation": "Clip", "activation_params": [-1.0, 2.0]}),
    (
        "FusedConv",
        [*CONV, noise(1, 6, 5, 5)],
        {"group": 2, "pads": [1] * 4, "activation": "HardSigmoid", "activation_params": [0.1, 0.4]},
    ),
    ("Attention", QKV, TWO),
    ("Attention", QKV, CAUSAL | {"scale": 0.2, "keep": [0, 1]}),
    ("Attention", [*QKV, int32([2, 3])], TWO),
    ("Attention", [*QKV, int32([2, 3, 0, 1])], TWO),
    ("Attention", [*QKV, flags(2, 3)], TWO | {"mask_filter_value": -2.0}),
    ("Attention", [*QKV, int32([[1], [1]])], TWO),
    ("Attention", [*QKV, flags(2, 3, 3)], CAUSAL),
    ("Attention", [*QKV, None, None, noise(1, 2, 3, 3)], TWO),
    ("Attention", [*QKV, flags(2, 7), PAST], CAUSAL | {"keep": [0, 1]}),
    ("Attention", [X, noise(8, 14), noise(14)], TWO | {"qkv_hidden_sizes": [4, 4, 6]}),
    ("MultiHeadAttention", [X, KEY, VALUE], TWO),
    (
        "MultiHeadAttention",
        [X, Y, Z, None, flags(2, 7), noise(2, 1, 3, 7), *PAST],
        CAUSAL | {"keep": [0, 1, 2]},
    ),
    ("MultiHeadAttention", [X[:, :1], KEY, VALUE], CAUSAL),
    ("MultiHeadAttention", [X, KEY, VALUE, noise(28), flags(2, 5)], TWO | {"scale": 0.3}),
    ("MultiHeadAttention", [X, KEY, VALUE, None, int32([4, 2]), noise(2, 2, 3, 5)], TWO),
    ("MultiHeadAttention", [X, KEY, VALUE, None, int32([4, 2, 0, 3, 6, 0, 5, 10])], TWO),
    ("MultiHeadAttention", [X, *PAST, noise(24)], TWO),
    ("MultiHeadAttention", [X, Y, Z, noise(24), None, None, *PAST], CAUSAL | {"keep": [0, 1, 2]}),
    ("GroupQueryAttention", GROUPED + PROMPT, GROUPS),
    ("GroupQueryAttention", GROUPED + PROMPT, GROUPS | {"local_window_size": 2, "softcap": 1.5}),
    (
        "GroupQueryAttention",
        [noise(2, 3, 128), None, None, *PROMPT, *ANGLES],
        GROUPS | {"do_rotary": 1, "scale": 0.1},
    ),
    (
        "GroupQueryAttention",
        [*(x[:, :1] for x in GROUPED), *CACHE, int32([4, 2]), int32(5), *ANGLES],
        GROUPS | {"do_rotary": 1, "rotary_interleaved": 1},
    ),
    (
        "GroupQueryAttention",
        [noise(2, 3, 256), None, None, *PROMPT, *ANGLES],
        GROUPS | {"do_rotary": 1},
    ),
    ("GroupQueryAttention", [*(x[:1] for x in GROUPED + CACHE), int32([8]), int32([9])], GROUPS),
    ("RotaryEmbedding", [X, POSITIONS, *CACHES], {}),
    ("RotaryEmbedding", [X, ints(2), *CACHES], {"interleaved": 1}),
    ("RotaryEmbedding", [noise(2, 5, 3, 4), ints(1), *CACHES], {}),
    ("RotaryEmbedding", [noise(2, 3, 12), POSITIONS, *CACHES], TWO | {"rotary_embedding_dim": 4}),
]
each_case = pytest.mark.parametrize(("op", "inputs", "attributes"), CASES)


@each_case
@pytest.mark.parametrize("fed", [1, None], ids=["weights", "fed"])
def test_it_agrees_with_onnxruntime(op, inputs, attributes, fed):
    g, outputs = build(op, inputs, attributes, fed)
    assert_matches_onnxruntime(g, *outputs)


@each_case
@pytest.mark.parametrize("fed", [1, None], ids=["weights", "fed"])
def test_float16_agrees_with_float32(op, inputs, attributes, fed):
    def cast(*dtypes):
        for x in inputs:
            for dtype in dtypes:
                x = x.astype(dtype) if x is not None and x.dtype.kind == "f" else x
            yield x

    expected = run(op, cast(np.float16, np.float32), attributes)
    for mine, wanted in zip(run(op, cast(np.float16), attributes, fed=fed), expected, strict=True):
        # A few roundings of 2**-11 each.
        assert_close(mine, wanted.astype(np.float16) if wanted.dtype.kind == "f" else wanted, 4e-3)


@each_case
def test_spoiled_inputs_run_or_are_refused(op, inputs, attributes):
    g, outputs = build(op, inputs, attributes)
    session = Session(g.model(*outputs), Device(threads=1, memory_limit=1 << 26))
    for name, x in g.feeds.items():
        for spoiled in spoil(x if x.dtype.kind == "f" else x.astype(np.int64)):
            try:
                session.run(g.feeds | {name: spoiled.astype(x.dtype)})
            except Error as error:
                assert error.status != "FRL_INTERNAL", error


@pytest.mark.parametrize("shape", [(0, 3, 8), (2, 0, 8)])
def test_empty_attention_keeps_its_width(shape):
    x = noise(*shape)
    assert (
        run("Attention", [x, *QKV[1:], flags(2, 3)[: shape[0], : shape[1]]], CAUSAL)[0].shape
        == shape
    )
    assert run("MultiHeadAttention", [x, x, x, noise(24)], TWO)[0].shape == shape


def test_packed_inputs_mean_the_same_as_separate_ones():
    packed = np.stack([x.reshape(2, 3, 2, 4) for x in (X, Y, Z)], axis=3)
    (expected,) = run("MultiHeadAttention", [X, Y, Z], TWO)
    assert_close(run("MultiHeadAttention", [packed], TWO)[0], expected)
    assert_close(run("MultiHeadAttention", [X, packed[:, :, :, 1:]], TWO)[0], expected)


def test_a_wholly_masked_float16_row_is_finite():
    inputs = [*(x.astype(np.float16) for x in QKV), int32([0, 3])]
    assert np.isfinite(run("Attention", inputs, TWO | {"mask_filter_value": -3e38})[0]).all()


def attention(g, x, mask):
    return g.Attention(x, *QKV[1:], mask, domain=MS, **TWO)


def multi_head_attention(g, x, mask):
    parts = [g.MatMul(x, weights) for weights in np.split(QKV[1], 3, axis=1)]
    return g.MultiHeadAttention(*parts, QKV[2], mask, domain=MS, **TWO)


@pytest.mark.parametrize("attend", [attention, multi_head_attention])
def test_a_transformer_layer_fuses_again(attend):
    g = Contrib(17)
    x = g.input(X)
    mixed = g.MatMul(attend(g, x, g.input(flags(2, 3))), noise(8, 8))
    x = g.SkipLayerNormalization(mixed, x, GAMMA, BETA, BIAS, domain=MS)
    wide = g.BiasGelu(g.MatMul(x, noise(8, 16)), noise(16), domain=MS)
    x = g.SkipLayerNormalization(g.MatMul(wide, noise(16, 8)), x, GAMMA, BETA, BIAS, domain=MS)
    steps = cpu_steps(g, x)
    assert [step["op"].removeprefix("Fused") for step in steps] == (
        ["Dense", "ScoreMask", "Attention", "Dense", "LayerNorm", "Dense", "Dense", "LayerNorm"]
    )


def test_attention_around_a_fused_matmul_fuses_again():
    g = Contrib(17)
    query, key, value = (g.MatMul(g.input(x), noise(8, 4)) for x in (X, Y, Z))
    scores = g.FusedMatMul(query, key, alpha=0.5, transB=1, domain=MS)
    steps = cpu_steps(g, g.MatMul(g.Softmax(scores), value))
    assert [step["op"] for step in steps][3:] == ["FusedAttention"]


def test_nodes_in_subgraphs_are_expanded():
    g, branch = Contrib(17), Contrib(17, "branch")
    x = g.input(X)
    body = branch.graph(branch.BiasGelu(x, BIAS, domain=MS))
    model = g.model(g.If(g.input(True), then_branch=body, else_branch=body))
    assert_close(Session(model).run(g.feeds)[0], run_onnxruntime(model, g.feeds)[0])


@pytest.mark.parametrize(
    ("message", "op", "inputs", "attributes"),
    [
        ("do_rotary is not supported", "Attention", QKV, TWO | {"do_rotary": 1}),
        ("share_buffer is not", "Attention", QKV, TWO | {"past_present_share_buffer": 1}),
        ("num_heads is 0", "Attention", QKV, {"num_heads": 0}),
        ("does not hold", "Attention", QKV, {"num_heads": 3}),
        ("qkv_hidden_sizes", "Attention", QKV, TWO | {"qkv_hidden_sizes": [8, 16]}),
        ("the mask .* does not fit", "Attention", [*QKV, flags(2, 4)], TWO),
        ("rank 4 is not supported", "Attention", [*QKV, flags(2, 1, 3, 3)], TWO),
        ("output 3.* not supported", "MultiHeadAttention", [X, Y, Z], TWO | {"keep": [0, 3]}),
        ("unequal numbers", "MultiHeadAttention", [X, KEY, VALUE], CAUSAL),
        ("the bias must be", "MultiHeadAttention", [X, Y, Z, BIAS], TWO),
        ("output 1.* not supported", "SkipLayerNormalization", [X, Y, GAMMA], {"keep": [0, 1]}),
        ("smooth_softmax", "GroupQueryAttention", GROUPED + PROMPT, GROUPS | {"smooth_softmax": 1}),
        (
            "does not fit",
            "GroupQueryAttention",
            [*GROUPED, *CACHE, int32([9, 9]), int32(10)],
            GROUPS,
        ),
        ("needs word_embedding", "EmbedLayerNormalization", [IDS], {}),
        ('"Sin" is not supported', "FusedConv", CONV, {"activation": "Sin"}),
        ("needs 2 activation_params", "FusedConv", CONV, {"activation": "Clip"}),
        ("out of range", "RotaryEmbedding", [X, ints(4), *CACHES], {}),
        ("ScoreMask", "ScoreMask", [X, X, X], {}),
    ],
)
def test_it_is_refused_by_name(message, op, inputs, attributes):
    with pytest.raises(Error, match=message):
        run(op, inputs, attributes)


def test_grouped_heads_turn_as_far_as_their_caches_reach_and_fuse():
    inputs = [noise(2, 3, 256), None, None, *PROMPT, *ANGLES]
    g, outputs = build("GroupQueryAttention", inputs, GROUPS | {"do_rotary": 1}, fed=1)
    steps = cpu_steps(g, *outputs)
    assert ("Attention", "attention") in [(step["op"], step["kernel"]) for step in steps]
