"""paddle_zoo.py FOLDER [NAME...]: saves seeded networks with Paddle itself.

Each goes to FOLDER/NAME, with the answers of Paddle's predictor beside it in NAME.npz. Paddle 3
writes the JSON format, and Paddle 2 the protobuf.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import paddle
from paddle import nn
from paddle.vision import models
from paddle_peer import Peer

# A network, and an input for each of its arguments. The first axis of each may vary.
Example = tuple[Any, list[np.ndarray]]
RANDOM = np.random.default_rng(0)


def normal(*shape: int) -> np.ndarray:
    return RANDOM.standard_normal(shape, dtype=np.float32)


class Network(nn.Layer):
    """`function` of the inputs, with the layers that it uses."""

    def __init__(self, function: Callable[..., Any], *layers: Any) -> None:
        super().__init__()
        self.function, self.layers = function, nn.LayerList(layers)

    def forward(self, first: Any, second: Any = None) -> Any:
        return self.function(first) if second is None else self.function(first, second)


def unit(inputs: int, outputs: int, size: int, stride: Any = 1, groups: int = 1) -> Any:
    conv = nn.Conv2D(inputs, outputs, size, stride, size // 2, groups=groups, bias_attr=False)
    return nn.Sequential(conv, nn.BatchNorm2D(outputs), nn.Hardswish())


def excitation(width: int) -> Any:
    squeeze = nn.Conv2D(width, width // 4, 1), nn.ReLU(), nn.Conv2D(width // 4, width, 1)
    gate = nn.Sequential(nn.AdaptiveAvgPool2D(1), *squeeze, nn.Hardsigmoid())
    return Network(lambda x: x * gate(x), gate)


def lcnet_stages(strides: list[Any]) -> list[Any]:
    """PP-LCNet's layers, as four stages of 64, 128, 256 and 512 channels."""
    widths = [[32, 64, 64], [128, 128], [256] * 6, [512, 512]]
    stages, width = [], 16
    for index, (stage, stride) in enumerate(zip(widths, strides, strict=True)):
        layers = [unit(3, 16, 3, 2)] * (index == 0)
        for position, wider in enumerate(stage):
            step = stride if position == (index == 0) else 1
            layers.append(unit(width, width, 5 if width >= 256 else 3, step, width))
            layers += [excitation(width)] if index == 3 else []
            layers.append(unit(width, width := wider, 1))
        stages.append(nn.Sequential(*layers))
    return stages


def lcnet() -> Example:
    head = nn.AdaptiveAvgPool2D(1), nn.Conv2D(512, 1280, 1), nn.Hardswish()
    tail = nn.Dropout(0.2, mode="downscale_in_infer"), nn.Flatten(), nn.Linear(1280, 1000)
    return nn.Sequential(*lcnet_stages([2] * 4), *head, *tail, nn.Softmax()), [IMAGE]


def detector() -> Example:
    """As PP-OCR's: a pyramid of features, and a head that scales it back up."""
    stages = lcnet_stages([2] * 4)
    sides = [nn.Conv2D(64 << level, 24, 1) for level in range(4)]
    head = nn.Sequential(
        unit(96, 24, 3),
        *[nn.Conv2DTranspose(24, 24, 2, 2), nn.BatchNorm2D(24), nn.ReLU()],
        *[nn.Conv2DTranspose(24, 1, 2, 2), nn.Sigmoid()],
    )

    def forward(x: Any) -> Any:
        levels = []
        for level, (stage, side) in enumerate(zip(stages, sides, strict=True)):
            x = stage(x)
            levels.append(nn.functional.interpolate(side(x), scale_factor=1 << level))
        return head(paddle.concat(levels, 1))

    return Network(forward, *stages, *sides, head), [normal(1, 3, 320, 320)]


def recogniser() -> Example:
    """As PP-OCR's: columns of features go through attention, and then to a softmax each."""
    body = nn.Sequential(
        *lcnet_stages([1, (2, 1), (1, 2), (2, 1)]), nn.AvgPool2D((6, 2)), unit(512, 120, 1)
    )
    mix = nn.Sequential(nn.LayerNorm(120), nn.Linear(120, 360))
    feed = nn.Sequential(nn.LayerNorm(120), nn.Linear(120, 240), nn.Swish(), nn.Linear(240, 120))
    head = nn.Sequential(nn.Dropout(0.1), nn.Linear(120, 6625), nn.Softmax())

    def forward(image: Any) -> Any:
        x = body(image).flatten(2).transpose([0, 2, 1])
        parts = mix(x).reshape([0, -1, 3, 8, 15]).transpose([2, 0, 3, 1, 4])
        scores = nn.functional.softmax((parts[0] * 15**-0.5) @ parts[1].transpose([0, 1, 3, 2]))
        x = x + (scores @ parts[2]).transpose([0, 2, 1, 3]).reshape([paddle.shape(x)[0], -1, 120])
        return head(x + feed(x))

    return Network(forward, body, mix, feed, head), [normal(1, 3, 48, 320)]


def ernie() -> Example:
    """ERNIE 3.0's medium size: 6 layers of 768."""
    words, places = nn.Embedding(4000, 768, padding_idx=0), nn.Embedding(512, 768)
    kinds, norm, pool = nn.Embedding(4, 768), nn.LayerNorm(768, 1e-12), nn.Linear(768, 768)
    layer = nn.TransformerEncoderLayer(768, 12, 3072, activation="gelu")
    encoder = nn.TransformerEncoder(layer, 6)

    def forward(ids: Any, kind: Any) -> Any:
        mask = paddle.unsqueeze((ids == 0).astype("float32") * -1e4, [1, 2])
        ones = paddle.ones_like(ids)
        x = encoder(norm(words(ids) + places(paddle.cumsum(ones, 1) - ones) + kinds(kind)), mask)
        return x, paddle.tanh(pool(x[:, 0]))

    ids = RANDOM.integers(1, 4000, (1, 128)) * (np.arange(128) < 100)
    return Network(forward, words, places, kinds, norm, pool, encoder), [ids, ids % 2]


def ranking() -> Example:
    tables = [nn.Embedding(1000, 16) for _ in range(26)]
    hidden = nn.Linear(13 + 16 * 26, 256), nn.ReLU(), nn.Linear(256, 128), nn.ReLU()
    layers = nn.Sequential(*hidden, nn.Linear(128, 1), nn.Sigmoid())

    def forward(numbers: Any, categories: Any) -> Any:
        vectors = [table(categories[:, field]) for field, table in enumerate(tables)]
        return layers(paddle.concat([numbers, *vectors], 1))

    return Network(forward, *tables, layers), [normal(1, 13), RANDOM.integers(0, 1000, (1, 26))]


IMAGE = normal(1, 3, 224, 224)
NETWORKS: dict[str, Callable[[], Example]] = {
    "resnet18": lambda: (models.resnet18(), [IMAGE]),
    "resnet50": lambda: (models.resnet50(), [IMAGE]),
    "mobilenetv2": lambda: (models.mobilenet_v2(), [IMAGE]),
    "mobilenetv3": lambda: (models.mobilenet_v3_large(), [IMAGE]),
    **{make.__name__: make for make in (lcnet, detector, recogniser, ernie, ranking)},
}


def fit_batch_norms(network: Any, inputs: list[np.ndarray]) -> None:
    """Fresh ones are identities, which would hide errors."""
    norms = [layer for layer in network.sublayers() if hasattr(layer, "_variance")]
    for norm in norms:
        norm._momentum = 0.0
        norm.weight.set_value(RANDOM.uniform(0.3, 1, norm.weight.shape).astype("float32"))
        norm.bias.set_value(RANDOM.normal(0.3, 0.2, norm.bias.shape).astype("float32"))
    if norms:
        with paddle.no_grad():
            network(*(paddle.to_tensor(normal(3, *each.shape[1:])) for each in inputs))


def save(prefix: Path, network: Any, inputs: list[np.ndarray]) -> None:
    """A network may bring `answers` of its own, where the predictor's are no oracle."""
    fit_batch_norms(network, inputs)
    network.eval()
    specs = [
        paddle.static.InputSpec([-1, *each.shape[1:]], each.dtype, f"x{index}")
        for index, each in enumerate(inputs)
    ]
    paddle.jit.save(paddle.jit.to_static(network, specs, full_graph=True), str(prefix))
    feeds = {spec.name: each for spec, each in zip(specs, inputs, strict=True)}
    results = getattr(network, "answers", None) or Peer(prefix, feeds).answers()
    answers = {f"y{index}": each for index, each in enumerate(results)}
    np.savez(prefix, **feeds, **answers)


def save_all(makers: dict[str, Callable[[], Example]]) -> None:
    for name in sys.argv[2:] or makers:
        paddle.seed(0)
        save(Path(sys.argv[1], name), *makers[name]())


if __name__ == "__main__":
    save_all(NETWORKS)
