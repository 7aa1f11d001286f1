"""Every method, property and function, found by introspection, leaves reference counts alone."""

import ast
import contextlib
import gc
import inspect
import sys
import tempfile
from pathlib import Path

import ferrule
import numpy as np
import pytest
from detectors import finder
from ferrule import Model, Predictor, Tensor, _core, video
from graphs import Builder
from samples import scaling

CALLS = 10_000
MODEL, ALONE = scaling(), ferrule.comm.world()
ARRAY = np.ones((2, 2), np.float32)
OTHER, WORDS = ferrule.tensor(ARRAY), ferrule.tensor(["a", "b"])
WRONG, JUNK, LABELS, SHAPE = ferrule.tensor([1.0, 2.0, 3.0]), object(), np.array([0, 1]), [4, 1]
FEEDS, BAD_FEEDS, NAMES, TEXTS = {"x": ARRAY}, {"x": ARRAY, "w": JUNK}, ["z"], (b"a",) * 4


FOLDER = tempfile.TemporaryDirectory()
PICTURE, FORMAT = Path(FOLDER.name, "a.bmp"), video.ImageFormat()._fields()
G = Builder()
PICTURE_MODEL = Model(G.model(G.Relu(G.input(ARRAY, [1, 3, 8, 8]))).SerializeToString())
# Those that start threads or open codecs take milliseconds.
FEWER_CALLS = {"_video_codecs": 5} | dict.fromkeys(
    ["tie", "length", "reset", "truncate", "get_state", "set_state"], 2000
)
FEWER_CALLS |= dict.fromkeys(
    [f"_video_{verb}" for verb in ("open", "read", "create", "write", "finish")], 300
)


def write_picture(*_):
    with video.Writer(PICTURE, threads=1) as writer:
        writer.write(ARRAY)


write_picture()
READER = video.Reader(PICTURE)


FOUR, SCALING = np.int64(4).tobytes(), Model(MODEL)
PROFILE, RGB = ferrule.profile(SCALING, FEEDS, 1), ferrule.tensor(np.zeros((8, 8, 3), np.uint8))
finder(PICTURE.with_name("finder.onnx"))
FINDER = Model(PICTURE.with_name("finder.onnx"), threads=1)
DETECTOR = video.Detector(FINDER)
FEWER_CALLS |= dict.fromkeys(
    ["_compare", "_profiler_create", "_profiler_save", "_video_frame"], 300
)
FEWER_CALLS |= dict.fromkeys([f"_detector_{verb}" for verb in ("create", "inputs", "decode")], 300)


def run_in_place(*_):
    place = _core._at_address(0, "float32", np.int64([2, 2]).tobytes(), ARRAY.ctypes.data)
    SCALING.run(FEEDS, _into={"z": place, "y": JUNK}, _stop=bool, _steps=[])


TALK = Builder()
TALK_MODEL = Model(
    TALK.model(TALK.Concat(TALK.input(ARRAY), TALK.input(ARRAY), axis=0)).SerializeToString()
)
(PAST, SAID), (PRESENT,) = TALK.feeds, (port.name for port in TALK_MODEL.outputs)


def talker():
    predictor = TALK_MODEL.predictor()
    predictor.tie(PRESENT, PAST, ARRAY[:0])
    predictor.run({SAID: ARRAY})
    return predictor


def talking(entry):
    return tuple(lambda _, name, each=each: each(talker(), name) for each in entry)


def call(*arguments, **keywords):
    return lambda owner, name: getattr(owner, name)(*arguments, **keywords)


def plain(*arguments):
    """The good arguments, and one too many."""
    return call(*arguments), call(*arguments, JUNK)


def assigning(value):
    return lambda owner, name: setattr(owner, name, value)


def reading(owner, name):
    return getattr(owner, name)


def unrecorded(entry):
    return tuple(ferrule.no_grad()(each) for each in entry)


def each(names, entry):
    return dict.fromkeys(names.split(), entry)


def on_scalar(owner, name):
    return getattr(owner[0, 0], name)()


READ_ONLY = reading, assigning(JUNK)
WITH_OPERAND = call(ARRAY), call(WRONG)
SHARED = {
    "run": (call(FEEDS, NAMES, timeout=9), call(BAD_FEEDS)),
    "version": READ_ONLY,
    "closed": READ_ONLY,
    **each("close __enter__", plain()),
    "__exit__": (call(None, None, None), call(other=JUNK)),
}
# Name -> a call that works, and one that raises.
ENTRIES = {
    Tensor: {
        **each("shape ndim size dtype device T is_leaf __array_priority__", READ_ONLY),
        **each("stop_gradient persistable", (assigning(False), assigning(JUNK))),
        **each(
            "abs sqrt exp log tanh sigmoid relu gelu clone numpy tolist detach detach_", plain()
        ),
        **each("retain_grads __dlpack_device__ __reduce__ __repr__ __hash__ __len__", plain()),
        **each("__neg__ __abs__", plain()),
        "grad": (lambda t, _: setattr(t, "grad", t.grad), assigning(WRONG)),
        "__index__": (lambda *_: range(ferrule.tensor(LABELS)[1]), call()),
        "__format__": (lambda t, _: f"{t[0, 0]:.2f}", call(".2f")),
        "__iter__": (lambda t, _: list(t), on_scalar),
        **each("item __float__ __int__ __bool__", (on_scalar, call())),
        **each("pow matmul", WITH_OPERAND),
        **each("add_ subtract_ multiply_ divide_ copy_", unrecorded(WITH_OPERAND)),
        "zero_": (ferrule.no_grad()(call()), call()),
        **{
            f"__{side}{name}__": unrecorded(WITH_OPERAND) if side == "i" else WITH_OPERAND
            for name in ("add", "sub", "mul", "truediv", "pow", "matmul")
            for side in ("", "r", "i")
            if side + name != "imatmul"
        },
        **each("__lt__ __le__ __gt__ __ge__ __eq__ __ne__", WITH_OPERAND),
        **each("sum mean max min argmax argmin", (call(0, keepdim=True), call([0, 7]))),
        **each("clear_grad clear_gradient", plain(True)),
        "softmax": (call(0), call(2)),
        "layer_norm": (call(OTHER, ARRAY), call(WRONG)),
        "cross_entropy": (call(LABELS), call(WORDS)),
        "reshape": (call(SHAPE), call(SHAPE, JUNK)),
        "transpose": (call(1, 0), call(SHAPE)),
        "astype": (call(np.float64), call(JUNK)),
        "backward": (lambda t, _: (t * OTHER).backward(ARRAY), call(WRONG)),
        "__getitem__": (lambda t, _: t[LABELS, ::-1][None, ..., 0], call((0, SHAPE))),
        "__setitem__": unrecorded((call(0, 1.0), call(LABELS, WRONG))),
        "__delitem__": (None, call(0)),
        "__array__": (call(np.float64), call(np.float64, False)),
        "__dlpack__": (lambda t, _: (t.__dlpack__(), np.from_dlpack(t)), call(max_version=JUNK)),
        "__buffer__": (lambda t, _: memoryview(t).release(), lambda *_: memoryview(WORDS)),
        "__new__": (lambda *_: Tensor(ARRAY, None, False), lambda *_: Tensor(LABELS, None, False)),
    },
    Model: {
        **SHARED,
        **each("inputs outputs defaults metadata device", READ_ONLY),
        **each("predictor trim", plain()),
        "reload": (call(MODEL), call(ARRAY)),
        "__new__": (
            lambda *_: Model(MODEL, threads=1),
            lambda *_: Model(
                ARRAY, data_folder=".", overridable=NAMES, weights={"a": ARRAY, "b": OTHER}
            ),
        ),
    },
    Predictor: {
        **SHARED,
        **each("clone cancel", plain()),
        "tie": (lambda *_: talker(), call("y", "x", JUNK)),
        "length": talking(READ_ONLY),
        "reset": talking(plain()),
        "truncate": talking((call(1), call(3))),
        "get_state": talking((call(PAST), call(SAID))),
        "set_state": talking((call(PAST, ARRAY), call(PAST, WRONG))),
    },
    _core: {
        "concat": (call([OTHER, ARRAY]), call([OTHER, WRONG])),
        "live_handles": plain(),
        "_from_capsule": (lambda *_: _core._from_capsule(ARRAY.__dlpack__()), call(JUNK)),
        "_pause_recording": (call(0), call(JUNK)),
        "_share_buffer": plain(ARRAY),
        "_reinterpret": (call(OTHER, "int32"), call(OTHER, "int8")),
        "_host_copy": (call(OTHER), call(JUNK)),
        "_from_strings": (
            lambda *_: [_core._from_strings(each, FOUR) for each in (TEXTS, ("a", JUNK) * 2)],
            call(TEXTS, bytes(8)),
        ),
        "_open_memory": (None, call("abacus")),  # what it opens is kept
        "_at_address": (run_in_place, call(0, "float32", FOUR, 0)),
        "_address": plain(OTHER),
        "_copy": (call(OTHER, OTHER), call(OTHER, WRONG)),
        "_to_strings": (call(WORDS), call(OTHER)),
        "_zeros": (call(0, "int8", bytes(8)), call(0, "int9", bytes(8))),
        "_image_format_named": (call("clip"), call("clap")),
        "_image_format_for_model": (call(FORMAT, PICTURE_MODEL, 0), call(FORMAT, PICTURE_MODEL, 1)),
        "_video_open": (
            lambda *_: list(video.Reader(PICTURE, threads=1)),
            lambda *_: video.Reader(PICTURE.parent),
        ),
        "_video_read": (lambda *_: list(video.Reader(PICTURE, pictures=True, threads=1)), call(0)),
        "_video_create": (write_picture, lambda *_: video.Writer("a.b", size=(2, 2))),
        "_video_write": (write_picture, call(0, 0, OTHER, 0, "a")),
        "_video_finish": (write_picture, call(0)),
        "_video_info": (call("reader", READER._handle), call("writer", READER._handle)),
        "_video_release": plain("picture", 0),
        "_video_codecs": plain(),
        "_video_frame": (lambda *_: video.load_frame(RGB.numpy()), call(WORDS, FORMAT)),
        "_detector_create": (
            lambda *_: video.Detector(FINDER),
            lambda *_: video.Detector(PICTURE_MODEL),
        ),
        "_detector_describe": (call(DETECTOR._handle), call(0)),
        "_detector_inputs": (lambda *_: DETECTOR.detect(RGB.numpy()), call(0, OTHER, 1)),
        "_detector_decode": (
            lambda *_: DETECTOR.detect(RGB.numpy()),
            call(DETECTOR._handle, OTHER, 2, 2, (0.0,) * 4, (OTHER, JUNK), 1),
        ),
        "_compare": (
            lambda *_: ferrule.check(MODEL, FEEDS, {"z": ARRAY}, threads=1),
            call(OTHER, WRONG, 0),
        ),
        "_profiler_create": (lambda *_: ferrule.profile(SCALING, FEEDS, 1), call(JUNK)),
        "_profiler_release": plain(0),
        "_profiler_totals": (call(PROFILE._handle, 1), call(PROFILE._handle, 9)),
        "_profiler_save": (
            call(PROFILE._handle, PICTURE.with_name("trace")),
            call(PROFILE._handle, PICTURE / "trace"),
        ),
        "_comm_create_id": plain(),
        "_comm_join": (lambda *_: ferrule.comm.world(), call(b"a", 0, 1, "cpu", 1, 1)),
        "_comm_release": plain(0, 0),
        "_comm_refuse": plain(ALONE._handle, b"no"),
        "_comm_call": (
            call(ALONE._handle, "all_gather", OTHER, OTHER, 0, 0, 0),
            call(ALONE._handle, "all_gather", OTHER, WRONG, 0, 0, 0),
        ),
    },
}


def members(owner):
    if owner is _core:
        return [name for name, value in vars(owner).items() if inspect.isbuiltin(value)]
    # Python 3.11 has no names for the buffer's two slots.
    names = {*vars(owner), *["__buffer__"] * (owner is Tensor)}
    return sorted(names - {"__doc__", "__module__", "__release_buffer__", "__weaklistoffset__"})


MEMBERS = [(owner, name) for owner in ENTRIES for name in members(owner)]


def instance_of(owner):
    if owner is Tensor:
        tensor = ferrule.tensor(ARRAY, stop_gradient=False, copy=True)
        tensor.backward()
        return tensor
    return _core if owner is _core else Model(MODEL) if owner is Model else Model(MODEL).predictor()


@pytest.fixture(scope="module", autouse=True)
def short_collections():
    """Each would else walk all of pytest's objects."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.mark.parametrize(("owner", "name"), MEMBERS, ids=[f"{o.__name__}.{n}" for o, n in MEMBERS])
def test_calls_leave_references_handles_and_memory_as_they_were(owner, name):
    assert name in ENTRIES[owner], "a new member needs an entry here"
    good, bad = ENTRIES[owner][name]
    subject = instance_of(owner)
    watched = subject, owner, Tensor, ARRAY, OTHER, WORDS, WRONG, JUNK, LABELS, SHAPE, MODEL
    watched += FEEDS, BAD_FEEDS, NAMES, TEXTS, NotImplemented, Ellipsis

    def exercise(count):
        for _ in range(count):
            if good:
                good(subject, name)
            with contextlib.suppress(
                ferrule.Error, TypeError, IndexError, AttributeError, BufferError
            ):
                bad(subject, name)
                pytest.fail("the bad call raised nothing")
        gc.collect()
        sys._clear_type_cache()  # it keeps the names that were looked up
        singletons = [sys.getrefcount(each) for each in (None, True, False)]
        exact = [ferrule.live_handles(), *map(sys.getrefcount, watched)]
        return exact, np.array([*singletons, sys.getallocatedblocks()])

    calls = FEWER_CALLS.get(name, CALLS)
    (exact_before, rough_before), (exact_after, rough_after) = map(
        exercise, (min(calls, 100), calls)
    )
    assert exact_after == exact_before
    # The interpreter's own caches move these a little. One slip a call would move them by `calls`.
    assert abs(rough_after - rough_before).max() < max(calls / 20, 50)


@pytest.mark.parametrize("owner", [Tensor, Model, Predictor])
def test_every_member_has_a_stub_and_a_docstring(owner):
    stubs = ast.parse(Path(ferrule.__file__).with_name("_core.pyi").read_text())
    (stub,) = (node for node in stubs.body if getattr(node, "name", "") == owner.__name__)
    assert ast.get_docstring(stub)
    declared = {getattr(node, "name", None) or node.target.id for node in stub.body[1:]}
    assert declared == set(members(owner)) - {"__delitem__", "__repr__", "__reduce__"}
    assert [
        name for name, member in vars(owner).items() if name[0] != "_" and not member.__doc__
    ] == []
    for node in stub.body:
        if isinstance(node, ast.FunctionDef) and node.name[0] != "_":
            written = inspect.getdoc(getattr(owner, node.name))
            assert (ast.get_docstring(node) or "").split() == written.split(), node.name
