"""Pair interactions: the term Σ γᵢⱼ uᵢ uⱼ over i < j, where u is the distance from today's values."""

from dataclasses import dataclass

import numpy as np

from analysis.arrays import Floats, divide
from analysis.policy.grid import Grid
from analysis.policy.pooling import from_logs
from analysis.policy.situation import Situation

SHARES = np.array([0.0005, 0.003, 0.02, 0.1, 0.3])
"""Candidates for the share of pairs that interact."""
SPREADS = np.array([2.5, 5.0, 12.0, 50.0, 400.0])
"""Candidates for the spread of their z-scores."""
CLEAR = 0.8
"""A pair less likely than this to interact is left out."""


@dataclass(frozen=True)
class Interactions:
    mean: Floats
    """[P, P] of γ: symmetric, with a zero diagonal."""
    variance: Floats

    def change(self, before: Floats, after: Floats) -> tuple[float, float]:
        """The mean and variance of what pairs add to a change between two vectors u."""
        products = np.outer(after, after) - np.outer(before, before)
        return float((self.mean * products).sum() / 2), float((self.variance * products**2).sum() / 2)


@dataclass(frozen=True)
class PairReadings:
    """[P, P] each, pooled over the periods. The raw γ is score / precision."""

    precision: Floats
    score: Floats


def pool_pairs(situation: Situation, grid: Grid, metric: int) -> PairReadings:
    """In one period a pair reads γ · spanᵢ · spanⱼ / 4, where a span is high less low."""
    count = len(situation.stations)
    precision, score = np.zeros((2, count, count))
    for period, (low, _, high) in zip(situation.history, grid.served, strict=True):
        if period.pairs is not None:
            lever = divide(np.outer(high - low, high - low) / 4, period.pairs.se[:, :, metric])
            z = divide(period.pairs.effect[:, :, metric], period.pairs.se[:, :, metric])
            usable = np.isfinite(lever) & np.isfinite(z)
            precision += np.where(usable, lever, 0.0) ** 2
            score += np.where(usable, lever, 0.0) * np.where(usable, z, 0.0)
    return PairReadings(precision, score)


def clear_pairs(pairs: PairReadings) -> Interactions:
    """The pairs that very probably interact, shrunk. The rest count as zero."""
    measured = np.triu(pairs.precision > 0, 1)
    mean, variance = np.zeros((2, *measured.shape))
    if measured.any():
        se = pairs.precision[measured] ** -0.5
        shrunk, spread = _shrink(pairs.score[measured] * se)
        mean[measured], variance[measured] = shrunk * se, spread * se**2
    return Interactions(mean + mean.T, variance + variance.T)


def _shrink(z: Floats) -> tuple[Floats, Floats]:
    """Posterior means and variances when a learned share of the z-scores is real, and the rest noise."""
    kept = 1 - SPREADS[:, None] ** -2.0
    log_ratio = np.minimum(0.5 * kept * z**2 - np.log(SPREADS[:, None]), 200.0)
    odds = (SHARES / (1 - SHARES))[:, None, None] * np.exp(log_ratio)
    fit = np.log1p(odds).sum(axis=-1) + len(z) * np.log1p(-SHARES)[:, None]
    weights = from_logs(fit.ravel()).reshape(fit.shape)
    real = np.einsum("hs,hsn->sn", weights, odds / (1 + odds))
    mean = (real * kept).sum(axis=0) * z
    variance = (real * (kept + (kept * z) ** 2)).sum(axis=0) - mean**2
    clear = real.sum(axis=0) > CLEAR
    return mean * clear, np.maximum(variance, 0.0) * clear
