"""Collectives through NCCL, with threads as the ranks of two GPUs."""

import gc
from concurrent.futures import ThreadPoolExecutor

import ferrule
import numpy as np
import pytest
from ferrule import comm
from package.samples import scaling
from stand_in import behaving, counter, driver, until

pytestmark = pytest.mark.skipif(not hasattr(driver, "ncclSend"), reason="built without nccl.h")
INTERNAL_ERROR = 3


def on_both(work, *arguments):
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(work, *arguments))


def join():
    name = comm.create_id()
    return on_both(lambda rank: comm.join(name, rank, 2, device=f"cuda:{rank}"), [0, 1])


def output(rank, values):
    """A model's, so that it is from another pool than the communicator's."""
    model = ferrule.Model(scaling(1.0), device=f"cuda:{rank}")
    return model.run(np.float32(values), outputs_on_device=True)["y"]


@pytest.fixture(autouse=True)
def two_gpus_on_which_nothing_is_left():
    with behaving(gpus=2):
        for ordinal in range(2):
            output(ordinal, 0)  # what a card needs once
        gc.collect()
        live = counter("live")
        yield
    gc.collect()
    until(lambda: live() == 0)


@pytest.mark.parametrize("peers", [0, 1])
def test_ranks_of_one_process_reach_each_others_tensors(peers):
    def work(own):
        value = output(own.rank, [1 + own.rank, 5])
        rows = output(own.rank, np.full((1 + own.rank, *[1] * 11), own.rank))
        return (
            own.all_reduce(value).tolist(),
            own.all_to_all(value).tolist(),
            own.reduce_scatter(value, "max").tolist(),
            own.all_gather_v(rows).numpy().ravel().tolist(),
        )

    with behaving(gpus=2, peers=peers):
        answers = on_both(work, join())
    assert answers == [([3, 10], [1, 2], [2], [0, 1, 1]), ([3, 10], [5, 5], [5], [0, 1, 1])]


def test_a_release_does_not_wait_and_leaves_its_buffers_until_the_last_rank_has_ended():
    orderly, aborts = counter("orderly ends"), counter("aborts")
    first, second = join()
    first.close()
    assert (orderly(), aborts()) == (0, 0)
    second.close()
    until(lambda: orderly() + aborts() == 2)
    assert aborts() == 0


def test_a_link_that_cannot_end_in_order_is_aborted():
    aborts = counter("aborts")
    with behaving(gpus=2, ncclCommFinalize=INTERNAL_ERROR):
        del join()[:]
        until(lambda: aborts() == 2)


def test_an_operation_that_fails_is_stopped_before_its_call_returns():
    aborts, own = counter("aborts"), comm.world(device="cuda")
    with behaving(ncclGroupEnd=INTERNAL_ERROR), pytest.raises(ferrule.DeviceError, match="NCCL"):
        own.all_reduce(output(0, [1]))
    assert aborts() == 1
