"""Correcting the model's claims by what the holdback has measured.

    true gain = (factor + its random walk since the start) × claim + the model's own error, widened

The factor is near 1, with Student-t tails so that a holdback can overrule the model. Given the factor, all is
linear and normal, so a grid over it is exact. Shapes: n claims, of which the last H are the holdback's periods.
"""

import numpy as np
from scipy.special import softmax

from analysis.arrays import Floats
from analysis.estimation.contrasts import Estimates
from analysis.policy.constants import Constants
from analysis.policy.process import Prediction

_GRID = np.linspace(-30, 30, 601)
"""Of the factor, in units of its prior's scale."""


def corrected(model: Prediction, months: Floats, readings: Estimates, constants: Constants) -> Estimates:
    """The first n − H claims, given the readings [H]. `months` [n] is how long after the start each claim is for."""
    claim, months = model.mean, months.clip(0, 12)
    walk = constants.factor_walk**2 * np.minimum.outer(months, months) * np.outer(claim, claim)
    covariance = constants.inflation**2 * model.covariance + walk

    asked, read = np.split(np.arange(len(claim)), [len(claim) - len(readings.se)])
    precision = np.linalg.inv(covariance[np.ix_(read, read)] + np.diag(readings.se**2))
    factors = 1 + constants.factor_sd * _GRID
    misses = readings.estimate - np.outer(factors, claim[read])
    chances = softmax(-0.5 * (misses @ precision * misses).sum(axis=1) - 2.5 * np.log1p(_GRID**2 / 4))
    factor, between = chances @ factors, covariance[np.ix_(asked, read)]
    weights = between @ precision
    unseen = claim[asked] - weights @ claim[read]
    variance = (
        covariance.diagonal()[asked] - (weights * between).sum(axis=1) + chances @ (factors - factor) ** 2 * unseen**2
    )
    return Estimates(weights @ readings.estimate + factor * unseen, np.sqrt(variance.clip(0)))
