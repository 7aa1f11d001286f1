"""Nodes for random graphs. Each maps a float32 tensor of four axes, and its shape, to another."""

import numpy as np
from graphs import Builder, run_onnxruntime
from one_node import ints
from onnx import TensorProto
from random_layers import ACTIVATIONS, normal, pick

NODES = []


def node(function):
    NODES.append(function)
    return function


def resized(shape, axis, size):
    return (*shape[:axis], size, *shape[axis + 1 :])


def any_axis(random):
    return int(random.integers(4))


def value_of(g, x):
    return g.feeds[x] if x in g.feeds else run_onnxruntime(g.model(x), g.feeds)[0]


def step_without_ties(g, x, about):
    """A step to round `x` by, where no last bit decides the result."""
    steps = np.linspace(about, 1.2 * about, 200, dtype=np.float32)
    margins = np.abs(value_of(g, x).reshape(-1, 1) / steps % 1 - 0.5).min(0)
    return steps[margins.argmax()]


@node
def transpose(random, g, x, shape):
    order = random.permutation(4).tolist()
    return g.Transpose(x, perm=order), tuple(shape[i] for i in order)


@node
def strided_slice(random, g, x, shape):
    axis, step = any_axis(random), pick(random, -2, -1, 2)
    start, end = (0, 999) if step > 0 else (-1, -999)
    kept = -(-shape[axis] // abs(step))
    return g.Slice(x, *map(ints, [start, end, axis, step])), resized(shape, axis, kept)


@node
def reshape(random, g, x, shape):
    new = tuple(random.permutation(shape).tolist())
    return g.Reshape(x, ints(*new)), new


@node
def lengthen(random, g, x, shape):
    axis = any_axis(random)
    size = shape[axis]
    pads = resized([0] * 8, axis + pick(random, 0, 4), size)
    make = pick(
        random,
        lambda: g.Concat(x, g.Neg(x), axis=axis),
        lambda: g.Tile(x, ints(*resized([1] * 4, axis, 2))),
        lambda: g.Pad(x, ints(*pads), mode=pick(random, "constant", "edge")),
        lambda: g.Gather(x, random.integers(-size, size, 2 * size), axis=axis),
    )
    return make(), resized(shape, axis, 2 * size)


@node
def split(random, g, x, shape):
    axis = any_axis(random)
    sizes = [shape[axis] // 3, 0, shape[axis] - shape[axis] // 3]
    return g.Split(x, ints(*sizes), axis=axis, outputs=3)[2], resized(shape, axis, sizes[2])


@node
def resize(random, g, x, shape):
    new = (*shape[:2], *random.integers(2, 9, 2).tolist())
    mode = pick(random, "linear", "cubic") if min(shape[2:]) > 1 else "nearest"
    return g.Resize(x, None, None, ints(*new), mode=mode), new


@node
def product(random, g, x, shape):
    columns = int(random.integers(1, 40))
    weights = normal(random, shape[-1], columns, scale=0.3)
    # Those that fit 16 bits are kept so.
    weights = weights.astype(pick(random, np.float32, np.float16)).astype(np.float32)
    return g.MatMul(x, weights), resized(shape, 3, columns)


@node
def coded_product(random, g, x, shape):
    columns, block = int(random.integers(1, 40)), 16
    codes = random.integers(-100, 100, (shape[-1], columns), np.int8)
    scales = 0.005 + normal(random, -(-shape[-1] // block), columns, scale=0.03) ** 2
    weights = g.DequantizeLinear(codes, scales, axis=0, block_size=block)
    return g.MatMul(x, weights), resized(shape, 3, columns)


@node
def convolution(random, g, x, shape):
    size, stride, groups = (
        pick(random, 1, 3, 3, 5),
        pick(random, 1, 1, 2),
        pick(random, 1, shape[1]),
    )
    filters, depth = groups * pick(random, 1, 6 if groups == 1 else 2), shape[1] // groups
    weights = normal(random, filters, depth, size, size, scale=depth**-0.5 / size)
    settings = {"pads": [size // 2] * 4, "strides": [stride] * 2, "group": groups}
    y = g.Conv(x, weights, normal(random, filters), **settings)
    return y, (shape[0], filters, *(-(-n // stride) for n in shape[2:]))


@node
def transposed_convolution(random, g, x, shape):
    weights = normal(random, shape[1], 3, 2, 3, scale=(2 * shape[1]) ** -0.5)
    y = g.ConvTranspose(x, weights, strides=[2, 1], pads=[0, 1, 0, 1])
    return y, (shape[0], 3, 2 * shape[2], shape[3])


@node
def integer_layer(random, g, x, shape):
    coding = step_without_ties(g, x, 0.04), pick(random, np.uint8(120), np.int8(-3))
    x = g.DequantizeLinear(g.QuantizeLinear(x, *coding), *coding)

    def weights(*sizes):
        return g.DequantizeLinear(random.integers(-127, 128, sizes, np.int8), np.float32(0.003))

    if pick(random, True, False):
        return g.MatMul(x, weights(shape[3], 5)), resized(shape, 3, 5)
    return g.Conv(x, weights(5, shape[1], 3, 3), pads=[1] * 4), resized(shape, 1, 5)


@node
def other_type(random, g, x, shape):
    """On small whole numbers, which every type holds exactly."""
    dtype = pick(random, "FLOAT16", "DOUBLE", "INT32", "INT64")
    x = g.Clip(x, -3.0, 3.0)
    y = g.Cast(g.Round(g.Div(x, step_without_ties(g, x, 0.7))), to=getattr(TensorProto, dtype))
    largest = g.ReduceMax(y, ints(any_axis(random)))
    y = pick(random, g.Add, g.Sub, g.Mul, g.Min)(y, largest)
    y = g.Where(g.Less(y, largest), y, g.Abs(y))
    return g.Mul(g.Cast(y, to=TensorProto.FLOAT), 0.29), shape


@node
def activation(random, g, x, shape):
    return ACTIVATIONS[pick(random, *ACTIVATIONS)](g, x), shape


@node
def along_an_axis(random, g, x, shape):
    axis = any_axis(random)
    kept = (shape[axis] + 1) // 2
    make = pick(
        random,
        lambda: (g.Softmax(x, axis=axis), shape),
        lambda: (g.CumSum(x, np.int64(axis), reverse=pick(random, 0, 1)), shape),
        lambda: (g.TopK(x, ints(kept), axis=axis, outputs=2)[0], resized(shape, axis, kept)),
        lambda: (
            pick(random, g.ReduceSum, g.ReduceMax, g.ReduceL2)(x, ints(axis)),
            resized(shape, axis, 1),
        ),
    )
    return make()


@node
def spelled_norm(random, g, x, shape):
    centered = g.Sub(x, g.ReduceMean(x, ints(pick(random, -1, 3, any_axis(random)))))
    variance = g.ReduceMean(g.Mul(centered, centered), ints(-1))
    return g.Div(centered, g.Sqrt(g.Add(variance, 0.1))), shape


@node
def channel_norm(random, g, x, shape):
    scale, bias, mean, deviation = normal(random, 4, shape[1])
    if pick(random, True, False):
        return g.InstanceNormalization(x, scale, bias, epsilon=0.1), shape
    return g.BatchNormalization(x, scale, bias, mean, 1 + deviation**2), shape


@node
def attention(random, g, x, shape):
    scores = g.Mul(g.MatMul(x, g.Transpose(x, perm=[0, 1, 3, 2])), 0.1)
    masked = g.Add(scores, normal(random, *pick(random, [shape[2]], [shape[2], 1], [1])))
    return g.MatMul(g.Softmax(masked, axis=pick(random, -1, -1, 2)), x), shape


@node
def pool(random, g, x, shape):
    return pick(random, g.MaxPool, g.AveragePool)(x, kernel_shape=[3, 3], pads=[1] * 4), shape


@node
def recurrence(random, g, x, shape):
    (cell, gates), hidden = pick(random, (g.LSTM, 4), (g.GRU, 3)), int(random.integers(1, 9))
    weights = [normal(random, 2, gates * hidden, size, scale=0.3) for size in (shape[3], hidden)]
    steps = g.Reshape(x, ints(shape[0], -1, shape[3]))
    y = cell(steps, *weights, hidden_size=hidden, direction="bidirectional")
    return y, (shape[0], 2, shape[1] * shape[2], hidden)


@node
def sized_by_data(random, g, x, shape):
    axis = any_axis(random)
    keeps = np.append(random.random(shape[axis] - 1) < 0.7, True)
    return g.Compress(x, g.input(keeps), axis=axis), resized(shape, axis, int(keeps.sum()))


@node
def branch(random, g, x, shape):
    graphs = {}
    for name in ("then_branch", "else_branch"):
        inner = Builder(g.opset, f"{name}{len(g.nodes)}_")
        graphs[name] = inner.graph(pick(random, activation, pool)(random, inner, x, shape)[0])
    return g.If(g.input(pick(random, True, False), []), **graphs), shape
