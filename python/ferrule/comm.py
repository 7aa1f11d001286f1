"""Collectives: operations that all ranks of a group call together.

    with ferrule.comm.world() as comm:  # under mpirun; or join(id, rank, rank_count) on one machine
        total = comm.all_reduce(array).numpy()

Blocks are along the first axis. Counts and displacements, where given, are in elements of the flat
tensors, as in C. `out` is written in place of a new tensor.
"""

from __future__ import annotations

import contextlib
import math
import operator
import struct
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from . import _core, _nvidia, tensor
from ._arrays import dtype_name
from ._core import Tensor
from ._errors import InvalidArgumentError

__all__ = ["Communicator", "create_id", "join", "world"]

Reduction = Literal["sum", "product", "min", "max"]
Counts = Sequence[int]
_REDUCTIONS = ["sum", "product", "min", "max"]
_MOST_AXES = 12


def create_id() -> bytes:
    """Names a new group on this machine. Carry it to the ranks by any means."""
    return _core._comm_create_id()


def join(
    id: bytes,
    rank: int,
    rank_count: int,
    *,
    device: str = "cpu",
    join_timeout: float | None = 120,
    timeout: float | None = 1800,
) -> Communicator:
    """Returns when all the ranks, which are threads or processes, have joined."""
    return Communicator(bytes(id), rank, rank_count, device, join_timeout, timeout)


def world(
    *, device: str = "cpu", join_timeout: float | None = 120, timeout: float | None = 1800
) -> Communicator:
    """All the processes that mpirun started; or, anywhere else, this one alone."""
    return Communicator(None, 0, 1, device, join_timeout, timeout)


def _seconds(timeout: float | None) -> float:
    return math.inf if timeout is None else max(timeout, 1e-9)


def _source(value: Any) -> Tensor:
    result = tensor(value)
    if result.device == "cpu" and not (flags := result.numpy().flags).c_contiguous & flags.aligned:
        return tensor(result, copy=True)
    return result


def _target(value: Any) -> Tensor:
    if not isinstance(value, Tensor) and not hasattr(value, "__dlpack__"):
        raise InvalidArgumentError(f"an array is needed to write into, not {type(value).__name__}")
    return tensor(value)


def _reduction(name: str) -> int:
    if name not in _REDUCTIONS:
        raise InvalidArgumentError(f"the reduction is one of {_REDUCTIONS}, not {name!r}")
    return _REDUCTIONS.index(name)


class Communicator:
    """One rank's place in a group. A call that fails here raises PeerError on the other ranks."""

    rank: int
    rank_count: int
    transport: str  # "local" or "mpi"
    _handle = _device = 0

    def __init__(
        self,
        id: bytes | None,
        rank: int,
        rank_count: int,
        device: str,
        join_timeout: float | None,
        timeout: float | None,
    ) -> None:
        if device != "cpu":
            _nvidia.preload(_nvidia.NCCL)
        joined = _core._comm_join(
            id, rank, rank_count, device, _seconds(join_timeout), _seconds(timeout)
        )
        self._handle, self._device, self.rank, self.rank_count, self.transport = joined

    def close(self) -> None:
        """Leaves the group. It does not wait for the other ranks."""
        self.__del__()

    def __del__(self, release: Any = _core._comm_release) -> None:  # modules are gone at exit
        release(self._handle, self._device)

    def __enter__(self) -> Communicator:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a communicator cannot be copied. Pass the id, and join with that")

    @contextlib.contextmanager
    def _preparing(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            _core._comm_refuse(self._handle, repr(error).encode(errors="replace"))
            raise

    def _result(self, out: Any, like: Tensor, shape: Sequence[int]) -> Tensor:
        if out is not None:
            return _target(out)
        dims = struct.pack(f"{len(shape)}q", *shape)
        return _core._zeros(self._device, dtype_name(like.dtype), dims)

    def _list(self, numbers: Counts | None) -> bytes | None:
        if numbers is None:
            return None
        if len(numbers) != self.rank_count or not all(0 <= number < 2**64 for number in numbers):
            raise InvalidArgumentError(
                f"{numbers} is not a count for each of {self.rank_count} ranks"
            )
        return struct.pack(f"{self.rank_count}Q", *numbers)

    def _rank(self, number: int) -> int:
        if not 0 <= operator.index(number) < self.rank_count:
            raise InvalidArgumentError(f"a group of {self.rank_count} has no rank {number}")
        return number

    def _block(self, whole: Tensor) -> tuple[int, ...]:
        if whole.ndim == 0 or len(whole) % self.rank_count:
            raise InvalidArgumentError(
                f"{whole.shape} cannot be split among {self.rank_count} ranks"
            )
        return len(whole) // self.rank_count, *whole.shape[1:]

    def barrier(self) -> None:
        """Returns when all ranks have called it."""
        _core._comm_call(self._handle, "barrier", None, None, 0, 0, 0)

    def broadcast(self, value: Any, root: int = 0) -> Tensor:
        """Writes the root's `value` into every other rank's."""
        with self._preparing():
            shared = _source(value) if self._rank(root) == self.rank else _target(value)
        _core._comm_call(self._handle, "broadcast", None, shared, 0, root, 0)
        return shared

    def scatter(self, value: Any, out: Any, root: int = 0) -> Tensor:
        """Writes this rank's block of the root's `value` into `out`."""
        with self._preparing():
            send, result = _source(value) if self._rank(root) == self.rank else None, _target(out)
        _core._comm_call(self._handle, "scatter", send, result, 0, root, 0)
        return result

    def all_gather(self, value: Any, out: Any = None) -> Tensor:
        """Every rank's `value`, stacked along a new first axis."""
        with self._preparing():
            send = _source(value)
            result = self._result(out, send, (self.rank_count, *send.shape))
        _core._comm_call(self._handle, "all_gather", send, result, 0, 0, 0)
        return result

    def _gathered_shape(self, value: Any) -> tuple[Counts, tuple[int, ...]]:
        with self._preparing():
            shape = tensor(value).shape
            if not shape:
                raise InvalidArgumentError("a tensor of rank 0 has no rows to gather")
            told = tensor([len(shape), *shape, *[0] * (_MOST_AXES - len(shape))])
            own = self._result(None, told, told.shape)
            _core._copy(told, own)
        shapes = [tuple(row[1 : 1 + row[0]]) for row in self.all_gather(own).tolist()]
        if len({each[1:] for each in shapes}) > 1:
            raise InvalidArgumentError(f"the ranks' rows differ in shape: {shapes}")
        return [math.prod(each) for each in shapes], (sum(each[0] for each in shapes), *shape[1:])

    def all_gather_v(
        self,
        value: Any,
        counts: Counts | None = None,
        displacements: Counts | None = None,
        out: Any = None,
    ) -> Tensor:
        """Every rank's rows, one after another. Without `counts`, the ranks first tell theirs."""
        shape = None
        if counts is None:
            counts, shape = self._gathered_shape(value)
        with self._preparing():
            send, lists = _source(value), (self._list(counts), self._list(displacements))
            if displacements is not None or shape is None:
                shape = (_extent(counts, displacements),)
            result = self._result(out, send, shape)
        _core._comm_call(self._handle, "all_gather_v", send, result, 0, 0, 0, None, None, *lists)
        return result

    def all_reduce(self, value: Any, reduction: Reduction = "sum", out: Any = None) -> Tensor:
        """The ranks' values combined, in their order. `out` may be `value`."""
        with self._preparing():
            send, code = _source(value), _reduction(reduction)
            result = self._result(out, send, send.shape)
        _core._comm_call(self._handle, "all_reduce", send, result, code, 0, 0)
        return result

    def reduce(
        self, value: Any, reduction: Reduction = "sum", root: int = 0, out: Any = None
    ) -> Tensor | None:
        """As all_reduce on the root; None on the other ranks."""
        with self._preparing():
            send, code = _source(value), _reduction(reduction)
            result = self._result(out, send, send.shape) if self._rank(root) == self.rank else None
        _core._comm_call(self._handle, "reduce", send, result, code, root, 0)
        return result

    def reduce_scatter(self, value: Any, reduction: Reduction = "sum", out: Any = None) -> Tensor:
        """This rank's block of all_reduce."""
        with self._preparing():
            send, code = _source(value), _reduction(reduction)
            result = self._result(out, send, self._block(send))
        _core._comm_call(self._handle, "reduce_scatter", send, result, code, 0, 0)
        return result

    def reduce_scatter_v(
        self,
        value: Any,
        counts: Counts,
        displacements: Counts | None = None,
        reduction: Reduction = "sum",
        out: Any = None,
    ) -> Tensor:
        """As reduce_scatter, with blocks of any size."""
        with self._preparing():
            send, code = _source(value), _reduction(reduction)
            lists = self._list(counts), self._list(displacements)
            result = self._result(out, send, [counts[self.rank]])
        _core._comm_call(self._handle, "reduce_scatter_v", send, result, code, 0, 0, *lists)
        return result

    def all_to_all(self, value: Any, out: Any = None) -> Tensor:
        """Block j of rank i becomes block i of rank j."""
        with self._preparing():
            send = _source(value)
            self._block(send)
            result = self._result(out, send, send.shape)
        _core._comm_call(self._handle, "all_to_all", send, result, 0, 0, 0)
        return result

    def all_to_all_v(
        self,
        value: Any,
        send_counts: Counts,
        receive_counts: Counts,
        send_displacements: Counts | None = None,
        receive_displacements: Counts | None = None,
        out: Any = None,
    ) -> Tensor:
        """As all_to_all, with blocks of any size."""
        with self._preparing():
            send = _source(value)
            given = send_counts, send_displacements, receive_counts, receive_displacements
            lists = [self._list(each) for each in given]
            result = self._result(out, send, [_extent(receive_counts, receive_displacements)])
        _core._comm_call(self._handle, "all_to_all_v", send, result, 0, 0, 0, *lists)
        return result

    def _pairwise(self, name: str, value: Any, destination: int, out: Any, source: int) -> Any:
        try:
            send = None if name == "receive" else _source(value)
            result = None if name == "send" else _target(out)
        except Exception:
            # With no tensor the call is refused, to just the ranks that it names.
            with contextlib.suppress(InvalidArgumentError):
                _core._comm_call(self._handle, name, None, None, 0, destination, source)
            raise
        _core._comm_call(self._handle, name, send, result, 0, destination, source)
        return result

    def send(self, value: Any, destination: int) -> None:
        """Returns once `destination` has called receive."""
        self._pairwise("send", value, destination, None, 0)

    def receive(self, out: Any, source: int) -> Tensor:
        """Writes what `source` sends into `out`."""
        return self._pairwise("receive", None, 0, out, source)

    def send_receive(self, value: Any, destination: int, out: Any, source: int) -> Tensor:
        """Both at once, as a ring needs."""
        return self._pairwise("send_receive", value, destination, out, source)


def _extent(counts: Counts, displacements: Counts | None) -> int:
    if displacements is None:
        return sum(counts)
    ends = (first + count for first, count in zip(displacements, counts, strict=True) if count)
    return max(ends, default=0)
