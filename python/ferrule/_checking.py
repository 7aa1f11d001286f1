"""Finding a wrong number."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from . import _core
from ._core import Model, Tensor
from ._errors import InvalidArgumentError

_EXACT = 1e-30  # as the command has it, since to the library 0 is the default


@dataclass(frozen=True)
class Comparison:
    """How far two tensors differ. `error` is a share of the largest element that is expected."""

    differs: bool
    error: float
    tolerance: float
    count: int
    differing_count: int
    worst_index: int  # in row-major order
    worst_actual: float
    worst_expected: float
    nan_count: int  # among the actual elements
    infinity_count: int
    reason: str = ""  # why their shapes or types let no elements be compared; the counts are then 0

    def __str__(self) -> str:
        if self.reason:
            return f"differs: {self.reason}"
        if not self.differs:
            return f"agrees, to {self.error:.2g} of its largest element"
        return (
            f"differs in {self.differing_count} of {self.count} elements. "
            f"Element {self.worst_index} is {self.worst_actual:.7g}, "
            f"where {self.worst_expected:.7g} is expected"
        )


@dataclass(frozen=True)
class CheckedValue:
    """A value of the file. `step` and `kernel` computed it, or are empty if it lay in a fusion."""

    name: str
    node: str
    op: str  # empty for an input
    shape: tuple[int, ...]
    step: str
    kernel: str
    comparison: Comparison

    def __str__(self) -> str:
        source = f"from {self.op} {self.node!r}" if self.op else "an input"
        return f"{self.name!r} {list(self.shape)}, {source.removesuffix(' ' + repr(''))}"


@dataclass(frozen=True)
class CheckReport:
    """What `check` found. It is true if the check passed. Print it for a summary."""

    values: list[CheckedValue]  # in the order of the run
    outputs: dict[str, Tensor]
    expected: dict[str, Comparison]

    @property
    def first_difference(self) -> CheckedValue | None:
        """The first value whose step differs from the reference kernels."""
        return next((each for each in self.values if each.comparison.differs), None)

    @property
    def first_nan(self) -> CheckedValue | None:
        """The first value with a NaN."""
        return next((each for each in self.values if each.comparison.nan_count), None)

    @property
    def first_infinity(self) -> CheckedValue | None:
        """The first value with an infinity, which is usual in an attention mask."""
        return next((each for each in self.values if each.comparison.infinity_count), None)

    @property
    def passed(self) -> bool:
        """Whether nothing differs, no value is NaN, and no output is infinite."""
        dense = (each for each in self.outputs.values() if isinstance(each, Tensor))
        return not (
            self.first_difference
            or self.first_nan
            or any(each.differs for each in self.expected.values())
            or any(_compare(each, each, 0).infinity_count for each in dense)
        )

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        count = sum(bool(each.kernel) for each in self.values)
        differing = sum(each.comparison.differs for each in self.values)
        lines = [
            f"{count} values were compared with the reference kernels, and {differing} differ."
        ]
        if first := self.first_difference:
            lines += [f"first difference: {first}. By {first.kernel}, it {first.comparison}"]
        for title, value in [("NaN", self.first_nan), ("infinity", self.first_infinity)]:
            lines += [f"first {title}: {value}"] if value else []
        lines += [
            f"against the expected {name!r}: it {each}" for name, each in self.expected.items()
        ]
        return "\n".join(lines)


def _compare(actual: Any, expected: Any, tolerance: float) -> Comparison:
    pair = Tensor(actual), Tensor(expected)
    try:
        return Comparison(*_core._compare(*pair, tolerance))
    except InvalidArgumentError as error:
        return Comparison(True, math.inf, tolerance, 0, 0, 0, math.nan, math.nan, 0, 0, str(error))


def _name_in_order(expected: Any, names: list[str], inner: list[str]) -> dict[str, Any]:
    """Inner values come after the model's own outputs, and a list need not go on to them."""
    is_lone = hasattr(expected, "__array__") or not isinstance(expected, Iterable)
    given = [expected] if is_lone or hasattr(expected, "__dlpack__") else list(expected)
    if len(given) > len(names) or (given and set(names[len(given) :]) - set(inner)):
        raise InvalidArgumentError(f"{len(given)} results are expected, of the outputs {names}")
    return dict(zip(names, given, strict=False))


def check(
    source: Any,
    inputs: Mapping[str, Any] | Any,
    expected: Mapping[str, Any] | Iterable[Any] | Any = None,
    *,
    tolerance: float | None = None,
    **options: Any,
) -> CheckReport:
    """Runs a model, and judges each step against the reference kernels on the inputs that it got.

    `source` and `options` are those of Model. `expected` holds another runtime's results: a list in
    the order of the outputs, an array for a lone output, or a mapping, which may name inner values
    too. `tolerance` is a share of a value's largest element; by default 1e-3, or 3e-2 where few
    bits are kept. A tolerance of 0 asks for equality.
    """
    named = dict(expected) if isinstance(expected, Mapping) else None
    share = 0 if tolerance is None else tolerance or _EXACT
    rows: list[Any] = []
    options["inner_values"] = [*options.get("inner_values", ()), *(named or ())]
    with Model(source, _checkable=True, **options) as model:  # type: ignore[call-arg]
        outputs = model.run(inputs, _values=rows, _tolerance=share)  # type: ignore[call-arg]
    if named is None:
        given = () if expected is None else expected
        named = _name_in_order(given, list(outputs), options["inner_values"])
    comparisons = {}
    for name, value in named.items():
        try:
            comparisons[name] = _compare(outputs[name], value, share)
        except InvalidArgumentError as error:
            raise InvalidArgumentError(f"{name!r}: {error}") from None
    values = [
        CheckedValue(name, node, op, tuple(json.loads(shape)), step, kernel, Comparison(*numbers))
        for name, node, op, shape, step, kernel, numbers in rows
    ]
    return CheckReport(values, outputs, comparisons)
