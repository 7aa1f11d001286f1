"""aclnn against NumPy. tests/full also has PyTorch as an oracle."""

import ctypes as C

import numpy as np
import pytest
from acl_samples import (
    BIAS,
    CONVOLVED,
    FILTER,
    IMAGE,
    INDEX,
    INVALID,
    MATH,
    NORMED,
    ONE,
    POSITIVE,
    ROW,
    SUM,
    A,
    B,
    X,
    agree,
    gelu,
    layer_norm,
    normal,
    softmax,
    typed,
    windows,
)
from ascendcl import (
    SIZE,
    Error,
    P,
    Tensor,
    aclnn,
    call,
    create,
    lib,
    type_of,
)

pytestmark = pytest.mark.usefixtures("acl_device")


OUT = object()
HALF, FLOAT = np.float32(0.5), object()
ACLNN = [
    ("Add", [X, ROW, ONE, OUT], [X + ROW]),
    ("Sub", [X, ROW, np.int64(3), OUT], [X - 3 * ROW]),
    ("Adds", [X, np.float64(1.5), HALF, OUT], [X + 0.75]),
    ("Subs", [X, HALF, ONE, OUT], [X - 0.5]),
    ("Mul", [X, ROW, OUT], [X * ROW]),
    ("Muls", [X / 1024, np.float32(1e5), OUT], [X / 1024 * 1e5]),
    ("Div", [np.int32([1, 7]), np.int32([2, 2]), OUT], [np.float32([0.5, 3.5])]),
    ("Divs", [X, HALF, OUT], [X * 2]),
    ("Add", [INDEX, np.array(2**40), np.int32(2), OUT], [INDEX]),
    ("Mul", [INDEX, ROW[:2], OUT], [(INDEX * ROW[:2]).astype(np.float32)]),
    ("Matmul", [X, ROW, OUT, MATH], [X @ ROW]),
    ("Mm", [A, B, OUT, MATH], [A @ B]),
    ("BatchMatMul", [X, X.mT, OUT, MATH], [X @ X.mT]),
    ("Addmm", [ROW, A, B, HALF, np.float32(2), OUT, MATH], [ROW / 2 + 2 * A @ B]),
    ("Addmm", [ROW * np.nan, A, B, np.float32(0), ONE, OUT, MATH], [A @ B]),
    ("Gemm", [A.T, B, SUM, C.c_float(1), C.c_float(3), 1, 0, OUT, MATH], [A @ B + 3 * SUM]),
    (
        "Convolution",
        [IMAGE, FILTER, BIAS, [2, 1], [1, 0, 2, 1], [1], False, [0], 1, OUT, MATH],
        [CONVOLVED],
    ),
    ("Relu", [X, OUT], [X.clip(0)]),
    ("Sigmoid", [X, OUT], [1 / (1 + np.exp(-X))]),
    ("Tanh", [X, OUT], [np.tanh(X)]),
    ("Exp", [INDEX, OUT], [np.exp(INDEX).astype(np.float32)]),
    ("Sqrt", [POSITIVE, OUT], [POSITIVE**0.5]),
    ("Silu", [X, OUT], [X / (1 + np.exp(-X))]),
    ("Gelu", [X, OUT], [gelu(X)]),
    ("Softmax", [X, 1, OUT], [softmax(X, 1)]),
    ("Cast", [X, C.c_int(12), OUT], [X != 0]),
    ("ReduceSum", [INDEX > 0, [], False, C.c_int(9), OUT], [np.array(3)]),
    ("Mean", [X, [0, 2], True, FLOAT, OUT], [X.mean((0, 2), keepdims=True)]),
    ("ArgMax", [X, -1, True, OUT], [X.argmax(-1, keepdims=True)]),
    (
        "Topk",
        [A, 2, 0, False, True, OUT, OUT],
        [np.sort(A, 0)[:2], np.argsort(A, 0, stable=True)[:2]],
    ),
    ("Cat", [(A, SUM, A[:, :0]), -1, OUT], [np.hstack([A, SUM])]),
    ("Permute", [X, [-1, 0, 1], OUT], [X.transpose(2, 0, 1)]),
    ("IndexSelect", [X, 1, INDEX[0], OUT], [X[:, INDEX[0]]]),
    ("Embedding", [A, INDEX, OUT], [A[INDEX]]),
    (
        "LayerNorm",
        [X, [8], ROW, None, 1e-3, OUT, OUT, OUT],
        [NORMED[0] * ROW, NORMED[1], (NORMED[2] + 1e-3) ** -0.5],
    ),
    ("LayerNorm", [X, [3, 8], None, None, 1e-3, OUT, None, None], [layer_norm(X, (1, 2), 1e-3)[0]]),
    (
        "RmsNorm",
        [X, ROW, 0.0, OUT, OUT],
        [X / (X * X).mean(2, keepdims=True) ** 0.5 * ROW, (X * X).mean(2, keepdims=True) ** -0.5],
    ),
    (
        "BatchNorm",
        [X, None, None, None, None, True, 0.1, 1e-3, OUT, OUT, None],
        [layer_norm(X, (0, 2), 1e-3)[0], X.mean((0, 2))],
    ),
    (
        "MaxPool",
        [IMAGE, [3, 2], [2], 0, [1, 0, 0, 1], [1], 0, OUT],
        [windows(IMAGE, (3, 2), (2, 2), (1, 0, 0, 1), -99).max((4, 5))],
    ),
    (
        "AvgPool2d",
        [IMAGE, [3], [], [1], False, True, 2, MATH, OUT],
        [windows(IMAGE, (3, 3), (3, 3), (1, 1, 1, 1)).sum((4, 5)) / 2],
    ),
    (
        "AdaptiveAvgPool2d",
        [IMAGE[0], [2, 1], OUT],
        [np.stack([IMAGE[0, :, :5].mean((1, 2)), IMAGE[0, :, 4:].mean((1, 2))], 1)[..., None]],
    ),
]


def backwards(array):
    """The array as a view with gaps, whose axes lie in the opposite order."""
    whole = np.repeat(np.asarray(array).T[..., None], 3, -1)
    return Tensor(whole, view=lambda whole: whole[..., 1].T)


@pytest.mark.parametrize("lay", [Tensor, backwards])
@pytest.mark.parametrize(("name", "values", "results"), ACLNN, ids=[c[0] for c in ACLNN])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_each_aclnn_operator(name, values, results, dtype, lay):
    outputs = [lay(np.full_like(typed(y, dtype), 77)) for y in results]
    left = iter(outputs)

    def given(value):
        if isinstance(value, tuple):
            return tuple(map(given, value))
        if isinstance(value, np.ndarray):
            return lay(typed(value, dtype))
        return next(left) if value is OUT else type_of(dtype) if value is FLOAT else value

    aclnn(name, *map(given, values))
    for output, expected in zip(outputs, results, strict=True):
        agree(output.read(), expected)
        assert (
            lay is Tensor
            or (output.whole[..., ::2] == np.array(77).astype(output.whole.dtype)).all()
        )


IN_PLACE = [
    ("Add", [ROW, HALF], X + ROW / 2),
    ("Subs", [HALF, ONE], X - 0.5),
    ("Mul", [ROW], X * ROW),
    ("Divs", [HALF], X * 2),
    ("Relu", [], X.clip(0)),
    ("Exp", [], np.exp(X)),
    ("Copy", [np.arange(8)], X * 0 + np.arange(8)),
    ("FillScalar", [np.int32(-3)], X * 0 - 3),
    ("Zero", [], X * 0),
]


@pytest.mark.parametrize("lay", [Tensor, backwards])
@pytest.mark.parametrize(("name", "values", "result"), IN_PLACE, ids=[c[0] for c in IN_PLACE])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_operators_in_place(name, values, result, dtype, lay):
    target = lay(X.astype(dtype))
    aclnn(f"Inplace{name}", target, *values)
    agree(target.read(), result)


def test_an_output_may_overlap_an_input_in_another_layout():
    square = normal(9, 9)
    target = Tensor(square)
    turned = Tensor(square, view=np.transpose)
    call("aclrtFree", turned.address)
    turned.address = target.address
    aclnn("InplaceAdd", target, turned, ONE)
    turned.address = None
    agree(target.read(), square + square.T)


def test_an_executor_is_consumed_unless_it_is_repeatable():
    first, second, executor = Tensor(X), Tensor(-X), P()
    handle = first.handle()
    for is_kept in False, True:
        call("aclnnInplaceExpGetWorkspaceSize", handle, C.byref(SIZE()), C.byref(executor))
        if is_kept:
            call("aclSetAclOpExecutorRepeatable", executor)
            call("aclSetInputTensorAddr", executor, SIZE(0), handle, second.address)
            call("aclnnInplaceExp", None, SIZE(0), executor, None)
        call("aclnnInplaceExp", None, SIZE(0), executor, None)
        assert lib.aclDestroyAclOpExecutor(executor) == (0 if is_kept else INVALID)
        with pytest.raises(Error, match="consumed"):
            call("aclnnInplaceExp", None, SIZE(0), executor, None)
    agree(first.read(), np.exp(X))
    agree(second.read(), np.exp(np.exp(-X)))


def test_a_kept_executor_gets_its_addresses_later_and_by_the_order_of_the_parameters():
    arrays = [normal(4, 4) for _ in range(4)]
    tensors, executor, empty = [Tensor(each) for each in arrays], P(), Tensor(arrays[0])
    call("aclrtFree", empty.address)
    empty.address = None
    one = create("aclCreateScalar", ONE.tobytes(), 0)
    twice, added, result = (empty.handle() for _ in range(3))
    arguments = added, twice, twice, one, one, result, 0, C.byref(SIZE()), C.byref(executor)
    call("aclnnAddmmGetWorkspaceSize", *arguments)
    call("aclSetAclOpExecutorRepeatable", executor)
    with pytest.raises(Error, match="address is NULL"):
        call("aclnnAddmm", None, SIZE(0), executor, None)
    for index, handle in enumerate([empty.handle(), twice, twice, result]):
        call("aclSetTensorAddr", executor, SIZE(index), handle, tensors[index].address)
    call("aclnnAddmm", None, SIZE(0), executor, None)
    call("aclDestroyAclOpExecutor", executor)
    agree(tensors[3].read(), arrays[0] + arrays[1] @ arrays[2])


def test_training_statistics_may_be_beyond_half_precision():
    data = (normal(8, 2, 4) * 1000).astype(np.float16)
    result, wide = Tensor(data), data.astype(np.float32)
    saved = [Tensor(np.zeros(2, np.float32)) for _ in range(2)]
    aclnn("BatchNorm", data, None, None, None, None, True, 0.1, 1e-5, result, *saved)
    agree(
        result.read(), (wide - wide.mean((0, 2), keepdims=True)) / wide.std((0, 2), keepdims=True)
    )


def test_an_uneven_adaptive_pool_keeps_an_infinity():
    result = Tensor(np.zeros((1, 1, 2), np.float32))
    aclnn("AdaptiveAvgPool2d", np.float32([[[1, 3, np.inf]]]), [1, 2], result)
    assert result.read().tolist() == [[[2, np.inf]]]


def test_thousands_of_shapes_make_way_for_each_other():
    whole = Tensor(np.zeros(2300, np.int32))
    for length in range(1, 2301):
        whole.view = lambda array, length=length: array[:length]
        aclnn("InplaceAdds", whole, np.int32(1), np.int32(1))
    assert (whole.read() == np.arange(2300, 0, -1)).all()
