"""The engines that a test of tuned kernels runs on."""

import os
from dataclasses import dataclass
from unittest import mock

from capi import ON_GPU, Device, Error, Session

# Of the largest output. bfloat16 has 8 bits where float16 has 11.
GPU_TOLERANCES = {"fp32": 1e-4, "tf32": 2e-2, "fp16": 2e-2, "bf16": 1.6e-1}
ALL_SETS = (
    "portable avx2 avx2-zen avx2-vnni avx512 avx512-vnni avx512-bf16 avx512-zen neon neon-dotprod"
)


def is_usable(instruction_set):
    with mock.patch.dict(os.environ, FERRULE_ISA=instruction_set):
        try:
            return bool(Device("cpu"))
        except Error:
            return False


INSTRUCTION_SETS = list(filter(is_usable, ALL_SETS.split()))


@dataclass
class Engine:
    name: str
    tolerance: float

    def session(self, model, threads=2, precision="fp32"):
        if ON_GPU:
            return Session(model, precision=self.name)
        with mock.patch.dict(os.environ, FERRULE_ISA=self.name):
            return Session(model, Device("cpu", threads), precision)
