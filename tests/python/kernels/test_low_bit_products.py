"""Products whose weights stay as codes or as 16-bit floats, and embeddings that share them."""

import ml_dtypes
import numpy as np
import pytest
from capi import ON_GPU, Device, Error, Session
from faults import check_each_allocation_may_fail
from graphs import Builder, assert_close, run_onnxruntime
from onnx import helper

pytestmark = pytest.mark.skipif(ON_GPU, reason="they are the CPU's kernels")
MICROSOFT = {"domain": "com.microsoft"}


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def packed(codes, bits):
    """Along the last axis, the earlier in the low bits."""
    per_byte = 8 // bits
    padding = [(0, 0)] * (codes.ndim - 1) + [(0, -codes.shape[-1] % per_byte)]
    groups = np.pad(codes, padding).reshape(*codes.shape[:-1], -1, per_byte)
    return (groups << np.arange(0, 8, bits)).sum(-1).astype(np.uint8)


class Codes:
    def __init__(self, depth, columns, bits=4, block=32, zeros=None, scales=np.float32):
        random, blocks = np.random.default_rng(depth), -(-depth // block)
        codes = random.integers(0, 1 << bits, (columns, blocks, block))
        codes[0] = (1 << bits) - 1  # The largest sums, where the inputs are all alike.
        scale = noise(columns, blocks).astype(scales).astype(np.float32)
        zero = random.integers(0, 1 << bits, (columns, blocks)) + (0.25 if zeros == "float" else 0)
        zero = zero if zeros else np.full_like(zero, 1 << bits - 1)
        given = {"float": zero.astype(np.float32), "packed": packed(zero.astype(int), bits)}
        self.inputs = [packed(codes, bits), scale, given.get(zeros)]
        self.attributes = {"K": depth, "N": columns, "bits": bits, "block_size": block} | MICROSOFT
        weights = (codes - zero[..., None]) * scale[..., None].astype(float)
        self.weights, self.block = weights.reshape(columns, -1)[:, :depth].T, block

    def product(self, g, x, bias=None, level=0):
        return g.MatMulNBits(x, *self.inputs, None, bias, accuracy_level=level, **self.attributes)

    def rounded(self, x):
        """The inputs as accuracy_level 4 has them."""
        blocks = np.pad(x, [(0, 0), (0, -x.shape[1] % self.block)]).reshape(len(x), -1, self.block)
        size = np.abs(blocks).max(-1, keepdims=True)
        codes = np.rint(blocks * (np.float32(127) / np.where(size > 0, size, np.float32(1))))
        return (codes * (size / 127.0)).reshape(len(x), -1)[:, : x.shape[1]]


def model_of(g, *outputs):
    model = g.model(*outputs)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return model


def kernels(session, feeds):
    return [step["kernel"] for step in session.steps(feeds)]


FORMS = [
    (4, 32, None, ml_dtypes.bfloat16),
    (4, 32, "packed", np.float16),
    (4, 16, "float", np.float32),
    (4, 128, None, np.float32),
    (2, 16, None, np.float32),
    (2, 64, "packed", np.float32),
    (8, 32, None, np.float32),
    (8, 256, "packed", np.float32),
]


@pytest.mark.parametrize("level", [0, 4])
@pytest.mark.parametrize(("bits", "block", "zeros", "scales"), FORMS)
def test_codes_give_the_product_of_the_weights_that_they_stand_for(
    engine, level, bits, block, zeros, scales
):
    g, codes = Builder(), Codes(410, 83, bits, block, zeros, scales)
    bias = noise(83)
    y = g.Add(codes.product(g, g.input(noise(1, 410)), bias, level), g.input(noise(1, 83)))
    session = engine.session(model_of(g, g.Relu(y)))
    for rows in (1, 2, 3, 4, 5, 13, 70):
        x, residual = noise(rows, 410, seed=rows), noise(rows, 83)
        x[-1, :200], x[-1, 256:] = 3, 0
        expected = (codes.rounded(x) if level else x) @ codes.weights + bias + residual
        assert_close(session.run([x, residual])[0], np.maximum(expected, 0).astype(np.float32))
        kernel = "codes_int8" if level else "codes" if rows == 1 else "gemm_codes"
        assert kernels(session, [x, residual]) == [kernel]


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("depth", [1, 7, 33, 100])
def test_a_depth_may_end_within_a_word_of_codes(bits, depth):
    g, codes, x = Builder(), Codes(depth, 257, bits), noise(5, depth)
    model = model_of(g, codes.product(g, g.input(x)))
    assert_close(
        Session(model, Device("cpu", 1)).run([x])[0], (x @ codes.weights).astype(np.float32)
    )


def test_8_bit_inputs_are_rounded_as_onnx_runtime_rounds_them():
    g, codes = Builder(), Codes(576, 64)
    model = model_of(g, codes.product(g, g.input(noise(9, 576)), level=4))
    assert_close(Session(model).run(g.feeds)[0], run_onnxruntime(model, g.feeds)[0], 1e-5)


@pytest.mark.parametrize("level", [0, 4])
@pytest.mark.parametrize("poison", [np.nan, np.inf])
def test_an_input_that_is_not_finite_spoils_its_own_row_alone(engine, level, poison):
    g, x = Builder(), noise(3, 64)
    x[1, 40] = poison
    (y,) = engine.session(model_of(g, Codes(64, 20).product(g, g.input(x), level=level))).run([x])
    assert np.isfinite(y).any(axis=1).tolist() == [True, False, True]


@pytest.mark.parametrize("rows", [1, 300])
def test_the_number_of_threads_changes_no_bit(rows):
    g = Builder()
    model = model_of(g, Codes(1024, 2100).product(g, g.input(noise(rows, 1024)), level=4))
    one, three = (Session(model, Device("cpu", threads)) for threads in (1, 3))
    assert three.steps(g.feeds)[0]["pieces"] > 1
    np.testing.assert_array_equal(one.run(g.feeds)[0], three.run(g.feeds)[0])


DEQUANTIZERS = {
    "one scale": (np.int8, (), {}),
    "by column": (np.uint8, (40,), {"axis": 1}),
    "by blocks": (ml_dtypes.int4, (4, 40), {"axis": 0, "block_size": 32}),
    "by blocks, unsigned": (ml_dtypes.uint4, (7, 40), {"axis": -2, "block_size": 16}),
    "by row": (np.int8, (100,), {"axis": 0}),
    "by odd blocks": (np.int8, (10, 40), {"axis": 0, "block_size": 10}),
}


@pytest.mark.parametrize("is_transposed", [False, True])
@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize("form", DEQUANTIZERS)
def test_dequantized_weights_stay_codes_where_their_scales_allow(form, has_zeros, is_transposed):
    dtype, shape, attributes = DEQUANTIZERS[form]
    g, random, limits = Builder(), np.random.default_rng(0), ml_dtypes.iinfo(dtype)
    codes, zeros = (
        random.integers(limits.min, limits.max + 1, size).astype(dtype)
        for size in ((100, 40), shape)
    )
    inputs = [codes, np.asarray(random.random(shape), np.float32), np.asarray(zeros)][
        : 2 + has_zeros
    ]
    if is_transposed:
        inputs = [each.T for each in inputs]
        attributes = attributes | {"axis": 1 - attributes.get("axis", 0) % 2}
    weights = g.DequantizeLinear(*inputs, **attributes)
    model = g.model(g.Gemm(g.input(noise(1, 100)), weights, transB=is_transposed))
    session = Session(model)
    for x in (noise(1, 100), noise(9, 100)):
        assert_close(session.run([x])[0], Session(model, reference=True).run([x])[0], 2e-6)
        assert ("codes" in kernels(session, [x])[0]) == (form not in ("by row", "by odd blocks"))


def held_bytes(model):
    device = Device("cpu", 1)
    session = Session(model, device)
    return session.device.memory.host_bytes


@pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])
def test_float32_weights_that_fit_16_bits_take_half_the_memory_and_change_no_bit(engine, half):
    exact = noise(430, 330).astype(half).astype(np.float32)
    spoilt = exact.copy()
    spoilt[-1, -1] = np.nextafter(exact[-1, -1], np.float32(9))
    models = []
    for weights in (exact, spoilt):
        g = Builder()
        models.append(g.model(g.Add(g.MatMul(g.input(noise(1, 430)), weights), noise(330))))
    narrow, wide = map(engine.session, models)
    for rows in (1, 5, 200):
        x = noise(rows, 430)
        np.testing.assert_array_equal(narrow.run([x])[0][:, :-1], wide.run([x])[0][:, :-1])
        assert_close(narrow.run([x])[0], x @ exact + noise(330))
    assert held_bytes(models[0]) < 0.6 * exact.nbytes < exact.nbytes < held_bytes(models[1])


def tied(form):
    """An embedding and a head, and the table that they share."""
    g, ids = Builder(), np.array([[0, 1099, -1, 17]])
    if form == "codes":
        codes = Codes(128, 1100, zeros="packed")
        codes.inputs = [g.weight(each) for each in codes.inputs]
        table = g.Reshape(codes.inputs[0], np.array([1100, 64]))
        rows = g.GatherBlockQuantized(
            table, g.input(ids), *codes.inputs[1:], block_size=32, **MICROSOFT
        )
        return model_of(g, rows, codes.product(g, rows)), codes.weights.T.astype(np.float32), 0.7
    table = noise(1100, 128).astype(np.float16 if form == "float16" else np.float32)
    stored = g.weight(table.T if form == "float16" else table)
    first, second = (g.Transpose(stored), stored)[:: 1 if form == "float16" else -1]
    rows = g.Gather(first, g.input(ids))
    return g.model(rows, g.MatMul(rows, second)), table, table.itemsize


@pytest.mark.parametrize("form", ["codes", "float16", "float32"])
def test_an_embedding_shares_the_weights_of_its_head(engine, form):
    (model, table, bytes_each), ids = tied(form), np.array([[0, 1099, -1, 17]])
    session = engine.session(model)
    rows, logits = session.run([ids])
    assert_close(rows, table[ids], 1e-7)
    assert_close(logits, (rows.astype(float) @ table.T).astype(table.dtype), 1e-3)
    assert held_bytes(model) < 1.4 * bytes_each * table.size
    if form == "codes":
        assert not session.run([np.array([[1100, -1101]])])[0].any()
    else:
        with pytest.raises(Error, match=r"Gather.*index 1100 is out of range"):
            session.run([np.array([[1100]])])


@pytest.mark.parametrize("form", ["codes", "float16"])
def test_each_allocation_may_fail(form):
    steps = check_each_allocation_may_fail(tied(form)[0], [np.array([[3, 4]])])
    assert steps[0]["kernel"] == "tied_rows"
