"""What a table of effects and errors alone says about the correlation ρ of two metrics' noise.

Readings that are mostly noise line up along ρ, and those that are mostly signal along the true slope b. With
z = reading / error and k the ratio of the errors, Stein's lemma gives, for any smooth ψ of the first metric's z,

    E[ψ·z₂] = b·k·E[ψ·z₁ − ψ′] + ρ·E[ψ′]

Two choices of ψ, the expected signal and the expected noise, give two equations for b and ρ. They coincide when all
readings are equally reliable, and then nothing is learned.
"""

import numpy as np

from analysis.arrays import Floats, Ints

GRID = np.linspace(-0.99, 0.99, 100)
SCALES, ROUNDS = 12, 30


def plausible_correlations(effect: Floats, se: Floats, cluster: Ints, of: list[int]) -> tuple[Floats, Floats]:
    """[M, M] means and standard deviations under a flat prior, for the pairs among the metrics `of`.

    Each pair's later metric is taken to be linear in its earlier one.
    """
    mean, sd = np.eye(se.shape[1]), np.zeros((se.shape[1],) * 2)
    z = effect / se
    for index, first in enumerate(of[:-1]):
        signal, slope = _expected_signal(z[:, first], se[:, first])
        psi, derivative = np.array([signal, z[:, first] - signal]), np.array([slope, 1 - slope])
        for second in of[index + 1 :]:
            weight = se[:, second] ** 2 / (se[:, second] ** 2 + np.median(se[:, second]) ** 2)
            terms = psi * z[:, second], (psi * z[:, first] - derivative) * se[:, first] / se[:, second], derivative
            sums = np.array([[np.bincount(cluster, weight * row) for row in term] for term in terms])
            chance = _likelihood(*sums)
            mean[first, second] = mean[second, first] = middle = chance @ GRID
            sd[first, second] = sd[second, first] = np.sqrt(chance @ (GRID - middle) ** 2)
    return mean, sd


def _expected_signal(z: Floats, se: Floats) -> tuple[Floats, Floats]:
    """E[true / se | z] and its derivative, under a mixture of centred normals fitted by EM."""
    scales = np.geomspace(np.median(se) / 4, max(np.abs(z * se).max(), np.median(se)), SCALES)
    variance = 1 + (scales / se[:, None]) ** 2
    logs = -(z[:, None] ** 2 / variance + np.log(variance)) / 2
    density, shares = np.exp(logs - logs.max(axis=1, keepdims=True)), np.ones(SCALES)
    for _ in range(ROUNDS):
        belongs = density * shares / (density @ shares)[:, None]
        shares = belongs.mean(axis=0)
    kept = 1 - 1 / variance
    reliability = (belongs * kept).sum(axis=1)
    return reliability * z, reliability + z**2 * (belongs * (kept - reliability[:, None]) ** 2).sum(axis=1)


def _likelihood(left: Floats, by_slope: Floats, by_correlation: Floats) -> Floats:
    """Over `GRID`, from [2, experiments] terms: solve the first equation for b, and test the second."""
    totals = by_slope.sum(axis=1)
    terms = np.array([left, by_correlation])
    terms = terms - by_slope * (terms[:, 0].sum(axis=1) / totals[0])[:, None, None]
    second = terms[:, 1] - terms[:, 0] * totals[1] / totals[0]
    at = np.column_stack([np.ones_like(GRID), -GRID])
    statistic = (at @ second.sum(axis=1)) ** 2 / (np.sum(at @ (second @ second.T) * at, axis=1) + 1e-300)
    chance = np.exp((statistic.min() - statistic) / 2)
    return np.asarray(chance / chance.sum())
