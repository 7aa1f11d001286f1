"""The exceptions. Each carries the C library's message."""

from errno import ENOENT


class Error(RuntimeError):
    """The base of Ferrule's exceptions."""


class InvalidArgumentError(Error, ValueError):
    """A bad parameter, or inputs that the model or the operation cannot take."""


class ClosedError(Error, ValueError):
    """The model or the predictor has been closed."""


class BusyError(Error):
    """The predictor is running on another thread."""


class BadModelError(Error, ValueError):
    """The file is not a valid model."""


class UnsupportedError(Error, NotImplementedError):
    """It is valid, but Ferrule does not implement it."""


class OutOfMemoryError(Error, MemoryError):
    """Memory, the memory limit or threads ran out."""


class CancelledError(Error):
    """The run was cancelled."""


class DeadlineError(TimeoutError, Error):
    """A run, a peer or a stream took longer than its timeout."""


class DeviceError(Error):
    """The device is missing, has failed, or was inherited through fork."""


class FileError(OSError, Error):
    """A file cannot be read, or changed while it was."""


class MissingFileError(FileError, FileNotFoundError):
    """A file does not exist."""

    errno = ENOENT


class PeerError(Error):
    """Another rank could not take part, has left or has died."""


# In the order of frl_status. The first also stands for any that is not listed.
BY_STATUS = (
    Error,
    InvalidArgumentError,
    ClosedError,
    BusyError,
    BadModelError,
    UnsupportedError,
    OutOfMemoryError,
    CancelledError,
    DeadlineError,
    DeviceError,
    FileError,
    Error,
    PeerError,
)
