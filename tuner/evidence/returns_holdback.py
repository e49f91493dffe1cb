"""The holdback's own measurement of the return, beside what the curves say it should read."""

from collections.abc import Iterator
from datetime import date

import numpy as np

from analysis.arrays import Z95
from tuner.evidence.returns_timeline import Timeline
from tuner.schemas.returns import HoldbackReading

Z99 = 2.576
ENOUGH_DAYS = 7


def holdback_readings(timeline: Timeline) -> Iterator[HoldbackReading]:
    """One for each period, newest first. The same units are behind them all, so they are never pooled."""
    column = timeline.column
    for measured, _ in reversed(timeline.evidence):
        if measured.window.holdback is None or not timeline.read.any():
            continue
        raw = measured.compare(measured.window.holdback)
        estimate, se = float(raw.estimate[column]), float(raw.se[column])
        if not np.isfinite(estimate + se):
            continue
        first, last = measured.period.measured_from, date.fromordinal(measured.window.last_day)
        (gain, gain_sd), cost = timeline.mean_gain(first, last), timeline.exploring(first, last)
        expected = gain - float(cost.mean())
        # The holdback's fraction is of the starting mean and a station's of the mean in its own period.
        # For a change r that parts them by about r² / 2.
        squares = np.nan_to_num(raw.estimate) ** 2 / 2
        slack = squares[column] if column else np.abs(measured.weights) @ squares[1:]
        yield HoldbackReading(
            period=measured.period.number,
            through=last,
            days=int(measured.days.max()),
            estimate=estimate,
            se=se,
            interval=(estimate - Z95 * se, estimate + Z95 * se),
            expected=expected,
            disagrees=bool(abs(estimate - expected) > Z99 * np.hypot(se, gain_sd + cost.std()) + slack),
        )


def latest(timeline: Timeline) -> HoldbackReading | None:
    """A period of a few days does not displace a full one."""
    full = next((one for one in holdback_readings(timeline) if one.days >= ENOUGH_DAYS), None)
    return full or next(holdback_readings(timeline), None)


def warning_of(reading: HoldbackReading | None) -> str | None:
    if reading is None or not reading.disagrees:
        return None
    return (
        f"The holdback disagrees with the corrected return. In period {reading.period} it measured "
        f"{reading.estimate:+.2%} ± {reading.se:.2%}, where the corrected return less the cost of exploring is "
        f"{reading.expected:+.2%}. Effects may fade, build up or overlap, or the holdback may not be getting the "
        "starting values. Find out which before you quote either figure."
    )
