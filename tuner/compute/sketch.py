"""How many distinct units many days hold, from each day's smallest keys (a k-minimum-values sketch)."""

from collections.abc import Iterable

import numpy as np

from tuner.compute.rows import Keys

SIZE = 128  # the count is then good to about 9%


def sketch_of(ordered: Keys) -> bytes:
    kept: list[np.uint64] = []
    index = 0
    while index < len(ordered) and len(kept) < SIZE:
        kept.append(ordered[index])
        index = int(ordered.searchsorted(ordered[index], side="right"))
    return np.array(kept, "<u8").tobytes()


def merge_sketches(sketches: Iterable[bytes]) -> bytes:
    return np.unique(np.frombuffer(b"".join(sketches), "<u8"))[:SIZE].tobytes()


def distinct_units(sketches: Iterable[bytes]) -> int:
    keys = np.frombuffer(merge_sketches(sketches), "<u8")
    return len(keys) if len(keys) < SIZE else (SIZE - 1) * 2**64 // int(keys[-1])
