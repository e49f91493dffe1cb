"""The limit on what the server keeps in memory."""

import time
import tracemalloc
import weakref

import numpy as np
import pytest

from tuner.schemas import Estimate
from tuner.store.memory import Memory

MB = 1 << 20


def block():
    return np.zeros(MB, np.uint8)


def test_the_least_recently_used_go_first_and_one_too_large_displaces_nothing():
    memory = Memory(int(2.5 * MB))
    held = {name: weakref.ref(memory.remember(name, 1, block)) for name in "abca"}
    held["large"] = weakref.ref(memory.remember("large", 1, lambda: np.zeros(MB)))
    assert 2 * MB < memory.trim() < 2.1 * MB
    assert [name for name, alive in held.items() if alive() is not None] == ["a", "c"]


def test_shared_parts_count_once_and_views_and_later_growth_count_in_full():
    memory, shared = Memory(10 * MB), block()
    grown = memory.remember("whole", 1, lambda: [shared])
    memory.remember("view", 1, lambda: {"first": shared[:1]})
    assert memory.trim() // MB == 1
    grown += [block()[:1], block()]
    assert memory.trim() // MB == 3


def test_rows_weigh_about_what_they_took_to_make():
    memory = Memory(100 * MB)
    tracemalloc.start()
    memory.remember("rows", 1, lambda: [Estimate(estimate=row / 3, se=row / 7) for row in range(5000)])
    taken, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert memory.trim() == pytest.approx(taken, rel=0.2)


def test_a_server_lets_go_of_what_is_over_its_limit_and_answers_as_before(start_service):
    service = start_service(max_cache_bytes=100_000, tick_seconds=0.05)
    service.create()
    service.clock("2026-01-10")
    service.send(service.simulate("2026-01-02", 8, units=300, effects={"a": 0.1}))
    before = [service.get(path) for path in ("returns", "parameters/a/curve", "matrix")]
    held = weakref.ref(service.http.app.state.home.remember("large", 1, block))
    deadline = time.monotonic() + 30
    while held() is not None and time.monotonic() < deadline:
        assert [service.get(path) for path in ("returns", "parameters/a/curve", "matrix")] == before
    assert held() is None
    assert [service.get(path) for path in ("returns", "parameters/a/curve", "matrix")] == before
