"""The settings of quantization, which libraries read as they are imported. Nothing quantizes."""

import abc
import enum
from collections.abc import Iterator
from typing import Any, Self

from ferrule.onnxruntime._absent import open_package

__all__ = [
    "CalibrationDataReader",
    "CalibrationMethod",
    "IntegerOpsRegistry",
    "QDQRegistry",
    "QLinearOpsRegistry",
    "QuantFormat",
    "QuantType",
    "QuantizationMode",
]


class _Setting(enum.Enum):
    def __str__(self) -> str:
        return self.name

    @classmethod
    def from_string(cls, name: str) -> Self:
        if name not in cls.__members__:
            raise ValueError(f"{cls.__name__} has no member {name}")
        return cls[name]


class CalibrationMethod(enum.Enum):
    MinMax, Entropy, Percentile, Distribution = range(4)


class QuantFormat(_Setting):
    QOperator, QDQ = range(2)


class QuantType(_Setting):
    QInt8, QUInt8, QFLOAT8E4M3FN, QInt16, QUInt16, QInt4, QUInt4 = range(7)


class QuantizationMode(_Setting):
    IntegerOps, QLinearOps = range(2)


class CalibrationDataReader(abc.ABC):
    @abc.abstractmethod
    def get_next(self) -> dict[str, Any] | None:
        """The inputs of one run, or None after the last."""

    def __iter__(self) -> Iterator[dict[str, Any]]:
        while (feeds := self.get_next()) is not None:
            yield feeds


# The operators that can be quantized.
IntegerOpsRegistry: dict[str, Any] = {}
QDQRegistry: dict[str, Any] = {}
QLinearOpsRegistry: dict[str, Any] = {}

__getattr__ = open_package(globals())
