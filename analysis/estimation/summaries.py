"""Bucket summaries to Readings. Windows of days are joined end to end into the longest run ending each day.

Shapes: P stations, M metrics. Days are counted from the period's first, which is 0.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import groupby

import numpy as np

from analysis.arrays import Flags, Floats, Ints, divide
from analysis.estimation.readings import Readings

ServedSince = Callable[[int], Ints]
"""For a day, [P]: since when each station has had that day's values."""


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

    def only(self, kept: Flags) -> "Summary":
        """As if nothing but `kept` [P, M] was sent."""
        blank = np.where(kept[:, None], 0.0, np.nan)
        return replace(self, units=self.units + blank, mean=self.mean + blank, sd=self.sd + blank)

    def after(self, start: "Summary", units_repeat: bool, ratios: Flags) -> "Summary":
        """What remains without `start`, a shorter window from the same day that has a share w in this one's mean.

        The rest adds mean − w·mean₀. Its variance is at most se² − w²·se₀², since a unit's days are not negatively
        correlated. A ratio's w is taken to be its share of the days, as summaries do not give the denominators.
        """
        days = (start.until - self.since + 1) / (self.until - self.since + 1)
        averaged = ratios | (not units_repeat)
        share = np.where(ratios & units_repeat, days, divide(start.units, self.units))
        scale = np.where(averaged, divide(1.0, 1 - share), 1.0)
        variance, earlier = (divide(one.sd**2, one.units, otherwise=0.0) for one in (self, start))
        rest = np.maximum(variance - share**2 * earlier, variance * (1 - days) ** 2)
        units = self.units if units_repeat else np.maximum(self.units - start.units, 0)
        mean = (self.mean - share * start.mean) * scale
        return Summary(start.until + 1, self.until, units, mean, np.sqrt(rest * units) * np.abs(scale))

    def pooled(self) -> "Summary":
        """[1, 1, M]: the three buckets of the station with the most units, together."""
        totals = self.units.sum(axis=1, keepdims=True)
        station = np.nan_to_num(totals).argmax(axis=0, keepdims=True)
        units, mean, sd, total = (
            np.take_along_axis(one, station, 0) for one in (self.units, self.mean, self.sd, totals)
        )
        pooled = divide((units * mean).sum(axis=1, keepdims=True), total)
        squares = (np.maximum(units - 1, 0) * sd**2 + units * (mean - pooled) ** 2).sum(axis=1, keepdims=True)
        spread = np.sqrt(divide(squares, np.maximum(total - 1, 1)))
        return Summary(self.since, self.until, total, pooled, spread)

    def against(self, holdback: "Summary") -> "Summary":
        """[1, 2, M]: everyone else, and the holdback."""
        others = self.pooled()
        pairs = ((others.units, holdback.units), (others.mean, holdback.mean), (others.sd, holdback.sd))
        both = Summary(self.since, self.until, *(np.concatenate(pair, axis=1) for pair in pairs))
        return both.only(holdback.sent & np.isfinite(others.units[:, 0]))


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


def split_at_pulls(
    windows: Sequence[Summary], served_since: ServedSince, *, measured_from: int, units_repeat: bool, ratios: Flags
) -> Iterator[Summary]:
    """Windows that each cover one set of a station's values.

    One that reaches back over a pull loses its start, by subtracting a shorter window that holds all the days before
    the pull: the one that ends nearest to where a run starts. With no such window, that station's part is dropped.
    """
    for window in windows:
        since = served_since(window.until)[:, None]
        mixed = window.sent & (since > window.since)
        if not mixed.any():
            yield window
            continue
        yield window.only(~mixed)
        shorter = [one for one in windows if one.since == window.since and one.until < window.until]
        target = measured_from if window.until >= measured_from else 0
        for start in sorted(shorter, key=lambda one: abs(one.until + 1 - target)):
            if (usable := mixed & start.sent & (start.until + 1 >= since)).any():
                yield window.after(start, units_repeat, ratios).only(usable)
                mixed = mixed & ~usable


def accumulate(
    windows: Sequence[Summary],
    served_since: ServedSince,
    *,
    measured_from: int,
    excluded: Sequence[int],
    units_repeat: bool,
) -> Iterator[tuple[int, Run, Run]]:
    """For each day with data: the day, that day alone, and the best run so far.

    Runs start afresh at each pull and at `measured_from`.
    A window that ends on an excluded day is shown but never joined.
    """
    nothing = empty_run(windows[0].units.shape)
    best: dict[int, Run] = {}

    def best_before(day: int, start: Ints) -> Run:
        end = next((end for end in reversed(best) if end < day), None)
        return nothing if end is None else nothing.where(end >= start[:, None, None], best[end])

    for day, ending in groupby(sorted(windows, key=lambda w: (w.until, w.since)), lambda w: w.until):
        start = np.maximum(served_since(day), measured_from if day >= measured_from else 0)
        alone, run = nothing, best_before(day, start)
        for window in ending:
            if window.since == day:
                alone = alone.better_of(nothing.then(window, measured_from, units_repeat))
            if day not in excluded:
                run = run.better_of(best_before(window.since, start).then(window, measured_from, units_repeat))
        best[day] = run
        yield day, alone, run
