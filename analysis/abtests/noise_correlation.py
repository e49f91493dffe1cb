"""What a history of tests says about the correlation of its metrics' noise, where nobody has measured it.

With z an estimate over its error and s the true effects' sd over that error, two metrics have

    E[z₁z₂] = r + ρ·s₁s₂

where r correlates their noise and ρ their true effects. Weak effects leave only r, and tests of different sizes
tell the two apart. Both have a normal prior around zero, so this is a ridge regression for each pair.
"""

import numpy as np
from scipy.special import ndtri

from analysis.arrays import Floats
from analysis.estimation.contrasts import Estimates

PRIOR_SD = 0.5
WORTH = 0.6  # of an independent arm: those of one test share its control
FARTHEST = 3.0  # standard deviations at which outliers are held


def guess_correlation(metrics: Estimates) -> tuple[Floats, Floats]:
    """[M, M] each: r's posterior mean and sd, from [A, M] estimates that are NaN where missing.

    >>> noise = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 5000)
    >>> round(float(guess_correlation(Estimates(noise, np.ones((5000, 2))))[0][0, 1]), 1)
    0.6
    """
    true_sd = np.array([_true_sd(metrics[:, column]) for column in range(metrics.se.shape[1])])
    s = np.nan_to_num(true_sd / metrics.se)
    reach = FARTHEST * np.sqrt(1 + s**2)
    z = np.clip(np.nan_to_num(metrics.estimate / metrics.se), -reach, reach)
    weight = np.isfinite(metrics.estimate) / np.sqrt(1 + s**2)
    ones, cross, squares, plain, scaled = (WORTH * (weight * one).T @ (weight * one) for one in (1, s, s**2, z, z * s))
    ones, squares = ones + PRIOR_SD**-2, squares + PRIOR_SD**-2
    precision = ones - cross**2 / squares
    return np.clip((plain - cross * scaled / squares) / precision, -1, 1), precision**-0.5


def _true_sd(raw: Estimates) -> float:
    """The least that puts four estimates in five where a normal would, which a few huge effects do not move."""
    raw = raw[np.isfinite(raw.estimate)]
    tried = np.append(0.0, np.median(raw.se) * np.geomspace(0.1, 1000, 80))
    within = (np.abs(raw.estimate) < ndtri(0.9) * np.hypot(tried[:, None], raw.se)).mean(axis=1)
    return float(tried[min(int(np.searchsorted(within, 0.8)), len(tried) - 1)])
