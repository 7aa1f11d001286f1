"""aclnn's windows and norms against PyTorch, whose meanings they have, with random settings."""

import ctypes as C

import numpy as np
import pytest
import torch
from ascendcl import NCHW, Tensor, aclnn, call, like
from graphs import assert_close
from torch.nn import functional

pytestmark = pytest.mark.parametrize("seed", range(60))
MATH = C.c_int8(0)


@pytest.fixture(scope="module", autouse=True)
def device():
    call("aclrtSetDevice", 0)
    yield
    call("aclrtResetDevice", 0)


@pytest.fixture
def draw(seed):
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    return lambda low, high, count=None: random.integers(low, high + 1, count).tolist()


def check(expected, name, *values, at=-1):
    output = like(expected.numpy(), NCHW)
    values = [each.numpy() if torch.is_tensor(each) else each for each in values]
    values.insert(len(values) + 1 + at, output)
    aclnn(name, *values)
    assert_close(output.read(), expected.numpy(), 1e-5)


def test_convolutions(draw):
    axes, groups, is_transposed = draw(1, 3), draw(1, 3), bool(draw(0, 1))
    x = torch.randn(2, 2 * groups, *draw(6, 9, axes))
    weight = torch.randn(
        *((2 * groups, 3) if is_transposed else (3 * groups, 2)), *draw(1, 3, axes)
    )
    stride = draw(1, 3, axes)
    extra = [draw(0, each - 1) * is_transposed for each in stride]
    values = x, weight, torch.randn(3 * groups) if draw(0, 1) else None, stride
    values += draw(0, 2, axes), draw(1, 2, axes), is_transposed, extra, groups
    check(torch.convolution(*values), "Convolution", *values, MATH, at=-2)


def test_pools(draw):
    x, kernel, stride = (
        torch.randn(*[2] * draw(0, 1), 3, *draw(5, 12, 2)),
        draw(1, 5, 2),
        draw(1, 4, 2),
    )
    pads, rounds_up = [draw(0, side // 2) for side in kernel], bool(draw(0, 1))
    largest = functional.max_pool2d(x, kernel, stride, pads, ceil_mode=rounds_up)
    check(largest, "MaxPool", x, kernel, stride, 0, pads, [1], int(rounds_up))
    values, divisor = (x, kernel, stride, pads, rounds_up, bool(draw(0, 1))), draw(0, 2)
    check(functional.avg_pool2d(*values, divisor or None), "AvgPool2d", *values, divisor, MATH)
    size = draw(1, 14, 2)
    check(functional.adaptive_avg_pool2d(x, size), "AdaptiveAvgPool2d", x, size)


def test_batch_norms(draw):
    x, is_training = torch.randn(3, 5, *draw(2, 4, draw(0, 3))) + 2, bool(draw(0, 1))
    weight, bias, *running = torch.rand(4, 5) + 0.5
    own = [Tensor(each.numpy()) for each in running]
    expected = torch.native_batch_norm(x, weight, bias, *running, is_training, 0.2, 1e-3)
    saved = [like(weight.numpy()) for _ in "ab"]
    check(expected[0], "BatchNorm", x, weight, bias, *own, is_training, 0.2, 1e-3, *saved, at=-3)
    for actual, wanted in zip(own + saved * is_training, [*running, *expected[1:]], strict=False):
        assert_close(actual.read(), wanted.numpy(), 1e-5)
