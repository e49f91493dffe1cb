"""When a period's buckets were drawn. A team's own A/B system may keep them from one period to the next."""

from collections.abc import Iterable
from datetime import date

import numpy as np

from analysis.arrays import Codes
from tuner.compute.rows import HELD_BACK, KEY, Keys, bucket_codes, read_rows
from tuner.compute.sketch import distinct_units
from tuner.ingest.parts import Parts
from tuner.programs.cache import cached
from tuner.programs.state import Period, Program
from tuner.schemas import BUCKET_PREFIX
from tuner.store.home import Home

DAYS_COMPARED = 28
UNITS_COMPARED = 20_000
PartFiles = tuple[tuple[str, ...], ...]
"""The names of each part's files. A stored file never changes."""


def drawn_on(home: Home, program: Program, period: Period, parts: Parts, days: Parts, previous: date | None) -> date:
    """`previous` is this function's answer for the period before."""
    if period.keeps_salts and previous:
        return previous
    if program.settings.assignment == "hash":
        return period.starts_on
    names = tuple(station.parameter for station in period.running)
    columns = {BUCKET_PREFIX + name for name in names}
    logged = logged_before(period, parts)
    after = [part for held in list(days.values())[:DAYS_COMPARED] for part in held if columns & set(part.columns)]
    before = [
        part for day in reversed(logged[-DAYS_COMPARED:]) for part in parts[day] if not part.stream and part.files
    ]
    if not before or not after:  # nothing shows a reshuffle, so unless told otherwise, assume there was none
        return period.starts_on if program.settings.reshuffle == "period" else previous or period.starts_on
    slices = 1 + distinct_units(part.sketch for part in after) // UNITS_COMPARED
    earlier, later = (tuple(tuple(part.files) for part in side) for side in (before, after))
    repeat = _repeat(home, names, earlier, later, slices)
    return (previous or logged[0]) if repeat else period.starts_on


def logged_before(period: Period, parts: Parts) -> list[date]:
    """The earlier days whose rows carry a bucket of one of the period's stations."""
    columns = {BUCKET_PREFIX + record.parameter for record in period.running}
    return [day for day, held in parts.items() if day < period.starts_on and columns & set(held[0].columns)]


@cached
def _repeat(home: Home, names: tuple[str, ...], before: PartFiles, after: PartFiles, slices: int) -> bool:
    """Whether returning units keep any station's bucket clearly more often than the third that chance gives."""
    earlier, later = (_first_buckets(home, names, parts, slices) for parts in (before, after))
    for (old_keys, old), (new_keys, new) in zip(earlier, later, strict=True):
        _, were, are = np.intersect1d(old_keys, new_keys, assume_unique=True, return_indices=True)
        if (old[were] == new[are]).sum() > len(were) / 3 + 4.5 * np.sqrt(len(were) * 2 / 9):
            return True
    return False


def _first_buckets(home: Home, names: Iterable[str], parts: PartFiles, slices: int) -> Iterable[tuple[Keys, Codes]]:
    tables = [read_rows(home.files.paths(files), 0, slices) for files in parts]
    for name in names:
        told = [(rows[KEY].to_numpy(), codes) for rows in tables if (codes := bucket_codes(rows, name)) is not None]
        keys = np.concatenate([np.zeros(0, np.uint64), *(keys[codes < HELD_BACK] for keys, codes in told)])
        buckets = np.concatenate([np.zeros(0, np.uint8), *(codes[codes < HELD_BACK] for _, codes in told)])
        units, first = np.unique(keys, return_index=True)
        yield units, buckets[first]
