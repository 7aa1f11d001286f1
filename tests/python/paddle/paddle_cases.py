"""Small programs with their answers by NumPy. tests/full checks those answers against Paddle."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from paddle_files import Program

RANDOM = np.random.default_rng(0)
CASES = {}


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


@dataclass
class Weight:
    array: np.ndarray


@dataclass
class Sequences:
    array: np.ndarray
    offsets: list

    @staticmethod
    def of(parts):
        return Sequences(np.concatenate(parts), np.cumsum([0, *map(len, parts)]).tolist())

    def __iter__(self):
        return (self.array[start:end] for start, end in pairwise(self.offsets))

    def map(self, function):
        return Sequences.of([function(part) for part in self])


@dataclass
class Case:
    """`feeds` and `answers` go by name, with offsets as NAME@lod."""

    program: Program = field(default_factory=Program)
    feeds: dict = field(default_factory=dict)
    answers: dict = field(default_factory=dict)
    formats: tuple = ("pdmodel",)

    def take(self, value):
        """The name of a variable that holds an array, a Weight or Sequences; or a list of them."""
        if isinstance(value, list):
            return [self.take(item) for item in value]
        if value is None or isinstance(value, str):
            return value
        name = f"x{len(self.program.types)}"
        if isinstance(value, Weight):
            return self.program.weight(name, value.array)
        array = self.note(self.feeds, name, value)
        return self.program.input(name, array.shape, array.dtype.name, int(array is not value))

    @staticmethod
    def note(values, name, value):
        if isinstance(value, Sequences):
            values[f"{name}@lod"], value = np.int64(value.offsets), value.array
        values[name] = value
        return value

    def expect(self, name, value):
        self.program.outputs.append(name)
        self.note(self.answers, name, value)

    def give(self, value):
        """A variable that is fetched and must hold `value`. None is one that nothing reads."""
        if isinstance(value, list):
            return [self.give(item) for item in value]
        if value is None:
            return self.program.variable([-1])
        array = getattr(value, "array", value)
        name = self.program.variable(array.shape, array.dtype.name)
        self.expect(name, value)
        return name

    def add(self, kind, slots, results, /, **attributes):
        slots = {slot: self.take(value) for slot, value in slots.items()}
        results = {slot: self.give(value) for slot, value in results.items()}
        return self.program.assign(kind, slots, results, **attributes)[0]

    def step(self, kind, slots, shape, dtype="float32", result="Out", /, **attributes):
        """An operator whose result is not fetched."""
        slots = {slot: self.take(value) for slot, value in slots.items()}
        return self.program.add(kind, slots, shape, dtype, result, **attributes)


def case(*formats):
    """Registers a function that fills a Case."""

    def register(fill):
        CASES[fill.__name__] = made = Case(formats=formats or ("pdmodel",))
        fill(made)

    return register


def rows(width, lengths=(3, 1, 5, 2)):
    return Sequences.of([normal(length, width) for length in lengths])
