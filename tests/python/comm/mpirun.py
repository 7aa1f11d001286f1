"""Starting programs under mpirun, on this machine alone."""

import os
import subprocess

from capi import BUILD

OPTIONS = ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
SHARED_MEMORY = ["--mca", "pml", "ob1", "--mca", "btl", "self,vader"]


def mpirun(ranks, *command, options=SHARED_MEMORY, prefix=(), succeeds=True):
    environment = os.environ | {"PYTHONPATH": str(BUILD / "python"), "OPENBLAS_NUM_THREADS": "1"}
    words = [*prefix, "mpirun", *OPTIONS, *options, "-n", str(ranks), *command]
    result = subprocess.run(words, env=environment, capture_output=True, text=True, timeout=200)
    assert (result.returncode == 0) == succeeds, result.stdout + result.stderr
    return result.stdout + result.stderr
