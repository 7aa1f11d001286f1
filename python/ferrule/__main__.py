"""The `ferrule` command: a program that lies in the package."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the program would too
    os.execv(Path(__file__).with_name("ferrule"), ["ferrule", *sys.argv[1:]])


if __name__ == "__main__":
    main()
