"""Results point to a unit by the first bits of its key. Only its rows tell its id, so erasing them erases the id."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa

from tuner.compute.rows import KEY, Keys, UnreadableFile, read_rows

BITS = 40  # one in a million units shares them with another, among a million


def prefixes_of(keys: Keys) -> Keys:
    return keys >> np.uint64(64 - BITS)


def ids_in_rows(rows: pa.Table, prefixes: Sequence[int]) -> dict[int, str]:
    held = prefixes_of(rows[KEY].to_numpy())
    found, first = np.unique(held[chosen := np.isin(held, np.array(prefixes, np.uint64))], return_index=True)
    return dict(zip(found.tolist(), rows["unit_id"].filter(chosen).take(first).to_pylist(), strict=True))


def ids_in_files(paths: Iterable[Path], prefixes: Sequence[int]) -> dict[int, str]:
    """It reads one row group of a file for each unit, and stops once all are found."""
    found: dict[int, str] = {}
    for path in paths:
        for prefix in prefixes:
            if prefix not in found:
                with suppress(UnreadableFile):  # that has an alert of its own
                    found |= ids_in_rows(read_rows([path], prefix, 2**BITS), [prefix])
    return found
