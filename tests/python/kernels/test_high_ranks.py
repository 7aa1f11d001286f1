"""Tensors of up to 12 axes."""

import ferrule
import numpy as np
import pytest
from capi import Error, Tensor
from graphs import Builder, assert_close
from one_node import ints, noise, refused, run_reference

X = noise(2, 1, 3, 2, 2, 1, 2, 3, 2, 2, 2, 3)
ORDER = [11, 0, 10, 1, 9, 2, 8, 3, 7, 4, 6, 5]
CASES = {
    "transpose": lambda g, x: g.Relu(g.Transpose(x, perm=ORDER)),
    "broadcast": lambda g, x: g.Tanh(g.Add(g.ReduceMax(x, ints(0, 3, 6, 8, 10)), x)),
    "reduce": lambda g, x: g.ReduceSum(x, ints(0, 3, 6, 8, 10), keepdims=0),
    "rank": lambda g, x: g.ArgMax(x, axis=9),
    "softmax": lambda g, x: g.Softmax(g.Transpose(x, perm=ORDER), axis=10),
    "norm": lambda g, x: g.LayerNormalization(x, noise(2, 3), axis=10),
    "slice": lambda g, x: g.Slice(
        x, np.full(12, -1), np.full(12, -3), np.arange(12), np.full(12, -1)
    ),
    "pad": lambda g, x: g.Pad(x, np.arange(24) % 5 // 4, mode="edge"),
    "tile": lambda g, x: g.Tile(x, np.arange(12) % 4 // 3 + 1),
    "concat": lambda g, x: g.Concat(x, g.Neg(x), axis=9),
    "gather": lambda g, x: g.Gather(x, ints(1, 0, 1), axis=10),
    "product": lambda g, x: g.MatMul(x, g.Transpose(x, perm=[*range(10), 11, 10])),
    "einsum": lambda g, x: g.Einsum(x, x, equation="...az,...Zz->...Za"),
    "running_sum": lambda g, x: g.CumSum(x, np.int64(8)),
}


@pytest.mark.parametrize("name", CASES)
def test_an_operator_takes_twelve_axes(name, engine):
    g = Builder()
    model = g.model(CASES[name](g, g.input(X)))
    assert_close(
        engine.session(model).run(g.feeds)[0], run_reference(model, g.feeds)[0], engine.tolerance
    )


def test_an_eager_tensor_has_twelve_axes():
    result = (ferrule.tensor(X).transpose(ORDER) * 2).sum(axis=[1, 11])
    assert_close(result.numpy(), (X.transpose(ORDER) * 2).sum((1, 11)))


def test_a_thirteenth_is_refused():
    refused("limit of 12", "Unsqueeze", X, ints(0))
    with pytest.raises(Error, match="limit of 12"):
        Tensor.wrap(X[None])
