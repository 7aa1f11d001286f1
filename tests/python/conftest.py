"""The fixtures that all tests can have."""

import os
import zlib

import pytest
from capi import ON_GPU
from engine import GPU_TOLERANCES, INSTRUCTION_SETS, Engine

CPU_ENGINES = ["one"] if os.environ.get("FERRULE_TEST_ONE_SET") else INSTRUCTION_SETS


@pytest.fixture(params=GPU_TOLERANCES if ON_GPU else CPU_ENGINES)
def engine(request):
    """Each instruction set of the CPU, or one by the test's name; on a GPU, each precision."""
    if ON_GPU:
        return Engine(request.param, GPU_TOLERANCES[request.param])
    pick = INSTRUCTION_SETS[zlib.crc32(request.node.name.encode()) % len(INSTRUCTION_SETS)]
    return Engine(pick if request.param == "one" else request.param, 1e-5)
