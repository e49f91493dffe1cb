"""What the history says about every parameter's curve, on every metric."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from analysis.arrays import Z95, Floats
from analysis.policy.curves import fit_objective
from analysis.policy.grid import KNOTS, Grid, spline_weights
from analysis.policy.interactions import Interactions, clear_pairs, pool_pairs
from analysis.policy.overlap import fit_overlap
from analysis.policy.pooling import DRAWS
from analysis.policy.readings import gather
from analysis.policy.side_effects import fit_side_effects
from analysis.policy.situation import Situation

SHOWN = 0.05
"""A parameter has shown that it matters once the chance that it does nothing is under this."""


@dataclass(frozen=True)
class Curve:
    """The effect of each value against the current one, with a 95% band. The others stay as they are."""

    values: Floats
    mean: Floats
    lower: Floats
    upper: Floats


@dataclass(frozen=True)
class Change:
    """A relative change in one metric, with a 95% interval. Exactly no effect does not count as a gain."""

    mean: float
    sd: float
    lower: float
    upper: float
    probability_of_gain: float


@dataclass(frozen=True)
class Surface:
    """One metric's posterior."""

    curves: Floats
    """[P, draws, knots]"""
    pairs: Interactions
    """The clear pairs."""
    overlap: Floats
    """[P, P]: γ that is too faint to place on any one pair."""
    noise: Floats
    """[P]: the standard error of a bucket's mean in the next period. NaN if never measured."""

    @cached_property
    def damping(self) -> Floats:
        """[P, P]: γ for choosing a joint move."""
        return self.pairs.mean + self.overlap

    @cached_property
    def inert(self) -> Floats:
        """[P]: the probability that a parameter does nothing."""
        return np.asarray((~self.curves.any(axis=2)).mean(axis=1))

    @property
    def silent(self) -> bool:
        """No parameter has yet shown that it matters."""
        return bool(self.inert.min() > SHOWN)


class Beliefs:
    """The posterior, held as seeded draws. A metric is fitted when it is first asked for."""

    def __init__(self, situation: Situation) -> None:
        self.situation = situation
        self.grid = Grid(situation)
        self._surfaces: dict[int, Surface] = {}

    def surface(self, metric_index: int = 0) -> Surface:
        if metric_index not in self._surfaces:
            self._surfaces[metric_index] = self._fit(metric_index)
        return self._surfaces[metric_index]

    def _fit(self, metric: int) -> Surface:
        situation, grid = self.situation, self.grid
        cells = pool_pairs(situation, grid, metric)
        pairs = clear_pairs(cells)
        readings = gather(situation, grid, pairs, metric)
        noise = np.array([station.noise for station in readings])
        overlap = np.zeros_like(pairs.mean)
        if np.isnan(noise).all():
            curves = np.zeros((len(noise), DRAWS, len(KNOTS)))
        elif metric:
            guarded = any(guardrail.metric == metric for guardrail in situation.guardrails)
            curves = fit_side_effects(readings, grid, self.surface().curves, guarded=guarded)
        else:
            curves = fit_objective(readings, grid)
            overlap = fit_overlap(situation, grid, readings, cells, pairs.mean != 0)
        return Surface(self._tilted(curves, pairs), pairs, overlap, noise)

    def _tilted(self, curves: Floats, pairs: Interactions) -> Floats:
        """Curves are fitted with the others at their starting values. Tilt them to today's."""
        curves += (pairs.mean @ np.nan_to_num(self.grid.current - self.grid.start))[:, None, None] * KNOTS
        return curves

    @cached_property
    def _joint(self) -> Surface:
        """The objective's posterior for totals, with the overlap counted as pairs so that no gain counts twice.

        Moves and steps keep the plain curves, where an overlap passes for a sharp peak and so keeps steps short.
        """
        plain = self.surface()
        if not plain.overlap.any():
            return plain
        pairs = Interactions(plain.damping, plain.pairs.variance)
        curves = fit_objective(gather(self.situation, self.grid, pairs, 0), self.grid)
        doubted = Interactions(pairs.mean, pairs.variance + plain.overlap**2)
        return replace(plain, curves=self._tilted(curves, pairs), pairs=doubted)

    def effects(self, station_index: int, values: Floats | Sequence[float], metric_index: int = 0) -> Floats:
        """[values, draws]: the effect of moving one station alone from its current value."""
        weights = spline_weights(self.grid.places(values, station_index))
        weights -= spline_weights(self.grid.current[station_index])
        return np.asarray(weights @ self.surface(metric_index).curves[station_index].T)

    def curve(self, station_index: int, metric_index: int = 0) -> Curve:
        station = self.situation.stations[station_index]
        values = np.unique([*map(station.space.value, np.linspace(0, 1, 41)), *station.served])
        draws = self.effects(station_index, values, metric_index)
        mean = draws.mean(axis=1)
        return Curve(values, mean, *central_interval(draws, mean))

    def change(self, before: Sequence[float], after: Sequence[float], metric_index: int = 0) -> Change:
        """The effect of changing every parameter at once, interactions included."""
        surface = self.surface(metric_index) if metric_index else self._joint
        old, new = self.grid.places(before), self.grid.places(after)
        weights = np.nan_to_num(spline_weights(new) - spline_weights(old))
        added, variance = surface.pairs.change(*np.nan_to_num([old, new] - self.grid.current))
        draws = (surface.curves @ weights[:, :, None]).sum(axis=0)[:, 0] + added
        mean, sd = float(draws.mean()), float(np.sqrt(draws.var() + variance))
        draws += np.sqrt(variance) * np.random.default_rng(2).standard_normal(len(draws))
        # The objective's posterior is skewed. The others' are close to normal, and their spread is the steadier guide.
        lower, upper = (mean - Z95 * sd, mean + Z95 * sd) if metric_index else central_interval(draws, mean)
        return Change(mean, sd, float(lower), float(upper), float((draws > 0).mean()))


def central_interval(draws: Floats, mean: Floats | float) -> tuple[Floats, Floats]:
    """The middle 95% along the last axis, stretched to hold the mean, which a few large draws can pull outside it."""
    lower, upper = np.quantile(draws, [0.025, 0.975], axis=-1)
    return np.minimum(lower, mean), np.maximum(upper, mean)


def believe(situation: Situation) -> Beliefs:
    return Beliefs(situation)
