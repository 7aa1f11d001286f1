"""Failing each allocation of a model's load and first run, in the library as built for tests."""

import ctypes as C
import importlib.util
from unittest import mock

import capi
import numpy as np

ALLOCATION, FILE_READ, THREAD_START = 1, 2, 3


def bind_probed_library():
    """The module `capi` a second time, over libferrule_probed.so."""
    spec = importlib.util.spec_from_file_location("probed", capi.__file__)
    module = importlib.util.module_from_spec(spec)
    with mock.patch("ctypes.CDLL", return_value=C.CDLL(capi.BUILD / "libferrule_probed.so")):
        spec.loader.exec_module(module)
    module.lib.probe_disarm.restype = C.c_bool
    return module


probed = bind_probed_library()
lib = probed.lib


def fails(action, skip, kind=ALLOCATION):
    """Whether `action` has more than `skip` of that kind. The next then fails, and so must it."""
    status = None
    lib.probe_arm(kind, C.c_int64(skip), False)
    try:
        action()
    except probed.Error as error:
        status = error.status
    finally:
        fired = lib.probe_disarm()
    wanted = "FRL_IO_ERROR" if kind == FILE_READ else "FRL_OUT_OF_MEMORY"
    assert status == (wanted if fired else None), (skip, lib.frl_last_error())
    return fired


def sweep(trial):
    """Calls trial(0), trial(1) and so on while it says that a fault fired. None may leak."""
    blocks, skip = lib.probe_live_blocks(), 0
    while trial(skip):
        assert lib.probe_live_blocks() == blocks, skip
        skip += 1
    assert skip > 0 and lib.probe_live_blocks() == blocks


def check_each_allocation_may_fail(model, feeds, threads=1, is_random=False, **options):
    """After a failed run, the next must give the usual bits. Returns the steps of a run."""
    data, device = model.SerializeToString(), probed.Device("cpu", threads)

    def load():
        return probed.Session(data, device, **options)

    steps, expected = load().steps(feeds), load().run(feeds)
    inputs = load().wrap(feeds)

    def first_run(skip):
        session = load()
        fired = fails(lambda: session.run_tensors(inputs), skip)
        for actual, wanted in zip(session.run_tensors(inputs), expected, strict=True):
            assert is_random or bits(actual.value()) == bits(wanted), skip
        return fired

    sweep(lambda skip: fails(load, skip))
    sweep(first_run)
    return steps


def bits(value):
    if isinstance(value, dict):
        return list(value.items())
    if not isinstance(value, np.ndarray):
        return value and [bits(item) for item in value]
    return value.shape, value.tolist() if value.dtype == object else value.tobytes()
