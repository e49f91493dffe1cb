"""One metric's posterior, as it is reported."""

from collections.abc import Sequence

import numpy as np

from analysis.arrays import Floats
from analysis.policy import Posterior, RelativeChange
from analysis.policy.posterior import Values
from tuner.evidence.models import Curve
from tuner.evidence.policy_input import posterior_of
from tuner.programs.state import Program
from tuner.store.home import Home


class MetricPosterior:
    """A metric that alone has a weight is the objective over that weight, and so is read off the objective's curves.

    Its own are fitted under another prior, made for side effects, and would give a second figure for one thing.
    """

    def __init__(self, home: Home, program: Program, metric: str) -> None:
        self._posterior = posterior_of(home, program)
        self.inputs = self._posterior.inputs
        self.column = self.inputs.metrics.index(metric)
        """Where its readings are."""
        weights = {one.name: one.weight for one in program.settings.metrics if one.weight}
        self._model, self._scale = (0, 1 / weights[metric]) if weights.keys() == {metric} else (self.column, 1.0)

    def effects(self, station: int, values: Sequence[float]) -> Floats:
        """Of moving one station alone from its current value."""
        return self._scale * self._posterior.effects(station, values, self.inputs.current_positions, self._model).mean

    def changes(self, before: Sequence[Values], after: Sequence[Values]) -> list[RelativeChange]:
        return [self._scaled(one) for one in self._posterior.changes(before, after, self._model)]

    def expected_readings(self) -> list[RelativeChange]:
        return [self._scaled(one) for one in self._posterior.expected_readings(self._model)]

    def exploring(self, served: Floats, shares: Floats) -> list[RelativeChange]:
        """What side buckets add, for each of several mixes [n, stretches] of what was served [stretches, P, 3]."""
        current = served[..., [1, 1, 1]]
        found = self._posterior.modelled(served, current, np.zeros(len(served)), self._model)
        sds = np.sqrt((shares @ found.covariance * shares).sum(axis=1).clip(0))
        return [
            self._scaled(self._posterior.plain(*one, self._model)) for one in zip(shares @ found.mean, sds, strict=True)
        ]

    def curve(self, station: int) -> Curve:
        return curve_of(self._posterior, station, self.inputs.current_positions, self._model, self._scale)

    def _scaled(self, found: RelativeChange) -> RelativeChange:
        lower, upper = sorted((self._scale * found.lower, self._scale * found.upper))
        return RelativeChange(self._scale * found.mean, abs(self._scale) * found.sd, lower, upper)


def curve_of(posterior: Posterior, station: int, others: Floats, metric: int = 0, scale: float = 1.0) -> Curve:
    values, found = posterior.curve(station, others, metric)
    lower, upper = np.sort(scale * np.array([found.lower, found.upper]), axis=0).tolist()
    return Curve(values=values.tolist(), mean=(scale * found.mean).tolist(), lower=lower, upper=upper)
