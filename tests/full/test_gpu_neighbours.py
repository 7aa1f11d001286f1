"""A GPU that is shared with PyTorch, with forked workers and with other ranks: what the stand-in
only imitates. Run by `make gpu-check`."""

import threading
from concurrent.futures import ThreadPoolExecutor

import ferrule
import numpy as np
import pytest
from capi import ON_GPU
from ferrule import comm
from graphs import Builder, assert_close
from one_node import noise
from package.samples import finished, interpret, scaling

pytestmark = pytest.mark.skipif(not ON_GPU, reason="FERRULE_TEST_DEVICE is not a GPU")
CYCLES = 200_000_000  # of torch.cuda._sleep: long enough for the host to get far ahead


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def two_gpus(torch):
    if torch.cuda.device_count() < 2:
        pytest.skip("it needs two GPUs")


def serve():
    """It allocates, plans, records and replays."""
    g, x, weights = Builder(), noise(8, 64), noise(64, 64) / 8
    value, expected = g.input(x), x
    for _ in range(4):
        value, expected = g.Relu(g.MatMul(value, weights)), np.maximum(expected @ weights, 0)
    model = ferrule.Model(finished(g, y=value), device="cuda")
    for _ in range(3):
        assert_close(model.run(x)["y"].numpy(), expected, 1e-4)


def test_pytorchs_cudnn_works_after_ferrules():
    script = """
        from samples import scaling
        ferrule.Model(scaling(), device="cuda")
        import torch
        torch.backends.cudnn.version()
        ones = torch.ones(1, 8, 3, 3, device="cuda")
        print(torch.conv2d(ones, ones).item())
    """
    assert interpret(script) == "72.0\n"


def test_a_worker_that_is_forked_after_the_providers_were_listed_gets_the_gpu():
    script = """
        import os
        from samples import scaling
        print(ferrule.onnxruntime.get_available_providers()[0], flush=True)
        if os.fork() == 0:
            print(ferrule.Model(scaling(), device="cuda").run(21)["y"].item(), flush=True)
            os._exit(0)
        os.wait()
    """
    printed = interpret(script, OPENBLAS_NUM_THREADS="1", PYTHONWARNINGS="ignore")
    assert printed.split() == ["CUDAExecutionProvider", "42.0"]


@pytest.mark.parametrize("on_a_side_stream", [False, True])
def test_an_output_is_not_used_again_under_pytorchs_queued_kernel(torch, on_a_side_stream):
    model, x = ferrule.Model(scaling(), device="cuda"), np.ones(1 << 16, np.float32)
    with torch.cuda.stream(torch.cuda.Stream() if on_a_side_stream else None):
        shared = torch.from_dlpack(model.run(x, outputs_on_device=True)["y"])
        torch.cuda._sleep(CYCLES)
        total = shared.sum()
        del shared
        later = [model.run(7 * x, outputs_on_device=True) for _ in range(4)]
        assert total.item() == 2 * x.size and later[0]["y"].numpy()[0] == 14


def test_a_model_loads_and_runs_while_pytorch_captures_a_graph(torch):
    x, graph = torch.ones(4, device="cuda"), torch.cuda.CUDAGraph()
    serve()
    with ThreadPoolExecutor(1) as pool, torch.cuda.graph(graph, capture_error_mode="global"):
        y = x + 1
        pool.submit(serve).result()
    graph.replay()
    assert y.tolist() == [2] * 4


def test_without_graphs_another_thread_may_wait_for_the_whole_device(torch, monkeypatch):
    monkeypatch.setenv("FERRULE_CUDA_GRAPHS", "0")
    stop = threading.Event()

    def wait():
        while not stop.is_set():
            torch.cuda.synchronize()

    with ThreadPoolExecutor(1) as pool:
        waiter = pool.submit(wait)
        try:
            for _ in range(20):
                serve()
        finally:
            stop.set()
        waiter.result()


def test_a_pytorch_input_may_be_on_a_gpu_that_is_not_the_current_one(torch, two_gpus):
    x = torch.arange(6.0, device="cuda:1")
    assert ferrule.Model(scaling(), device="cuda:1").run(x)["y"].tolist() == (2 * x).tolist()
    assert torch.cuda.current_device() == 0


def test_threads_as_ranks_reduce_their_outputs_and_leave_one_by_one(two_gpus):
    name, x = comm.create_id(), np.ones(1 << 24, np.float32)

    def work(rank):
        own = comm.join(name, rank, 2, device=f"cuda:{rank}", timeout=60)
        value = ferrule.Model(scaling(), device=f"cuda:{rank}").run(x, outputs_on_device=True)["y"]
        np.testing.assert_array_equal(own.all_reduce(value).numpy(), 4 * x)
        np.testing.assert_array_equal(own.all_to_all(value).numpy(), 2 * x)
        return own

    with ThreadPoolExecutor(2) as pool:
        ranks = list(pool.map(work, range(2)))
    for own in ranks:
        own.close()
