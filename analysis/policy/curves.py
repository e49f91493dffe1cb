"""The posterior of each parameter's effect on the objective.

    curve = size · (one of the library's shapes + a smooth residual)

The likelihood is exact on a table over drift, size, form and peak. The prior along each of those
four axes is learned from the other stations.
"""

import numpy as np

from analysis.arrays import Floats
from analysis.policy.grid import KNOTS, Grid, spline_weights
from analysis.policy.pooling import DRAWS, learn_prior, normalise, pick, size_priors
from analysis.policy.readings import Readings, Regression, size_grid, typical_noise
from analysis.policy.shapes import FORM_GROUPS, FORM_WEIGHTS, PEAKS, REACH, SHAPES, wiggles

RESIDUAL = 0.2 * wiggles(0.25)
DRIFTS = np.array([0.002, 0.015, 0.06]) * 2 / REACH**2
"""The change of slope when a parabola's peak wanders by these shares of the range in a month."""
DRIFT_PRIORS = np.array([[0.97, 0.025, 0.005], [0.6, 0.3, 0.1], [0.1, 0.8, 0.1], [0.1, 0.3, 0.6]])
DRIFT_BELIEF = np.array([0.75, 0.15, 0.07, 0.03])
RING, WIDE, FAR, NORM, FORMS = 0.7, 0.5, 0.1, 0.0, 0.85
EDGE, FLOOR = 0.08, 0.4
DISTANCES = np.array([0.02, 0.1, 0.2, 0.35, 0.8])
"""Candidates for the typical distance from a starting value to its peak."""
DISTANCE_BELIEF = np.array([0.1, 0.15, 0.45, 0.2, 0.1])
_LIBRARY = SHAPES.reshape(-1, len(KNOTS))


def fit_objective(readings: list[Readings], grid: Grid) -> Floats:
    """[P, draws, knots]. A draw in which the parameter does nothing is exactly zero."""
    rng = np.random.default_rng(0)
    sizes = size_grid(readings, KNOTS * 2 / REACH)
    table = np.empty((len(readings), len(DRIFTS), len(sizes), len(_LIBRARY)))
    regressions = [[Regression(r, RESIDUAL, drift) for drift in DRIFTS] for r in readings]
    scales = np.maximum(-spline_weights(grid.start) @ _LIBRARY.T, 1.0) ** -NORM
    for cells, station, fits, scale in zip(table, readings, regressions, scales, strict=True):
        shapes = scale[:, None] * (_LIBRARY @ station.design.T)
        cells[:] = [fit.log_likelihood(station.effect, shapes, sizes) for fit in fits]
        np.exp(np.maximum(cells - cells.max(), -100.0), out=cells)
    by_level, by_shape = _learn_priors(table, sizes, grid.start, typical_noise(readings))

    curves = np.empty((len(readings), DRAWS, len(KNOTS)))
    for i, (station, fits) in enumerate(zip(readings, regressions, strict=True)):
        chosen = pick(table[i] * by_level[i][..., None] * by_shape[i], rng)
        drift, size, shape = np.unravel_index(chosen, table[i].shape)
        curves[i] = (sizes[size] * scales[i, shape])[:, None] * _LIBRARY[shape]
        unexplained = station.effect - curves[i] @ station.design.T
        for level, fit in enumerate(fits):
            rows = drift == level
            curves[i, rows] += fit.draw(unexplained[rows], sizes[size[rows]], rng)
    return curves


def _learn_priors(table: Floats, sizes: Floats, start: Floats, noise: float) -> tuple[Floats, Floats]:
    """Priors over [P, drift, size] and [P, shape]. Each axis is learned in turn, given the others."""
    count = len(table)
    apart = np.abs(PEAKS - start[:, None, None])
    near = np.exp(-0.5 * ((apart - RING * DISTANCES[:, None]) / (0.02 + WIDE * DISTANCES[:, None])) ** 2)
    peak_priors = (1 - FAR) * normalise(near) + FAR / len(PEAKS) + EDGE * normalise(np.abs(PEAKS - 0.5) > 0.49)
    drift = np.tile(DRIFT_BELIEF @ DRIFT_PRIORS, (count, 1))
    by_shape = _outer(np.tile(FORM_WEIGHTS, (count, 1)), DISTANCE_BELIEF @ peak_priors)
    flat = table.reshape(count, -1, len(_LIBRARY))

    levels = (flat @ by_shape.reshape(count, -1, 1)).reshape(table.shape[:3])
    size = learn_prior(np.einsum("pds,pd->ps", levels, drift), *size_priors(sizes, FLOOR * noise))
    drift = learn_prior(np.einsum("pds,ps->pd", levels, size), DRIFT_PRIORS, DRIFT_BELIEF)
    by_level = _outer(drift, size)

    shapes = (by_level.reshape(count, 1, -1) @ flat).reshape(count, *SHAPES.shape[:2])
    peak = learn_prior(FORM_WEIGHTS @ shapes, peak_priors, DISTANCE_BELIEF)
    form_priors = np.vstack([FORM_WEIGHTS, (1 - FORMS) * FORM_WEIGHTS + FORMS * FORM_GROUPS])
    form = learn_prior(np.einsum("pfk,pk->pf", shapes, peak), form_priors, np.array([3, 1, 1, 1, 1, 1, 1.0]))
    return by_level, _outer(form, peak).reshape(count, -1)


def _outer(first: Floats, second: Floats) -> Floats:
    return first[:, :, None] * second[:, None, :]
