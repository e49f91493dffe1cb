"""Metrics that mature late. Each one's column is held apart from its day's other rows, and only once it is ripe."""

from collections.abc import Iterator
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc

from tuner.clock import DAY
from tuner.compute.rows import KEY
from tuner.programs.state import Program

MAIN = ""  # the stream of everything that does not lag


def last_ripe_day(program: Program, lag_days: int) -> date:
    """A day's value is complete once the last day that it looks at is over."""
    return program.today - (lag_days + 1) * DAY


def streams(program: Program, day: date, rows: pa.Table, with_main: bool) -> Iterator[tuple[str, pa.Table]]:
    """One day's rows as the main stream, and as one stream for each ripe lagging column that they fill."""
    lags = {name: lag for name, lag in program.settings.lags.items() if name in rows.column_names}
    if with_main:
        yield MAIN, rows.drop_columns(list(lags))
    for name, lag in lags.items():
        if day <= last_ripe_day(program, lag) and rows[name].null_count < rows.num_rows:
            yield name, rows.select(["unit_id", name, KEY]).filter(pc.is_valid(rows[name]))


def unripe_notes(program: Program, lags: dict[str, int], last_sent: date) -> list[str]:
    return [
        f"{name} is ripe only through {last_ripe_day(program, lag)}. Send it for later days once they are."
        for name, lag in lags.items()
        if last_sent > last_ripe_day(program, lag)
    ]
