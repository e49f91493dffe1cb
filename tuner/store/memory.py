"""What the server has worked out and may be asked for again, within a limit in bytes.

Values share parts and fill in lazily, so a size taken on entry would be wrong. They are weighed together, afterwards.
"""

import gc
import sys
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from types import FunctionType, ModuleType
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel

T = TypeVar("T")
CODE = (type, ModuleType, FunctionType)
SAMPLE = 20
FASTEST_GROWTH = 100e6
"""Bytes for each CPU second. Fitting the curves of 200 parameters keeps about half as many."""
WORK_PER_WEIGHING = 20
"""Between two weighings the process does at least this many times the work of one."""


class Memory:
    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._entries: OrderedDict[Hashable, tuple[Hashable, Any]] = OrderedDict()
        self._lock = threading.Lock()
        self._due = 0.0

    def remember(self, slot: Hashable, version: Hashable, make: Callable[[], T]) -> T:
        """What `make` returned for this slot, made again when the version differs."""
        with self._lock:
            if slot in self._entries and self._entries[slot][0] == version:
                self._entries.move_to_end(slot)
                known: T = self._entries[slot][1]
                return known
        made = make()
        with self._lock:
            self._entries[slot] = (version, made)
            self._entries.move_to_end(slot)
        return made

    def last(self, slot: Hashable) -> Any:
        """What the slot holds, of whatever version, so that `make` can reuse the parts that still hold. Or None."""
        with self._lock:
            return self._entries.get(slot, (None, None))[1]

    def trim_if_due(self) -> None:
        """Nothing grows without work, so this goes by CPU time, and an idle server is left alone."""
        if time.process_time() >= self._due:
            start = time.thread_time()
            room = self._most_bytes - self.trim()
            cost = time.thread_time() - start
            self._due = time.process_time() + max(room / FASTEST_GROWTH, WORK_PER_WEIGHING * cost)

    def trim(self) -> int:
        """Keep each entry that still fits, from the most recently used. Returns the bytes kept."""
        with self._lock:
            entries = list(self._entries.items())
        total, counted = 0, set[int]()
        for slot, entry in reversed(entries):
            sizes = _sizes(entry, counted)
            if total + (size := sum(sizes.values())) <= self._most_bytes:
                total += size
                counted.update(sizes)
            else:
                with self._lock:
                    if self._entries.get(slot) is entry:
                        del self._entries[slot]
        return total


def _sizes(value: object, counted: set[int]) -> dict[int, int]:
    """By id, the bytes of every object that the value keeps alive, apart from code and those already counted."""
    sizes, left = dict[int, int](), [(value, 1)]
    while left:
        one, times = left.pop()
        if (key := id(one)) in sizes or key in counted or isinstance(one, CODE):
            continue
        sizes[key] = times * sys.getsizeof(one)
        parts = [one.base] if isinstance(one, np.ndarray) else gc.get_referents(one)
        # Rows of one model are most of the objects and few of the bytes, so a sample stands for them.
        is_rows = isinstance(one, list | tuple) and len(parts) > SAMPLE and isinstance(parts[0], BaseModel)
        stride = len(parts) // SAMPLE if is_rows else 1
        left += [(part, times * stride) for part in parts[::stride]]
    return sizes
