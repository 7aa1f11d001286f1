"""What Ferrule lacks and applications import all the same. It fails when it is used.

That is chiefly ONNX Runtime's tools for rewriting models. Libraries import them beside the code
that runs models, from modules that move with each release, so any name in those packages imports.
"""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn

from ._errors import NotImplemented, failure

# For the folder of each such package, the names in it that do exist.
_known: dict[str, Mapping[str, Any]] = {}


class _Absent(type):
    """A class, so that it can also be derived from and stand in annotations."""

    _origin: str

    def __call__(cls, *_arguments: Any, **_keywords: Any) -> NoReturn:
        advice = "Use Microsoft's package for that step, in another environment"
        raise failure(NotImplemented, f"{cls._origin} is not implemented. {advice}")

    def __getattr__(cls, name: str) -> Any:
        return _member(cls._origin, {}, name)


@functools.cache
def absent(name: str) -> Any:
    return _Absent(name.rpartition(".")[2], (), {"_origin": name, "__doc__": "Not implemented."})


def _member(owner: str, known: Mapping[str, Any], name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(f"{owner} has no attribute {name!r}")
    return known[name] if name in known else absent(f"{owner.removeprefix('ferrule.')}.{name}")


class _Importer:
    """It comes last, and so is asked only for the modules that have no file."""

    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        parent = next(iter(path or ()), "")
        for folder, known in list(_known.items()):
            if f"{parent}{os.sep}".startswith(folder + os.sep):
                spec = ModuleSpec(name, cls, loader_state=known)  # type: ignore[arg-type]
                spec.submodule_search_locations = [os.path.join(parent, name.rpartition(".")[2])]
                return spec
        return None

    @staticmethod
    def create_module(spec: ModuleSpec) -> ModuleType:
        module = ModuleType(spec.name, "Not implemented.")
        vars(module)["__getattr__"] = functools.partial(_member, spec.name, spec.loader_state)
        return module

    @staticmethod
    def exec_module(module: ModuleType) -> None:
        """It has no code."""


def open_package(namespace: Mapping[str, Any]) -> Callable[[str], Any]:
    """Makes every module under a package import, and returns that package's `__getattr__`.

    Those modules share what the package lists in `__all__`.
    """
    known = {name: namespace[name] for name in namespace.get("__all__", ())}
    _known[namespace["__path__"][0]] = known
    if _Importer not in sys.meta_path:
        sys.meta_path.append(_Importer)
    return functools.partial(_member, namespace["__name__"], known)
