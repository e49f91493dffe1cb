"""The returns of a table of A/B tests, in the metric's own units. Intervals are 95%."""

import datetime

from tuner.schemas.base import Output


class Gain(Output):
    naive: float
    estimate: float
    interval: tuple[float, float]


class ArmReturn(Output):
    program: str
    test: str
    arm: str
    date: datetime.date | None
    launched: bool
    effect: float
    se: float
    estimate: float
    interval: tuple[float, float]


class GainToDate(Gain):
    date: datetime.date


class GainTrend(Output):
    """Gains per 30 days in each half of the history; `interval` is that of `late - early`."""

    early: float
    late: float
    interval: tuple[float, float]
    diminishing: bool
    verdict: str


class History(Gain):
    tests: int
    launches: int
    series: list[GainToDate]
    """Cumulative, over the tests that have a date."""
    trend: GainTrend | None


class ProgramHistory(History):
    program: str


class TableReturns(History):
    """The sum over programs, each of which has its own fit."""

    metric: str
    lower_is_better: bool
    """If so, every effect and gain is a fall in the metric."""
    prior: str
    programs: list[ProgramHistory]
    arms: list[ArmReturn]
    notes: list[str]
