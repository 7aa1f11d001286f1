"""ONNX Runtime's exceptions. Each is one of Ferrule's too, so a program may catch either."""

from __future__ import annotations

import ferrule

__all__ = [
    "DeviceReset",
    "EPFail",
    "EngineError",
    "Fail",
    "InvalidArgument",
    "InvalidGraph",
    "InvalidProtobuf",
    "ModelLoadCanceled",
    "ModelLoaded",
    "ModelRequiresCompilation",
    "NoModel",
    "NoSuchFile",
    "NotFound",
    "NotImplemented",
    "RuntimeException",
]


class Fail(ferrule.Error):
    """A failure that has no class of its own."""


class InvalidArgument(ferrule.InvalidArgumentError):
    """A name, a type or a shape that the model does not take."""


class NoSuchFile(ferrule.FileError):
    """The model's file cannot be read."""


class InvalidProtobuf(ferrule.BadModelError):
    """The file is no model."""


class InvalidGraph(ferrule.BadModelError):
    """The file's graph is not valid."""


class NotImplemented(ferrule.UnsupportedError):
    """Ferrule lacks the operator or the feature."""


class RuntimeException(ferrule.Error):
    """A run failed part way."""


class EPFail(ferrule.DeviceError):
    """The device failed."""


class DeviceReset(ferrule.DeviceError):
    """Never raised, like the classes below: they are there for `except` clauses."""


class EngineError(ferrule.Error): ...


class ModelLoadCanceled(ferrule.CancelledError): ...


class ModelLoaded(ferrule.Error): ...


class ModelRequiresCompilation(ferrule.Error): ...


class NoModel(ferrule.Error): ...


class NotFound(ferrule.Error): ...


# Where ONNX Runtime picks among several classes for what is one failure to Ferrule, by the operator
# or by the stage of the load, the exception is of them all.
class _NodeFailed(Fail, InvalidArgument, RuntimeException): ...


class _BadFile(InvalidProtobuf, InvalidGraph, InvalidArgument, Fail): ...


class _Unsupported(NotImplemented, InvalidGraph, Fail): ...


class _Terminated(Fail, ferrule.CancelledError): ...


class _OutOfMemory(Fail, RuntimeException, ferrule.OutOfMemoryError): ...


class _DeviceFailed(EPFail, Fail): ...


class _MissingFile(NoSuchFile, ferrule.MissingFileError): ...


# Programs that do not want to import the classes compare their names.
for _joined in (
    _NodeFailed,
    _BadFile,
    _Unsupported,
    _Terminated,
    _OutOfMemory,
    _DeviceFailed,
    _MissingFile,
):
    _joined.__name__ = _joined.__bases__[0].__name__

_CLASSES: dict[type[ferrule.Error], type[ferrule.Error]] = {
    ferrule.InvalidArgumentError: _NodeFailed,
    ferrule.BadModelError: _BadFile,
    ferrule.UnsupportedError: _Unsupported,
    ferrule.OutOfMemoryError: _OutOfMemory,
    ferrule.CancelledError: _Terminated,
    ferrule.DeviceError: _DeviceFailed,
    ferrule.FileError: NoSuchFile,
    ferrule.MissingFileError: _MissingFile,
    ferrule.Error: Fail,
}
_CODES = {
    "Fail": "1 : FAIL",
    "InvalidArgument": "2 : INVALID_ARGUMENT",
    "NoSuchFile": "3 : NO_SUCHFILE",
    "InvalidProtobuf": "7 : INVALID_PROTOBUF",
    "NotImplemented": "9 : NOT_IMPLEMENTED",
    "EPFail": "11 : EP_FAIL",
}
# How the messages begin that refuse a call's arguments before any node has run.
_REFUSALS = ("input ", "the input ", "the model has no ", "a tensor holds ")


def failure(kind: type[ferrule.Error], message: object) -> ferrule.Error:
    """With the status in front, since programs search the text for it."""
    return kind(f"[ONNXRuntimeError] : {_CODES[kind.__name__]} : Ferrule: {message}")


def translated(error: ferrule.Error) -> ferrule.Error:
    kind = _CLASSES.get(type(error))
    if kind is _NodeFailed and str(error).startswith(_REFUSALS):
        kind = InvalidArgument
    return failure(kind, error) if kind else error
