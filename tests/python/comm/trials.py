"""What each rank does in the tests. All draw the same numbers, so each knows every answer.

As a script, under mpirun: trials.py FUNCTION...
"""

import functools
import sys
import time
from pathlib import Path

import ferrule
import ml_dtypes
import numpy as np
import pytest

HALVES = np.float16, ml_dtypes.bfloat16
DTYPES = [
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    *HALVES,
    "f4",
    "f8",
]
UFUNCS = {"sum": np.add, "product": np.multiply, "min": np.minimum, "max": np.maximum}


class Trial:
    def __init__(self, comm, seed):
        self.comm, self.rank, self.size = comm, comm.rank, comm.rank_count
        self.random = np.random.default_rng([seed, comm.rank_count])
        self.dtype = np.dtype(DTYPES[seed % len(DTYPES)])
        self.reduction = list(UFUNCS)[self.random.integers(4)]
        self.root = int(self.random.integers(comm.rank_count))
        # Up to several pieces of any transport.
        self.most = [1, 3, 40, 3000, 1_200_000 // self.dtype.itemsize // comm.rank_count][seed % 5]

    def counts(self, *shape):
        return self.random.integers(0, self.most + 1, shape) * (self.random.random(shape) < 0.8)

    def values(self, *shape):
        if self.dtype.kind in "iu":
            return self.random.integers(-(2**62), 2**62, shape).astype(self.dtype)
        values = self.random.standard_normal(shape, np.float32)
        return np.where(values > 3, np.nan, values).astype(self.dtype)

    def places(self, counts):
        """Displacements in any order and with gaps, and the length that holds them."""
        places, end = [0] * self.size, 0
        for rank in self.random.permutation(self.size):
            places[rank] = end + int(self.random.integers(3))
            end = places[rank] + int(counts[rank])
        return places, end + int(self.random.integers(3))

    def reduced(self, values):
        wide = values.astype(np.float32) if self.dtype in HALVES else values
        with np.errstate(all="ignore"):
            return functools.reduce(UFUNCS[self.reduction], wide).astype(self.dtype)

    def check(self, actual, expected):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        kind = np.float32 if self.dtype in HALVES else self.dtype
        np.testing.assert_array_equal(actual.numpy().astype(kind), expected.astype(kind))

    def even(self):
        comm, rank, root, reduction = self.comm, self.rank, self.root, self.reduction
        every = self.values(self.size, self.size, self.counts(1)[0])
        own, total = every[rank], self.reduced(every)
        self.check(comm.all_gather(own[0]), every[:, 0])
        self.check(comm.all_to_all(own), every[:, rank])
        self.check(comm.broadcast(ferrule.tensor(own, copy=True), root), every[root])
        self.check(comm.scatter(own, ferrule.tensor(own[0], copy=True), root), every[root, rank])
        self.check(comm.all_reduce(own, reduction), total)
        self.check(comm.reduce_scatter(own, reduction), total[rank : rank + 1])
        if (result := comm.reduce(own, reduction, root)) is not None or rank == root:
            self.check(result, total)
        comm.barrier()
        shared = ferrule.tensor(own, copy=True)
        self.check(comm.all_reduce(shared, reduction, out=shared), total)
        shared = ferrule.tensor(own, copy=True)
        self.check(comm.all_to_all(shared, out=shared), every[:, rank])
        shared = ferrule.tensor(own, copy=True)
        self.check(comm.all_gather(shared.numpy()[rank], out=shared), every.diagonal().T)

    def gather_unevenly(self):
        counts = self.counts(self.size)
        parts = [self.values(count) for count in counts]
        places, length = [self.places(counts) for _ in parts][self.rank]
        expected = np.full(length, 7, self.dtype)
        out = ferrule.tensor(expected, copy=True)
        for place, part in zip(places, parts, strict=True):
            expected[place : place + len(part)] = part
        self.check(self.comm.all_gather_v(parts[self.rank], counts, places, out), expected)
        self.check(
            self.comm.all_gather_v(parts[self.rank][:, None]), np.concatenate(parts)[:, None]
        )

    def scatter_unevenly(self):
        counts = self.counts(self.size)
        places, length = self.places(counts)
        every = self.values(self.size, length)
        result = self.comm.reduce_scatter_v(every[self.rank], counts, places, self.reduction)
        self.check(result, self.reduced(every)[places[self.rank] :][: counts[self.rank]])

    def trade_unevenly(self):
        counts, rank = self.counts(self.size, self.size), self.rank
        sources = [(places, self.values(length)) for places, length in map(self.places, counts)]
        places, length = [self.places(column) for column in counts.T][rank]
        expected = np.full(length, 7, self.dtype)
        out = ferrule.tensor(expected, copy=True)
        for (starts, values), count, place in zip(sources, counts[:, rank], places, strict=True):
            expected[place : place + count] = values[starts[rank] :][:count]
        starts, values = sources[rank]
        result = self.comm.all_to_all_v(values, counts[rank], counts[:, rank], starts, places, out)
        self.check(result, expected)

    def pass_on(self):
        parts = [self.values(count) for count in self.counts(self.size)]
        before, after = (self.rank - 1) % self.size, (self.rank + 1) % self.size
        out = ferrule.tensor(np.zeros_like(parts[before]))
        self.check(self.comm.send_receive(parts[self.rank], after, out, before), parts[before])
        if self.rank == self.root:
            self.comm.send(parts[0], after)
        if before == self.root:
            self.check(self.comm.receive(ferrule.tensor(np.zeros_like(parts[0])), before), parts[0])


def collectives(comm):
    for seed in range(15 if comm.transport == "local" else 5):
        trial = Trial(comm, seed + comm.rank_count)
        trial.even()
        trial.gather_unevenly()
        trial.scatter_unevenly()
        trial.trade_unevenly()
        if comm.rank_count > 1:
            trial.pass_on()


def disagreements(comm):
    """For three ranks, of which the second is odd."""
    odd, ones = comm.rank == 1, np.ones(300_000, np.float32)
    out = np.zeros_like(ones)
    calls = {
        "rank 1 called barrier, but rank 0 called all_reduce of float32, count 300000": lambda: (
            comm.barrier() if odd else comm.all_reduce(ones, out=out)
        ),
        "rank 1 called all_reduce of int32": lambda: comm.all_reduce(
            ones.view("i4" if odd else "f4")
        ),
        "rank 1 called all_reduce .*, max": lambda: comm.all_reduce(
            ones, "max" if odd else "sum", out
        ),
        "rank 1 called all_gather of float32, count 4,": lambda: comm.all_gather(ones[: 3 + odd]),
        "rank 1 called broadcast .* root 1, but .* root 0": lambda: comm.broadcast(out, int(odd)),
        "rank 1 has other counts than rank 0": lambda: comm.all_gather_v(
            ones[:1], [1, 1, 1 + odd], out=out
        ),
        "rank 1 sends 2 elements to rank 2, which expects 1": lambda: comm.all_to_all_v(
            ones, [1, 1, 1 + odd], [1, 1, 1], out=out
        ),
    }
    for words, call in calls.items():
        with pytest.raises(ferrule.InvalidArgumentError, match=words):
            call()
        assert not out.any() and comm.all_reduce(ones).numpy()[-1] == 3
    if comm.rank < 2:
        with pytest.raises(ferrule.InvalidArgumentError, match="rank 0 sends 5 elements to rank 1"):
            comm.receive(out[:4], 0) if odd else comm.send(ones[:5], 1)
    comm.barrier()


def refusals(comm):
    """For three ranks, of which the second has bad arguments."""
    odd, ones = comm.rank == 1, np.ones(100_000, np.float32)
    counts, out, frozen = (
        [len(ones)] * 3,
        np.zeros(300_000, np.float32),
        np.zeros(300_000, np.float32),
    )
    frozen.flags.writeable = False
    bad = {
        "blocks 0 and 2 of `receive` overlap": {"displacements": [100_000, 200_000, 1]},
        "does not fit": {"displacements": [0, 100_000, 2**64 - 5]},
        "has 100000 elements, and needs 7": {"counts": [100_000, 7, 100_000]},
        "not a count for each": {"counts": [1, 2]},
        "read-only": {"out": frozen},
        "`receive` is int32": {"out": out.view("i4")},
        "contiguous": {"out": out[::-1]},
        "not as an operation in place": {"value": out[:100_000]},
        "cannot be sent": {"value": ["a"] * len(ones)},
    }
    for words, change in bad.items():
        error = ferrule.InvalidArgumentError if odd else ferrule.PeerError
        with pytest.raises(error, match=words if odd else f"rank 1 could not take part.*{words}"):
            comm.all_gather_v(
                **{"value": ones, "counts": counts, "out": out} | (change if odd else {})
            )
    for _ in range(20):
        with pytest.raises(ferrule.UnsupportedError, match="bool cannot be reduced"):
            comm.all_reduce(ones > 0)
    assert not out.any() and comm.all_reduce(ones).numpy()[-1] == 3


def leaving(comm):
    """The last rank leaves, and the others are told."""
    comm.barrier()
    if comm.rank == comm.rank_count - 1:
        return
    for words in ("", "is broken: "):
        with pytest.raises(
            ferrule.PeerError, match=f"{words}rank {comm.rank_count - 1} has released"
        ):
            comm.all_reduce(np.ones(500_000))


def leaving_unwatched(comm):
    """Rank 0 waits for another, as it would for its GPU, when the last rank leaves. Rank 1 stays
    silent until rank 0 has been told."""
    comm.barrier()
    if comm.rank == 0:
        with pytest.raises(ferrule.PeerError, match="rank 2 has released"):
            comm.barrier()
        Path("told").touch()
    while comm.rank == 1 and not Path("told").exists():
        time.sleep(0.01)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        with ferrule.comm.world(timeout=100) as world:
            assert world.transport == "mpi"
            globals()[name](world)
            print(name, "done", flush=True)
