"""Metrics that mature late. Each one's column is held apart from its day's other rows, and only once it is ripe."""

from datetime import date

from tuner.clock import DAY
from tuner.programs.state import Program


def last_ripe_day(program: Program, lag_days: int) -> date:
    """A day's value is complete once the last day that it looks at is over."""
    return program.today - (lag_days + 1) * DAY


def unripe_notes(program: Program, lags: dict[str, int], last_sent: date) -> list[str]:
    return [
        f"{name} is ripe only through {last_ripe_day(program, lag)}. Send it for later days once they are."
        for name, lag in lags.items()
        if last_sent > last_ripe_day(program, lag)
    ]
