"""One station's history as a linear regression on its curve. It has n readings."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from analysis.arrays import Floats
from analysis.policy.drift import random_walk
from analysis.policy.grid import Grid, Spline, spline_weights
from analysis.policy.interactions import Interactions
from analysis.policy.situation import Situation

PAIR_MISFIT = 0.5
"""A correction for a pair is trusted to this share of its size, because real interactions level off."""
MISFIT = 0.02
"""No reading is trusted to better than this share of its own size, however many units it has."""


@dataclass(frozen=True)
class Readings:
    """effect = design @ heights + drift @ N(0, I) + N(0, I): all divided by the noise."""

    effect: Floats
    """[n]"""
    places: Floats
    """[2, n]: each reading's side and its current value."""
    ages: Floats
    """[n], in months."""
    whiten: Floats
    """[n, n]: what divides raw readings by the noise."""
    drift: Floats
    """[n, strides]: going back from today, the slope wanders by one unit a month."""
    lever: Floats
    """[n, P]: what the readings would gain from each γᵢⱼ."""
    noise: float
    """The standard error of one bucket's mean in the next period. NaN if never measured."""

    @cached_property
    def design(self) -> Floats:
        """[n, knots]"""
        return self.slid_design(spline_weights, 0.0)

    def slid_design(self, spline: Spline, slide: Floats | float) -> Floats:
        """[..., n, knots] for a curve that had slid this far, [..., n], at each reading."""
        return self.whiten @ (spline(self.places[0] - slide) - spline(self.places[1] - slide))


def gather(situation: Situation, grid: Grid, pairs: Interactions, metric: int) -> list[Readings]:
    """Every station's readings, restated as if the other stations had been at their starting values."""
    history, count = situation.history, len(situation.stations)
    effects = np.array([p.effect[:, metric] for p in history]).reshape(len(history), count, 2)
    covariances = np.array([p.covariance[:, metric] for p in history]).reshape(len(history), count, 2, 2)
    days = np.array([p.days for p in history], float)
    months = np.array([p.age for p in history], float) / 30
    walk = random_walk(months)
    # A station's reading averages over the other stations' three buckets.
    elsewhere = np.nan_to_num(grid.served.mean(axis=1) - grid.current)
    moved = np.nan_to_num(grid.current - grid.start)
    steps = grid.served[:, ::2] - grid.served[:, 1:2]

    gathered = []
    for i in range(count):
        variances = np.diagonal(covariances[:, i], axis1=1, axis2=2)
        usable = np.isfinite(effects[:, i] + variances + steps[..., i]) & (variances > 0)
        period, side = np.nonzero(usable & (steps[..., i] != 0))
        step, se = steps[period, side, i], np.sqrt(variances[period, side])
        effect = effects[period, i, side]
        shared = np.nan_to_num(covariances[period, i, 0, 1])[:, None] / np.outer(se, se)
        together = period[:, None] == period
        correlation = np.where(together, np.clip(shared, -0.99, 0.99), 0.0)
        np.fill_diagonal(correlation, 1 + (MISFIT * effect / se) ** 2)
        lever = step[:, None] * elsewhere[period]
        doubt = (lever * pairs.variance[i]) @ lever.T
        doubt += together * ((lever * (PAIR_MISFIT * pairs.mean[i]) ** 2) @ lever.T)
        whiten = np.linalg.inv(np.linalg.cholesky(correlation + doubt / np.outer(se, se))) / se
        lever += step[:, None] * moved
        recent = (se * np.sqrt(np.maximum(days[period], 1) / max(situation.measured_days, 1) / 2))[-4:]
        gathered.append(
            Readings(
                effect=whiten @ (effect - lever @ pairs.mean[i]),
                places=np.array([grid.served[period, 2 * side, i], grid.served[period, 1, i]]),
                ages=months[period],
                whiten=whiten,
                drift=whiten @ (step[:, None] * walk[period]),
                lever=whiten @ lever,
                noise=float(recent.mean()) if len(recent) else np.nan,
            )
        )
    return gathered
