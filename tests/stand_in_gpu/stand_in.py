"""The stand-in's controls, which controls.cpp lists. `make test` runs this folder on it."""

import ctypes as C
import time
from contextlib import contextmanager

from capi import BUILD

FOLDER = BUILD.resolve() / "stand-in-gpu"
driver = C.CDLL("libcuda.so.1")
driver.stand_in_count.restype = C.c_long
driver.stand_in_side_stream.restype = C.c_void_p


def words(settings):
    return " ".join(f"{name}={int(value)}" for name, value in settings.items())


@contextmanager
def behaving(**settings):
    driver.stand_in_set(words(settings).encode())
    try:
        yield
    finally:
        driver.stand_in_set(b"")


def count(name):
    return driver.stand_in_count(name.encode())


def counter(name):
    """A function that tells how much the count has grown since."""
    before = count(name)
    return lambda: count(name) - before


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)
