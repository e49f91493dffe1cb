"""What was served from day to day since the start, and what each stretch of days gained and cost."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import pairwise

import numpy as np

from analysis.arrays import Flags, Floats
from analysis.policy import Change, Evidence, step_cost
from analysis.scoring import read_move
from tuner.clock import DAY
from tuner.evidence.history import Measured, history
from tuner.evidence.metric_beliefs import MetricBeliefs
from tuner.evidence.situation import beliefs_of
from tuner.programs.state import Program
from tuner.store.home import Home


@dataclass(frozen=True)
class Stretch:
    """Days on which nothing that is served changed. A new period or a pause ends one."""

    period: int
    first: date
    last: date
    served: Floats
    """[P, 3]. A parameter that is not served yet has its starting value."""

    @cached_property
    def values(self) -> tuple[float, ...]:
        return tuple(self.served[:, 1].tolist())

    def days_within(self, first: date, last: date) -> int:
        return max((min(last, self.last) - max(first, self.first)).days + 1, 0)


def evidence_by_period(home: Home, program: Program) -> list[tuple[Measured, Evidence]]:
    """The readings that decide, oldest first, without those that failed a check."""
    deciding = [one for one in history(home, program) if one.days.any()]
    return list(zip(deciding, beliefs_of(home, program).situation.history, strict=False))


class Timeline:
    """One metric through the stretches up to today, judged by all the data there is now."""

    def __init__(self, home: Home, program: Program, metric: str) -> None:
        self.program, self.metric = program, metric
        self.beliefs = MetricBeliefs(home, program, metric)
        self.column = self.beliefs.column
        self.evidence = evidence_by_period(home, program)
        self.stretches = list(_stretches(program))
        self.start = tuple(float(one.start) for one in program.parameters)
        self.today = self.stretches[-1].values if self.stretches else self.start
        self._gains: dict[tuple[float, ...], Change] = {self.start: Change(0.0, 0.0, 0.0, 0.0, 0.0)}

    @cached_property
    def read(self) -> Flags:
        """[periods, P, 2]: the sides that have a reading."""
        effects = [evidence.effect[:, self.column] for _, evidence in self.evidence]
        return np.isfinite(np.reshape(effects, (len(effects), len(self.start), 2)))

    @cached_property
    def reach(self) -> Floats:
        """[periods, P, 3]: the served values, with current in place of a side that has no reading."""
        served = np.reshape([evidence.values for _, evidence in self.evidence], (*self.read.shape[:2], 3))
        served[..., ::2] = np.where(self.read, served[..., ::2], served[..., 1:2])
        return np.asarray(served, float)

    def unmeasured(self) -> list[str]:
        """The parameters that have moved, where the start or today's value lies outside all that was read."""
        known = self.read.any(axis=2)
        lowest = self.reach[..., 0].min(axis=0, where=known, initial=np.inf)
        highest = self.reach[..., 2].max(axis=0, where=known, initial=-np.inf)
        ends = np.sort([self.start, self.today], axis=0)
        outside = (ends[0] != ends[1]) & ((ends[0] < lowest) | (ends[1] > highest))
        return [self.program.parameters[place].name for place in np.flatnonzero(outside)]

    def gain(self, values: tuple[float, ...]) -> Change | None:
        """Over the starting values. None if they differ and the metric was never read."""
        if values not in self._gains and self.read.any():
            self._gains[values] = self.beliefs.change(self.start, values)
        return self._gains.get(values)

    @cached_property
    def naive(self) -> list[float]:
        """For each stretch, the sum of the raw readings behind the moves so far."""
        total, totals, before = 0.0, [], self.start
        for stretch in self.stretches:
            for place in np.flatnonzero(np.not_equal(before, stretch.values)):
                total += self._reading_behind(stretch, int(place), before[place])
            totals.append(total)
            before = stretch.values
        return totals

    def exploring(self, first: date, last: date) -> Floats:
        """[draws]: what the side buckets cost over these days, as the mean of Σ (2·current − low − high) / 3."""
        return np.asarray(np.average(self._costs, axis=0, weights=self._days(first, last)))

    def mean_gain(self, first: date, last: date) -> tuple[float, float]:
        """The mean gain over these days, and a bound on its standard deviation. The metric must have been read."""
        mean, sd = np.average(self._stretch_gains, axis=0, weights=self._days(first, last))
        return float(mean), float(sd)

    @cached_property
    def _stretch_gains(self) -> Floats:
        """[stretches, 2]: means and standard deviations."""
        return np.array([(gain.mean, gain.sd) for stretch in self.stretches if (gain := self.gain(stretch.values))])

    def _days(self, first: date, last: date) -> list[int]:
        return [stretch.days_within(first, last) for stretch in self.stretches]

    @cached_property
    def _costs(self) -> Floats:
        """[stretches, draws]"""
        served = np.stack([stretch.served for stretch in self.stretches], axis=1)
        effects = sum(self.beliefs.effects(place, own.ravel()) for place, own in enumerate(served))
        return step_cost(np.reshape(effects, (len(self.stretches), 3, -1)).swapaxes(0, 1))

    def _reading_behind(self, stretch: Stretch, place: int, before: float) -> float:
        """From the station's last reading before the move. What goes beyond its buckets counts as nothing."""
        for index, (measured, evidence) in reversed(list(enumerate(self.evidence))):
            if measured.period.starts_on < stretch.first and self.read[index, place].any():
                low, _, high = served = self.reach[index, place]
                old, new = np.clip([before, stretch.served[place, 1]], low, high)
                sides = evidence.effect[place, self.column], evidence.covariance[place, self.column]
                reading = read_move(served, *sides, old, new, log=self.program.parameters[place].scale == "log")
                return reading[0] if reading else 0.0
        return 0.0


def _stretches(program: Program) -> Iterator[Stretch]:
    changes = {period.starts_on for period in program.periods}
    changes |= {day for period in program.periods for post in period.posts for day in post.changes_on}
    days = sorted(day for day in changes if day <= program.today and program.period_on(day))
    for first, following in pairwise([*days, program.today + DAY]):
        period = program.serving(first)
        posts = {post.parameter: post.on(first).served for post in period.posts}
        served = [posts.get(one.name, (one.start,) * 3) for one in program.parameters]
        yield Stretch(period.number, first, following - DAY, np.array(served, float))
