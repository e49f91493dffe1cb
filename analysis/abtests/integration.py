"""The posterior of a few hyperparameters as weighted points: climb to its mode, then spread points around it.

The points come from a low-discrepancy sequence, so the same data always give the same answer.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import betaln, logsumexp, ndtr, ndtri, softmax, stdtrit

from analysis.abtests.priors import Family
from analysis.arrays import Floats

LogLikelihood = Callable[[Floats], Floats]
"""[dimensions, H] points to [J, H], one row a test."""
PROPOSAL_DF = 8.0
REACH = 30.0  # no coordinate means anything further out, and exp() stays finite


@dataclass(frozen=True)
class Points:
    at: Floats
    weight: Floats
    log_evidence: float


def integrate(family: Family, log_likelihood: LogLikelihood, mean: float, count: int, rounds: int) -> Points:
    """Importance sampling from a Student-t, which is refitted to its own weighted points until they are even enough."""
    centre, covariance = _climb(family, log_likelihood, mean)
    standard, log_density = _standard_points(family.dimensions, count)
    tries = []
    for _ in range(rounds):
        root = np.linalg.cholesky(covariance)
        at = np.clip(centre[:, None] + root @ standard, -REACH, REACH)
        log_weight = log_likelihood(at).sum(axis=0) + family.log_prior(at) - log_density + np.log(root.diagonal()).sum()
        weight = _tempered(log_weight, count / 6)
        evenness = _effective(softmax(log_weight)) / count
        tries.append((evenness, Points(at, weight, float(logsumexp(log_weight) - np.log(count)))))
        if evenness > 0.55:
            break
        centre = at @ weight
        gaps = at - centre[:, None]
        covariance = 0.9 * (gaps * weight) @ gaps.T + 0.05 * covariance
    return max(tries, key=lambda found: found[0])[1]


def _climb(family: Family, log_likelihood: LogLikelihood, mean: float) -> tuple[Floats, Floats]:
    """The mode and its inverse curvature, by Newton steps from `mean` on the outer product of the tests' scores."""
    dimensions = family.dimensions

    def best_of(points: Floats) -> tuple[Floats, float]:
        points = np.clip(points, -REACH, REACH)
        heights = log_likelihood(points).sum(axis=0) + family.log_prior(points)
        return points[:, heights.argmax()], float(heights.max())

    starts = np.zeros((dimensions, 7))
    starts[0] = mean
    starts[1:2] = [2, 0, -0.7, -1.5, -3, -6, -10]
    x, _ = best_of(starts)
    steps = np.full(dimensions, 1e-7)
    for _ in range(40):
        around = x[:, None] + np.c_[np.zeros(dimensions), np.diag(steps)]
        tests, prior = log_likelihood(around), family.log_prior(around)
        scores = (tests[:, 1:] - tests[:, :1]) / steps
        slope = scores.sum(axis=0) + (prior[1:] - prior[0]) / steps
        # With no spread left to fit, all scores can agree; centring keeps their mean from passing for curvature.
        centred = scores - scores.mean(axis=0)
        covariance = np.linalg.inv(centred.T @ centred + np.eye(dimensions))
        covariance = (covariance + covariance.T) / 2
        step = covariance @ slope
        if slope @ step < 0.1:
            break
        step /= max(1.0, np.abs(step).max() / 2)
        height = tests[:, 0].sum() + prior[0]
        for lengths in ([1.0, 0.4], [0.1, 0.01, 0.001]):
            ahead, higher = best_of(x[:, None] + np.outer(step, lengths))
            if higher > height:
                x = ahead
                break
        if higher < height + 0.02:
            break
    return x, covariance


@cache
def _standard_points(dimensions: int, count: int) -> tuple[Floats, Floats]:
    """Mirrored pairs of points with independent Student-t coordinates, and their log density."""
    # Multiples of the powers of this root fill a cube evenly (Roberts' sequence).
    root = 2.0
    for _ in range(30):
        root = (1 + root) ** (1 / (dimensions + 1))
    cube = (0.5 + np.outer(root ** -np.arange(1.0, dimensions + 1), np.arange(1, count // 2 + 1))) % 1
    ranks = cube.argsort(axis=1).argsort(axis=1)
    scores = ndtri((ranks + 0.25) / (count // 2))
    # So few points are correlated by chance, which would bias every variance.
    scores = np.linalg.solve(np.linalg.cholesky(scores @ scores.T / (count // 2)), scores)
    half = stdtrit(PROPOSAL_DF, ndtr(scores))
    points = np.c_[half, -half]
    constant = -np.log(PROPOSAL_DF) / 2 - betaln(0.5, PROPOSAL_DF / 2)
    log_density = (constant - (PROPOSAL_DF + 1) / 2 * np.log1p(points**2 / PROPOSAL_DF)).sum(axis=0)
    return points, log_density


def _effective(weight: Floats) -> float:
    return float(1 / (weight @ weight))


def _tempered(log_weight: Floats, least: float) -> Floats:
    """The weights, flattened if need be so that they amount to `least` points: too wide beats a single point."""
    while _effective(weight := softmax(log_weight)) < least:
        log_weight = 0.8 * log_weight
    return np.asarray(weight)
