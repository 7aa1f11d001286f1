"""The `ferrule` command: a program that lies in the package."""

import os
import signal
import sys
from pathlib import Path

from . import _nvidia


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the program would too
    names = _nvidia.BLAS, _nvidia.DNN, _nvidia.NCCL
    if found := [str(folder) for name in names for folder in _nvidia.folders_of(name)[:1]]:
        os.environ["LD_LIBRARY_PATH"] = ":".join(
            filter(None, [os.getenv("LD_LIBRARY_PATH"), *found])
        )
    os.execv(Path(__file__).with_name("ferrule"), ["ferrule", *sys.argv[1:]])


if __name__ == "__main__":
    main()
