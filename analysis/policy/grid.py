"""Every curve is held as its heights at the same evenly spaced knots, joined by a cubic spline."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline

from analysis.arrays import Floats
from analysis.policy.situation import Situation

KNOTS = np.linspace(0.0, 1.0, 41)


class Spline:
    def __init__(self, knots: Floats) -> None:
        self.knots = knots
        self._spline = CubicSpline(knots, np.eye(len(knots)))

    def __call__(self, places: ArrayLike) -> Floats:
        """[..., knots] such that weights @ heights is the curve at `places`.

        >>> float((Spline(KNOTS)(0.31) @ KNOTS**2).round(4))
        0.0961
        """
        return np.asarray(self._spline(np.clip(places, self.knots[0], self.knots[-1])))


spline_weights = Spline(KNOTS)


class Grid:
    """Turns values into *places* from 0 to 1, which span the bounds and all that was ever served."""

    def __init__(self, situation: Situation) -> None:
        stations = situation.stations
        known = np.array([[s.space.minimum, s.space.maximum, s.start, *s.served] for s in stations], float)
        known = np.hstack([known.reshape(-1, 6), *(period.values for period in situation.history)])
        self._log = np.array([s.space.log for s in stations], bool)
        along = self._axis(known.T, slice(None))
        self._origin = np.nanmin(along, axis=0)
        self._width = np.nanmax(along, axis=0) - self._origin
        self.start = self.places([s.start for s in stations])
        self.current = self.places([s.served.current for s in stations])
        served = np.array([period.values.T for period in situation.history], float)
        self.served = self.places(served.reshape(len(situation.history), 3, len(stations)))
        """[periods, 3, P]"""

    def places(self, values: Floats | Sequence[float], station: int | slice = slice(None)) -> Floats:
        """Of one station's values, or of values whose last axis runs over all the stations."""
        along = self._axis(np.asarray(values, float), station)
        return np.asarray((along - self._origin[station]) / self._width[station])

    def _axis(self, values: Floats, station: int | slice) -> Floats:
        # A value served before a switch to the log scale may have no logarithm. It becomes NaN.
        return np.where(self._log[station], np.log(np.where(values > 0, values, np.nan)), values)
