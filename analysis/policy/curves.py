"""The posterior of each parameter's effect on the objective.

    curve = size · (one of the library's shapes + a smooth residual)

The likelihood is exact on a table over drift, size, form and peak. The prior along each of those
four axes is learned from the other stations.
"""

import numpy as np

from analysis.arrays import Flags, Floats
from analysis.policy.grid import KNOTS, Grid
from analysis.policy.pooling import DRAWS, learn_prior, normalise, pick, size_priors
from analysis.policy.readings import Readings
from analysis.policy.regression import Regression, size_grid
from analysis.policy.shapes import FAMILY_FORMS, FORM_WEIGHTS, PEAKS, REACH, SHAPES, wiggles

RESIDUAL = 0.15 * wiggles(0.25)
DRIFTS = np.array([0.002, 0.015, 0.05]) * 2 / REACH**2
"""The change of slope when a parabola's peak wanders by these shares of the range in a month."""
DRIFT_PRIORS = np.array([[0.97, 0.025, 0.005], [0.6, 0.3, 0.1], [0.1, 0.8, 0.1], [0.1, 0.3, 0.6]])
DRIFT_BELIEF = np.array([0.8, 0.1, 0.08, 0.02])
DISTANCES = np.array([0.015, 0.07, 0.15, 0.2, 0.3, 0.55])
"""Candidates for the typical distance from a starting value to its peak."""
DISTANCE_SPREADS = np.array([0.03, 0.07, 0.125, 0.065, 0.2, 0.4])
DISTANCE_BELIEF = np.array([0.06, 0.06, 0.2, 0.3, 0.23, 0.15])
FORM_PRIORS = np.vstack([FORM_WEIGHTS, 0.15 * FORM_WEIGHTS + 0.85 * FAMILY_FORMS])
"""A program's curves are of every kind, or mostly of one family."""
FORM_BELIEF = np.append(3.0, np.ones(len(FAMILY_FORMS)))
FAINT = 0.7
"""It is unlikely that a program's typical size is under this many standard errors of a bucket."""
_LIBRARY = SHAPES.reshape(-1, len(KNOTS))


def fit_objective(readings: list[Readings], grid: Grid) -> tuple[Floats, Flags]:
    """Curves [P, draws, knots], and which of them drift [P, draws]. A curve that does nothing is exactly zero."""
    rng = np.random.default_rng(0)
    sizes = size_grid(readings, KNOTS * 2 / REACH)
    table = np.empty((len(readings), len(DRIFTS), len(sizes), len(_LIBRARY)))
    regressions = [[Regression(station, RESIDUAL, drift) for drift in DRIFTS] for station in readings]
    for cells, station, fits in zip(table, readings, regressions, strict=True):
        shapes = _LIBRARY @ station.design.T
        cells[:] = [fit.log_likelihood(station.effect, shapes, sizes) for fit in fits]
        np.exp(np.maximum(cells - cells.max(), -100.0), out=cells)
    faint = FAINT * float(np.nanmedian([station.noise for station in readings]))
    by_level, by_shape = _learn_priors(table, size_priors(sizes, faint), _peak_priors(grid.start))

    curves, drifts = np.empty((len(readings), DRAWS, len(KNOTS))), np.empty((len(readings), DRAWS), bool)
    for i, (station, fits) in enumerate(zip(readings, regressions, strict=True)):
        chosen = pick(table[i] * by_level[i][..., None] * by_shape[i], rng)
        drift, size, shape = np.unravel_index(chosen, table[i].shape)
        curves[i], drifts[i] = sizes[size, None] * _LIBRARY[shape], drift > 0
        unexplained = station.effect - curves[i] @ station.design.T
        for level, fit in enumerate(fits):
            rows = drift == level
            curves[i, rows] += fit.draw(unexplained[rows], sizes[size[rows]], rng)
    return curves, drifts


def _peak_priors(start: Floats) -> Floats:
    """[P, distances, peaks]: about that distance from the start, or anywhere, or at a bound."""
    apart = np.abs(PEAKS - np.nan_to_num(start)[:, None, None])
    near = np.exp(-0.5 * ((apart - DISTANCES[:, None]) / DISTANCE_SPREADS[:, None]) ** 2)
    near *= np.clip(np.minimum(PEAKS, 1 - PEAKS) / REACH, 0.3, 1.0)  # people set bounds well clear of the peak
    at_bound = np.where(np.abs(PEAKS - 0.5) > 0.49, 1.0, 0.0)
    return np.asarray(0.89 * normalise(near) + 0.06 / len(PEAKS) + 0.05 * normalise(at_bound))


def _learn_priors(table: Floats, sizes: tuple[Floats, Floats], peaks: Floats) -> tuple[Floats, Floats]:
    """Priors over [P, drift, size] and [P, shape]. Each axis is learned in turn, given the others."""
    count = len(table)
    flat = table.reshape(count, -1, len(_LIBRARY))
    by_shape = _outer(FORM_WEIGHTS[None], DISTANCE_BELIEF @ peaks)

    levels = (flat @ by_shape.reshape(count, -1, 1)).reshape(table.shape[:3])
    size = learn_prior(DRIFT_BELIEF @ DRIFT_PRIORS @ levels, *sizes)
    drift = learn_prior(np.einsum("pds,ps->pd", levels, size), DRIFT_PRIORS, DRIFT_BELIEF)
    by_level = _outer(drift, size)

    shapes = (by_level.reshape(count, 1, -1) @ flat).reshape(count, *SHAPES.shape[:2])
    peak = learn_prior(FORM_WEIGHTS @ shapes, peaks, DISTANCE_BELIEF)
    form = learn_prior(np.einsum("pfk,pk->pf", shapes, peak), FORM_PRIORS, FORM_BELIEF)
    return by_level, _outer(form, peak).reshape(count, -1)


def _outer(first: Floats, second: Floats) -> Floats:
    return first[:, :, None] * second[:, None, :]
