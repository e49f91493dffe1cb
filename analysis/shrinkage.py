"""Empirical-Bayes shrinkage towards zero, under a fat-tailed prior learned from a reference class.

The prior is a mixture of zero-mean normals whose scales double from far below the noise to above the
largest estimate. The mixture's weights are fitted by EM, starting from two imagined estimates spread evenly
over the scales: those keep a class of one sensible, and are swamped in a class of hundreds.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, softmax

from analysis.arrays import Flags, Floats
from analysis.contrasts import Estimates

IMAGINED_ESTIMATES = 2.0
EM_STEPS = 150
MOST_SCALES = 24


@dataclass(frozen=True)
class Posterior:
    """Means with 95% intervals, NaN where there was no estimate."""

    mean: Floats
    lower: Floats
    upper: Floats


@dataclass(frozen=True)
class Prior:
    scales: Floats
    weights: Floats
    size: int
    """How many estimates the reference class held."""

    def shrink(self, raw: Estimates) -> Posterior:
        """Under each scale s the posterior is normal with mean estimate · s²/(s² + se²); mix those."""
        known = _known(raw)
        estimate, se = raw.estimate[known], raw.se[known]
        share = softmax(_log_likelihood(estimate, se, self.scales) + np.log(self.weights), axis=-1)
        kept = self.scales**2 / (self.scales**2 + se[:, None] ** 2)
        means, sds = kept * estimate[:, None], np.sqrt(kept) * se[:, None]
        out = np.full((3, *known.shape), np.nan)
        out[:, known] = [(share * means).sum(axis=-1), *mixture_interval(share, means, sds)]
        return Posterior(*out)


def fit_prior(reference: Estimates) -> Prior:
    """
    >>> noise = Estimates(np.random.default_rng(0).normal(size=200), np.ones(200))
    >>> lucky = Estimates(np.array([2.0]), np.array([1.0]))
    >>> bool(fit_prior(noise).shrink(lucky).mean[0] < 0.3)
    True
    """
    known = _known(reference)
    estimate, se = reference.estimate[known], reference.se[known]
    if not len(estimate):
        return Prior(np.ones(1), np.ones(1), 0)
    smallest, largest = np.quantile(se, 0.1) / 8, max(2 * np.abs(estimate).max(), 4 * np.median(se))
    scales = np.geomspace(smallest, largest, min(int(np.log2(largest / smallest)) + 2, MOST_SCALES))
    likelihood = softmax(_log_likelihood(estimate, se, scales), axis=-1)
    weights = np.full(len(scales), 1 / len(scales))
    for _ in range(EM_STEPS):
        counts = weights * ((1 / (likelihood @ weights)) @ likelihood) + IMAGINED_ESTIMATES / len(scales)
        weights = counts / counts.sum()
    return Prior(scales, weights, len(estimate))


def mixture_interval(share: Floats, means: Floats, sds: Floats) -> Floats:
    """[2, n]: the 2.5% and 97.5% points of n mixtures of normals, each given as [n, parts], by bisection."""
    # Parts with no share would stretch the search far beyond a precise estimate's error.
    matters = share > 1e-4
    low = np.tile(np.where(matters, means - 3 * sds, np.inf).min(axis=-1), (2, 1))
    high = np.tile(np.where(matters, means + 3 * sds, -np.inf).max(axis=-1), (2, 1))
    for _ in range(16):
        middle = (low + high) / 2
        below = (share * ndtr((middle[..., None] - means) / sds)).sum(axis=-1) < [[0.025], [0.975]]
        low, high = np.where(below, middle, low), np.where(below, high, middle)
    return np.asarray((low + high) / 2)


def p_values(raw: Estimates) -> Floats:
    return np.asarray(2 * ndtr(-np.abs(raw.estimate / raw.se)))


def q_values(raw: Estimates) -> Floats:
    """Benjamini-Hochberg adjusted p-values over all the estimates given."""
    from statsmodels.stats.multitest import fdrcorrection

    known = _known(raw)
    out = np.full(known.shape, np.nan)
    out[known] = fdrcorrection(p_values(raw)[known])[1]
    return out


def _known(raw: Estimates) -> Flags:
    return np.asarray(np.isfinite(raw.estimate) & (raw.se > 0))


def _log_likelihood(estimate: Floats, se: Floats, scales: Floats) -> Floats:
    variance = scales**2 + se[:, None] ** 2
    return np.asarray(-0.5 * (np.log(variance) + estimate[:, None] ** 2 / variance))
