"""Bucket summaries to Readings. Windows of days are joined end to end into the longest run ending each day.

Shapes: P stations, M metrics. Days are counted from the period's first, which is 0.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import groupby

import numpy as np

from analysis.arrays import Flags, Floats, divide
from analysis.readings import Readings


@dataclass(frozen=True)
class Summary:
    """Per-unit totals from day `since` to day `until`. Arrays are [P, 3, M], NaN where nothing was sent."""

    since: int
    until: int
    units: Floats
    mean: Floats
    sd: Floats

    @property
    def sent(self) -> Flags:
        """[P, M]"""
        return np.asarray(np.isfinite(self.units).any(axis=1))


@dataclass(frozen=True)
class Run:
    """Windows that do not overlap. Each counts by its units over all buckets, so seasons cancel."""

    total: Floats
    """[P, 3, M]: Σ weight × mean."""
    error: Floats
    """[P, 3, M]: Σ weight × se when units repeat, which is the worst case; otherwise Σ (weight × se)²."""
    units: Floats
    """[P, 3, M]: the largest window's when units repeat, otherwise the sum."""
    weight: Floats
    """[P, 1, M]: Σ weight."""
    days: Floats
    """[P, 1, M]: measured days covered."""
    burn_in: Floats
    """[P, 1, M]: burn-in days covered."""
    pieces: Floats
    """[P, 1, M]"""

    def readings(self, units_repeat: bool, ratios: Flags) -> Readings:
        """A unit's totals add up over the windows, whereas the metrics flagged in `ratios` [M] are averaged."""
        everyone = np.where(ratios, self.weight, self.units.sum(axis=1, keepdims=True))
        mean = divide(self.total, everyone)
        variance = divide(self.error**2 if units_repeat else self.error, everyone**2)
        known = np.isfinite(mean)
        share = divide(self.units * known, (self.units * known).sum(axis=1, keepdims=True))
        base = (share * np.nan_to_num(mean)).sum(axis=1)
        base_se = np.sqrt((share**2 * np.nan_to_num(variance)).sum(axis=1))
        return Readings(self.units, mean, mean, variance, base, base_se, None)

    def better_of(self, other: "Run") -> "Run":
        """More measured days win, then fewer burn-in days, then fewer pieces, whose errors are tighter."""

        def score(run: Run) -> Floats:
            return np.where(run.pieces > 0, run.days * 1e10 - run.burn_in * 1e5 - run.pieces, -np.inf)

        return self.where(score(other) > score(self), other)

    def where(self, chosen: Flags, other: "Run") -> "Run":
        return Run(*(np.where(chosen, getattr(other, f.name), getattr(self, f.name)) for f in fields(self)))

    def then(self, window: Summary, measured_from: int, units_repeat: bool) -> "Run":
        """This run with one more window, and an empty run wherever that window was not sent."""
        units = np.nan_to_num(window.units)
        weight = units.sum(axis=1, keepdims=True)
        # A lone unit has no spread. It borrows the widest bucket's, or one tiny day would void the whole run.
        sd = np.where(units == 1, np.nan_to_num(window.sd).max(axis=1, keepdims=True), window.sd)
        se = weight * divide(sd, np.sqrt(units))
        early = max(measured_from - window.since, 0) if window.until >= measured_from else 0
        longer = Run(
            total=self.total + weight * np.where(units > 0, window.mean, np.nan),
            error=self.error + (se if units_repeat else se**2),
            units=np.maximum(self.units, units) if units_repeat else self.units + units,
            weight=self.weight + weight,
            days=self.days + window.until - window.since + 1 - early,
            burn_in=self.burn_in + early,
            pieces=self.pieces + 1,
        )
        return empty_run(units.shape).where(window.sent[:, None], longer)


def empty_run(shape: tuple[int, ...]) -> Run:
    wide, narrow = np.zeros(shape), np.zeros((shape[0], 1, shape[2]))
    return Run(wide, wide, wide, narrow, narrow, narrow, narrow)


def accumulate(
    windows: Sequence[Summary], *, measured_from: int, excluded: Sequence[int], units_repeat: bool
) -> Iterator[tuple[int, Run, Run]]:
    """For each day with data: the day, that day alone, and the best run so far.

    Runs start afresh at `measured_from`. A window that ends on an excluded day is shown but never joined.
    """
    nothing = empty_run(windows[0].units.shape)
    best: dict[int, Run] = {}

    def best_before(day: int, start: int) -> Run:
        return next((best[end] for end in reversed(best) if start <= end < day), nothing)

    for day, ending in groupby(sorted(windows, key=lambda w: (w.until, w.since)), lambda w: w.until):
        start = measured_from if day >= measured_from else 0
        alone, run = nothing, best_before(day, start)
        for window in ending:
            if window.since == day:
                alone = nothing.then(window, measured_from, units_repeat)
            if day not in excluded:
                run = run.better_of(best_before(window.since, start).then(window, measured_from, units_repeat))
        best[day] = run
        yield day, alone, run
