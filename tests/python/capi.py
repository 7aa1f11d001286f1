"""Ferrule's C interface through ctypes, for the tests and the benchmarks."""

import copy
import ctypes as C
import os
import sys
from pathlib import Path

import numpy as np
from onnx import helper

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("FERRULE_BUILD", ROOT / "build/release")).absolute()
PROGRAM = Path(os.environ.get("FERRULE_PROGRAM", BUILD / "ferrule")).resolve()
sys.path.insert(0, str(BUILD.resolve() / "python"))  # the package, as it was built
lib = C.CDLL(str(BUILD / "libferrule.so"))
lib.frl_last_error.restype = C.c_char_p
lib.frl_status_name.restype = C.c_char_p

Handle = C.c_uint64
STRING = 8
SEQUENCE, ABSENT, MAP, MAP_SEQUENCE = 2, 3, 4, 5
PRECISIONS = ["fp32", "tf32", "fp16", "bf16"]
DL_CPU, DL_CUDA = 1, 2
CAPSULE, USED_CAPSULE = b"dltensor_versioned", b"used_dltensor_versioned"
C.pythonapi.PyCapsule_GetPointer.restype = C.c_void_p
C.pythonapi.PyCapsule_New.restype = C.py_object
ON_GPU = os.environ.get("FERRULE_TEST_DEVICE", "cpu").startswith("cuda")
UNDER_ASAN = "libasan" in os.environ.get("LD_PRELOAD", "")
INTS = C.POINTER(C.c_int64)


class Error(Exception):
    def __init__(self, status):
        self.status = lib.frl_status_name(status).decode()
        super().__init__(lib.frl_last_error().decode())


def check(status):
    if status:
        raise Error(status)


def sized(**fields):
    """A struct that begins with its size."""

    class Struct(C.Structure):
        _fields_ = (("size", C.c_size_t), *fields.items())

        def __init__(self, **values):
            super().__init__(size=C.sizeof(self), **values)

    return Struct


DeviceOptions = sized(threads=C.c_int64, memory_limit=C.c_uint64)
DeviceInfo = sized(
    type=C.c_int,
    ordinal=C.c_int32,
    threads=C.c_int64,
    name=C.c_char * 32,
    instruction_set=C.c_char * 32,
    description=C.c_char * 256,
    notice=C.c_char * 512,
)
MemoryInfo = sized(
    **dict.fromkeys(
        ["limit", "host_bytes", "host_peak_bytes", "device_bytes", "device_peak_bytes"], C.c_uint64
    )
)
ModelOptions = sized(
    data_folder=C.c_char_p,
    plan_cache_size=C.c_size_t,
    precision=C.c_int,
    reference=C.c_bool,
    describe_only=C.c_bool,
    overridable=C.POINTER(C.c_char_p),
    overridable_count=C.c_size_t,
    weights=C.c_void_p,
    weight_count=C.c_size_t,
    infer_outputs=C.c_bool,
)
ModelInfo = sized(version=C.c_uint64, input_count=C.c_size_t, output_count=C.c_size_t)
ValueInfo = sized(name=C.c_char_p, kind=C.c_int, dtype=C.c_int)
ImportOptions = sized(
    device=Handle, strides=INTS, release=C.c_void_p, context=C.c_void_p, read_only=C.c_bool
)
TensorInfo = sized(
    kind=C.c_int,
    dtype=C.c_int,
    rank=C.c_size_t,
    shape=INTS,
    strides=INTS,
    count=C.c_size_t,
    data=C.c_void_p,
    device_type=C.c_int,
    unread=C.c_char * 12,
    key_dtype=C.c_int,
)
ProfileStep = sized(
    node=C.c_char_p,
    op=C.c_char_p,
    kernel=C.c_char_p,
    shape=C.c_char_p,
    device_type=C.c_int,
    seconds=C.c_double,
    flops=C.c_double,
    pieces=C.c_int64,
    serial_seconds=C.c_double,
)
Profiler = C.CFUNCTYPE(None, C.c_void_p, C.POINTER(ProfileStep))
RunOptions = sized(
    timeout_seconds=C.c_double,
    stream=Handle,
    output_indices=C.POINTER(C.c_size_t),
    version=C.POINTER(C.c_uint64),
    profile=Profiler,
    profile_context=C.c_void_p,
    outputs_on_device=C.c_bool,
    should_stop=C.c_void_p,
)


class String(C.Structure):
    _fields_ = (("data", C.c_void_p), ("length", C.c_size_t))


class Map(C.Structure):
    _fields_ = (("count", C.c_size_t), ("keys", C.c_void_p), ("values", C.c_void_p))


def elements_at(address, dtype, count):
    if dtype == STRING:
        return [
            C.string_at(s.data, s.length).decode() for s in (String * count).from_address(address)
        ]
    kind = helper.tensor_dtype_to_np_dtype(dtype)
    return np.frombuffer(C.string_at(address, count * kind.itemsize), kind).tolist()


def make(function, *arguments):
    handle = Handle()
    check(function(*arguments, C.byref(handle)))
    return handle


def ask(function, struct, *arguments):
    answer = struct()
    check(function(*arguments, C.byref(answer)))
    return answer


def ints(values):
    return (C.c_int64 * len(values))(*values)


class Tensor:
    """Owns a handle, and keeps alive whatever that borrows."""

    def __init__(self, handle, borrowed=None):
        self.handle, self.borrowed = handle, borrowed

    def __del__(self, release=lib.frl_tensor_release):
        release(self.handle)

    @classmethod
    def wrap(cls, value, dtype=0):
        """Takes an array (strides and all), a list as a sequence, a dict, or None as absent."""
        if value is None:
            return cls(make(lib.frl_tensor_create_absent))
        if isinstance(value, dict):
            parts = [cls.wrap(np.array(list(part))) for part in (value, value.values())]
            keys, values = (part.info for part in parts)
            entries = C.byref(Map(len(value), keys.data, values.data))
            return cls(make(lib.frl_tensor_create_map, keys.dtype, values.dtype, entries))
        if isinstance(value, list):
            items = [cls.wrap(item) for item in value]
            handles = (Handle * len(items))(*(item.handle for item in items))
            return cls(make(lib.frl_tensor_create_sequence, dtype, handles, C.c_size_t(len(items))))
        array = np.asarray(value)
        options = ImportOptions(read_only=not array.flags.writeable)
        if array.dtype.kind in "OUS":
            texts = [s if isinstance(s, bytes) else str(s).encode() for s in array.flat]
            strings = (String * len(texts))(*((C.cast(s, C.c_void_p), len(s)) for s in texts))
            dtype, data, borrowed = STRING, strings, (texts, strings)
        else:
            options.strides = ints([stride // array.itemsize for stride in array.strides])
            dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
            data, borrowed = C.c_void_p(array.ctypes.data), array
        arguments = dtype, ints(array.shape), C.c_size_t(array.ndim), data, C.byref(options)
        return cls(make(lib.frl_tensor_import, *arguments), borrowed)

    @classmethod
    def on(cls, device, array):
        """A copy in the device's own memory."""
        dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
        shape = ints(array.shape), C.c_size_t(array.ndim)
        tensor, source = (
            cls(make(lib.frl_tensor_create, device.handle, dtype, *shape)),
            cls.wrap(array),
        )
        check(lib.frl_tensor_copy(source.handle, tensor.handle))
        return tensor

    @classmethod
    def from_dlpack(cls, array, device=None):
        stream = {"stream": 1} if array.__dlpack_device__()[0] == DL_CUDA else {}
        capsule = C.py_object(array.__dlpack__(max_version=(1, 0), **stream))
        managed = C.c_void_p(C.pythonapi.PyCapsule_GetPointer(capsule, CAPSULE))
        handle = make(lib.frl_tensor_from_dlpack, device.handle if device else Handle(), managed)
        C.pythonapi.PyCapsule_SetName(capsule, USED_CAPSULE)
        return cls(handle)

    def __dlpack__(self, **_options):
        managed = C.c_void_p()
        check(lib.frl_tensor_to_dlpack(self.handle, C.byref(managed)))
        return C.pythonapi.PyCapsule_New(managed, CAPSULE, None)

    def __dlpack_device__(self):
        return (DL_CUDA if self.info.device_type else DL_CPU, 0)

    @property
    def info(self):
        return ask(lib.frl_tensor_get_info, TensorInfo, self.handle)

    def value(self):
        """A copy on the host, in the form that `wrap` takes."""
        info = self.info
        if info.kind == ABSENT:
            return None
        if info.kind == MAP:
            entries = ask(lib.frl_tensor_get_map, Map, self.handle, C.c_size_t(0))
            keys = elements_at(entries.keys, info.key_dtype, entries.count)
            return dict(zip(keys, elements_at(entries.values, info.dtype, info.count), strict=True))
        if info.kind in (SEQUENCE, MAP_SEQUENCE):
            return [
                Tensor(make(lib.frl_tensor_get_item, self.handle, C.c_size_t(index))).value()
                for index in range(info.count)
            ]
        shape = info.shape[: info.rank]
        if info.dtype == STRING:
            return np.array(elements_at(info.data, STRING, info.count), object).reshape(shape)
        array = np.empty(shape, helper.tensor_dtype_to_np_dtype(info.dtype))
        destination = Tensor.wrap(array)
        check(lib.frl_tensor_copy(self.handle, destination.handle))
        return array


class Device:
    def __init__(self, name=None, threads=0, memory_limit=0):
        """By default, the one that FERRULE_TEST_DEVICE names, or the CPU."""
        self.handle = Handle()
        name = name or os.environ.get("FERRULE_TEST_DEVICE", "cpu")
        options = DeviceOptions(threads=threads, memory_limit=memory_limit)
        self.handle = make(lib.frl_device_open, name.encode(), C.byref(options))

    def __del__(self, release=lib.frl_device_release):
        release(self.handle)

    @property
    def info(self):
        return ask(lib.frl_device_get_info, DeviceInfo, self.handle)

    @property
    def memory(self):
        return ask(lib.frl_device_get_memory, MemoryInfo, self.handle)


class Session:
    """A model, from a path, bytes or a ModelProto, with one predictor."""

    def __init__(self, model, device=None, precision="fp32", **options):
        self.model = self.predictor = Handle()
        self.device = device or Device()
        settings = C.byref(ModelOptions(precision=PRECISIONS.index(precision), **options))
        if isinstance(model, str | Path):
            self.model = make(lib.frl_model_load, self.device.handle, os.fsencode(model), settings)
        else:
            data = model if isinstance(model, bytes) else model.SerializeToString()
            self.model = make(
                lib.frl_model_load_memory, self.device.handle, data, C.c_size_t(len(data)), settings
            )
        self.predictor = make(lib.frl_predictor_create, self.model)
        info = ask(lib.frl_model_get_info, ModelInfo, self.model)
        self.output_count = info.output_count
        self.output_names = [
            ask(lib.frl_model_get_output, ValueInfo, self.model, C.c_size_t(index)).name.decode()
            for index in range(info.output_count)
        ]
        self.inputs = [
            ask(lib.frl_model_get_input, ValueInfo, self.model, C.c_size_t(index))
            for index in range(info.input_count)
        ]

    def __del__(self, lib=lib):
        lib.frl_predictor_release(self.predictor)
        lib.frl_model_release(self.model)

    def clone(self):
        """Another predictor, which keeps the model alive by itself."""
        other = copy.copy(self)
        other.model, other.predictor = Handle(), make(lib.frl_predictor_clone, self.predictor)
        return other

    def wrap(self, feeds):
        """Tensors in the model's order, from a dict by name or a list in that order."""
        if isinstance(feeds, dict):
            feeds = [feeds[port.name.decode()] for port in self.inputs]
        return [
            feed if isinstance(feed, Tensor) else Tensor.wrap(feed, port.dtype)
            for feed, port in zip(feeds, self.inputs, strict=True)
        ]

    def run_tensors(self, inputs, outputs=None, **options):
        outputs = outputs or [None] * self.output_count
        given = (Handle * len(inputs))(*(tensor.handle for tensor in inputs))
        wanted = (Handle * len(outputs))(*(tensor.handle if tensor else 0 for tensor in outputs))
        arguments = given, C.c_size_t(len(given)), wanted, C.c_size_t(len(wanted))
        check(
            lib.frl_predictor_run_with(self.predictor, *arguments, C.byref(RunOptions(**options)))
        )
        return [live or Tensor(Handle(new)) for live, new in zip(outputs, wanted, strict=True)]

    def run(self, feeds, **options):
        return [tensor.value() for tensor in self.run_tensors(self.wrap(feeds), **options)]

    def steps(self, feeds, outputs=None):
        """A run's kernel calls: dicts of the fields of frl_profile_step, and on_gpu."""
        steps = []

        def note(_context, step):
            texts = {
                key: getattr(step[0], key).decode() for key in ("node", "op", "kernel", "shape")
            }
            figures = {
                key: getattr(step[0], key)
                for key in ("seconds", "flops", "pieces", "serial_seconds")
            }
            steps.append(texts | figures | {"on_gpu": step[0].device_type != 0})

        self.run_tensors(self.wrap(feeds), outputs, profile=Profiler(note))
        return steps
