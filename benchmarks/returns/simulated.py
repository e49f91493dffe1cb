"""Simulated tests whose true effects are known."""

import numpy as np

from analysis.abtests import Arms, winners

# Each draws [tests, arms] true effects. An effect's standard error is about 1.
SHAPES = {
    "zero": lambda rng, j, k: np.zeros((j, k)),
    "gaussian": lambda rng, j, k: 0.1 + rng.normal(0, 0.7, (j, 1)) + rng.normal(0, 0.7, (j, k)),
    "weak gaussian": lambda rng, j, k: rng.normal(0, 0.3, (j, 1)) + rng.normal(0, 0.3, (j, k)),
    "student by test": lambda rng, j, k: (
        (rng.normal(0, 0.5, (j, 1)) + rng.normal(0, 0.5, (j, k))) / np.sqrt(rng.gamma(2, 0.5, (j, 1)))
    ),
    "student by arm": lambda rng, j, k: 0.4 * rng.standard_t(3, (j, 1)) + 0.4 * rng.standard_t(3, (j, k)),
    "lone outliers": lambda rng, j, k: 0.5 * rng.standard_t(2.5, (j, k)),
    "mostly nothing": lambda rng, j, k: (rng.random((j, 1)) < 0.1) * rng.normal(1, 3, (j, k)),
    "mostly harmful": lambda rng, j, k: -0.7 + rng.laplace(0, 0.7, (j, 1)) + rng.normal(0, 0.4, (j, k)),
}


def simulate(shape, tests, arms, seed):
    """The arms, their true effects, and the winners."""
    rng = np.random.default_rng(seed)
    truth = SHAPES[shape](rng, tests, arms).ravel()
    test = np.repeat(np.arange(tests), arms)
    variance = np.exp(rng.normal(0, 0.5, tests)) / 2
    effect = truth + rng.normal(0, np.sqrt(variance))[test] + rng.normal(0, np.sqrt(variance[test]))
    found = Arms(test, effect, variance[test], variance, np.zeros(tests))
    return found, truth, winners(test, effect, found.se)
