"""What a period read about a move, and how forecasts compare with such readings.

An outcome y is the true effect plus noise of a known standard error s, independent of the forecast f.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from analysis.arrays import Z95, Floats, divide


def read_move(
    served: Floats, effect: Floats, covariance: Floats, before: float, after: float, *, log: bool
) -> tuple[float, float] | None:
    """The raw effect of a move and its variance, off the parabola through one period's three buckets.

    `effect` [2] and `covariance` [2, 2] are low's and high's. With one side measured the parabola is a line.
    None unless both values lie within what was measured.

    >>> read_move(np.array([1.0, 2, 3]), np.array([-0.5, 0.25]), np.eye(2), 2, 3, log=False)
    (0.25, 1.0)
    """
    sides = np.flatnonzero(np.isfinite(effect))
    points = np.array([served[1], *served[2 * sides], before, after])
    if not len(sides) or min(before, after) < points[:-2].min() or max(before, after) > points[:-2].max():
        return None
    along = np.log(points) if log and points.min() > 0 else points
    offsets = (along[1:] - along[0]) / np.ptp(along)
    powers = offsets[:, None] ** np.arange(1, len(sides) + 1)
    weights = np.linalg.solve(powers[:-2].T, powers[-1] - powers[-2])
    return float(weights @ effect[sides]), float(weights @ covariance[np.ix_(sides, sides)] @ weights)


@dataclass(frozen=True)
class ForecastErrors:
    bias: float
    """mean(f − y)"""
    bias_se: float
    error: float | None
    """√mean((f − y)² − s²): the distance from the true effects. None if noise explains all of it."""
    error_of_zero: float | None
    """The same for f = 0."""
    advantage: float
    """mean(y² − (f − y)²), in which the noise cancels. It is above zero for forecasts that beat zero."""
    advantage_se: float
    intervals: int
    covered: int
    """Outcomes within their interval, once its half-width h is widened to √(h² + (1.96 s)²)."""
    probabilities: int
    gains_expected: float
    """How many of those outcomes should read above zero, if the probabilities are right."""
    gains_seen: int


def score(estimate: Floats, interval: Floats, probability: Floats, outcome: Floats, se: Floats) -> ForecastErrors:
    """All are [n] but the 95% `interval`, which is [n, 2]. NaN marks an interval or probability not given."""
    miss, half = estimate - outcome, np.diff(interval)[:, 0] / 2
    advantage, stated = outcome**2 - miss**2, np.isfinite(probability)
    return ForecastErrors(
        bias=float(miss.mean()),
        bias_se=_se_of_mean(miss, se),
        error=_beyond_noise(miss, se),
        error_of_zero=_beyond_noise(outcome, se),
        advantage=float(advantage.mean()),
        advantage_se=_se_of_mean(advantage, 2 * estimate * se),
        intervals=int(np.isfinite(half).sum()),
        covered=int((np.abs(outcome - interval.mean(axis=1)) <= np.hypot(half, Z95 * se)).sum()),
        probabilities=int(stated.sum()),
        gains_expected=float(_chance_of_reading_a_gain(estimate, half / Z95, probability, se)[stated].sum()),
        gains_seen=int((outcome[stated] > 0).sum()),
    )


def _beyond_noise(misses: Floats, se: Floats) -> float | None:
    excess = float(np.mean(misses**2 - se**2))
    return float(np.sqrt(excess)) if excess > 0 else None


def _se_of_mean(terms: Floats, noise: Floats) -> float:
    """From the terms' scatter, but never less than their noise alone gives."""
    scatter = terms.var(ddof=1) if len(terms) > 1 else 0.0
    return float(np.sqrt(max(scatter, np.mean(noise**2)) / len(terms)))


def _chance_of_reading_a_gain(estimate: Floats, sd: Floats, probability: Floats, se: Floats) -> Floats:
    """Φ(z σ / √(σ² + s²)) with z = Φ⁻¹(p): noise pulls the chance towards a half. Without an interval σ = |f / z|."""
    z = ndtri(np.clip(probability, 1e-15, 1 - 1e-15))  # a share of draws can be 0 or 1
    sd = np.where(np.isfinite(sd), sd, np.abs(divide(estimate, z, otherwise=0.0)))
    return np.asarray(ndtr(z * sd / np.hypot(sd, se)))
