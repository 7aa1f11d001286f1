"""Joining the world under each kind of launcher, and under an MPI that the program has started."""

import os
import subprocess
import sys

import ferrule
import pytest
from mpirun import mpirun
from test_batch import ARGUMENTS, FERRULE, prepare

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


def set_variables(monkeypatch, words):
    for word in words.split():
        monkeypatch.setenv(*word.split("="))


@pytest.mark.parametrize(
    ("variables", "name"),
    [
        ("RANK=0 WORLD_SIZE=3", "torchrun"),
        ("SLURM_PROCID=0 SLURM_NTASKS=3 SLURM_STEP_NUM_TASKS=3", "srun"),
        ("FLUX_TASK_RANK=2 FLUX_JOB_SIZE=3", "Flux"),
    ],
)
def test_one_of_several_does_not_take_itself_for_all_unless_told_to(monkeypatch, variables, name):
    set_variables(monkeypatch, variables)
    with pytest.raises(ferrule.DeviceError, match=f"{name}.* one of 3"):
        ferrule.comm.world()
    monkeypatch.setenv("FERRULE_LAUNCHER", "none")
    with ferrule.comm.world() as comm:
        assert comm.rank_count == 1


@pytest.mark.parametrize(
    "variables", ["SLURM_PROCID=0 SLURM_NTASKS=8", "RANK=0 WORLD_SIZE=1", "RANK=3"]
)
def test_a_batch_script_or_a_launch_of_one_is_alone(monkeypatch, variables):
    set_variables(monkeypatch, variables)
    with ferrule.comm.world() as comm:
        assert (comm.rank_count, comm.transport) == (1, "local")


def test_another_mpis_launcher_is_an_error_and_nothing_is_written(monkeypatch):
    prepare(5)
    set_variables(monkeypatch, "PMI_RANK=0 PMI_SIZE=3 OMPI_MCA_ess_singleton_isolated=1")
    set_variables(monkeypatch, "OMPI_MCA_pml=ob1 OMPI_MCA_btl=self")
    command = [FERRULE, "batch", *ARGUMENTS, "-o", "out"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 1 and not os.path.exists("out")
    assert "one of 3" in result.stderr and "does not find the others" in result.stderr


def test_an_mpi_for_one_thread_is_called_by_no_other(monkeypatch):
    set_variables(monkeypatch, "SLURM_STEP_NUM_TASKS=5")  # as for mpirun under srun
    script = """if True:
        import ctypes, ferrule
        from concurrent.futures import ThreadPoolExecutor
        from capi import Handle, lib
        mpi = ctypes.CDLL("libmpi.so", ctypes.RTLD_GLOBAL)
        mpi.MPI_Init(None, None)
        comm, stream, elsewhere = Handle(), Handle(), ThreadPoolExecutor(1).submit
        def refused(call, *arguments):
            return call(*arguments) and b"MPI_THREAD_SERIALIZED" in lib.frl_last_error()
        assert elsewhere(refused, lib.frl_comm_join_world, None, ctypes.byref(comm)).result()
        assert not lib.frl_comm_join_world(None, ctypes.byref(comm))
        assert not lib.frl_stream_create(Handle(), ctypes.byref(stream))
        assert refused(lib.frl_comm_barrier, comm, stream)
        assert elsewhere(refused, lib.frl_comm_barrier, comm, Handle()).result()
        assert not lib.frl_comm_barrier(comm, Handle())
        assert not elsewhere(lib.frl_comm_release, comm).result()
        with ferrule.comm.world() as world:
            print(f"ranks: {world.all_reduce([1]).item()}")
        mpi.MPI_Finalize()"""
    monkeypatch.chdir(os.path.dirname(os.path.dirname(__file__)))
    assert mpirun(2, sys.executable, "-c", script).count("ranks: 2") == 2
