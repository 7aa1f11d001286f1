"""paddle_operators.py FOLDER: as bench/paddle_zoo.py, with each operator's variants."""

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import nn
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


GROUPS = {make.__name__: make for make in (convolutions, pools, norms)} | {
    function.__name__: lambda function=function: of_image(function)
    for function in (resizes, pads, activations, arithmetic, reductions, movement)
}

if __name__ == "__main__":
    save_all(GROUPS)
