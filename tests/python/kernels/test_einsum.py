"""Einsum and Gemm run as products, whatever their operands; and products of the wide types."""

import numpy as np
import pytest
from capi import ON_GPU, Session
from graphs import Builder, assert_close, assert_matches_onnxruntime

pytestmark = pytest.mark.skipif(ON_GPU, reason="names the CPU's kernels")


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


def work_of(session, feeds):
    return [step for step in session.steps(feeds) if step["op"] != "Copy"]


def random_equation(random):
    """With diagonals, ellipses anywhere, and axes of size 1 that broadcast."""
    sizes = dict(zip("abcDE", random.integers(2, 5, 5).tolist(), strict=True))
    terms, shapes = [], []
    for _ in range(random.integers(1, 5)):
        own = {letter: 1 if random.random() < 0.15 else size for letter, size in sizes.items()}
        letters = list(random.choice(list(sizes), random.integers(5)))
        shape = [own[letter] for letter in letters]
        if random.random() < 0.3:
            at = random.integers(len(letters) + 1)
            letters.insert(at, "...")
            shape[at:at] = [[], [3], [2, 1], [2, 3]][random.integers(4)]
        terms.append("".join(letters))
        shapes.append(shape)
    used = [word for word in [*sizes, "..."] if word in "".join(terms)]
    kept = [word for word in random.permutation(used) if word == "..." or random.random() < 0.5]
    return ",".join(terms) + ("" if random.random() < 0.2 else "->" + "".join(kept)), shapes


@pytest.mark.parametrize("seed", range(8))
def test_any_equation_agrees_with_numpy(seed):
    random = np.random.default_rng(seed)
    for _ in range(40):
        equation, shapes = random_equation(random)
        g, arrays = Builder(), [np.float32(random.integers(-3, 4, shape)) for shape in shapes]
        operands = [x if random.random() < 0.3 else g.input(x) for x in arrays]
        (result,) = Session(g.model(g.Einsum(*operands, equation=equation))).run(g.feeds)
        np.testing.assert_array_equal(result, np.einsum(equation, *arrays), equation, strict=True)


def test_an_ellipsis_that_the_output_lacks_is_summed():
    g, a, b = Builder(), normal(4, 2, 3, 5), normal(3, 5, 6)
    model = g.model(g.Einsum(g.input(a), g.input(b), equation="i...j,...jk->ki"))
    assert_close(Session(model).run(g.feeds)[0], np.einsum("ixyj,yjk->ki", a, b))


@pytest.mark.parametrize(
    ("equation", "shape", "weights"),
    [
        ("abc,cde->abde", (2, 9, 40), (40, 3, 16)),
        ("abcd,cde->abe", (2, 9, 3, 16), (3, 16, 40)),
        ("...i,oi->...o", (2, 9, 40), (33, 40)),
        ("oc,bchw->bohw", (2, 12, 5, 6), (20, 12)),
    ],
)
def test_constant_operands_are_packed_like_a_dense_layers(equation, shape, weights):
    g = Builder()
    operands = [g.input(normal(*shape)), normal(*weights)][:: -1 if equation[0] == "o" else 1]
    session = assert_matches_onnxruntime(g, g.Einsum(*operands, equation=equation))
    assert [step["kernel"] for step in work_of(session, g.feeds)] == ["gemm"]


@pytest.mark.parametrize("value_rows", [30, 1])
def test_attention_spelled_with_einsum_is_fused_unless_it_broadcasts(value_rows):
    g = Builder()
    q, k, v = (g.input(normal(2, rows, 3, 16)) for rows in (20, 30, value_rows))
    scores = g.Mul(g.Einsum(q, k, equation="bqhd,bkhd->bhqk"), 0.25)
    weights = g.Softmax(g.Add(scores, normal(20, 30)), axis=-1)
    session = assert_matches_onnxruntime(g, g.Einsum(weights, v, equation="bhqk,bkhd->bqhd"))
    ops = [step["op"] for step in work_of(session, g.feeds)]
    assert (ops == ["FusedAttention"]) == (value_rows > 1)


@pytest.mark.parametrize("flips", range(4))
@pytest.mark.parametrize(
    ("alpha", "beta", "addend"),
    [(1.0, 1.0, (33,)), (0.5, 1.0, None), (1.0, 0.0, (20, 33)), (-2.0, 0.25, (20, 1))],
)
def test_gemm_of_run_time_operands_is_a_tuned_product(flips, alpha, beta, addend):
    g, a, b = Builder(), normal(20, 50), normal(50, 33)
    y = g.Gemm(
        g.input(a.T.copy() if flips & 1 else a),
        g.input(b.T.copy() if flips & 2 else b),
        addend and g.input(normal(*addend)),
        alpha=alpha,
        beta=beta,
        transA=flips & 1,
        transB=flips >> 1,
    )
    first = work_of(assert_matches_onnxruntime(g, y), g.feeds)[0]
    assert first["op"] == "MatMul" and first["kernel"] != "portable"


def test_gemm_of_integers_takes_real_factors():
    g, a = Builder(), np.arange(900, dtype=np.int32).reshape(30, 30) % 7 * 2
    model = g.model(g.Gemm(g.input(a), g.input(a), g.input(a), alpha=0.25, beta=1.5))
    assert_close(Session(model).run(g.feeds)[0], a @ a // 4 + a * 3 // 2)


@pytest.mark.parametrize("dtype", ["f8", "i4", "u4", "i8", "u8"])
@pytest.mark.parametrize(
    ("a", "b"),
    [((151, 300), (300, 37)), ((2, 1, 7, 9), (3, 9, 16)), ((70,), (70, 5)), ((9, 70), (70,))],
)
def test_wide_products_are_exact_and_wrap(engine, dtype, a, b):
    random, g = np.random.default_rng(a), Builder()
    high = 1000 if dtype == "f8" else 2**62
    left, right = (random.integers(-high, high, shape).astype(dtype) for shape in (a, b))
    model = g.model(
        g.MatMul(g.input(left), g.Transpose(g.input(right.T.copy()))),
        g.MatMul(g.Transpose(g.input(left.T.copy())), right),
    )
    for threads in (1, 3):
        session = engine.session(model, threads)
        for result in session.run(g.feeds):
            np.testing.assert_array_equal(result, left @ right, strict=True)
    assert [step["kernel"] for step in work_of(session, g.feeds)] == ["gemm_wide"] * 2
