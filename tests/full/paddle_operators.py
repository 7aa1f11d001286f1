"""paddle_operators.py FOLDER: as bench/models/paddle_zoo.py, with each operator's variants."""

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import nn
from paddle.jit.dy2static.program_translator import convert_to_static
from paddle.nn.quant.format import LinearDequanter, LinearQuanter
from paddle_zoo import Network, normal, save_all


def of_image(function, *layers):
    """With a weight, without which Paddle 2 cannot load what it has saved."""
    first = nn.PReLU(init=1.0)
    return Network(lambda x: function(first(x)), first, *layers), [normal(2, 4, 11, 9)]


def each(*layers):
    return of_image(lambda x: [layer(x) for layer in layers], *layers)


def convolutions():
    return each(
        nn.Conv2D(4, 6, 3, (2, 1), [1, 0, 2, 1]),
        nn.Conv2D(4, 6, (2, 4), 2, "SAME", groups=2),
        nn.Conv2D(4, 4, 3, padding="VALID", dilation=2, groups=4),
        nn.Conv2D(9, 5, 3, padding=1, data_format="NHWC"),
        nn.Conv2DTranspose(4, 6, 3, 2, 1, output_padding=1, groups=2),
        nn.Conv2DTranspose(4, 4, (2, 3), (2, 1), dilation=2, groups=4),
    )


def pools():
    return each(
        nn.MaxPool2D(3, 2, 1),
        nn.MaxPool2D(2, 2, ceil_mode=True),
        nn.MaxPool2D(3, 2, "SAME"),
        nn.AvgPool2D(3, 2, 1, exclusive=False),
        nn.AvgPool2D(3, 2, 1),
        nn.AvgPool2D(2, 2, ceil_mode=True),
        nn.AvgPool2D(2, data_format="NHWC"),
        nn.AdaptiveAvgPool2D((4, 5)),
        nn.AdaptiveAvgPool2D(1),
        nn.AvgPool2D((12, 2)),
        nn.MaxPool2D((2, 11), 3),
        nn.AvgPool2D(2, 2, 1, ceil_mode=True, exclusive=False),
    )


def norms():
    layers = [nn.LayerNorm(9), nn.LayerNorm([11, 9]), nn.GroupNorm(2, 4), nn.InstanceNorm2D(4)]
    layers += [nn.PReLU(4), nn.PReLU(), nn.BatchNorm2D(9, data_format="NHWC")]
    for weight in (weight for layer in layers for weight in layer.parameters()):
        weight.set_value(np.abs(normal(*weight.shape)))
    return each(*layers, nn.LayerNorm(9, weight_attr=False, bias_attr=False))


def resizes(x):
    sizes = [{"size": size} for size in ([5, 14], [1, 1], [121, 111], [55, 21])]
    sizes += [{"scale_factor": factor} for factor in (2, [1.5, 0.5], 1.05, 1.7)]
    modes = [("nearest", False, 0), ("bilinear", False, 0), ("bilinear", False, 1)]
    return [
        F.interpolate(x, **size, mode=mode, align_corners=corners, align_mode=alignment)
        for size in sizes
        for mode, corners, alignment in [*modes, ("bilinear", True, 0)]
    ] + [F.interpolate(x, size=paddle.shape(x)[2:] * 2), F.pixel_shuffle(x, 2)]


def pads(x):
    modes = ["constant", "reflect", "replicate", "circular"]
    return [F.pad(x, [1, 2, 3, 0], mode, 1.5) for mode in modes]


def activations(x):
    plain = "relu relu6 sigmoid tanh mish hardswish hardsigmoid swish silu gelu softplus elu"
    return [getattr(F, name)(x * 3) for name in [*plain.split(), "leaky_relu"]] + [
        *[F.gelu(x, True), F.leaky_relu(x, 0.3), F.elu(x, 0.5), F.softplus(x, 2, 1)],
        *[F.hardsigmoid(x, 0.2, 0.4), F.softmax(x, 1), F.log_softmax(x), x.clip(-0.5, 1)],
        *[F.dropout(x, 0.2, training=False, mode="downscale_in_infer"), x.clip(max=0.1)],
    ]


def arithmetic(x):
    y, size, whole = x[0, 0], x.abs() + 1, (x * 9).astype("int64")
    return [
        *[getattr(paddle, name)(x) for name in "exp floor ceil erf sin cos sign square".split()],
        *[size.log(), size.sqrt(), size.rsqrt(), size.reciprocal(), size**1.5, size**y],
        *[x + y, x - y, x * y, y / size, x.maximum(y), x.minimum(y), paddle.add_n([x, x, size])],
        *[x.scale(2, 3), x.scale(2, 3, bias_after_scale=False), x % size, whole % 4, whole * 2 + 1],
        *[
            (x * 1024).floor() * 8192 % -0.3,
            whole // 4,
            paddle.where(x > y, x, size),
            x.astype("int32"),
        ],
        *[test.astype("float32") for test in (x < y, x <= y, x >= y, x == y, x != y)],
        paddle.logical_or(paddle.logical_and(x > 0, x < 1), paddle.logical_not(x > -1)).sum(1),
    ]


def reductions(x):
    return [
        *[x.mean(), x.mean([1, -1]), x.sum(2, keepdim=True), x.max(1), x.min([0, 3], True)],
        *[x.argmax(1), x.argmin(-1, True, "int32"), x.argmax(), x.cumsum(2), x.cumsum()],
        *[paddle.norm(x, 2, 1), paddle.norm(x, 1, -1, True), F.normalize(x)],
        *[x @ x[0, 0, 0], paddle.matmul(x, x, True), paddle.matmul(x, x[0], False, True)],
        paddle.bmm(x[0], x[1].transpose([0, 2, 1])),
    ]


def movement(x):
    rows, index = paddle.shape(x)[0], paddle.to_tensor([3, 0, 3])
    return [
        *[x.reshape([0, -1, 9]), x.reshape([rows, 2, -1]), x.flatten(1, 2), x.flatten()],
        *[x.transpose([0, 3, 1, 2]), x.unsqueeze([1, -1]), x[:, :1].squeeze([1, 2])],
        *[x[:, 1], x[:, -3:, 2:-2], x[:, :, ::3, 1::2], x[..., ::-1], x[: rows - 1], x[0, 1, 2, 3]],
        *[paddle.concat([x, x * 2], -1), paddle.stack([x, -x], 2), *x.split(2, 1)],
        *[*x.split([2, -1, 4], 3), x[:, :1].expand([-1, 3, -1, -1]), x.tile([2, 1, 2])],
        *[x.gather(index, 2), paddle.full([rows, 3], 2.5), paddle.full_like(x, 7, "int64")],
        *[paddle.arange(1, rows * 4, 2), paddle.zeros_like(x), paddle.shape(x), paddle.assign(x)],
    ]


def lines(x):
    line, volume = x[:, :, 0], x.unsqueeze(1)
    return [
        F.interpolate(tensor, **size, mode=mode, align_corners=corners, data_format=layout)
        for tensor, mode, layout, sides in [
            (line, "linear", "NCW", [14]),
            (volume, "trilinear", "NCDHW", [3, 5, 14]),
        ]
        for size in ({"size": sides}, {"scale_factor": 1.5})
        for corners in (False, True)
    ]


def indexing(x):
    table, index = x[0, 0], paddle.to_tensor([[3, 0], [1, 8], [3, 2]])
    rows, whole = paddle.shape(x)[0], (x * 3).astype("int64")
    return [
        *[*x.topk(3), *x.topk(2, 1, largest=False), *x.topk(rows, 2), x.argsort(2, True)],
        *[F.one_hot(index, 9), *paddle.meshgrid(table[0], table[:, 1], x[1, 1, 1, :2])],
        *[table.gather_nd(index), x.index_select(index[1], 3), table[:3].index_sample(index)],
        *[x.prod(1), x.prod([0, 1], True), x.numel(), (x > 1).nonzero(), x.masked_select(x > 1)],
        *[paddle.scatter(table, index[:, 0], x[1, 1, :3], flag) for flag in (True, False)],
        *[paddle.scatter_nd_add(table, index, table[0, :3]), x.take_along_axis(x.argsort(), 3)],
        *[paddle.einsum("nchw,kw->nhk", x, table), paddle.einsum("...w, w", x, table[0])],
        *[x.roll([2, -1], [1, 3]), x.roll(5), x.flip([1, -1]), x.tril(-1), x.triu(2)],
        *[table[0].expand_as(x), *x.unbind(1), *x.unstack(1), F.softsign(x), x[rows - 1]],
        *[(x > 1).any(1), (x > -2).all([2, 3]), (x > 0) & ~(x > 1) | (x < -1), whole & ~whole[0]],
        *[paddle.logical_xor(x > 0, x > 1), F.sequence_mask(index), F.sequence_mask(index, 12)],
    ]


def assignments(x):
    last, results = paddle.shape(x)[0] - 1, [x * (index + 2) for index in range(8)]
    results[0][:, 1] = 3.5
    results[1][:, 1:3, ::2] = x[0, 0, 0]
    results[2][last] = x[0]
    results[3][..., -1] = x[:, :, :1, 0]
    results[4][:, ::-2] = x[:, :2]
    results[5][:, None, 2, :, 4:] = x[:, :1, :, :5]
    results[6][0, 0, :2, :3] = np.arange(6, dtype="f").reshape(2, 3)
    results[7][:, -last] = x[0, 0]
    return results


def recurrent():
    both = {"num_layers": 2, "direction": "bidirect"}
    layers = [nn.LSTM(9, 5, **both), nn.GRU(9, 5, **both), nn.GRU(9, 20, time_major=True)]
    layers += [nn.SimpleRNN(9, 5, **both), nn.SimpleRNN(9, 5, activation="relu")]
    tagger = paddle.text.ViterbiDecoder(paddle.create_parameter([9, 9], "float32"))

    def forward(x):
        lengths = paddle.arange(paddle.shape(x)[0], dtype="int64") * 7 + 4
        results = [layer(x[:, 0]) for layer in layers] + [tagger(x[:, 0], lengths)]
        results += [layer(x[:, 0], sequence_length=lengths) for layer in layers[:2]]
        return paddle.utils.flatten(results)

    return of_image(forward, *layers, tagger)


def detection(x):
    ops, grid = paddle.vision.ops, x[:, :, :, :2] * 0.8
    low = x[0, 0, :5, :2].abs() * 4
    boxes, counts = paddle.concat([low, low + x[0, 1, :5, :2].abs() * 9], 1), [2, 3]
    head, sizes = x.reshape([2, 44, 3, 3]), paddle.to_tensor([[50, 70], [90, 40]], "int32")
    results = [
        F.grid_sample(x, grid, mode, padding, corners)
        for mode in ("bilinear", "nearest")
        for padding in ("zeros", "border", "reflection")
        for corners in (False, True)
    ]
    results += [
        ops.roi_align(x, boxes, paddle.to_tensor(counts, "int32"), (3, 2), 0.5, ratio, aligned)
        for ratio in (-1, 2)
        for aligned in (False, True)
    ]
    results += ops.yolo_box(head, sizes, [4, 7, 12, 9], 17, 0.3, 8, False, scale_x_y=1.1)
    results += ops.yolo_box(head, sizes, [4, 7, 12, 9], 16, 0.3, 8, iou_aware=True)
    results += ops.prior_box(head, x, [2.0, 4.0], [5.0, 6.0], [2.0, 3.0], flip=True, clip=True)
    deltas, variances = x[:, 0, :5, :4], [0.1, 0.1, 0.2, 0.2]
    return [*results, ops.box_coder(boxes, variances, deltas, "decode_center_size")]


def statements(x):
    """Paddle turns these statements into its own blocks."""
    turn, rows, total = paddle.zeros([1], "int64"), [], x[:, 0]
    table = paddle.zeros_like(x)
    while turn < paddle.shape(x)[0].astype("int64") * 2:
        if total.mean() > 0:
            total = total - x[:, 1].abs()
        else:
            total = total * 0.5 + 1
            inner = paddle.zeros([1], "int64")
            while inner < turn:
                total, inner = total + x[:, 2] * 0.1, inner + 1
        table[:, turn] = total.unsqueeze(1)
        table[:, turn[0], 0] = total[:, 1]
        rows.append(total)
        turn = turn + 1
    if x.sum() > 1e6:
        total = -total
    return [total, table, paddle.stack(rows, 1), paddle.concat(rows), rows[1]]


def control(x):
    return convert_to_static(statements)(x)


def quantized():
    """The input is far from ties between codes, so that no rounding can differ."""
    conv, dense = nn.Conv2D(4, 16, 3), nn.Linear(9, 16)

    def pair(scales, axis=None):
        settings = {"zero_point": scales * 0, "quant_axis": axis}
        return nn.Sequential(LinearQuanter(scales, **settings), LinearDequanter(scales, **settings))

    pairs = [pair(paddle.to_tensor([2.0]))]
    pairs += [pair(conv.weight.abs().max([1, 2, 3]), 0), pair(dense.weight.abs().max(0), 1)]

    def forward(x):
        x = pairs[0](x.reshape([2, 4, 11, 9]))  # Paddle 3 needs its sizes fixed
        y = F.conv2d(x, pairs[1](conv.weight), conv.bias, padding=1)
        return [F.relu(y), F.linear(x, pairs[2](dense.weight), dense.bias)]

    x = np.float32((np.round(normal(2, 4, 11, 9) * 60) + 0.25) * 2 / 127)
    network = Network(forward, conv, dense, *pairs)
    # Paddle 3's predictor drops the quantizers on a CPU.
    if not paddle.__version__.startswith("2"):
        network.answers = [y.numpy() for y in network(paddle.to_tensor(x))]
    return network, [x]


LAYERS = convolutions, pools, norms, recurrent, quantized
FUNCTIONS = [resizes, pads, activations, arithmetic, reductions, movement]
FUNCTIONS += [lines, indexing, assignments, detection, control]
GROUPS = {make.__name__: make for make in LAYERS} | {
    function.__name__: lambda function=function: of_image(function) for function in FUNCTIONS
}

if __name__ == "__main__":
    save_all(GROUPS)
