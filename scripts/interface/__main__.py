"""Compares a build with interface/*.txt. With --write, it takes in what has been added."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

from .classes import cpp_facts
from .front_ends import command_facts, python_facts
from .headers import c_facts, exports
from .rules import breaks

ROOT = Path(__file__).resolve().parents[2]
LIBRARIES = "ferrule", "ferrule_video", "ascendcl", "acl_dvpp", "hccl", "paddle_inference_c"
ONNXRUNTIME = "libonnxruntime.so", "libonnxruntime.so.1"
ALIASES = (
    *("acl_rt", "acl_op_compiler", "acl_cblas", "opapi", "nnopbase", "acl_dvpp_mpi"),
    *("paddle_fluid", "paddle_inference"),
)
COMPAT_HEADERS = [
    *("acl/acl.h", "acl/acl_op_compiler.h", "acl/ops/acl_cblas.h", "aclnnop/aclnn_operators.h"),
    *("acl/dvpp/hi_dvpp.h", "acl/ops/acl_dvpp.h", "hccl/hccl.h", "pd_inference_api.h"),
]


def current_lists(build: Path) -> dict[str, list[str]]:
    sys.path.insert(0, str(build / "python"))
    include = ROOT / "include"
    old_sonames = sorted(build.glob("onnxruntime/libonnxruntime.so.1.*"))
    return {
        "c": c_facts(include, ["ferrule/ferrule.h", "ferrule/video.h", "ferrule/detector.h"]),
        "compat": c_facts(include, COMPAT_HEADERS)
        + cpp_facts(include / "ferrule/compat/paddle_api.h", "paddle"),
        "exports": [fact for name in LIBRARIES for fact in exports(build / f"lib{name}.so")]
        + [fact for name in ONNXRUNTIME for fact in exports(build / "onnxruntime" / name)]
        + [f"lib{name}.so is {(build / f'lib{name}.so').readlink()}" for name in ALIASES]
        + [f"{link.name} is {link.readlink()}" for link in old_sonames],
        "commands": list(command_facts(build / "ferrule")),
        "python": list(python_facts()),
    }


def findings(path: Path, facts: list[str], write: bool) -> Iterator[str]:
    listed = path.read_text().splitlines()
    if broken := list(breaks(listed, facts)):
        yield from broken
    elif write:
        path.write_text("".join(f"{fact}\n" for fact in facts))
    else:
        yield from (f"new, so run `make interface`: {fact}" for fact in facts if fact not in listed)


def main() -> str:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--write", action="store_true")
    arguments = parser.parse_args()
    return "\n".join(
        f"interface/{name}.txt: {finding}"
        for name, facts in current_lists(arguments.build.resolve()).items()
        for finding in findings(ROOT / f"interface/{name}.txt", facts, arguments.write)
    )


if __name__ == "__main__":
    sys.exit(main() or 0)
