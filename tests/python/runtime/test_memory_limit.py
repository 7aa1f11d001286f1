"""Only memory that is in use counts against the limit: what lies idle is freed before a refusal."""

import numpy as np
import pytest
from capi import Device, Error, Profiler, Session
from graphs import Builder
from one_node import ints, noise

LIMIT = 24 << 20


def spreading(table=1):
    """Its arena takes 400 bytes for each element of the input, twice at most."""
    g = Builder()
    spread = g.Softmax(g.Tile(g.input(noise(1)), ints(100)))
    return g.model(g.ReduceMax(spread), g.Gather(noise(table), g.input(ints(0))))


def run(session, count):
    peak, _ = session.run([np.zeros(count, np.float32), ints(0)])
    np.testing.assert_allclose(peak, 1 / (100 * count), rtol=1e-4)


def filling_the_device():
    device = Device("cpu", 1, LIMIT)
    idle = Session(spreading(), device)
    run(idle, 25_000)
    assert device.memory.host_bytes > LIMIT * 3 // 4
    return device, idle


def test_a_run_gets_the_memory_of_idle_predictors():
    device, idle = filling_the_device()
    for other in (Session(spreading(), device), idle.clone(), idle):
        run(other, 20_000)
    with pytest.raises(Error, match="memory limit"):
        run(idle, 100_000)


def test_a_load_gets_the_memory_of_idle_predictors():
    device, idle = filling_the_device()
    run(Session(spreading(LIMIT // 8), device), 1)
    run(idle, 25_000)


def test_a_predictor_that_was_running_gives_its_spare_memory_up_afterwards():
    device, busy = filling_the_device()
    refusals = []

    def load_another(*_):
        try:
            Session(spreading(LIMIT // 8), device)
        except Error as error:
            refusals.append(str(error))

    busy.run([np.zeros(1, np.float32), ints(0)], profile=Profiler(load_another))
    assert refusals and "memory limit" in refusals[0]
    assert device.memory.host_bytes < LIMIT // 100
