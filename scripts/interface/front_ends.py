"""The commands with their options, and the Python package's names with their parameters."""

from __future__ import annotations

import dataclasses
import importlib
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .headers import output_of

MODULES = "ferrule ferrule.comm ferrule.onnx_backend ferrule.onnxruntime ferrule.video".split()
MODULES += [
    f"ferrule.onnxruntime.{name}"
    for name in (
        "backend capi capi.onnxruntime_pybind11_state quantization transformers.io_binding_helper"
    ).split()
]
MADE_BY_USERS = "Model Tensor Reader Writer Detector Detection InferenceSession IOBinding".split()
# The special methods that make a type work with Python's syntax and with other libraries.
PROTOCOLS = re.compile(
    r"__(enter|exit|iter|next|len|[gs]etitem|bool|int|float|index|array|dlpack(_device)?|neg|abs"
    r"|[lg][te]|[ri]?(add|sub|mul|truediv|pow|matmul))__"
)


def command_facts(program: Path) -> Iterator[str]:
    for command in re.findall(r"^  (\w+) ", output_of(program, "--help"), re.M):
        text = output_of(program, command, "--help")
        for letter, option, value in re.findall(r"^ +(?:(-\w), )?(--\S+)( \S+)?", text, re.M):
            for choice in value.split("|"):
                yield f"ferrule {command} {option} {choice.strip()}".strip()
            if letter:
                yield f"ferrule {command} {letter} is {option}"


def parameter_facts(name: str, function: Any) -> Iterator[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # a built-in that does not say
        return
    for place, each in enumerate(each for each in parameters if each.name != "self"):
        where = "by keyword" if each.kind == each.KEYWORD_ONLY else f"at {place}"
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield f"{name} takes any {'keyword' if each.kind == each.VAR_KEYWORD else 'more'}"
        elif each.default is each.empty:
            yield f"{name} needs {each.name} {where}"
        elif not each.name.startswith("_"):
            yield f"{name} takes {each.name}={each.default!r} {where}"


def member_names(kind: type) -> list[str]:
    own = [base for base in kind.__mro__ if base.__module__.startswith("ferrule")]
    names = {name for base in own for name in [*vars(base), *inspect.get_annotations(base)]}
    return sorted(name for name in names if not name.startswith("_") or PROTOCOLS.match(name))


def is_made_by_users(kind: type) -> bool:
    """A record that is only returned may gain fields, so its constructor is no promise."""
    if kind.__name__ in MADE_BY_USERS:
        return True
    return (
        dataclasses.is_dataclass(kind)
        and dataclasses.fields(kind)[0].default is not dataclasses.MISSING
    )


def name_facts(name: str, value: Any) -> Iterator[str]:
    yield name
    if inspect.isroutine(value) or (inspect.isclass(value) and is_made_by_users(value)):
        yield from parameter_facts(name, value)
    if inspect.isclass(value):
        if issubclass(value, Exception):
            yield from (f"{name} derives from {base.__name__}" for base in value.__bases__)
        for member in member_names(value):
            own = None if member.startswith("_") else getattr(value, member, None)
            yield from name_facts(f"{name}.{member}", own)


def python_facts() -> Iterator[str]:
    drop_in = importlib.import_module("ferrule.onnxruntime")
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            if module.__name__.startswith(f"{drop_in.__name__}.") and getattr(
                drop_in, name, None
            ) is getattr(module, name):
                continue  # it is listed once, under the package
            yield from name_facts(f"{module.__name__}.{name}", getattr(module, name))
