"""The posterior of each parameter's effect on a metric other than the objective.

    curve = β₁ · distance in the objective's direction + β₂ · the objective's curve + size · a smooth curve

All stations share β, which is not shrunk. So ten small harms, each lost in its own noise, still add up.
"""

import numpy as np

from analysis.arrays import Floats
from analysis.policy.grid import KNOTS, Grid, spline_weights
from analysis.policy.pooling import DRAWS, from_logs, learn_prior, pick, size_priors
from analysis.policy.readings import Readings
from analysis.policy.regression import Regression, size_grid
from analysis.policy.shapes import wiggles

OWN = np.column_stack([KNOTS, 0.15 * wiggles(0.35)])
DRIFT, GUARDED_DRIFT = 0.005, 0.03
GUARDED_WIDENING = 1.4
"""Moves seek out wherever this model understates harm to a guardrail, month after month, so its errors are widened."""


def fit_side_effects(readings: list[Readings], grid: Grid, objective: Floats, *, guarded: bool) -> Floats:
    """[P, draws, knots], given the objective's draws."""
    rng = np.random.default_rng(1)
    fits = [Regression(station, OWN, GUARDED_DRIFT if guarded else DRIFT) for station in readings]
    sizes = _draw_sizes(readings, fits, rng)
    trends = _trends(objective, grid)

    precision, score = np.zeros((DRAWS, 2, 2)), np.zeros((DRAWS, 2))
    for station, fit, size, trend in zip(readings, fits, sizes, trends, strict=True):
        x = station.design @ trend
        rotated, explained = fit.rotation.T @ x, fit.explained(size)
        precision += x.T @ x - np.tensordot(explained, rotated[:, :, None] * rotated[:, None, :], 1)
        score += station.effect @ x - (explained * (station.effect @ fit.rotation)) @ rotated
    # The two trends can be all but the same, or absent. A slight ridge keeps β finite.
    precision += np.eye(2) * (0.02 * precision + 1e-12)
    spread = np.linalg.cholesky(np.linalg.inv(precision))
    measured = np.diagonal(precision, axis1=1, axis2=2) > 2e-12
    whitened = np.einsum("nji,nj->ni", spread, score) + rng.standard_normal((DRAWS, 2))
    shared = np.einsum("nij,nj->ni", spread, whitened) * measured

    curves = shared @ trends.transpose(0, 2, 1)
    for curve, station, fit, size in zip(curves, readings, fits, sizes, strict=True):
        curve += fit.draw(station.effect - curve @ station.design.T, size, rng)
    if guarded:
        curves += (GUARDED_WIDENING - 1) * (curves - curves.mean(axis=1, keepdims=True))
    return np.asarray(curves)


def _draw_sizes(readings: list[Readings], fits: list[Regression], rng: np.random.Generator) -> list[Floats]:
    """Sizes are judged as if β were zero, which errs towards wider intervals."""
    sizes = size_grid(readings, KNOTS)
    logs = [
        fit.log_likelihood(station.effect, np.zeros((len(station.effect), 1)), sizes)[:, 0]
        for station, fit in zip(readings, fits, strict=True)
    ]
    likelihood = from_logs(np.array(logs))
    return [sizes[pick(row, rng)] for row in likelihood * learn_prior(likelihood, *size_priors(sizes))]


def _trends(objective: Floats, grid: Grid) -> Floats:
    """[P, knots, 2]. A direction counts for as much as it is sure."""
    rise = spline_weights(grid.start + 0.1) - spline_weights(grid.start - 0.1)
    direction = np.sign(objective @ rise[:, :, None]).mean(axis=1)
    return np.stack([direction * KNOTS, objective.mean(axis=1)], axis=-1)
