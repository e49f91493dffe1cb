"""What was served from day to day since the start, and what each span of days gained and cost."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import pairwise

import numpy as np

from analysis.arrays import Flags, Floats
from analysis.policy import PeriodReadings, RelativeChange
from analysis.shrinkage.scoring import read_move
from tuner.clock import DAY
from tuner.evidence.history import PeriodResult, history
from tuner.evidence.policy_input import posterior_of, served_on
from tuner.evidence.posterior import MetricPosterior
from tuner.programs.state import Program
from tuner.returns.models import Basis
from tuner.store.home import Home

ENOUGH_DAYS = 7


@dataclass(frozen=True)
class ServedSpan:
    """Days on which nothing that is served changed. A new period, a pull or a pause ends one."""

    period: int
    first: date
    last: date
    served: Floats
    """[P, 3]. A parameter that is not served yet has its starting value."""

    @cached_property
    def values(self) -> tuple[float, ...]:
        return tuple(self.served[:, 1].tolist())


def evidence_by_period(home: Home, program: Program) -> list[tuple[PeriodResult, PeriodReadings]]:
    """The readings that decide, oldest first, without those that failed a check."""
    deciding = [one for one in history(home, program) if one.days.any()]
    return list(zip(deciding, posterior_of(home, program).inputs.history, strict=False))


class Timeline:
    """One metric through the spans up to today, judged by all the data there is now."""

    def __init__(self, home: Home, program: Program, metric: str) -> None:
        self.program, self.metric = program, metric
        self.posterior = MetricPosterior(home, program, metric)
        self.column = self.posterior.column
        self.evidence = evidence_by_period(home, program)
        self.spans = list(_spans(program))
        self.start = tuple(float(one.start) for one in program.parameters)
        self.today = self.spans[-1].values if self.spans else self.start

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
        return [self.program.parameters[at].name for at in np.flatnonzero(outside)]

    def gain(self, values: tuple[float, ...]) -> RelativeChange | None:
        """Of a span's values over the starting ones. None if they differ and the metric was never read."""
        return self._gains.get(values)

    @cached_property
    def _gains(self) -> dict[tuple[float, ...], RelativeChange]:
        moved = list({span.values for span in self.spans} - {self.start}) if self.read.any() else []
        found = self.posterior.changes([self.start] * len(moved), moved) if moved else []
        return dict(zip(moved, found, strict=True)) | {self.start: RelativeChange(0.0, 0.0, 0.0, 0.0)}

    def basis(self, values: tuple[float, ...]) -> Basis:
        """Measured once a holdback has been read against these very values for a week."""
        days = sum(one.days for _, one in self.held_back if one.holdback and tuple(one.holdback.others[:, 1]) == values)
        return "measured" if days >= ENOUGH_DAYS else "expected"

    @cached_property
    def held_back(self) -> list[tuple[PeriodResult, PeriodReadings]]:
        """The periods in which the holdback read this metric."""
        return [pair for pair in self.evidence if (held := pair[1].holdback) and held.effect.se[self.column] > 0]

    @cached_property
    def naive(self) -> list[float]:
        """For each span, the sum of the raw readings behind the moves so far."""
        total, totals, before = 0.0, [], self.start
        for span in self.spans:
            for at in np.flatnonzero(np.not_equal(before, span.values)):
                total += self._reading_behind(span, int(at), before[at])
            totals.append(total)
            before = span.values
        return totals

    @cached_property
    def exploring(self) -> tuple[RelativeChange, RelativeChange]:
        """What the side buckets add today, and on the average day. The metric must have been read."""
        served = np.array([span.served for span in self.spans])
        today, average = self.posterior.exploring(served, np.array([np.eye(len(served))[-1], self._shares]))
        return today, average

    @property
    def average_gain(self) -> float:
        return float(self._shares @ [self._gains[span.values].mean for span in self.spans])

    @cached_property
    def _shares(self) -> Floats:
        days = np.array([(span.last - span.first).days + 1 for span in self.spans])
        return np.asarray(days / days.sum())

    def _reading_behind(self, span: ServedSpan, at: int, before: float) -> float:
        """From the station's last reading before the move. What goes beyond its buckets counts as nothing."""
        for index, (measured, evidence) in reversed(list(enumerate(self.evidence))):
            if measured.period.starts_on < span.first and self.read[index, at].any():
                low, _, high = served = self.reach[index, at]
                old, new = np.clip([before, span.served[at, 1]], low, high)
                sides = evidence.effect[at, self.column], evidence.covariance[at, self.column]
                reading = read_move(served, *sides, old, new, log=self.program.parameters[at].scale == "log")
                return reading[0] if reading else 0.0
        return 0.0


def _spans(program: Program) -> Iterator[ServedSpan]:
    changes = {period.starts_on for period in program.periods}
    changes |= {day for period in program.periods for station in period.stations for day in station.changes_on}
    days = sorted(day for day in changes if day <= program.today and program.period_on(day))
    for first, following in pairwise([*days, program.today + DAY]):
        period = program.serving(first)
        yield ServedSpan(period.number, first, following - DAY, served_on(program, period, first))
