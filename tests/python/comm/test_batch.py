"""`ferrule batch`, as a user types it."""

import json
import os
import pty
import select
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import pytest
from capi import BUILD
from graphs import Builder, assert_close
from mpirun import mpirun
from test_cli import ferrule

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

FERRULE = BUILD / "ferrule"
ARGUMENTS = ["m.onnx", "-i", "input0=x.npy", "-i", "input1=ids.npy", "-i", "input2=scale.npy"]


def prepare(rows, batch="n"):
    """A model with two outputs, and an input that all rows share."""
    random, g = np.random.default_rng(rows), Builder()
    x = random.standard_normal((rows, 3, 8), np.float32)
    ids = random.integers(0, 10, rows)
    names = g.input(x, [batch, 3, 8]), g.input(ids, [batch]), g.input(np.float32(2), [])
    table = random.standard_normal((10, 3, 8), np.float32)
    y = g.Mul(g.MatMul(g.Add(names[0], g.Gather(table, names[1])), table[0].T.copy()), names[2])
    onnx.save(g.model(y, g.ArgMax(names[0], axis=2)), "m.onnx")
    for name, array in [("x", x), ("ids", ids), ("scale", np.float32(2))]:
        np.save(f"{name}.npy", array)


def assert_matches_run(rows):
    prepare(rows)
    files = ferrule("run", *ARGUMENTS, "-o", "whole").split()
    assert sorted(os.listdir("out")) == sorted(os.listdir("whole"))
    for file in files:
        assert_close(np.load(file.replace("whole", "out")), np.load(file), 1e-6)


@pytest.mark.parametrize(
    ("rows", "ranks", "size"), [(100, 1, 32), (101, 3, 7), (37, 8, 1), (2, 5, 32), (0, 2, 32)]
)
def test_any_number_of_ranks_gives_what_run_gives(rows, ranks, size):
    prepare(rows)
    options = "--ranks", str(ranks), "--batch-size", str(size), "--json"
    report = json.loads(ferrule("batch", *ARGUMENTS, "-o", "out", *options))
    assert (report["row_count"], report["rank_count"], len(report["outputs"])) == (rows, ranks, 2)
    assert_matches_run(rows)


@pytest.mark.parametrize("batch", [1, 4])
def test_a_fixed_batch_size_and_any_form_of_file(batch):
    prepare(23, batch)
    np.save("x.npy", np.asfortranarray(np.load("x.npy")).astype(">f4", order="K"))
    ferrule("batch", *ARGUMENTS, "-o", "out", "--ranks", "3")
    assert_matches_run(23)


def test_mpirun_starts_the_ranks():
    prepare(50)
    report = mpirun(3, FERRULE, "batch", *ARGUMENTS, "-o", "out", "--batch-size", "8", "--json")
    assert json.loads(report)["rank_count"] == 3
    assert_matches_run(50)
    assert "mpirun" in mpirun(
        2, FERRULE, "batch", *ARGUMENTS, "-o", "o", "--ranks", "2", succeeds=False
    )


@pytest.mark.parametrize("launch", ["local", "mpi"])
def test_a_bad_row_is_named_and_leaves_the_old_results(launch):
    prepare(90)
    ferrule("batch", *ARGUMENTS, "-o", "out")
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    np.save("ids.npy", np.where(np.arange(90) == 75, 99, 0))
    words = "batch", *ARGUMENTS, "-o", "out", "--batch-size", "10"
    if launch == "local":
        report = ferrule(*words, "--ranks", "3", status=1)
    else:
        report = mpirun(3, FERRULE, *words, succeeds=False)
    assert "rows 70 to 79" in report and "99" in report
    assert before == {path: path.read_bytes() for path in Path("out").iterdir()}


def test_what_cannot_be_split_or_gathered_is_refused():
    prepare(9)
    assert "-o DIR" in ferrule("batch", *ARGUMENTS, status=2)
    np.save("ids.npy", np.zeros(8, np.int64))
    assert "ids.npy has 8 rows" in ferrule("batch", *ARGUMENTS, "-o", "out", status=1)
    g = Builder()
    onnx.save(g.model(g.ReduceSum(g.input(np.float32([1])), np.array([0]))), "m.onnx")
    assert "a row for each" in ferrule("batch", "m.onnx", "-i", "x.npy", "-o", "out", status=1)
    assert not os.listdir("out")


@pytest.mark.parametrize("limit", [4, 5, 6])
def test_ranks_with_no_descriptor_to_spare_say_so(limit):
    prepare(9)
    words = f"ulimit -n {limit}; exec {FERRULE} batch {' '.join(ARGUMENTS)} -o out --ranks 2"
    result = subprocess.run(words, shell=True, capture_output=True, text=True, check=False)
    assert result.returncode == 1 and "Too many open files" in result.stderr
    assert "did not gather" not in result.stderr


def start_large_job(width, *options, **settings):
    """A gigabyte of rows, in a sparse file."""
    g = Builder()
    onnx.save(g.model(g.ReduceMax(g.input(np.float32([[1]])), np.array([1]))), "m.onnx")
    np.lib.format.open_memmap("x.npy", "w+", np.float32, ((1 << 28) // width, width))
    return subprocess.Popen(
        [FERRULE, "batch", "m.onnx", "-i", "x.npy", "-o", "out", *options], **settings
    )


def test_memory_is_bounded_and_a_terminal_gets_a_bar():
    terminal, device = pty.openpty()
    job, peak, shown = start_large_job(1 << 12, stderr=device), 0, b""
    while (is_running := job.poll() is None) | bool(select.select([terminal], [], [], 0.01)[0]):
        lines = Path(f"/proc/{job.pid}/status").read_text().splitlines() if is_running else []
        peak = max([peak, *(int(line.split()[1]) for line in lines if line.startswith("VmHWM"))])
        shown += os.read(terminal, 4096) if select.select([terminal], [], [], 0)[0] else b""
    assert job.returncode == 0 and 0 < peak < 50_000
    assert b"#] 65536 of 65536 rows" in shown


@pytest.mark.parametrize("victim", [0, 2])
def test_a_killed_rank_leaves_no_file_and_no_process(victim):
    job = start_large_job(1, "--ranks", "3", "--batch-size", "1", stderr=subprocess.PIPE, text=True)
    while not os.path.isdir("out"):
        time.sleep(0.001)
    children = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
    os.kill(int([job.pid, *children][victim]), signal.SIGKILL)
    report = job.communicate(timeout=200)[1]  # which ends when every rank has
    assert job.returncode != 0 and not os.listdir("out")
    assert victim == 0 or "rank 2 has died" in report
