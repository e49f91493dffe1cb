"""Parameters that fix the same fault, so that their gains do not add up.

Near-duplicates interact as γᵢⱼ = −κ gᵢ gⱼ, where g holds their slopes. One κ for all pairs shows long
before any single pair does. It shows in bucket summaries too: after a joint move, slopes fall further
than the stations' own curves can explain.
"""

import numpy as np

from analysis.arrays import Flags, Floats, divide
from analysis.policy.grid import KNOTS, Grid
from analysis.policy.interactions import PairReadings
from analysis.policy.readings import Readings
from analysis.policy.regression import Regression
from analysis.policy.shapes import REACH, wiggles
from analysis.policy.situation import Situation

CLEAR = 2.0
"""The z-score that κ needs."""
_WIGGLES = 0.5 * wiggles(0.25)


def fit_overlap(
    situation: Situation, grid: Grid, readings: list[Readings], pairs: PairReadings, clear: Flags
) -> Floats:
    """[P, P] of γ, for pairs that are not `clear`. κ is least squares on the pair cells and the stations' readings."""
    slopes = _clearest_slopes(situation, grid)
    pattern = -np.outer(slopes, slopes) * ~clear
    np.fill_diagonal(pattern, 0.0)
    precision, score = (pairs.precision * pattern**2).sum() / 2, (pairs.score * pattern).sum() / 2
    for i in np.flatnonzero(slopes):
        station, fit = readings[i], Regression(readings[i], _own_curve(grid.start[i]), 0.0)
        x = station.lever @ pattern[i]
        explained = fit.explained(np.abs(slopes[[i]]) * REACH / 2)[0]
        left = x - fit.rotation @ (explained * (x @ fit.rotation))
        precision, score = precision + left @ x, score + left @ station.effect
    if precision <= 0 or score < CLEAR * np.sqrt(precision):
        return np.zeros_like(pattern)
    return np.asarray(score / precision * pattern)


def _own_curve(start: float) -> Floats:
    """A loose prior for a station's own curve, so that κ gets only what no such curve explains.

    Slope and bend are independent at the start. Centred anywhere else, an ordinary peak would pass for an overlap.
    """
    away = (KNOTS - np.nan_to_num(start)) / REACH
    return np.column_stack([6 * away, 3 * away**2, _WIGGLES])


def _clearest_slopes(situation: Situation, grid: Grid) -> Floats:
    """[P] from the period whose slopes stand furthest above the noise. Those within it count as zero."""
    best, slopes = 0.0, np.zeros(len(situation.stations))
    for period, (low, _, high) in zip(situation.history, grid.served, strict=True):
        contrast = np.isfinite(period.effect[:, 0]) * np.array([-1.0, 1.0])
        rise = (contrast * np.nan_to_num(period.effect[:, 0])).sum(axis=1)
        variance = np.einsum("pi,pij,pj->p", contrast, np.nan_to_num(period.covariance[:, 0]), contrast)
        excess = np.maximum(divide(rise**2, variance, 0.0) - 3, 0.0)
        if excess.sum() > best:
            best, slopes = excess.sum(), np.nan_to_num(divide(rise, high - low) * excess / (excess + 2))
    return slopes
