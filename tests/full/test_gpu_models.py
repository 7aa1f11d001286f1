"""Whole networks, with seeded weights, on a GPU. Run by `make gpu-check`."""

import functools
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import ferrule
import numpy as np
import pytest
import zoo
from capi import ON_GPU, Device, Error, Session, Tensor, check, lib
from graphs import Builder, assert_close
from one_node import noise
from package.samples import scaling

pytestmark = pytest.mark.skipif(not ON_GPU, reason="FERRULE_TEST_DEVICE is not a GPU")


@functools.cache
def cpu_answers(name):
    session = Session(zoo.model_path(name, pretrained=False), Device("cpu"))
    cases = [zoo.feeds(name, *shape) for shape in zoo.shapes(name)]
    return [(feeds, session.run(feeds)[0]) for feeds in cases]


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-3), ("fp16", 2e-2)])
@pytest.mark.parametrize("name", zoo.NAMES)
def test_answers_match_the_cpu_and_no_node_falls_back(name, precision, tolerance):
    session = Session(zoo.model_path(name, pretrained=False), precision=precision)
    # Three times: launched, recorded, replayed.
    for feeds, expected in cpu_answers(name) * 3:
        assert_close(session.run(feeds)[0], expected, tolerance)
        assert [step for step in session.steps(feeds) if not step["on_gpu"]] == []


@pytest.mark.parametrize(
    ("name", "size"), [("detector", 640), ("recogniser", (48, 320)), ("ranking", 1)]
)
def test_the_benchmarks_other_models_run_wholly_on_the_gpu(name, size):
    try:
        path, feeds = zoo.model_path(name), zoo.feeds(name, 2, size)
    except ImportError as error:
        pytest.skip(str(error))
    expected = Session(path, Device("cpu")).run(feeds)[0]
    assert_close(Session(path).run(feeds)[0], expected, 1e-3)
    for precision in ("fp32", "fp16"):
        assert [
            step for step in Session(path, precision=precision).steps(feeds) if not step["on_gpu"]
        ] == []


def test_the_python_package_shares_the_gpus_memory_with_pytorch():
    import torch

    x = torch.arange(6.0, device="cuda").reshape(2, 3).T
    assert torch.from_dlpack(ferrule.tensor(x)).data_ptr() == x.data_ptr()
    result = ferrule.Model(scaling(), device="cuda").run(x, outputs_on_device=True)["y"]
    assert result.device == "cuda:0" and result.tolist() == (2 * x).tolist()
    assert torch.equal(torch.from_dlpack(result), 2 * x)


def test_sessions_run_side_by_side():
    device = Device()
    path = zoo.model_path("resnet18", pretrained=False)

    def work(_):
        session = Session(path, device, "fp16")
        for feeds, expected in cases * 10:
            assert_close(session.run(feeds)[0], expected, 2e-2)

    cases = cpu_answers("resnet18")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def test_device_memory_is_flat_over_reloads_that_disturb_no_run():
    """By the driver's own figure, so it must have the GPU to itself."""
    import torch

    path = zoo.model_path("resnet18", pretrained=False)
    session = Session(path, precision="fp16")
    feeds, expected = cpu_answers("resnet18")[0]
    stop = threading.Event()

    def serve():
        while not stop.is_set():
            assert_close(session.run(feeds)[0], expected, 2e-2)

    def free_bytes_after(reloads):
        stop.clear()
        with ThreadPoolExecutor(1) as pool:
            server = pool.submit(serve)
            try:
                for _ in range(reloads):
                    check(lib.frl_model_reload(session.model, os.fsencode(path)))
            finally:
                stop.set()
            server.result()
        return torch.cuda.mem_get_info()[0]

    early = free_bytes_after(10)
    assert early - free_bytes_after(200) < os.path.getsize(path)


def test_an_operator_with_no_gpu_kernel_runs_on_the_cpu():
    g = Builder()
    x = np.random.default_rng(0).standard_normal((4, 64), dtype=np.float32)
    identity = np.eye(64, dtype=np.float32)
    session = Session(
        g.model(g.MatMul(g.Sin(g.MatMul(g.input(x), identity)), identity)), precision="fp16"
    )
    placement = [
        (step["op"], step["on_gpu"]) for step in session.steps([x]) if step["op"] != "Copy"
    ]
    assert placement == [("MatMul", True), ("Sin", False), ("MatMul", True)]
    for _ in range(3):
        assert_close(session.run([x])[0], np.sin(x), 2e-2)


def test_a_product_of_too_many_matrices_gets_the_cpus_tuned_kernel():
    g = Builder()
    a, b = noise(65536, 4, 16), noise(65536, 16, 8)
    session = Session(g.model(g.MatMul(g.input(a), g.input(b))))
    assert [step["kernel"] for step in session.steps(g.feeds)] == ["gemm_batched"]
    assert_close(session.run(g.feeds)[0], a @ b)


def test_the_plain_product_runs():
    """An empty image is the one case in which it is sure to."""
    g = Builder()
    image, bias = g.input(noise(1, 8, 0, 2)), noise(4)
    session = Session(g.model(g.Conv(image, noise(4, 8, 2, 2), bias, pads=[1, 0, 1, 0])))
    assert "plain_product" in [step["kernel"] for step in session.steps(g.feeds)]
    np.testing.assert_array_equal(session.run(g.feeds)[0].ravel(), bias)


def test_an_index_out_of_range_is_an_error_that_the_next_run_survives():
    g = Builder()
    table = np.arange(4000, dtype=np.float32).reshape(100, 40)
    session = Session(g.model(g.Relu(g.Gather(table, g.input(np.array([0]))))))
    with pytest.raises(Error, match="out of range"):
        session.run([np.array([100])])
    assert_close(session.run([np.array([-1])])[0], table[-1:])


def test_dlpack_goes_both_ways_with_no_copy_and_waits_for_the_producer():
    import torch

    g = Builder()
    session = Session(g.model(g.Relu(g.input(np.float32([0])))))
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.zeros(300, 200, device="cuda")
        torch.cuda._sleep(200_000_000)
        x += torch.arange(-100, 100, device="cuda")
        given = Tensor.from_dlpack(x.T, session.device)
    assert given.info.data == x.data_ptr()
    (result,) = session.run_tensors([given], outputs_on_device=True)
    y = torch.from_dlpack(result)
    assert y.is_cuda and y.data_ptr() == result.info.data
    del result, session, given
    assert torch.equal(y, x.T.relu())
