"""Every collective against NumPy, and every way to get one wrong, over both transports."""

import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ferrule
import pytest
import trials
from mpirun import mpirun


def on_threads(size, work):
    group = ferrule.comm.create_id()

    def rank(index):
        with ferrule.comm.join(group, index, size, timeout=200) as comm:
            work(comm)

    with ThreadPoolExecutor(size) as pool:
        list(pool.map(rank, range(size)))


@pytest.mark.parametrize("size", range(1, 9))
def test_local_collectives_agree_with_numpy(size):
    on_threads(size, trials.collectives)


@pytest.mark.parametrize("size", range(1, 9))
def test_mpi_collectives_agree_with_numpy(size):
    assert mpirun(size, sys.executable, trials.__file__, "collectives").count("done") == size


MISHAPS = "disagreements", "leaving", "leaving_unwatched", "refusals"


@pytest.mark.parametrize("name", MISHAPS)
def test_local_ranks_all_learn_what_went_wrong(name, in_an_empty_folder):
    on_threads(3, getattr(trials, name))


def test_mpi_ranks_all_learn_what_went_wrong(in_an_empty_folder):
    assert mpirun(3, sys.executable, trials.__file__, *MISHAPS).count("done") == 3 * len(MISHAPS)


def test_mpi_is_finalized_only_by_whoever_started_it():
    script = """if True:
        import ctypes, ferrule
        mpi, finalized = ctypes.CDLL("libmpi.so", ctypes.RTLD_GLOBAL), ctypes.c_int()
        mpi.MPI_Init(None, None)
        with ferrule.comm.world() as comm:
            assert comm.all_reduce([1]).item() == 2
        kept = ferrule.comm.world()
        mpi.MPI_Finalized(ctypes.byref(finalized))
        assert not finalized.value and mpi.MPI_Finalize() == 0
        try:
            kept.barrier()
        except ferrule.PeerError as error:
            print(error)"""
    assert mpirun(2, sys.executable, "-c", script).count("MPI has been finalized") == 2


@pytest.mark.parametrize(
    "ending", ["os._exit(3)", "os.kill(os.getpid(), 9)", "ctypes.CDLL(None).exit(0)"]
)
def test_an_mpi_rank_that_ends_hangs_no_other(ending):
    script = (
        f"import ctypes, os, ferrule; c = ferrule.comm.world(); c.barrier() if c.rank else {ending}"
    )
    report = mpirun(2, sys.executable, "-c", script, succeeds=False)
    assert "exit(0)" not in ending or "rank 0 has exited" in report


def test_ctrl_c_ends_a_wait():
    group = ferrule.comm.create_id()

    def interrupt_once_it_waits():
        while group.rstrip(b"\0") not in Path("/proc/net/unix").read_bytes():
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt_once_it_waits, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        ferrule.comm.join(group, 0, 2)
    signal.signal(signal.SIGINT, previous)
