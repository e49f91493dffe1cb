"""What a policy is told. P parameters, M metrics with the objective first."""

from dataclasses import dataclass

import numpy as np

from analysis.arrays import Floats
from analysis.space import Served, Space


@dataclass(frozen=True)
class Station:
    name: str
    space: Space
    start: float
    """The value it was registered with. Returns and guardrails count from here."""
    served: Served
    """What the next period serves if the policy changes nothing."""
    movable: bool = True
    """False when paused, retired or hand-set: it keeps `served`, and still counts in the totals.
    Only a side that is expected to pass a guardrail is drawn in."""


@dataclass(frozen=True)
class Pairs:
    """Interactions in one period: (high·high − high·low − low·high + low·low) / 4, as a fraction."""

    effect: Floats
    """[P, P, M], symmetric, NaN on the diagonal and wherever there is no estimate."""
    se: Floats


@dataclass(frozen=True)
class Evidence:
    """One period's reading of every station. NaN marks what was not measured."""

    values: Floats
    """[P, 3]: low, current and high as served. A paused parameter has its one value three times,
    and one not yet registered has its starting value."""
    effect: Floats
    """[P, M, 2]: low and high minus current, as fractions. A side equal to current is NaN."""
    covariance: Floats
    """[P, M, 2, 2] of the two sides, which share the current bucket."""
    days: int
    """The days measured."""
    age: float
    """Days from the middle of the measured window to today."""
    pairs: Pairs | None = None
    """None when the period came as bucket summaries."""


@dataclass(frozen=True)
class Guardrail:
    """Keeps `direction` × (the metric's total change since the starting values) at or below `limit`."""

    metric: int
    direction: int
    """+1 limits a rise and -1 a drop."""
    limit: float


@dataclass(frozen=True)
class Situation:
    stations: tuple[Station, ...]
    metrics: tuple[str, ...]
    history: tuple[Evidence, ...]
    """Oldest first, one entry a period."""
    guardrails: tuple[Guardrail, ...] = ()
    period_days: float = 30.0
    """How long the next period is expected to be served."""
    measured_days: float = 23.0
    """How many of those days will be measured."""

    def measured(self, station: int, metric: int = 0) -> list[Evidence]:
        """The periods that have a reading of this station."""
        return [period for period in self.history if np.isfinite(period.effect[station, metric]).any()]
