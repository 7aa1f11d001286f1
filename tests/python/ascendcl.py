"""The AscendCL drop-in through ctypes, for the tests of operators and of atc commands."""

import ctypes as C
import os

import numpy as np
from capi import BUILD

os.environ.setdefault("FERRULE_ACL_DEVICES", os.environ.get("FERRULE_TEST_DEVICE", "cpu"))
lib = C.CDLL(str(BUILD / "libascendcl.so"))
P, I64, SIZE = C.c_void_p, C.c_int64, C.c_size_t
TYPES = {"f4": 0, "f2": 1, "i1": 2, "i4": 3, "u1": 4, "i2": 6, "i8": 9, "f8": 11, "b1": 12}
NCHW, NHWC, ND, HWCN = 0, 1, 2, 16
TO_DEVICE, TO_HOST = 1, 2
lib.aclGetRecentErrMsg.restype = C.c_char_p


class Error(Exception):
    def __init__(self, code):
        self.code = code
        super().__init__((lib.aclGetRecentErrMsg() or b"").decode(errors="replace").split("\n")[0])


class Dims(C.Structure):
    _fields_ = (("name", C.c_char * 128), ("count", SIZE), ("dims", I64 * 128))


def call(name, *arguments):
    if code := getattr(lib, name)(*arguments):
        raise Error(code)


def create(name, *arguments):
    getattr(lib, name).restype = P
    if not (made := getattr(lib, name)(*arguments)):
        raise Error(None)
    return P(made)


def ints(values):
    return (I64 * len(values))(*values)


def pointers(items):
    return (P * len(items))(*items)


def type_of(dtype):
    return TYPES[np.dtype(dtype).str[1:]]


class Tensor:
    """Device memory with a copy of an array. `view` picks the part of it that operators see."""

    def __init__(self, array, layout=ND, view=lambda whole: whole):
        self.whole, self.layout, self.view = np.array(array, order="C"), layout, view
        self.address, self.size = P(), SIZE(self.whole.nbytes)
        call("aclrtMalloc", C.byref(self.address), SIZE(self.whole.nbytes or 1), 0)
        self.copy(self.address, P(self.whole.ctypes.data), TO_DEVICE)

    def __del__(self):
        lib.aclrtFree(self.address)

    def copy(self, destination, source, kind):
        if self.whole.size:
            call("aclrtMemcpy", destination, self.size, source, self.size, kind)

    def read(self):
        call("aclrtSynchronizeStream", None)
        self.copy(P(self.whole.ctypes.data), self.address, TO_HOST)
        return self.view(self.whole)

    def description(self):
        whole = self.whole
        return create(
            "aclCreateTensorDesc", type_of(whole.dtype), whole.ndim, ints(whole.shape), self.layout
        )

    def buffer(self):
        return create("aclCreateDataBuffer", self.address, self.size)

    def handle(self):
        whole, part = self.whole, self.view(self.whole)
        offset = (part.ctypes.data - whole.ctypes.data) // whole.itemsize
        strides = ints([stride // whole.itemsize for stride in part.strides])
        shape, storage = (ints(part.shape), SIZE(part.ndim)), (ints([whole.size]), SIZE(1))
        return create(
            "aclCreateTensor",
            *shape,
            type_of(whole.dtype),
            strides,
            I64(offset),
            self.layout,
            *storage,
            self.address,
        )


def tensor(value):
    return value if isinstance(value, Tensor) else Tensor(value)


def like(expected, layout=ND):
    return Tensor(np.full_like(expected, 77), layout)


def attributes(settings):
    made = create("aclopCreateAttr")
    for name, value in settings.items():
        kind, *rest = {
            bool: lambda value: ("Bool", value),
            int: lambda value: ("Int", I64(value)),
            float: lambda value: ("Float", C.c_float(value)),
            str: lambda value: ("String", value.encode()),
            list: lambda value: ("ListInt", len(value), ints(value)),
        }[type(value)](value)
        call(f"aclopSetAttr{kind}", made, name.encode(), *rest)
    return made


def aclop(kind, inputs, outputs, **settings):
    """Every object is destroyed before the stream is waited for."""
    sides = [[tensor(each) for each in side] for side in (inputs, outputs)]
    lists = [([t.description() for t in side], [t.buffer() for t in side]) for side in sides]
    words = [
        word
        for descs, buffers in lists
        for word in (len(descs), pointers(descs), pointers(buffers))
    ]
    made = attributes(settings)
    try:
        call("aclopCompileAndExecute", kind.encode(), *words, made, 0, 0, None, None)
    finally:
        lib.aclopDestroyAttr(made)
        for descs, buffers in lists:
            for desc, buffer in zip(descs, buffers, strict=True):
                lib.aclDestroyTensorDesc(desc)
                call("aclDestroyDataBuffer", buffer)
    return [each.read() for each in sides[1]]


def argument(value):
    """A NumPy scalar is an aclScalar, a tuple a list of tensors, and a list an aclIntArray."""
    if isinstance(value, Tensor):
        return value.handle(), "Tensor"
    if isinstance(value, np.generic):
        return create("aclCreateScalar", value.tobytes(), type_of(value.dtype)), "Scalar"
    if isinstance(value, tuple):
        members = pointers([each.handle() for each in value])
        return create("aclCreateTensorList", members, SIZE(len(value))), "TensorList"
    if isinstance(value, list):
        return create("aclCreateIntArray", ints(value), SIZE(len(value))), "IntArray"
    return {int: I64, float: C.c_double}.get(type(value), lambda same: same)(value), None


def aclnn(name, *values):
    values = [Tensor(each) if isinstance(each, np.ndarray) else each for each in values]
    arguments, size, executor = [argument(each) for each in values], SIZE(9), P()
    try:
        words = [word for word, _ in arguments]
        call(f"aclnn{name}GetWorkspaceSize", *words, C.byref(size), C.byref(executor))
        call(f"aclnn{name}", None, size, executor, None)
    finally:
        for word, kind in arguments:
            if kind:
                call(f"aclDestroy{kind}", word)


class Model:
    def __init__(self, path):
        self.id, self.desc = C.c_uint32(), create("aclmdlCreateDesc")
        if isinstance(path, bytes):
            call("aclmdlLoadFromMem", path, SIZE(len(path)), C.byref(self.id))
        else:
            call("aclmdlLoadFromFile", os.fsencode(path), C.byref(self.id))
        call("aclmdlGetDesc", self.desc, self.id)

    def __del__(self):
        lib.aclmdlDestroyDesc(self.desc)
        lib.aclmdlUnload(self.id)

    def dims(self, getter, index=0):
        dims = Dims()
        call(f"aclmdlGet{getter}", self.desc, SIZE(index), C.byref(dims))
        return dims.dims[: dims.count]

    def sizes(self, side):
        count = getattr(lib, f"aclmdlGetNum{side}s")(self.desc)
        return [
            getattr(lib, f"aclmdlGet{side}SizeByIndex")(self.desc, SIZE(i)) for i in range(count)
        ]

    def run(self, *feeds, choose=lambda dataset: None):
        """As programs do: each buffer has the size that the description gives."""
        sides = [
            [np.zeros(size, np.uint8) for size in self.sizes(side)] for side in ("Input", "Output")
        ]
        for room, feed in zip(sides[0], feeds, strict=False):
            room[: feed.nbytes] = np.frombuffer(feed.tobytes(), np.uint8)
        sides = [[Tensor(room) for room in side] for side in sides]
        datasets = [create("aclmdlCreateDataset") for _ in sides]
        for dataset, side in zip(datasets, sides, strict=True):
            for each in side:
                call("aclmdlAddDatasetBuffer", dataset, each.buffer())
        choose(datasets[0])
        call("aclmdlExecute", self.id, *datasets)
        kind = lib.aclmdlGetOutputDataType(self.desc, SIZE(0))
        dtype, shape = next(k for k, v in TYPES.items() if v == kind), self.dims("CurOutputDims")
        return sides[1][0].read().view(dtype)[: np.prod(shape)].reshape(shape)
