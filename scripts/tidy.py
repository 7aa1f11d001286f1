"""Runs clang-tidy on every C file of a configured build folder: tidy.py BUILD JOBS [PREFIX...]."""

from __future__ import annotations

import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def main(build: str, jobs: str, *prefixes: str) -> int:
    # A copy of the commands, without the options that only GCC knows.
    text = re.sub(r" -(mstringop|fvect)-\S+", "", Path(build, "compile_commands.json").read_text())
    build = str(Path(build, "tidy"))
    Path(build).mkdir(exist_ok=True)
    Path(build, "compile_commands.json").write_text(text)
    commands = json.loads(text)
    wanted = tuple(str(Path(prefix).resolve()) for prefix in prefixes or ["."])
    built = {command["file"] for command in commands}
    # A file *.isa.c is read for one instruction set. Other files bring in the others' headers.
    built -= {file for file in built if re.search(r"/(AVX512|PORTABLE)/.*\.isa\.c$", file)}
    # The kernels are CUDA, which nvcc judges.
    files = sorted(file for file in built if file.startswith(wanted) and not file.endswith(".cu"))

    def passes(file: str) -> bool:
        tidy = ["clang-tidy-14", "--quiet", "-p", build, file]
        result = subprocess.run(tidy, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            print(result.stdout or result.stderr, flush=True)
        return result.returncode == 0

    with ThreadPoolExecutor(int(jobs)) as pool:
        failures = list(pool.map(passes, files)).count(False)
    print(f"clang-tidy: {len(files)} files, {failures} with findings")
    return 1 if failures or not files else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
