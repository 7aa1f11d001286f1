"""Depthwise, small-group and transposed convolutions, pools and LRN."""

from __future__ import annotations

from typing import Any

from probes import Probe, single, values

Shape = tuple[int, ...]


def conv(
    op: str,
    note: str,
    shape: Shape,
    weights: Shape,
    groups: int,
    stride: int = 1,
    pad: int = 0,
    dilation: int = 1,
    dtype: str = "float32",
    is_constant: bool = True,
) -> Probe:
    rank = len(shape) - 2
    window = {"strides": [stride] * rank, "pads": [pad] * 2 * rank, "dilations": [dilation] * rank}
    kernel = values(dtype, *weights) if is_constant else weights
    attributes: dict[str, Any] = {"group": groups, **window}
    return single(op, dtype, shape, kernel, note=note, **attributes)


def pool(
    op: str,
    shape: Shape,
    kernel: int,
    stride: int,
    pad: int = 0,
    dtype: str = "float32",
    **more: Any,
) -> Probe:
    rank = len(shape) - 2
    note = ", ".join([f"{kernel} by {stride} of {list(shape)}", *more])
    more |= {"kernel_shape": [kernel] * rank, "strides": [stride] * rank, "pads": [pad] * 2 * rank}
    return single(op, dtype, shape, note=note, **more)


PROBES = [
    conv("Conv", "depthwise 3x3", (1, 144, 56, 56), (144, 1, 3, 3), 144, pad=1),
    conv("Conv", "depthwise 3x3", (1, 144, 56, 56), (144, 1, 3, 3), 144, pad=1, dtype="float16"),
    conv("Conv", "depthwise 5x5 by 2", (1, 240, 28, 28), (240, 1, 5, 5), 240, 2, 2),
    conv("Conv", "depthwise 13x13", (1, 128, 28, 28), (128, 1, 13, 13), 128, pad=6),
    conv("Conv", "depthwise, dilated", (1, 256, 33, 33), (256, 1, 3, 3), 256, 1, 12, 12),
    conv("Conv", "depthwise 31 in time", (1, 256, 500), (256, 1, 31), 256, pad=15),
    conv("Conv", "depthwise, dilated in time", (1, 512, 1000), (512, 1, 3), 512, 1, 64, 64),
    conv("Conv", "depthwise in a volume", (1, 54, 8, 28, 28), (54, 1, 3, 3, 3), 54, pad=1),
    conv("Conv", "blur of 3 channels", (1, 3, 256, 256), (3, 1, 11, 11), 3, pad=5),
    conv("Conv", "channel multiplier", (1, 32, 56, 56), (128, 1, 3, 3), 32, pad=1),
    conv("Conv", "groups of 4", (1, 128, 56, 56), (128, 4, 3, 3), 32, pad=1),
    conv("Conv", "groups of 16", (1, 320, 14, 14), (320, 16, 3, 3), 20, pad=1),
    conv("Conv", "first layer", (1, 3, 224, 224), (32, 3, 3, 3), 1, 2, 1),
    conv("Conv", "correlation", (1, 256, 29, 29), (256, 1, 5, 5), 256, is_constant=False),
    conv("ConvTranspose", "2x2 by 2", (1, 128, 32, 32), (128, 64, 2, 2), 1, 2),
    conv("ConvTranspose", "4x4 by 2", (1, 64, 32, 32), (64, 64, 4, 4), 1, 2, 1),
    conv("ConvTranspose", "small images", (8, 256, 4, 4), (256, 128, 4, 4), 1, 2, 1),
    conv("ConvTranspose", "to a picture", (1, 56, 64, 64), (56, 1, 9, 9), 1, 3, 3),
    conv("ConvTranspose", "vocoder", (1, 128, 400), (128, 64, 16), 1, 8, 4),
    conv("ConvTranspose", "overlap-add", (1, 514, 100), (514, 1, 512), 1, 128),
    conv("ConvTranspose", "volume", (1, 32, 8, 16, 16), (32, 16, 3, 3, 3), 1, 2, 1),
    conv("ConvTranspose", "depthwise", (1, 64, 64, 64), (64, 1, 4, 4), 64, 2, 1),
    conv("ConvTranspose", "4 groups", (1, 128, 32, 32), (128, 32, 3, 3), 4, 2, 1),
    conv("ConvTranspose", "computed", (1, 128, 32, 32), (128, 64, 3, 3), 1, 2, is_constant=False),
    pool("MaxPool", (1, 64, 112, 112), 3, 2, 1),
    pool("MaxPool", (1, 64, 112, 112), 2, 2, dtype="float16"),
    pool("MaxPool", (1, 256, 20, 20), 5, 1, 2),
    pool("MaxPool", (1, 512, 14, 14), 2, 2),
    pool("MaxPool", (1, 128, 3000), 3, 3),
    pool("MaxPool", (1, 16, 32, 32, 32), 2, 2),
    pool("MaxPool", (1, 64, 56, 56), 2, 2, outputs=2),
    pool("AveragePool", (1, 192, 35, 35), 3, 1, 1),
    pool("AveragePool", (1, 128, 56, 56), 2, 2, ceil_mode=1),
    pool("AveragePool", (1, 128, 60, 60), 20, 20),
    pool("LpPool", (1, 64, 56, 56), 3, 2),
    single("GlobalMaxPool", "float32", (1, 512, 1024)),
    single("LRN", "float32", (1, 96, 55, 55), size=5),
]
