"""Everything the reducer needs to know about one period."""

from datetime import date, timedelta

from analysis.adjustment import Formula
from tuner.schemas.base import Output
from tuner.schemas.programs import ProgramSettings

FORMAT = 1
BASELINE = timedelta(days=56)
MOST_LEVELS = 20
OTHER_LEVEL = "other"


class Total(Output):
    """One per-unit total. It counts only on days that have every column its metric `needs`."""

    column: str
    cap: float | None
    needs: tuple[str, ...]


class PlannedStation(Output):
    parameter: str
    salt: str
    until: date | None
    """The last day before it was paused."""


class Plan(Output):
    format: int = FORMAT
    program: str
    period: int
    timezone: str
    salted_on: date
    """When the buckets were drawn. The baseline is the 56 days before it."""
    starts_on: date
    measured_from: date
    ends_on: date | None
    excluded: tuple[date, ...]
    logged: bool
    holdback_share: float
    holdback_salt: str
    stations: tuple[PlannedStation, ...]
    totals: tuple[Total, ...]
    metrics: dict[str, Formula]
    segments: dict[str, tuple[str, ...]]
    """Each segment's commonest levels; the rest count as one more."""

    @property
    def baseline_from(self) -> date:
        return self.salted_on - BASELINE

    def running_on(self, day: date) -> list[bool]:
        return [station.until is None or day <= station.until for station in self.stations]


def totals_and_metrics(settings: ProgramSettings) -> tuple[tuple[Total, ...], dict[str, Formula]]:
    totals: dict[Total, int] = {}
    metrics = {}
    for metric in sorted(settings.measured, key=lambda metric: metric.name):
        terms = [Total(column=column, cap=metric.cap, needs=metric.columns) for column in metric.columns]
        metrics[metric.name] = Formula(*(totals.setdefault(term, len(totals)) for term in terms))
    return tuple(totals), metrics
