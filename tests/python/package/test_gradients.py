"""Eager operations: their values against NumPy, their gradients against finite differences."""

import math
from concurrent.futures import ThreadPoolExecutor

import ferrule
import numpy as np
import pytest


def leaf(values):
    return ferrule.tensor(values, stop_gradient=False)


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def updated(a, b):
    result = a * 1
    result *= b
    result += result
    result[..., 0] = b[..., -1] * 2
    return result


def cases(random):
    """Name -> input shapes, the function, and its NumPy form if that is spelled otherwise."""
    shape = tuple(int(size) for size in random.integers(2, 5, 3))
    other = tuple(size if random.random() < 0.6 else 1 for size in shape[random.integers(4) :])
    axis, keep = int(random.integers(-3, 3)), bool(random.integers(2))
    axes = [None, axis, (0, -1), ()][random.integers(4)]
    order = [int(each) for each in random.permutation(3)]
    m, k, n = shape
    labels, rows = random.integers(k, size=m), random.integers(-m, m, (2, 3))
    products = [
        [(m, k), (k, n)],
        [(2, m, k), (k, n)],
        [(m, k), (2, k, n)],
        [(k,), (k,)],
        [(k,), (2, k, n)],
        [(2, m, k), (k,)],
        [(2, 1, m, k), (3, k, n)],
    ]
    return {
        "add": ([shape, other], lambda a, b: a + b + 1),
        "subtract": ([other, shape], lambda a, b: 2 - a - (-b)),
        "multiply": ([shape, other], lambda a, b: a * b * a),
        "divide": ([other, shape], lambda a, b: a / (b * b + 1) + 1 / (a * a + 1)),
        "power": ([shape, other], lambda a, b: (a * a + 0.5) ** b + a**3 + 2**b),
        "matmul": (products[random.integers(len(products))], lambda a, b: a @ b),
        "abs": ([shape], abs),
        "sqrt": ([shape], lambda a: (a * a + 1).sqrt(), lambda a: np.sqrt(a * a + 1)),
        "exp": ([shape], ferrule.exp, np.exp),
        "log": ([shape], lambda a: (a * a + 0.5).log(), lambda a: np.log(a * a + 0.5)),
        "tanh": ([shape], ferrule.tanh, np.tanh),
        "sigmoid": ([shape], ferrule.sigmoid, lambda a: 1 / (1 + np.exp(-a))),
        "relu": ([shape], ferrule.relu, lambda a: a.clip(0)),
        "gelu": ([shape], ferrule.gelu, lambda a: a * (1 + np.vectorize(math.erf)(a / 2**0.5)) / 2),
        "sum": ([shape], lambda a: a.sum(axes, keep), lambda a: a.sum(axes, keepdims=keep)),
        "mean": ([shape], lambda a: a.mean(axes, keep), lambda a: a.mean(axes, keepdims=keep)),
        "max": ([shape], lambda a: a.max(axes, keep), lambda a: a.max(axes, keepdims=keep)),
        "reshape": ([shape], lambda a: a.T.reshape(-1, m).reshape([k * m, n])),
        "transpose": ([shape], lambda a: a.transpose(order)),
        "slice": ([shape], lambda a: a[-1, None, ::-2, 1:]),
        "take": ([shape], lambda a: a[rows, :, 1]),
        "concat": (
            [shape, shape],
            lambda a, b: ferrule.concat([a, b, a], axis),
            lambda a, b: np.concatenate([a, b, a], axis),
        ),
        "softmax": ([shape], lambda a: a.softmax(axis), lambda a: softmax(a, axis)),
        "layer_norm": (
            [shape, (n,), (n,)],
            lambda a, w, b: a.layer_norm(w, b, 0.25),
            lambda a, w, b: (
                (a - a.mean(-1, keepdims=True)) / np.sqrt(a.var(-1, keepdims=True) + 0.25) * w + b
            ),
        ),
        "cross_entropy": (
            [(m, k)],
            lambda a: a.cross_entropy(labels),
            lambda a: -np.log(softmax(a, 1)[range(m), labels]).mean(),
        ),
        "in_place": ([shape, (n,)], updated),
    }


@pytest.mark.parametrize("name", cases(np.random.default_rng(0)))
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-6), (np.float32, 1e-4)])
def test_values_match_numpy_and_gradients_match_finite_differences(name, dtype, tolerance):
    for seed in range(15):
        random = np.random.default_rng(seed)
        shapes, function, *spelled = cases(random)[name]
        reference = spelled[0] if spelled else function
        points = [random.standard_normal(shape).astype(dtype).astype(float) for shape in shapes]
        inputs = [leaf(point.astype(dtype)) for point in points]
        result, expected = function(*inputs), np.asarray(reference(*points))
        assert (result.shape, result.dtype) == (expected.shape, dtype)
        np.testing.assert_allclose(result, expected, tolerance, tolerance)
        weights = random.standard_normal(result.shape)
        result.backward(weights)
        for point, tensor in zip(points, inputs, strict=True):
            slopes, step = np.zeros(point.shape), 1e-6
            for index in np.ndindex(point.shape):
                for sign in (1, -1):
                    point[index] += sign * step
                    slopes[index] += sign * (reference(*points) * weights).sum() / (2 * step)
                    point[index] -= sign * step
            assert (tensor.grad.shape, tensor.grad.dtype) == (point.shape, dtype)
            np.testing.assert_allclose(tensor.grad, slopes, tolerance, tolerance)


def test_gradients_add_up_until_cleared():
    x, seen = leaf(5.0), []
    assert x.grad is None
    for _ in range(5):
        (x**4).backward()
        seen.append(x.grad.item())
    assert seen == [500, 1000, 1500, 2000, 2500]
    x.clear_grad()
    assert x.grad.item() == 0
    x.clear_gradient(False)
    assert x.grad is None


def test_detach_shares_storage_but_no_graph():
    x = leaf([1.0])
    x.persistable = True
    d = x.detach()
    assert d is not x and (d.stop_gradient, d.persistable, d.grad) == (True, True, None)
    d[0] = 10
    (x**2).backward()
    d.stop_gradient = False
    (d**3).backward()
    assert (x.item(), x.grad.item(), d.grad.item()) == (10, 20, 300)


def test_detach_in_place_cuts_this_tensor_and_keeps_persistable():
    x = leaf([3.0])
    y = x * x
    later = y * 2
    y.persistable = True
    y.retain_grads()
    later.backward(retain_graph=True)
    assert (y.is_leaf, y.grad.item()) == (False, 2)
    assert y.detach_() is y
    assert (y.stop_gradient, y.is_leaf, y.persistable, y.grad, y.item()) == (
        True,
        True,
        True,
        None,
        9,
    )
    later.backward()
    assert x.grad.item() == 24


def test_stop_gradient_and_no_grad_block_the_flow():
    x = leaf([2.0])
    blocked = x * x
    blocked.stop_gradient = True
    with ferrule.no_grad():
        unrecorded = x * x
        with ThreadPoolExecutor(1) as pool:
            assert not pool.submit(lambda: x * x).result().stop_gradient
    (blocked * unrecorded * x).backward()
    assert x.grad.item() == 16
    assert ferrule.no_grad()(x.exp)().stop_gradient and not x.exp().stop_gradient
    with pytest.raises(ferrule.Error, match="stop_gradient"):
        unrecorded.backward()
    with pytest.raises(ferrule.Error, match="only floats"):
        leaf([1])


@pytest.mark.parametrize(
    "overwrite",
    [
        lambda x: x.detach().add_(1),
        lambda x: x.detach()[1:].zero_(),
        lambda x: x.numpy().fill(7),
        ferrule.no_grad()(lambda x: x.multiply_(2)),
    ],
)
def test_overwriting_what_backward_needs_raises_and_changes_no_gradient(overwrite):
    x, other = leaf([1.0, 2.0]), leaf([1.0])
    needs_it, does_not = (x * x).sum() + other, x + other
    overwrite(x)
    with pytest.raises(ferrule.Error, match=r"input of multiply.*overwritten"):
        needs_it.backward()
    assert x.grad is None and other.grad is None
    does_not.backward()
    assert x.grad.tolist() == [1, 1]


def test_a_second_pass_needs_retain_graph():
    x = leaf([3.0])
    y = x * x
    y.backward(retain_graph=True)
    y.backward()
    with pytest.raises(ferrule.Error, match="retain_graph"):
        y.backward()
    assert x.grad.item() == 12


def test_an_update_that_the_record_could_not_follow_is_refused():
    x = leaf([1.0, 2.0])
    with pytest.raises(ferrule.Error, match="leaf"):
        x += 1
    y = x * 2
    view = y[:1]
    for target in (y, view):
        with pytest.raises(ferrule.Error, match="view"):
            target *= 3
    assert y.tolist() == [2, 4]


def test_stop_gradient_holds_for_what_is_recorded_already():
    x, w = leaf([3.0]), leaf([1.0])
    hidden = x * 2
    result = hidden * x * w
    hidden.stop_gradient = w.stop_gradient = True
    result.backward()
    assert (x.grad.item(), w.grad) == (6, None)
    hidden *= 10
    hidden.stop_gradient = False
    hidden.backward()
    assert (x.grad.item(), hidden.is_leaf) == (6, True)


def test_updates_in_place_keep_the_record_true():
    target, values = ferrule.tensor([0.0, 0.0, 0.0]), leaf([1.0, 2.0])
    target[[0, 0]] = values
    target.retain_grads()
    target += 1
    target.sum().backward()
    assert (values.grad.tolist(), target.grad.tolist()) == ([0, 1], [1, 1, 1])
    values.grad *= 0.5
    assert values.grad.tolist() == [0, 0.5]
    values.grad = None
    assert values.grad is None
    with pytest.raises(ferrule.Error, match="through a list"):
        values * [values[0], 1.0]


def test_functions_take_arrays_and_an_epsilon_of_zero_is_zero():
    assert ferrule.sqrt(ferrule.relu(np.float32([-1, 4]))).tolist() == [0, 2]
    assert ferrule.layer_norm([0, 2**-10], epsilon=0).tolist() == [-1, 1]


def test_half_precision_does_not_overflow_on_the_way_and_labels_stay_integers():
    assert leaf(np.float16([300, -300])).layer_norm().tolist() == [1, -1]
    logits = leaf(np.zeros((70_000, 2), np.float16))
    logits.cross_entropy(np.zeros(70_000, int)).backward(1024)
    assert logits.grad[0, 1].item() == pytest.approx(512 / 70_000, rel=1e-3)
    assert leaf(np.ones((2, 3))).cross_entropy([0, 1]).item() == pytest.approx(math.log(3))


def test_edges_of_the_domain():
    x = leaf([0.0, 2.0, 2.0])
    (x**0 + x**2 + x.relu() + x.max() / 3).backward()
    assert x.grad.tolist() == [0, 5.5, 5.5]
    empty = leaf(np.zeros((0, 3), np.float32))
    (empty @ leaf(np.ones((3, 2), np.float32))).sum().backward()
    assert empty.grad.shape == (0, 3)
    for label in (3, -1):
        with pytest.raises(ferrule.Error, match=str(label)):
            x[None].cross_entropy([label])


def test_threads_add_to_one_gradient_without_loss():
    x = leaf(np.ones(5000, np.float32))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: (x * x).sum().backward(), range(200)))
    assert (x.grad.numpy() == 400).all()
