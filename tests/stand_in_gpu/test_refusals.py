"""Runs on a GPU whose libraries decline a node, refuse a capture or fail."""

import ctypes as C
import itertools

import numpy as np
import pytest
from capi import Device, Error, Session
from engine import GPU_TOLERANCES
from graphs import Builder, assert_close, run_onnxruntime
from one_node import ints, noise, single
from stand_in import behaving, count, counter, driver
from talking import Layer, Stateful

BLAS_NOT_SUPPORTED, DNN_NOT_SUPPORTED, GLOBAL_MODE = 15, 3000, 0
NO_ALGORITHM = [
    {"cublasLtMatmulAlgoGetHeuristic": BLAS_NOT_SUPPORTED},
    {"found": 0},
    {"state": BLAS_NOT_SUPPORTED},
]
NO_ENGINE = [{"engines": 0}, {"cudnnBackendFinalize": DNN_NOT_SUPPORTED}]


def kernels(session, feeds):
    return [
        (each["kernel"], each["on_gpu"]) for each in session.steps(feeds) if each["op"] != "Copy"
    ]


def network():
    """It needs cuDNN, cuBLASLt, page-locked memory and Ferrule's own kernels."""
    g = Builder()
    image = g.Relu(g.Conv(g.input(noise(1, 3, 4, 4)), noise(4, 3, 3, 3), noise(4)))
    rows = g.Gather(noise(9, 16), g.input(ints(2)))
    model = g.model(g.Softmax(g.MatMul(g.Add(g.Flatten(image), rows), noise(16, 5) / 16)))
    return model.SerializeToString(), g.feeds, run_onnxruntime(model, g.feeds)[0]


NETWORK, FEEDS, EXPECTED = network()


def serve():
    """It launches, records and replays."""
    session = Session(NETWORK)
    for _ in range(3):
        assert_close(session.run(FEEDS)[0], EXPECTED, 1e-4)


@pytest.mark.parametrize(
    ("shapes", "settings"),
    [([(65536, 1, 2), (65536, 2, 2)], {}), *(([(3, 4, 16), (3, 16, 8)], s) for s in NO_ALGORITHM)],
)
def test_a_product_that_the_gpu_declines_gets_the_cpus_tuned_kernel(shapes, settings):
    a, b = (noise(*shape) for shape in shapes)
    model, feeds = single("MatMul", a, b)
    ((tuned, _),) = kernels(Session(model, Device("cpu")), feeds)
    with behaving(**settings):
        session = Session(model)
        assert [each["kernel"] for each in session.steps(feeds)] == [tuned] != ["portable"]
        assert_close(session.run(feeds)[0], a @ b)


def dense(g):
    rows = g.Slice(g.input(noise(3, 5, 24)), ints(4), ints(20), ints(2))
    return g.Relu(g.Add(g.Add(g.MatMul(rows, noise(16, 7)), noise(7)), g.input(noise(3, 5, 7))))


def grouped(g):
    settings = {"group": 2, "strides": [2, 1], "dilations": [1, 2], "pads": [1, 2, 0, 1]}
    sums = g.Conv(g.input(noise(2, 6, 7, 6)), noise(4, 3, 3, 2), noise(4), **settings)
    return g.Relu(g.Add(sums, g.input(noise(2, 4, 3, 7))))


LAYERS = {
    "dense": dense,
    "one pixel": lambda g: g.Conv(g.input(noise(2, 8, 3, 3)), noise(5, 8, 1, 1), noise(5)),
    "grouped": grouped,
    "few channels": lambda g: g.Conv(g.input(noise(2, 3, 9)), noise(5, 3, 3), pads=[1, 1]),
}


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize(
    ("layer", "settings"),
    [
        *itertools.product(["dense", "one pixel"], NO_ALGORITHM),
        *itertools.product(["grouped", "few channels"], NO_ENGINE),
    ],
)
def test_weights_that_a_library_has_no_kernel_for_get_the_plain_one(layer, settings, precision):
    g = Builder()
    model = g.model(LAYERS[layer](g))
    with behaving(**settings):
        session = Session(model, precision=precision)
        assert ("plain_product", True) in kernels(session, g.feeds)
        expected = run_onnxruntime(model, g.feeds)[0]
        assert_close(session.run(g.feeds)[0], expected, GPU_TOLERANCES[precision])


def test_an_empty_image_gives_its_padding():
    g = Builder()
    model = g.model(
        g.Conv(g.input(noise(1, 8, 0, 2)), noise(4, 8, 2, 2), noise(4), pads=[1, 0] * 2)
    )
    np.testing.assert_array_equal(Session(model).run(g.feeds)[0].ravel(), noise(4))


def test_the_host_never_touches_the_gpus_memory():
    layer = Layer("group_query")
    plain = Stateful(Session(layer.model, Device("cpu")), [layer.empty] * 2)
    with behaving(guarded=1):
        serve()
        state = Stateful(Session(layer.model), [layer.empty] * 2)
        for length in 0, 1, 2, 1:
            for each in plain, state:
                each.truncate(length)
            inputs = layer.step(length, length + 1)
            assert_close(state.run(inputs), plain.run(inputs), 1e-4)


def test_any_call_may_fail_and_leak_nothing_and_the_next_run_is_right():
    serve()
    live = count("live")
    for call in itertools.count(1):
        failures, session = counter("failures"), None
        with behaving(fail=call):
            try:
                session = Session(NETWORK)
                for _ in range(3):
                    assert_close(session.run(FEEDS)[0], EXPECTED, 1e-4)
            except Error as error:
                assert error.status == "FRL_DEVICE_UNAVAILABLE" and "refuses" in str(error), call
        if session:
            assert_close(session.run(FEEDS)[0], EXPECTED, 1e-4)
        del session
        assert count("live") == live, call
        if not failures():
            break
    assert call > 100


@pytest.mark.parametrize(
    "step", ["cuStreamBeginCapture", "cuStreamEndCapture", "cuGraphInstantiateWithFlags"]
)
def test_a_plan_that_cannot_be_recorded_is_launched(step):
    replays = counter("replays")
    with behaving(**{step: 900}):
        serve()
    assert replays() == 0


@pytest.mark.parametrize(("setting", "captured"), [("", 1), ("1", 1), ("0", 0)])
def test_graphs_can_be_turned_off(monkeypatch, setting, captured):
    monkeypatch.setenv("FERRULE_CUDA_GRAPHS", setting)
    captures, replays = counter("captures"), counter("replays")
    serve()
    assert (captures(), replays()) == (captured, 2 * captured)


def test_a_setting_that_is_neither_on_nor_off_is_named(monkeypatch):
    monkeypatch.setenv("FERRULE_CUDA_GRAPHS", "no")
    with pytest.raises(Error, match='FERRULE_CUDA_GRAPHS is "no"'):
        Device()


def test_another_threads_capture_forbids_nothing_and_the_threads_mode_is_put_back():
    live, mode = counter("live"), C.c_int(GLOBAL_MODE)
    with behaving(capturing=1):
        serve()
    driver.cuThreadExchangeStreamCaptureMode(C.byref(mode))
    assert (live(), mode.value) == (0, GLOBAL_MODE)
