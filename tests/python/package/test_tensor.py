"""Tensors: sharing memory, every layout and type, and indexing."""

import array
import gc
import pickle
import weakref

import ferrule
import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra import numpy as arrays
from samples import scaling

BASE = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


def read_only(values):
    values = values.copy()
    values.flags.writeable = False
    return values


def field(values):
    records = np.zeros(values.shape, [("tag", "u1"), ("value", "f4")])
    records["value"] = values
    return records["value"]


LAYOUTS = {
    "transposed": BASE.transpose(2, 0, 1),
    "sliced": BASE[:, 1:, ::2],
    "reversed": BASE[::-1, :, ::-1],
    "broadcast": np.broadcast_to(BASE[0, :, :1], (5, 3, 4)),
    "read_only": read_only(BASE),
    "unaligned": np.frombuffer(b"\0" + BASE.tobytes(), np.float32, offset=1).reshape(BASE.shape),
    "big_endian": BASE.astype(">f4"),
    "field": field(BASE),
    "empty": BASE[:, :0],
    "scalar": BASE[1, 1, 1],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_gives_the_answer_of_its_contiguous_copy(layout):
    values = LAYOUTS[layout]
    plain = np.array(values, np.float32, order="C")
    np.testing.assert_array_equal(ferrule.Model(scaling()).run(values)["y"], 2 * plain, strict=True)
    tensor = ferrule.tensor(values)
    np.testing.assert_array_equal((tensor * tensor).sum(), (plain * plain).sum())
    if layout not in ("big_endian", "field", "empty", "scalar"):
        assert np.shares_memory(tensor.numpy(), values)
        assert tensor.numpy().flags.writeable == values.flags.writeable


class OldProducer:
    def __init__(self, source):
        self.source = source

    def __dlpack__(self, stream=None):
        return self.source.__dlpack__()

    def __dlpack_device__(self):
        return self.source.__dlpack_device__()


WAYS_IN = [
    ferrule.tensor,
    ferrule.Tensor,
    ferrule.from_dlpack,
    lambda x: ferrule.tensor(OldProducer(x)),
]
WAYS_OUT = [
    ferrule.Tensor.numpy,
    ferrule.Tensor.__array__,
    np.asarray,
    np.from_dlpack,
    lambda t: np.from_dlpack(OldProducer(t)),
    lambda t: np.asarray(memoryview(t)),
]


@pytest.mark.parametrize("way_in", WAYS_IN)
@pytest.mark.parametrize("way_out", WAYS_OUT)
def test_memory_is_shared_both_ways_and_lives_as_long_as_its_last_user(way_in, way_out):
    source = BASE.copy()
    alive, address = weakref.ref(source), source.ctypes.data
    result = way_out(way_in(source.T))
    del source
    gc.collect()
    assert alive() is not None and result.ctypes.data == address
    np.testing.assert_array_equal(result, BASE.T, strict=True)
    del result
    assert alive() is None


def test_a_capsule_is_consumed_once_and_frees_its_memory_if_never():
    source = BASE.copy()
    alive = weakref.ref(source)
    capsules = [
        ferrule.tensor(source).__dlpack__(max_version=each) for each in (None, (1, 0), None)
    ]
    assert ferrule.from_dlpack(capsules[0]).tolist() == BASE.tolist()
    with pytest.raises(ferrule.Error, match="consumed"):
        ferrule.from_dlpack(capsules[0])
    del source, capsules
    assert alive() is None


def test_what_is_read_only_stays_so():
    tensor = ferrule.tensor(read_only(BASE))
    for write in (tensor.zero_, tensor[0].zero_, tensor.detach().T.zero_):
        with pytest.raises(ferrule.Error, match="read-only"):
            write()
    with pytest.raises(BufferError):
        tensor.__dlpack__()
    assert not np.from_dlpack(tensor).flags.writeable


def test_a_copy_is_made_when_asked_for_and_never_behind_the_back():
    tensor = ferrule.tensor(BASE)
    for copy in (
        ferrule.tensor(BASE, copy=True),
        tensor.clone(),
        np.from_dlpack(tensor, copy=True),
    ):
        assert not np.shares_memory(np.asarray(copy), BASE)
    with pytest.raises(ValueError):
        tensor.__array__(np.float64, copy=False)
    with pytest.raises(BufferError, match="contiguous"):
        array.array("f").frombytes(tensor.T)


NARROW = "bfloat16 float8_e4m3fn float8_e5m2fnuz float8_e8m0fnu float4_e2m1fn int4 uint2"


@pytest.mark.parametrize(
    "dtype", [*"?bBhHiIlLqQefdFD", *(getattr(ml_dtypes, n) for n in NARROW.split())]
)
def test_every_type_round_trips(dtype):
    values = np.array([[1, 2], [2, 1]]).astype(dtype)
    tensor = pickle.loads(pickle.dumps(ferrule.tensor(values)))
    assert tensor.dtype == values.dtype and tensor.shape == (2, 2)
    assert np.asarray(tensor).tobytes() == values.tobytes()


def test_types_combine_as_documented():
    halves, bytes_ = ferrule.tensor([1.0], "float16"), ferrule.tensor([200], np.uint8)
    results = [
        (ferrule.tensor([1.5]), "float32"),
        (ferrule.tensor([1]), "int64"),
        (halves * 2.5, "float16"),
        (halves + ferrule.tensor([1.0]), "float32"),
        (bytes_ + 1, "uint8"),
        (bytes_ + 300, "int64"),
        (bytes_ * 0.5, "float32"),
        (bytes_ / bytes_, "float32"),
        (np.ones(1) * halves, "float64"),
        (bytes_ > 1, "bool"),
        (bytes_.sum(), "int64"),
        (bytes_.mean(), "float32"),
    ]
    assert [tensor.dtype for tensor, _ in results] == [dtype for _, dtype in results]
    assert ferrule.tensor(np.full(10000, 60, np.float16)).mean().item() == 60
    with pytest.raises(ferrule.Error, match="cannot be written"):
        bytes_ += 0.5


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    arrays.basic_indices(BASE.shape, allow_newaxis=True, max_dims=5)
    | arrays.integer_array_indices(BASE.shape)
)
def test_indexing_reads_and_writes_as_numpy_does(key):
    expected, tensor = BASE.copy(), ferrule.tensor(BASE, copy=True)
    np.testing.assert_array_equal(tensor[key].numpy(), np.asarray(expected[key]), strict=True)
    expected[key] = tensor[key] = -1
    np.testing.assert_array_equal(tensor, expected)


def test_no_value_changes_silently():
    assert ferrule.tensor(np.uint64([2**63 + 5])) > -1
    with pytest.raises(ferrule.Error, match="datetime64"):
        ferrule.tensor(np.datetime64("2020-01-01"))
    with pytest.raises(ferrule.Error, match="300 does not fit uint8"):
        ferrule.tensor([1], np.uint8)[0] = 300


def test_a_tensor_serves_where_python_and_numpy_want_a_number():
    tensor = ferrule.tensor([[1.0, 5.0, 3.0]])
    assert f"{np.mean(tensor):.2f} {'abc'[tensor.argmax()]}" == "3.00 b"
    assert np.sum(tensor, axis=1, keepdims=True).tolist() == [[9]]
    assert BASE[ferrule.tensor([1])].shape == (1, 3, 4)


def test_masks_tensors_and_bad_indices():
    tensor = ferrule.tensor(BASE)
    assert tensor[tensor > 20].tolist() == [21, 22, 23]
    assert tensor[1, ferrule.tensor([2, 0]), -1].tolist() == [23, 15]
    assert [row.shape for row in tensor] == [(3, 4)] * 2
    for key in (2, (0, -4), (0, 0, 0, 0), [5], (..., ...), 1.5, 10**30):
        with pytest.raises(IndexError):
            tensor[key]
