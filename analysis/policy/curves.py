"""The posterior of each parameter's effect on the objective.

    curve = size · (one of the library's shapes + a smooth residual)

The likelihood is exact on a table over speed of drift, size, form and peak. The prior along each of those
four axes is learned from the other stations.
"""

import numpy as np

from analysis.arrays import Floats
from analysis.policy.drift import PACE, SPEED_BELIEF, SPEED_PRIORS, WANDER, slides
from analysis.policy.grid import KNOTS, Grid
from analysis.policy.pooling import DRAWS, learn_prior, normalise, pick, size_priors
from analysis.policy.readings import Readings
from analysis.policy.regression import Regression, size_grid
from analysis.policy.shapes import FAMILY_FORMS, FORM_WEIGHTS, PEAKS, REACH, SHAPES, WIDE, wiggles

RESIDUAL = 0.15 * wiggles(0.25)
DISTANCES = np.array([0.015, 0.07, 0.15, 0.2, 0.3, 0.55])
"""Candidates for the typical distance from a starting value to its peak."""
DISTANCE_SPREADS = np.array([0.03, 0.07, 0.125, 0.065, 0.2, 0.4])
DISTANCE_BELIEF = np.array([0.06, 0.06, 0.2, 0.3, 0.23, 0.15])
FORM_PRIORS = np.vstack([FORM_WEIGHTS, 0.15 * FORM_WEIGHTS + 0.85 * FAMILY_FORMS])
"""A program's curves are of every kind, or mostly of one family."""
FORM_BELIEF = np.append(3.0, np.ones(len(FAMILY_FORMS)))
FAINT = 0.7
"""It is unlikely that a program's typical size is under this many standard errors of a bucket."""
_LIBRARY = SHAPES.reshape(-1, len(WIDE.knots))


class _Station:
    """One station's readings, set against every shape at every speed."""

    def __init__(self, readings: Readings, sizes: Floats) -> None:
        self.effect, self.sizes = readings.effect, sizes
        then, self.slid = slides(readings.ages)
        self.designs = readings.slid_design(WIDE, then)
        by_pace = [Regression(readings, RESIDUAL, wander) for wander in WANDER]
        self.fits = [by_pace[pace] for pace in PACE]
        pairs = zip(self.fits, self.designs, strict=True)
        logs = [fit.log_likelihood(self.effect, design @ _LIBRARY.T, sizes) for fit, design in pairs]
        top = max(map(np.max, logs))
        cells = np.array([one - top for one in logs], np.float32)
        self.likelihood = np.exp(np.maximum(cells, -50, out=cells), out=cells)
        """[speeds, sizes, shapes]. Single precision halves the time and the memory."""

    def by_level(self, shape_prior: Floats) -> Floats:
        """[speeds, sizes]: the likelihood, averaged over shapes."""
        return np.asarray(self.likelihood @ shape_prior.astype(np.float32), float)

    def by_shape(self, level_prior: Floats) -> Floats:
        """[forms, peaks]: the likelihood, averaged over speeds and sizes."""
        return np.tensordot(level_prior.astype(np.float32), self.likelihood).astype(float).reshape(SHAPES.shape[:2])

    def draw(self, level_prior: Floats, shape_prior: Floats, rng: np.random.Generator) -> Floats:
        """[draws, knots] of today's curve, given priors over [speeds, sizes] and [shapes]."""
        weights = level_prior * self.by_level(shape_prior)
        kept = np.nonzero(weights > 1e-5 * weights.sum())
        posterior = self.likelihood[kept] * shape_prior * level_prior[kept][:, None]
        level, shape = np.unravel_index(pick(posterior, rng), posterior.shape)
        speed, size = kept[0][level], self.sizes[kept[1][level]]
        known = size[:, None] * _LIBRARY[shape]
        curves = np.empty((DRAWS, len(KNOTS)))
        for index in np.unique(speed):
            rows = speed == index
            unexplained = self.effect - known[rows] @ self.designs[index].T
            residual = self.fits[index].draw(unexplained, size[rows], rng)
            curves[rows] = known[rows] @ WIDE(KNOTS - self.slid[index]).T + residual
        return curves


def fit_objective(readings: list[Readings], grid: Grid) -> Floats:
    """[P, draws, knots]. A curve that does nothing is exactly zero."""
    rng = np.random.default_rng(0)
    sizes = size_grid(readings, KNOTS * 2 / REACH)
    stations = [_Station(one, sizes) for one in readings]
    faint = FAINT * float(np.nanmedian([station.noise for station in readings]))
    priors = _learn_priors(stations, size_priors(sizes, faint), _peak_priors(grid.start))
    return np.array([one.draw(level, shape, rng) for one, level, shape in zip(stations, *priors, strict=True)])


def _peak_priors(start: Floats) -> Floats:
    """[P, distances, peaks]: about that distance from the start, or anywhere, or at a bound."""
    apart = np.abs(PEAKS - np.nan_to_num(start)[:, None, None])
    near = np.exp(-0.5 * ((apart - DISTANCES[:, None]) / DISTANCE_SPREADS[:, None]) ** 2)
    near *= np.clip(np.minimum(PEAKS, 1 - PEAKS) / REACH, 0.3, 1.0)  # people set bounds well clear of the peak
    at_bound = np.where(np.abs(PEAKS - 0.5) > 0.49, 1.0, 0.0)
    return np.asarray(0.89 * normalise(near) + 0.06 / len(PEAKS) + 0.05 * normalise(at_bound))


def _learn_priors(stations: list[_Station], sizes: tuple[Floats, Floats], peaks: Floats) -> tuple[Floats, Floats]:
    """Priors over [P, speed, size] and [P, shape]. Each axis is learned in turn, given the others."""
    by_shape = _outer(FORM_WEIGHTS[None], DISTANCE_BELIEF @ peaks).reshape(len(stations), -1)
    levels = np.array([one.by_level(prior) for one, prior in zip(stations, by_shape, strict=True)])
    size = learn_prior(SPEED_BELIEF @ SPEED_PRIORS @ levels, *sizes)
    speed = learn_prior(np.einsum("pds,ps->pd", levels, size), SPEED_PRIORS, SPEED_BELIEF)
    by_level = _outer(speed, size)

    shapes = np.array([one.by_shape(prior) for one, prior in zip(stations, by_level, strict=True)])
    peak = learn_prior(FORM_WEIGHTS @ shapes, peaks, DISTANCE_BELIEF)
    form = learn_prior(np.einsum("pfk,pk->pf", shapes, peak), FORM_PRIORS, FORM_BELIEF)
    return by_level, _outer(form, peak).reshape(len(stations), -1)


def _outer(first: Floats, second: Floats) -> Floats:
    return first[:, :, None] * second[:, None, :]
