"""aclop and aclblas against NumPy. tests/full also has PyTorch as an oracle."""

import ctypes as C

import numpy as np
import pytest
from acl_samples import (
    BIAS,
    CHANNEL,
    CONVOLVED,
    FILTER,
    IMAGE,
    INDEX,
    LAST,
    NORMED,
    POOL,
    POSITIVE,
    RANDOM,
    ROW,
    SUM,
    A,
    B,
    X,
    agree,
    gelu,
    softmax,
    typed,
    windows,
)
from ascendcl import (
    HWCN,
    I64,
    NCHW,
    NHWC,
    SIZE,
    Error,
    P,
    Tensor,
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

pytestmark = pytest.mark.usefixtures("acl_device")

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
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_each_aclop_operator(kind, inputs, settings, results, dtype):
    inputs, outputs = [typed(x, dtype) for x in inputs], [like(typed(y, dtype)) for y in results]
    for actual, expected in zip(aclop(kind, inputs, outputs, **settings), results, strict=True):
        agree(actual, expected)


def test_formats_give_a_convolutions_layouts():
    settings = {"strides": [1, 1, 2, 1], "pads": [1, 0, 2, 1]}
    for layout, order in (NCHW, (0, 1, 2, 3)), (NHWC, (0, 2, 3, 1)), (HWCN, (2, 3, 1, 0)):
        inputs = Tensor(IMAGE, NCHW), Tensor(FILTER.transpose(order), layout), BIAS
        agree(*aclop("Conv2D", inputs, [like(CONVOLVED, NCHW)], **settings), CONVOLVED)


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
