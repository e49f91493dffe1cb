"""One metric's posterior, as it is reported."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from analysis.arrays import Floats
from analysis.policy import Change
from tuner.evidence.situation import beliefs_of
from tuner.programs.state import Program
from tuner.schemas.reviews import Curve
from tuner.store.home import Home


class MetricBeliefs:
    """A metric that alone has a weight is the objective over that weight, and so is read off the objective's curves.

    Its own are fitted by another model, made for side effects, and would give a second figure for one thing.
    """

    def __init__(self, home: Home, program: Program, metric: str) -> None:
        self._beliefs = beliefs_of(home, program)
        self.situation = self._beliefs.situation
        self.column = self.situation.metrics.index(metric)
        """Where its readings are."""
        weights = {one.name: one.weight for one in program.settings.metrics if one.weight}
        self._model, self._scale = (0, 1 / weights[metric]) if weights.keys() == {metric} else (self.column, 1.0)

    def effects(self, station: int, values: Floats | Sequence[float]) -> Floats:
        """[values, draws]"""
        return self._scale * self._beliefs.effects(station, values, self._model)

    def change(self, before: Sequence[float], after: Sequence[float]) -> Change:
        """Off the objective's curves, `probability_of_gain` stays that of a gain in the objective."""
        found = self._beliefs.change(before, after, self._model)
        lower, upper = sorted((self._scale * found.lower, self._scale * found.upper))
        return replace(found, mean=self._scale * found.mean, sd=abs(self._scale) * found.sd, lower=lower, upper=upper)

    def curve(self, station: int) -> Curve:
        found = self._beliefs.curve(station, self._model)
        lower, upper = np.sort(self._scale * np.array([found.lower, found.upper]), axis=0).tolist()
        return Curve(values=found.values.tolist(), mean=(self._scale * found.mean).tolist(), lower=lower, upper=upper)
