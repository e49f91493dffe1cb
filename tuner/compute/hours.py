"""The hours of the day that unit rows cover, where their dates came with times."""

from collections import Counter
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc

from tuner.tabular import HOUR

Hours = Counter[int]
"""Rows by hour in the program's time zone."""


def hours_of(rows: pa.Table) -> Hours:
    """A negative hour is a midnight that was read as a date: as an instant, it would be on the day before."""
    found = pc.value_counts(rows[HOUR].drop_null()).to_pylist() if HOUR in rows.column_names else []
    return Counter({one["values"]: one["counts"] for one in found})


def times_in(hours: Hours) -> Hours:
    """Without the midnights that were read as dates."""
    return Counter({hour: rows for hour, rows in hours.items() if hour >= 0})


def lone_midnight(by_day: dict[date, Hours]) -> tuple[date, int] | None:
    """If a file has one midnight and no other time: the date it was read as, and its hour on the day before."""
    if len(by_day) != 1:
        return None
    ((day, hours),) = by_day.items()
    return (day, min(hours) + 24) if hours and min(hours) < 0 else None


def ambiguous_midnight(day: date, hour: int, timezone: str) -> str:
    return (
        f"Every time in the file is the midnight that begins {day} in another zone. That may mean the date, or the "
        f"hour from {hour:02}:00 on the day before in {timezone}, and other rows have times of day. Write the date "
        f"alone if it is the whole day, or else write the time as it was in {timezone}."
    )
