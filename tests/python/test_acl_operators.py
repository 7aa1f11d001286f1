"""AscendCL's single operators against NumPy. tests/full also has PyTorch as an oracle."""

import ctypes as C

import numpy as np
import pytest
from ascendcl import (
    HWCN,
    I64,
    NCHW,
    NHWC,
    SIZE,
    Error,
    P,
    Tensor,
    aclnn,
    aclop,
    attributes,
    call,
    create,
    ints,
    lib,
    like,
    pointers,
    type_of,
)
from graphs import assert_close
from numpy.lib.stride_tricks import sliding_window_view

INPUT, OUTPUT, ATTRIBUTE, NOT_FOUND, FORMAT = 100021, 100022, 100023, 100024, 100027
NULL, INVALID = 161001, 161002
RANDOM = np.random.default_rng(0)
ONE = np.float32(1)


@pytest.fixture(scope="module", autouse=True)
def device():
    call("aclrtSetDevice", 0)
    yield
    call("aclrtResetDevice", 0)


@pytest.fixture(params=[np.float32, np.float16])
def dtype(request):
    return request.param


def normal(*shape):
    """Values that float16 holds exactly."""
    return RANDOM.standard_normal(shape).astype(np.float16).astype(np.float32)


def agree(actual, expected):
    assert_close(
        actual.astype(np.float64),
        np.asarray(expected, np.float64),
        2e-3 if actual.dtype == np.float16 else 1e-5,
    )


def typed(value, dtype):
    is_real = isinstance(value, np.ndarray) and value.dtype.kind == "f"
    return value.astype(dtype) if is_real else value


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def gelu(x):
    return x / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3)))


def windows(x, kernel, strides, pads, fill=0):
    """Of NCHW, with pads as top, bottom, left and right."""
    padded = np.pad(x, [(0, 0), (0, 0), pads[:2], pads[2:]], constant_values=fill)
    return sliding_window_view(padded, kernel, (2, 3))[:, :, :: strides[0], :: strides[1]]


def layer_norm(x, axes, epsilon):
    mean, variance = x.mean(axes, keepdims=True), x.var(axes, keepdims=True)
    return (x - mean) / np.sqrt(variance + epsilon), mean, variance


X, ROW, A, B, SUM = normal(2, 3, 8), normal(8), normal(5, 7), normal(7, 8), normal(5, 8)
IMAGE, FILTER, BIAS, CHANNEL = normal(2, 3, 9, 8), normal(4, 3, 3, 2), normal(4), normal(3)
LAST = IMAGE.transpose(0, 2, 3, 1)
CONVOLVED = (
    np.einsum("nchwij,ocij->nohw", windows(IMAGE, (3, 2), (2, 1), (1, 0, 2, 1)), FILTER)
    + BIAS[:, None, None]
)
INDEX, POSITIVE, NORMED = (
    np.int32([[2, 0], [1, 1]]),
    abs(X) + np.float32(0.5),
    layer_norm(X, 2, 1e-3),
)
POOL = {"ksize": [1, 1, 3, 2], "strides": [1, 1, 2, 2]}

ACLOP = [
    ("Add", [X, ROW], {}, [X + ROW]),
    ("Sub", [ROW, X], {}, [ROW - X]),
    ("Mul", [X, ROW], {}, [X * ROW]),
    ("RealDiv", [X, POSITIVE], {}, [X / POSITIVE]),
    ("Pow", [POSITIVE, ROW], {}, [POSITIVE**ROW]),
    ("MatMul", [A.T, B], {"transpose_x1": True}, [A @ B]),
    ("MatMulV2", [A, B.T, ROW], {"transpose_x2": True}, [A @ B + ROW]),
    ("BatchMatMul", [X, X], {"adj_x2": True}, [X @ X.swapaxes(1, 2)]),
    ("GEMM", [A, B, SUM, np.float32([2]), np.float32([-0.5])], {}, [2 * A @ B - SUM / 2]),
    ("Relu", [X], {}, [X.clip(0)]),
    ("Sigmoid", [X], {}, [1 / (1 + np.exp(-X))]),
    ("Tanh", [X], {}, [np.tanh(X)]),
    ("Exp", [X], {}, [np.exp(X)]),
    ("Exp", [X], {"base": 2.0, "scale": 0.5, "shift": 1.0}, [2 ** (X / 2 + 1)]),
    ("Sqrt", [POSITIVE], {}, [POSITIVE**0.5]),
    ("Gelu", [X], {}, [gelu(X)]),
    ("Identity", [X], {}, [X]),
    ("LeakyRelu", [X], {"negative_slope": 0.25}, [np.maximum(X, X / 4)]),
    ("LeakyRelu", [X], {}, [X.clip(0)]),
    ("Cast", [4 * X], {"dst_type": 3}, [(4 * X).astype(np.int32)]),
    ("SoftmaxV2", [X], {}, [softmax(X, -1)]),
    ("SoftmaxV2", [X], {"axes": [0, 2]}, [softmax(X, (0, 2))]),
    (
        "Conv2D",
        [LAST, FILTER.transpose(2, 3, 1, 0), BIAS],
        {"strides": [1, 2, 1, 1], "pads": [1, 0, 2, 1]},
        [CONVOLVED.transpose(0, 2, 3, 1)],
    ),
    (
        "Conv2D",
        [IMAGE, FILTER, BIAS],
        {"strides": [1, 1, 2, 1], "pads": [1, 0, 2, 1], "data_format": "NCHW"},
        [CONVOLVED],
    ),
    ("BiasAdd", [X, ROW], {}, [X + ROW]),
    ("BiasAdd", [IMAGE, CHANNEL], {"data_format": "NCHW"}, [IMAGE + CHANNEL[:, None, None]]),
    (
        "MaxPoolV3",
        [IMAGE],
        POOL | {"pads": [1, 0, 0, 1]},
        [windows(IMAGE, (3, 2), (2, 2), (1, 0, 0, 1), -99).max((4, 5))],
    ),
    (
        "MaxPoolV3",
        [LAST],
        {"global_pooling": True, "data_format": "NHWC"},
        [LAST.max((1, 2), keepdims=True)],
    ),
    (
        "AvgPoolV2",
        [IMAGE],
        POOL | {"padding_mode": "SAME"},
        [np.nanmean(windows(IMAGE, (3, 2), (2, 2), (1, 1, 0, 0), np.nan), (4, 5))],
    ),
    (
        "AvgPoolV2",
        [IMAGE],
        POOL | {"pads": [1, 1, 0, 0], "exclusive": False},
        [windows(IMAGE, (3, 2), (2, 2), (1, 1, 0, 0)).mean((4, 5))],
    ),
    (
        "BNInfer",
        [X, CHANNEL, CHANNEL, -CHANNEL, abs(CHANNEL)],
        {"epsilon": 0.5},
        [((X.mT + CHANNEL) / np.sqrt(abs(CHANNEL) + 0.5) * CHANNEL + CHANNEL).mT],
    ),
    (
        "LayerNorm",
        [X, ROW, -ROW],
        {"begin_norm_axis": -1, "begin_params_axis": -1, "epsilon": 1e-3},
        [NORMED[0] * ROW - ROW, *NORMED[1:]],
    ),
    ("ReduceSum", [X, np.int32([0, -1])], {"keep_dims": True}, [X.sum((0, 2), keepdims=True)]),
    ("ReduceSum", [X, np.int32([])], {}, [X]),
    ("ReduceSumD", [X], {"axes": [1]}, [X.sum(1)]),
    ("ReduceMean", [X, np.array(2)], {}, [X.mean(2)]),
    ("ArgMaxV2", [X, np.int32([1])], {}, [X.argmax(1).astype(np.int32)]),
    ("ArgMaxD", [ROW], {"dimension": 0}, [ROW.argmax()[None]]),
    ("Transpose", [X, np.array([2, 0, 1])], {}, [X.transpose(2, 0, 1)]),
    ("TransposeD", [A], {"perm": [1, 0]}, [A.T]),
    ("Reshape", [X, np.int32([4, -1])], {}, [X.reshape(4, -1)]),
    ("GatherV2", [X, INDEX, np.array([1])], {}, [X[:, INDEX]]),
    ("Slice", [X, np.array([1, 0, 2]), np.array([1, -1, 5])], {}, [X[1:, :, 2:7]]),
    ("ConcatD", [X, X[:, :1]] * 12, {"concat_dim": 1, "N": 24}, [np.hstack([X, X[:, :1]] * 12)]),
    (
        "TopK",
        [X, np.array(3, np.int32)],
        {},
        [-np.sort(-X)[..., :3], np.argsort(-X, stable=True)[..., :3].astype(np.int32)],
    ),
]


@pytest.mark.parametrize(
    ("kind", "inputs", "settings", "results"), ACLOP, ids=[c[0] for c in ACLOP]
)
def test_each_aclop_operator(kind, inputs, settings, results, dtype):
    inputs, outputs = [typed(x, dtype) for x in inputs], [like(typed(y, dtype)) for y in results]
    for actual, expected in zip(aclop(kind, inputs, outputs, **settings), results, strict=True):
        agree(actual, expected)


def test_formats_give_a_convolutions_layouts():
    settings = {"strides": [1, 1, 2, 1], "pads": [1, 0, 2, 1]}
    for layout, order in (NCHW, (0, 1, 2, 3)), (NHWC, (0, 2, 3, 1)), (HWCN, (2, 3, 1, 0)):
        inputs = Tensor(IMAGE, NCHW), Tensor(FILTER.transpose(order), layout), BIAS
        agree(*aclop("Conv2D", inputs, [like(CONVOLVED, NCHW)], **settings), CONVOLVED)


OUT, MATH = object(), C.c_int8(1)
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


@pytest.mark.parametrize(
    ("factors", "sums"), [("f2", "f2"), ("f2", "f4"), ("i1", "i4"), ("i1", "f4")]
)
@pytest.mark.parametrize("swaps", [(0, 0), (1, 0), (0, 1)])
def test_blas(factors, sums, swaps):
    a, b, c = (RANDOM.integers(-9, 9, shape) for shape in [(5, 7), (7, 3), (5, 3)])
    stored = [
        Tensor((x.T if swap else x).astype(factors)) for x, swap in zip((a, b), swaps, strict=True)
    ]
    alpha, beta, result, column = (Tensor(np.asarray(x, sums)) for x in (2, -3, c, c[:, 0]))
    left, right = ((x.address, -1, type_of(factors)) for x in stored)
    rest = beta.address, result.address, 3 if any(swaps) else -1, type_of(sums), 0, None
    call("aclblasGemmEx", *swaps, 0, 5, 3, 7, alpha.address, *left, *right, *rest)
    assert (result.read() == 2 * a @ b - 3 * c).all()
    vector = Tensor(b[:, 0].astype(factors))
    call(
        "aclblasGemvEx",
        swaps[0],
        5,
        7,
        alpha.address,
        *left,
        vector.address,
        *right[1:],
        beta.address,
        column.address,
        1,
        *rest[3:],
    )
    assert (column.read() == result.read()[:, 0]).all()


def described(kind, shape):
    return create("aclCreateTensorDesc", kind, len(shape), ints(shape), 2)


def shape_of(desc):
    lib.aclGetTensorDescDim.restype = I64
    return [
        lib.aclGetTensorDescDim(desc, SIZE(i)) for i in range(lib.aclGetTensorDescNumDims(desc))
    ]


def test_shapes_and_types_are_inferred():
    k, nothing = np.int32([2]), create("aclCreateDataBuffer", None, SIZE(0))
    inputs = pointers([described(1, [4, 9]), described(3, [1])])
    for buffer, shape in (
        (create("aclCreateDataBuffer", P(k.ctypes.data), SIZE(4)), [4, 2]),
        (nothing, [-2]),
    ):
        outputs = [described(-1, []), described(3, [-1, -1])]
        call(
            "aclopInferShape",
            b"TopK",
            2,
            inputs,
            pointers([nothing, buffer]),
            2,
            pointers(outputs),
            None,
        )
        assert [shape_of(each) for each in outputs] == [shape] * 2
        assert [lib.aclGetTensorDescType(each) for each in outputs] == [
            1 if buffer is not nothing else -1,
            3,
        ]


def test_a_value_that_is_still_queued_gives_the_true_shape():
    x, room, axes, late = Tensor(X), like(X), Tensor(np.int32([0])), np.int32([2])
    call("aclrtMemcpyAsync", axes.address, SIZE(4), P(late.ctypes.data), SIZE(4), 1, None)
    largest = room.description()
    inputs = (
        pointers([getattr(t, part)() for t in (x, axes)]) for part in ("description", "buffer")
    )
    call(
        "aclopExecuteV2",
        b"ReduceSum",
        2,
        *inputs,
        1,
        pointers([largest]),
        pointers([room.buffer()]),
        None,
        None,
    )
    assert shape_of(largest) == [2, 3]
    agree(room.read().flat[:6], X.sum(2).ravel())


def test_a_handle_keeps_its_constants_and_attributes():
    x, y, axes, handle = Tensor(X), like(X[:, :1]), described(9, [1]), P()
    call("aclSetTensorConst", axes, ints([1]), SIZE(8))
    settings = attributes({"keep_dims": False})
    call("aclopSetAttrBool", settings, b"keep_dims", True)
    call(
        "aclopCreateHandle",
        b"ReduceMean",
        2,
        pointers([x.description(), axes]),
        1,
        pointers([y.description()]),
        settings,
        C.byref(handle),
    )
    lib.aclDestroyTensorDesc(axes)
    lib.aclopDestroyAttr(settings)
    words = handle, 2, pointers([x.buffer(), None]), 1, pointers([y.buffer()]), None
    call("aclopExecWithHandle", *words)
    lib.aclopDestroyHandle(handle)
    agree(y.read(), X.mean(1, keepdims=True))
    with pytest.raises(Error, match="operator handle"):
        call("aclopExecWithHandle", *words)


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


def refused(kind, inputs, outputs, **settings):
    return lambda: aclop(kind, inputs, outputs, **settings)


@pytest.mark.parametrize(
    ("attempt", "code", "words"),
    [
        (refused("MatmulTik", [A, B], [SUM]), NOT_FOUND, 'no operator "MatmulTik"'),
        (refused("AddD", [A, A], [A]), NOT_FOUND, "AddD"),
        (refused("Add", [A], [A]), INPUT, '"x2" is not given'),
        (refused("Add", [A, A, A], [A]), INPUT, "2 input"),
        (refused("ConcatD", [], [A], concat_dim=0), INPUT, "not given"),
        (refused("Add", [A, A], [A, A]), OUTPUT, "1 output"),
        (refused("Add", [A, B], [A]), INPUT, r"\[5,7\].*\[7,8\]"),
        (refused("MatMul", [A, B], [SUM.T]), OUTPUT, r"as \[8,5\], and the result is \[5,8\]"),
        (refused("MatMul", [X, B], [SUM]), INPUT, "2 axes, not 3"),
        (refused("ConcatD", [A], [A]), ATTRIBUTE, '"concat_dim" is not given'),
        (refused("LeakyRelu", [A], [A], negative_slope=1), ATTRIBUTE, "one float"),
        (refused("GatherV2", [A, INDEX, np.array(0)], [A], batch_dims=1), ATTRIBUTE, "batch_dims"),
        (refused("Slice", [A, np.array([0, 3]), np.array([1, 5])], [A]), ATTRIBUTE, "within the 7"),
        (refused("ReduceSum", [A, ROW], [A]), INPUT, "int32 or int64"),
        (refused("Relu", [A], [A], unused=[0] * 600), ATTRIBUTE, "4 KiB"),
        (refused("MaxPoolV3", [IMAGE], [IMAGE]), ATTRIBUTE, '"ksize" is not given'),
        (lambda: aclop("Relu", [Tensor(A, 29)], [A]), FORMAT, "tiling"),
        (lambda: aclnn("Add", A, None, ONE, A), NULL, "`other` is NULL"),
        (lambda: aclnn("Add", A, [1], ONE, A), INVALID, "aclIntArray is given as an aclTensor"),
        (lambda: aclnn("Mm", A, A, A, MATH), INVALID, r"aclnnMm.*\[5,7\]"),
        (lambda: aclnn("InplaceMul", ROW, X), INVALID, r"the result is \[2,3,8\]"),
        (lambda: aclnn("Permute", A, [0, 2], A), INVALID, "no axis 2"),
        (lambda: aclnn("Relu", P(1 << 33 | 5), A), INVALID, "aclnn argument"),
        (
            lambda: call(
                "aclblasHgemm", 0, 0, 0, 1, 1, 1, None, None, 2, None, -1, None, None, -1, 0, None
            ),
            100000,
            "must be -1",
        ),
    ],
)
def test_a_wrong_call_gets_the_vendors_code_and_words(attempt, code, words):
    with pytest.raises(Error, match=words) as failure:
        attempt()
    assert failure.value.code == code


def test_memory_that_is_too_small_or_freed_is_refused():
    small, gone = Tensor(ROW), Tensor(ROW)
    small.whole = np.zeros(999, np.float32)
    with pytest.raises(Error, match="needs 3996 bytes, and its buffer has 32"):
        aclop("Relu", [small], [small.whole])
    with pytest.raises(Error, match="pass the end"):
        aclnn("InplaceRelu", small)
    handle = gone.handle()
    call("aclrtFree", gone.address)
    gone.address = None
    with pytest.raises(Error, match="has been freed"):
        aclnn("InplaceRelu", handle)
    with pytest.raises(Error, match="outside its storage"):
        create(
            "aclCreateTensor",
            ints([4]),
            SIZE(1),
            0,
            ints([2]),
            I64(2),
            2,
            ints([8]),
            SIZE(1),
            small.address,
        )


@pytest.mark.parametrize("continues", [False, True])
def test_a_bad_index_fails_the_stream_and_its_mode_decides_the_rest(continues):
    later = Tensor(ROW)
    call("aclrtSetStreamFailureMode", None, SIZE(not continues))
    aclnn("Embedding", A, np.array([5]), A[:1])
    aclnn("InplaceZero", later)
    with pytest.raises(Error, match=r"aclnnEmbedding.*5"):
        call("aclrtSynchronizeStream", None)
    assert (later.read() == ROW * (not continues)).all()
    assert (lib.aclrtGetLastError(0), lib.aclrtPeekAtLastError(0)) == (100000, 0)
