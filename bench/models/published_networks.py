"""The networks of published.py in PyTorch: shallow and narrow, with their families' operators."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torchvision
import transformers as hf
from exports import Wrapped
from torch import nn
from torch.nn import functional
from torchvision import models
from torchvision.ops import Conv2dNormActivation, Conv3dNormActivation


def densenet() -> Any:
    return models.DenseNet(16, (2, 3, 2), 32, num_classes=40)


def shufflenet() -> Any:
    return models.ShuffleNetV2([2, 2, 2], [24, 48, 96, 192, 256], 40)


def efficientnet() -> Any:
    stage = models.efficientnet.MBConvConfig
    stages = [stage(1, 3, 1, 32, 16, 1), stage(6, 3, 2, 16, 24, 2), stage(6, 5, 2, 24, 40, 2)]
    return models.EfficientNet(stages, 0, num_classes=40)


def convnext() -> Any:
    stage = models.convnext.CNBlockConfig
    return models.ConvNeXt([stage(32, 64, 1), stage(64, None, 2)], layer_scale=1, num_classes=40)


def swin() -> Any:
    return models.SwinTransformer([4, 4], 32, [2, 2], [1, 2], [7, 7], num_classes=40)


def inception() -> Any:
    blocks = models.inception
    return nn.Sequential(
        blocks.BasicConv2d(3, 32, kernel_size=3, stride=2),
        nn.MaxPool2d(3, 2),
        blocks.InceptionA(32, 32),
        blocks.InceptionB(256),
        blocks.InceptionC(736, 32),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(768, 40),
    )


def resnet() -> Any:
    block = models.resnet.BasicBlock
    shortcut = Conv2dNormActivation(16, 32, 1, 2, activation_layer=None)
    return nn.Sequential(
        Conv2dNormActivation(3, 16, 7, 2),
        nn.MaxPool2d(3, 2, 1),
        block(16, 16),
        block(16, 32, 2, shortcut),
        Conv2dNormActivation(32, 32, groups=32),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(32, 40),
    )


def video() -> Any:
    return nn.Sequential(
        Conv3dNormActivation(3, 16, (3, 5, 5), (1, 2, 2)),
        nn.MaxPool3d((1, 3, 3), (1, 2, 2), (0, 1, 1)),
        Conv3dNormActivation(16, 16, groups=16),
        Conv3dNormActivation(16, 32, stride=2),
        nn.AvgPool3d(2, 1),
        nn.AdaptiveAvgPool3d(1),
        nn.Flatten(),
        nn.Linear(32, 40),
    )


def deeplab() -> Any:
    def segment(parts: Any, pixels: Any) -> Any:
        return functional.interpolate(parts(pixels), pixels.shape[2:], mode="bilinear")

    pyramid = models.segmentation.deeplabv3.ASPP(32, [2, 4, 6], 32)
    trunk = Conv2dNormActivation(3, 16, 3, 2), Conv2dNormActivation(16, 32, 3, 2)
    return Wrapped(nn.Sequential(*trunk, pyramid, nn.Conv2d(32, 21, 1)), segment)


class Yolo(nn.Module):
    """A pyramid of two levels, whose boxes' sides are expectations over `BINS` distances."""

    BINS, CLASSES = 16, 20

    def __init__(self) -> None:
        super().__init__()
        conv = partial(Conv2dNormActivation, activation_layer=nn.SiLU)
        self.stem = nn.Sequential(conv(3, 16, 3, 2), conv(16, 32, 3, 2), conv(32, 32, 3, 2))
        self.bottleneck, self.down, self.join = conv(16, 16), conv(48, 32, 3, 2), conv(96, 32, 1)
        self.heads = nn.ModuleList(nn.Conv2d(n, 4 * self.BINS + self.CLASSES, 1) for n in (80, 32))

    def decode(self, level: Any, stride: int) -> Any:
        batch, _, height, width = level.shape
        sides, classes = level.flatten(2).split([4 * self.BINS, self.CLASSES], 1)
        odds = sides.view(batch, 4, self.BINS, -1).transpose(1, 2).softmax(1)
        distances = functional.conv2d(odds, torch.arange(float(self.BINS)).view(1, -1, 1, 1))
        before, after = distances.view(batch, 4, -1).chunk(2, 1)
        rows, columns = torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij")
        centres = torch.stack([columns, rows]).flatten(1) + 0.5 + (after - before) / 2
        return torch.cat([centres, before + after], 1) * stride, classes.sigmoid()

    def forward(self, pixels: Any) -> Any:
        left, right = self.stem(pixels).chunk(2, 1)
        fine = torch.cat([left, right, right + self.bottleneck(right)], 1)
        pools = [self.down(fine)]
        for _ in range(2):
            pools.append(functional.max_pool2d(pools[-1], 5, 1, 2))
        coarse = self.join(torch.cat(pools, 1))
        fine = torch.cat([fine, functional.interpolate(coarse, scale_factor=2.0)], 1)
        levels = self.decode(self.heads[0](fine), 8), self.decode(self.heads[1](coarse), 16)
        return tuple(torch.cat(parts, 2) for parts in zip(*levels, strict=True))


class MaskHead(nn.Module):
    """Features that a flow has warped, cut out by boxes, and masks from weights made for each."""

    def __init__(self) -> None:
        super().__init__()
        self.trunk, self.flow = Conv2dNormActivation(3, 16, 3, 2), nn.Conv2d(16, 2, 3, padding=1)
        self.up, self.controller = nn.ConvTranspose2d(16, 16, 2, 2), nn.Linear(16, 16)

    def forward(self, pixels: Any, boxes: Any) -> Any:
        features = self.trunk(pixels)
        steps = torch.linspace(-1, 1, 32)
        grid = torch.stack(torch.meshgrid(steps, steps, indexing="ij")[::-1], 2)
        grid = grid + 0.05 * self.flow(features).permute(0, 2, 3, 1)
        warped = functional.grid_sample(features, grid, align_corners=True)
        regions = self.up(torchvision.ops.roi_align(warped, boxes, 7, 0.5, 2, aligned=True))
        queries = self.controller(regions.mean((2, 3)))
        masks = torch.einsum("qc,bchw->bqhw", queries, features)
        return regions, masks, functional.conv2d(features, queries.view(5, 16, 1, 1))


class UNet(nn.Module):
    """As in diffusion models: group norms, a time step, and attention at the lowest level."""

    def __init__(self) -> None:
        super().__init__()

        def block(inputs: int, outputs: int) -> Any:
            norm = nn.GroupNorm(8, inputs)
            return nn.Sequential(norm, nn.SiLU(), nn.Conv2d(inputs, outputs, 3, padding=1))

        self.time = nn.Sequential(nn.Linear(32, 32), nn.SiLU(), nn.Linear(32, 32))
        self.first, self.down = nn.Conv2d(4, 32, 3, padding=1), nn.Conv2d(32, 64, 3, 2, 1)
        self.blocks = nn.ModuleList([block(32, 32), block(64, 64), block(64, 4)])
        self.project, self.up = nn.Conv2d(64, 192, 1), nn.ConvTranspose2d(64, 32, 4, 2, 1)

    def forward(self, latents: Any, step: Any) -> Any:
        angles = step[:, None] * torch.exp(-torch.arange(16) / 2)
        time = self.time(torch.cat([angles.sin(), angles.cos()], 1))[:, :, None, None]
        fine = self.first(latents)
        fine = fine + self.blocks[0](fine + time)
        coarse = self.blocks[1](self.down(fine))
        query, keys, values = self.project(coarse).flatten(2).chunk(3, 1)
        odds = (torch.einsum("bci,bcj->bij", query, keys) / 8).softmax(2)
        coarse = coarse + torch.einsum("bij,bcj->bci", odds, values).reshape(coarse.shape)
        return self.blocks[2](torch.cat([fine, self.up(coarse)], 1))


def super_resolution() -> Any:
    def enlarge(layers: Any, pixels: Any) -> Any:
        return layers(pixels) + functional.interpolate(pixels, scale_factor=3.0, mode="bicubic")

    first, last = nn.Conv2d(3, 32, 5, padding=2), nn.Conv2d(32, 27, 3, padding=1)
    return Wrapped(nn.Sequential(first, nn.PReLU(32), last, nn.PixelShuffle(3)), enlarge)


class Speech(nn.Module):
    """Kokoro's parts: a text encoder, a source of harmonics, and a vocoder that a style steers."""

    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(100, 32)
        self.encoder = nn.LSTM(32, 16, batch_first=True, bidirectional=True)
        self.norm, self.style = nn.InstanceNorm1d(32), nn.Linear(16, 64)
        self.double_rate = nn.ConvTranspose1d(32, 32, 3, 2, 1, 1, groups=32)
        self.pitch, self.up = nn.Conv1d(32, 1, 1), nn.ConvTranspose1d(32, 16, 20, 10, 5)
        self.source, self.mix = nn.Conv1d(11, 16, 1), nn.Conv1d(16, 22, 7, 1, 9, 3, groups=2)
        self.inverse = nn.ConvTranspose1d(22, 1, 20, 5)

    def forward(self, tokens: Any, style: Any) -> Any:
        text = self.encoder(self.embedding(tokens))[0].transpose(1, 2)
        gain, shift = self.style(style)[:, :, None].chunk(2, 1)
        frames = self.double_rate(functional.leaky_relu((1 + gain) * self.norm(text) + shift, 0.2))
        phase = self.pitch(frames).sigmoid().cumsum(2) / 4
        source = functional.interpolate(phase, scale_factor=50.0, mode="linear").sin()[:, 0]
        spectrum = torch.stft(source, 20, 5, window=torch.hann_window(20), return_complex=False)
        signal = functional.pad(self.up(frames), (1, 0), mode="reflect")
        signal = signal + self.source((spectrum.square().sum(3) + 1e-3).sqrt() / 8)
        size, angle = self.mix(signal + signal.sin().square()).chunk(2, 1)
        return self.inverse(torch.cat([size.exp() * angle.cos(), size.exp() * angle.sin()], 1))


def recurrent(kind: Any) -> Any:
    def tag(parts: Any, tokens: Any) -> Any:
        return parts[2](parts[1](parts[0](tokens))[0]).log_softmax(2)

    layers = kind(48, 64, 2, batch_first=True, bidirectional=True)
    return Wrapped(nn.ModuleList([nn.Embedding(100, 48), layers, nn.Linear(128, 17)]), tag)


def lstm() -> Any:
    return recurrent(nn.LSTM)


def gru() -> Any:
    return recurrent(nn.GRU)


def _layers(*sides: str) -> dict[str, int]:
    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 128}
    return {f"{side}_{key}": size for side in sides for key, size in sizes.items()}


def detr() -> Any:
    backbone = hf.ResNetConfig(
        embedding_size=16, hidden_sizes=[32, 64], depths=[1, 1], out_features=["stage2"]
    )
    config = hf.DetrConfig(
        backbone_config=backbone, d_model=64, num_queries=10, **_layers("encoder", "decoder")
    )
    model = hf.DetrForObjectDetection(config)
    return Wrapped(model, lambda model, pixels: model(pixels)[:2])


def whisper_encoder() -> Any:
    config = hf.WhisperConfig(d_model=128, max_source_positions=50, **_layers("encoder"))
    model = hf.models.whisper.modeling_whisper.WhisperEncoder(config)
    return Wrapped(model, lambda model, features: model(features)[0])


def wav2vec2() -> Any:
    sizes = {"num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 256}
    config = hf.Wav2Vec2Config(hidden_size=128, conv_dim=[32] * 7, **sizes)
    return Wrapped(hf.Wav2Vec2ForCTC(config), lambda model, samples: model(samples)[0])


class MiniLm(nn.Module):
    """With attention spelled as in the published files, which ONNX Runtime's tools look for."""

    WIDTH, HEADS = 128, 4

    def __init__(self) -> None:
        super().__init__()
        width = self.WIDTH
        self.tables = nn.ModuleList(nn.Embedding(size, width) for size in (1000, 64, 2))
        self.norms = nn.ModuleList(nn.LayerNorm(width, 1e-12) for _ in range(5))
        sizes = [(width, width)] * 4 + [(width, 4 * width), (4 * width, width)]
        self.layers = nn.ModuleList(
            nn.ModuleList(nn.Linear(*size) for size in sizes) for _ in range(2)
        )
        # The exporter would join weights that are equal.
        for parameter in self.norms.parameters():
            parameter.data += torch.randn(width) / 10

    def attend(self, layer: Any, x: Any, mask: Any) -> Any:
        depth = self.WIDTH // self.HEADS
        query, keys, values = (
            part(x).view(*x.shape[:2], self.HEADS, depth).permute(0, 2, 1, 3) for part in layer[:3]
        )
        odds = (query @ keys.transpose(2, 3) / depth**0.5 + mask).softmax(-1)
        return layer[3]((odds @ values).permute(0, 2, 1, 3).reshape(*x.shape[:2], self.WIDTH))

    def forward(self, tokens: Any, mask: Any, kinds: Any) -> Any:
        positions = torch.arange(64)[None][:, : tokens.shape[1]]
        x = self.norms[0](
            self.tables[0](tokens) + self.tables[2](kinds) + self.tables[1](positions)
        )
        mask = (1.0 - mask[:, None, None].float()) * -10000.0
        for index, layer in enumerate(self.layers):
            x = self.norms[2 * index + 1](self.attend(layer, x, mask) + x)
            x = self.norms[2 * index + 2](layer[5](functional.gelu(layer[4](x))) + x)
        return x


def seeded(build: Callable[[], Any], example: tuple[Any, ...], batch: int = 8) -> Any:
    """The network that `build` makes, with batch norms fitted to inputs like
    `example`: fresh ones are identities, which would hide errors and let the signal die away."""
    torch.manual_seed(0)
    network = build().eval()
    norms = [
        part for part in network.modules() if isinstance(part, nn.BatchNorm2d | nn.BatchNorm3d)
    ]
    for norm in norms:
        norm.train().momentum = None
        nn.init.uniform_(norm.weight, 0.5, 1)
        nn.init.normal_(norm.bias, 0.3, 0.2)
    if norms:
        first = torch.randn(batch if len(example) == 1 else len(example[0]), *example[0].shape[1:])
        network(first, *example[1:])
    for norm in norms:
        # That of a pooled image is tiny, and would make rounding errors large.
        norm.running_var.clamp_(min=0.01 * float(norm.running_mean.square().mean()))
    return network.eval()
