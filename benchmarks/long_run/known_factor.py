"""Every method on simulated tables whose factor is known.

python -m benchmarks.long_run.known_factor [RUNS [SEED]]
"""

import sys

import numpy as np

from analysis.surrogates import conversion
from analysis.surrogates.factor_fit import Experiments, FittedFactor

FACTOR = 0.3
CASES = {
    "moderate": {},
    "weak": {"signal": 1.0},
    "strong": {"signal": 8.0},
    "fat tails": {"tails": 3},
    "equal errors": {"spread": 0.0},
    "equal, strong": {"spread": 0.0, "signal": 5.0},
    "equal, fat": {"spread": 0.0, "tails": 3, "tests": 400},
    "1,000 tests": {"tests": 1000, "correlation": -0.5},
    "20 tests": {"tests": 20, "signal": 4.0},
    "three metrics": {"others": (0.2, -0.6), "signal": 3.0},
    "A/A": {"signal": 0.0, "direct": 0.0},
}


def simulate(rng, tests=100, signal=2.0, tails=None, others=(), direct=0.5, correlation=0.7, spread=0.5):
    """Errors are near 1 but differ widely between tests, and `signal` is the spread of the true effects."""
    factors = np.array([FACTOR, *others])
    shape = (tests, len(factors))
    true = rng.standard_t(tails, shape) / np.sqrt(3) if tails else rng.normal(size=shape)
    true[:, 1:] = 0.5 * true[:, :1] + 0.87 * true[:, 1:]
    true = np.column_stack([signal * true, signal * true @ factors + rng.normal(0, direct, tests)])
    size = true.shape[1]
    matrix = np.where(np.eye(size), 1, correlation)
    se = rng.lognormal(0, spread, (tests, 1)) * np.ones(size)
    noise, gap = rng.multivariate_normal(np.zeros(size), matrix, (2, tests)) * se
    return Experiments(true + noise, se, np.arange(tests), np.tile(matrix, (tests, 1, 1)), gap)


def score(method, tables):
    """The share of tables with a factor; and over those, its mean, its RMS error and how often it covers."""
    given = [one for one in (method(table).factors[0] for table in tables) if isinstance(one, FittedFactor)]
    if not given:
        return 0.0, np.nan, np.nan, np.nan
    estimates = np.array([one.estimate for one in given])
    covered = np.mean([one.interval[0] <= FACTOR <= one.interval[1] for one in given])
    return len(given) / len(tables), estimates.mean(), np.sqrt(np.mean((estimates - FACTOR) ** 2)), covered


def main(runs=400, seed=1):
    for case, settings in CASES.items():
        rng = np.random.default_rng(seed)
        tables = [simulate(rng, **settings) for _ in range(runs)]
        for name, method in conversion.methods_for(tables[0]).items():
            print(
                f"{case:14}{name:10}",
                "given {:6.1%}  mean {:.3f}  error {:.3f}  covers {:.1%}".format(*score(method, tables)),
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
