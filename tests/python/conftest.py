"""The fixtures that all tests can have."""

import pytest
from capi import ON_GPU
from engine import GPU_TOLERANCES, INSTRUCTION_SETS, Engine


@pytest.fixture(params=GPU_TOLERANCES if ON_GPU else INSTRUCTION_SETS)
def engine(request):
    """Each instruction set of the CPU; or, on a GPU, each precision."""
    if ON_GPU:
        return Engine(request.param, GPU_TOLERANCES[request.param])
    return Engine(request.param, 1e-5)
