"""What to do with unit rows for a date that already has some, so that none is lost or counted twice."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Literal

import numpy as np
import pyarrow as pa

from tuner.compute.hours import Hours, hours_of, times_in
from tuner.compute.row_summary import FEWEST_REPEATS, fingerprint_of, row_hashes, sum_of
from tuner.compute.rows import Keys, UnreadableFile, read_columns, read_rows
from tuner.ingest.parts import damage_of
from tuner.store.home import Home
from tuner.store.tables import PartRow
from tuner.tabular import HOUR

Mode = Literal["new", "replace", "append"]
Span = tuple[datetime, datetime]
"""The first and last hour of a file, in the program's time zone."""

STRAY_ROWS = 2  # a restatement may remove a day's first or last few events
REPEATED_SHARE = 0.9
ROWS_COMPARED, MOST_ROWS_READ = 20_000, 1_000_000  # of the smaller and the larger side


@dataclass(frozen=True)
class ResendDecision:
    stores: bool = False
    replaces: frozenset[int] = frozenset()
    """The ids of held parts."""
    repairs: bool = False
    """Whether those hold the same rows, in damaged files."""
    refusal: str = ""


def outcome_of(home: Home, sent: PartRow, held: Sequence[PartRow], mode: Mode, span: Span | None) -> ResendDecision:
    """`held` are the parts of the same date and stream."""
    if not held or not sent.rows:  # it has none if all were of erased units
        return ResendDecision(bool(sent.rows), _ids(held if mode == "replace" else ()))
    # All of the date's rows again or, unless replacing, one of its uploads again, as a retry would send.
    groups = [held, *([part] for part in held if mode != "replace" and len(held) > 1)]
    groups = [group for group in groups if sum(part.rows for part in group) == sent.rows]
    try:
        for group in groups:
            if sent.fingerprint == sum_of(part.fingerprint for part in group):
                if any(damage_of(home, part) for part in group):
                    return ResendDecision(stores=True, replaces=_ids(group), repairs=True)
                if mode != "append" or not _other_hours(home, sent, group):
                    return ResendDecision()
        if mode == "append":
            return _append(home, sent, held, groups)
        if mode == "replace":
            return ResendDecision(True, _ids(held), refusal=_lost_hours(home, held, span))
    except UnreadableFile as error:
        if mode == "replace":
            return ResendDecision(True, _ids(held))
        return ResendDecision(refusal=f"are not all readable: {error.fault}. Send the whole day with mode=replace.")
    return ResendDecision(
        refusal=f"differ from the {sent.rows:,} sent. Use mode=replace to restate them, or mode=append to add to them."
    )


def stored_hours(home: Home, parts: Sequence[PartRow]) -> Hours:
    return times_in(sum((hours_of(read_columns(path, [HOUR])) for path in home.files.of(parts)), Counter()))


def span_of(by_day: dict[date, Hours]) -> Span | None:
    starts = [_start(day, hour) for day, hours in by_day.items() for hour in times_in(hours)]
    return (min(starts), max(starts)) if starts else None


def _append(home: Home, sent: PartRow, held: Sequence[PartRow], same_size: list[Sequence[PartRow]]) -> ResendDecision:
    """A file sent again after the program's columns changed is known by the columns that both sendings had."""
    for group in same_size:
        shared = _shared_columns([sent, *group])
        changed = any(part.columns != sent.columns for part in group)
        if changed and _fingerprint(home, [sent], shared) == _fingerprint(home, group, shared):
            if _other_hours(home, sent, group):
                continue
            brings_more = len(shared) < len(sent.columns)
            return ResendDecision(True, _ids(group)) if brings_more else ResendDecision()
    if _overlaps(home, sent, held):
        return ResendDecision(
            refusal="include many of the rows sent, which would count twice. Append only rows that are new, or "
            "send the whole day with mode=replace."
        )
    return ResendDecision(stores=True)


def _lost_hours(home: Home, held: Sequence[PartRow], span: Span | None) -> str:
    """Why a file that begins or ends within the day cannot restate it, if it cannot."""
    day = held[0].date
    if span is None or span[0].date() < day < span[1].date():
        return ""
    hours = stored_hours(home, held)
    outside = {hour: rows for hour, rows in hours.items() if not span[0] <= _start(day, hour) <= span[1]}
    lost = sum(outside.values())
    if not lost or (lost <= STRAY_ROWS and lost < hours.total()):
        return ""
    return (
        f"include {lost:,} from hours that the file does not cover, which replacing the day would erase. In the "
        f"program's time zone the file runs from {span[0]:%Y-%m-%d %H}:00 to {span[1]:%Y-%m-%d %H}:59. Use "
        "mode=append to add other hours, or cut files at that zone's midnight. To drop those rows, send dates "
        "without times."
    )


def _overlaps(home: Home, sent: PartRow, held: Sequence[PartRow]) -> bool:
    """Whether nearly all of the file is held, or nearly all of an earlier upload is in the file.

    Rows that are alike add up, so chance matches are allowed for: those left when units swap their numbers.
    """
    held = [part for part in held if part.files]
    if not held:
        return False
    total = sum(part.rows for part in held)
    slices = 1 + max(min(sent.rows, total) // ROWS_COMPARED, max(sent.rows, total) // MOST_ROWS_READ)
    new, *old = (read_rows(home.files.paths(part.files), 0, slices) for part in (sent, *held))
    names = _shared_columns([sent, *held])
    if all(times_in(hours_of(rows)) for rows in (new, *old)):
        names.append(HOUR)
    ours, swapped = (np.unique(row_hashes(rows, names)) for rows in (new, _with_numbers_swapped(new)))
    for theirs in _each_and_all([row_hashes(rows, names) for rows in old]):
        matches, by_chance = (len(np.intersect1d(one, theirs, assume_unique=True)) for one in (ours, swapped))
        most = min(len(ours), len(theirs))
        if matches - by_chance >= max(FEWEST_REPEATS, REPEATED_SHARE * (most - by_chance)):
            return True
    return False


def _each_and_all(hashes: list[Keys]) -> Iterator[Keys]:
    yield from map(np.unique, hashes)
    yield np.unique(np.concatenate(hashes))


def _with_numbers_swapped(rows: pa.Table) -> pa.Table:
    rolled = np.roll(np.arange(len(rows)), len(rows) // 2)
    columns = [column.take(rolled) if column.type == pa.float64() else column for column in rows.columns]
    return pa.table(columns, rows.column_names)


def _other_hours(home: Home, sent: PartRow, group: Sequence[PartRow]) -> bool:
    ours, theirs = stored_hours(home, [sent]), stored_hours(home, group)
    return bool(ours and theirs) and ours.keys().isdisjoint(theirs)


def _fingerprint(home: Home, parts: Sequence[PartRow], names: list[str]) -> str:
    return sum_of(fingerprint_of(read_rows([path]), names) for path in home.files.of(parts))


def _shared_columns(parts: Sequence[PartRow]) -> list[str]:
    return [name for name in parts[0].columns if all(name in part.columns for part in parts)]


def _start(day: date, hour: int) -> datetime:
    return datetime.combine(day, time.min) + timedelta(hours=hour)


def _ids(parts: Sequence[PartRow]) -> frozenset[int]:
    return frozenset(part.id for part in parts)
