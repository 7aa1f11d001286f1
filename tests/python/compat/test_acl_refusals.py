"""Wrong calls of AscendCL's single operators."""

import numpy as np
import pytest
from acl_samples import (
    ATTRIBUTE,
    FORMAT,
    IMAGE,
    INDEX,
    INPUT,
    INVALID,
    MATH,
    NOT_FOUND,
    NULL,
    ONE,
    OUTPUT,
    ROW,
    SUM,
    A,
    B,
    X,
)
from ascendcl import (
    I64,
    SIZE,
    Error,
    P,
    Tensor,
    aclnn,
    aclop,
    call,
    create,
    ints,
    lib,
)

pytestmark = pytest.mark.usefixtures("acl_device")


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
