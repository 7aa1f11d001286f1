"""Networks of the deployed suite that no package has, at their usual sizes."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import torch
from exports import Wrapped
from torch import nn
from torch.nn import functional
from torchvision.ops import Conv2dNormActivation


class UNet(nn.Module):
    """Two convolutions with group norms at each of four scales."""

    def __init__(self) -> None:
        super().__init__()
        widths = [16, 32, 64, 128]

        def block(inputs: int, outputs: int) -> nn.Module:
            layers: list[nn.Module] = []
            for width in (inputs, outputs):
                layers += [nn.Conv2d(width, outputs, 3, 1, 1), nn.GroupNorm(8, outputs), nn.SiLU()]
            return nn.Sequential(*layers)

        self.down = nn.ModuleList(block(*pair) for pair in pairwise([3, *widths]))
        self.grow = nn.ModuleList(nn.ConvTranspose2d(2 * n, n, 2, 2) for n in widths[2::-1])
        self.up = nn.ModuleList(block(2 * n, n) for n in widths[2::-1])
        self.classes = nn.Conv2d(widths[0], 4, 1)

    def forward(self, x: Any) -> Any:
        skips: list[Any] = []
        for block in self.down:
            x = block(functional.max_pool2d(x, 2) if skips else x)
            skips.append(x)
        for grow, block, skip in zip(self.grow, self.up, skips[2::-1], strict=True):
            x = block(torch.cat([grow(x), skip], 1))
        return self.classes(x)


def super_resolution() -> Any:
    """Real-ESRGAN's compact generator: sixteen convolutions, and four times the size."""

    def enlarge(layers: Any, pixels: Any) -> Any:
        return layers(pixels) + functional.interpolate(pixels, scale_factor=4.0)

    layers: list[nn.Module] = []
    for width in [3] + [64] * 16:
        layers += [nn.Conv2d(width, 64, 3, 1, 1), nn.PReLU(64)]
    return Wrapped(nn.Sequential(*layers, nn.Conv2d(64, 48, 3, 1, 1), nn.PixelShuffle(4)), enlarge)


def _conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Module:
    return Conv2dNormActivation(inputs, outputs, kernel, stride, activation_layer=nn.SiLU)


class Stage(nn.Module):
    """Splits its channels, passes half through bottlenecks, and joins all that it has seen."""

    def __init__(self, inputs: int, outputs: int, depth: int = 1) -> None:
        super().__init__()
        half = outputs // 2
        self.first, self.last = _conv(inputs, outputs, 1), _conv((2 + depth) * half, outputs, 1)
        self.necks = nn.ModuleList(
            nn.Sequential(_conv(half, half), _conv(half, half)) for _ in range(depth)
        )

    def forward(self, x: Any) -> Any:
        parts = list(self.first(x).chunk(2, 1))
        for neck in self.necks:
            parts.append(parts[-1] + neck(parts[-1]))
        return self.last(torch.cat(parts, 1))


class Yolo(nn.Module):
    """The shape of YOLOv8's smallest detector, up to its boxes' sides and its scores."""

    BINS, CLASSES = 16, 80

    def __init__(self) -> None:
        super().__init__()

        def level(width: int, depth: int) -> nn.Module:
            return nn.Sequential(_conv(width // 2, width, 3, 2), Stage(width, width, depth))

        def head(inputs: int, width: int) -> nn.Module:
            last = nn.Conv2d(width, width, 1)
            return nn.Sequential(_conv(inputs, width), _conv(width, width), last)

        self.fine = nn.Sequential(_conv(3, 16, 3, 2), level(32, 1), level(64, 2))
        self.middle, self.coarse = level(128, 2), nn.Sequential(level(256, 1), _conv(256, 128, 1))
        self.pooled = _conv(512, 256, 1)
        self.joins = nn.ModuleList(
            Stage(*pair) for pair in [(384, 128), (192, 64), (192, 128), (384, 256)]
        )
        self.shrink = nn.ModuleList(_conv(n, n, 3, 2) for n in (64, 128))
        self.sides = nn.ModuleList(head(n, 4 * self.BINS) for n in (64, 128, 256))
        self.scores = nn.ModuleList(head(n, self.CLASSES) for n in (64, 128, 256))

    def forward(self, pixels: Any) -> Any:
        def join(index: int, *parts: Any) -> Any:
            return self.joins[index](torch.cat(parts, 1))

        fine = self.fine(pixels)
        middle = self.middle(fine)
        pools = [self.coarse(middle)]
        for _ in range(3):
            pools.append(functional.max_pool2d(pools[-1], 5, 1, 2))
        coarse = self.pooled(torch.cat(pools, 1))
        middle = join(0, functional.interpolate(coarse, scale_factor=2.0), middle)
        fine = join(1, functional.interpolate(middle, scale_factor=2.0), fine)
        middle = join(2, self.shrink[0](fine), middle)
        levels = fine, middle, join(3, self.shrink[1](middle), coarse)
        sides, scores = (
            torch.cat([head(x).flatten(2) for head, x in zip(heads, levels, strict=True)], 2)
            for heads in (self.sides, self.scores)
        )
        odds = sides.view(len(sides), 4, self.BINS, -1).transpose(1, 2).softmax(1)
        distances = functional.conv2d(odds, torch.arange(float(self.BINS)).view(1, -1, 1, 1))
        return torch.cat([distances[:, 0], scores.sigmoid()], 1)


def _tagger(kind: Any) -> Any:
    def tag(parts: Any, tokens: Any) -> Any:
        return parts[2](parts[1](parts[0](tokens))[0]).log_softmax(2)

    layers = kind(128, 256, 2, batch_first=True, bidirectional=True)
    return Wrapped(nn.ModuleList([nn.Embedding(10000, 128), layers, nn.Linear(512, 17)]), tag)


def lstm() -> Any:
    return _tagger(nn.LSTM)


def gru() -> Any:
    return _tagger(nn.GRU)
