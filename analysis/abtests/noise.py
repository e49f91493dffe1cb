"""From a table's columns to `Arms`: the variances to trust, and each test's size."""

import numpy as np

from analysis.abtests.arms import Arms
from analysis.arrays import Floats, Ints, divide

POOLING_SLACK = 0.2
CLEAR_OF_ZERO = 0.8


def arms_of(
    test: Ints,
    effect: Floats,
    se: Floats,
    control_se: Floats,
    units: Floats,
    control_units: Floats,
    control_mean: Floats,
    *,
    pool: bool,
) -> Arms:
    """All are [n]; the last three are NaN for tests that come without means.

    A rate's variance moves with its noise, so lucky arms look noisy and unlucky ones precise. With `pool`, a test's
    arms share one variance per unit, unless theirs differ by more than their means explain. An arm with no
    variance, such as one with no clicks, always takes the pooled one.
    """
    tests = int(test.max()) + 1
    first = np.unique(test, return_index=True)[1]
    # From here on, the controls follow the treatment arms.
    member = np.r_[test, np.arange(tests)]
    count = np.r_[units, control_units[first]]
    mean = np.r_[control_mean + effect, control_mean[first]]
    variance = np.r_[np.maximum(se**2 - control_se**2, 0), control_se[first] ** 2]
    total = np.bincount(member, count)
    level = np.bincount(member, count * mean) / total
    pooled = np.bincount(member, count**2 * variance) / total
    known = np.isfinite(level)
    if (pooled > 0).any():
        pooled[pooled == 0] = np.median(pooled[pooled > 0])
    replace = variance == 0
    if pool:
        odd = _log_ratio(variance * count, pooled[member]) > 2 * _log_ratio(mean, level[member]) + POOLING_SLACK
        replace |= np.bincount(member, odd & ~replace)[member] == 0
    variance = np.where(replace & known[member], pooled[member] / count, variance)
    own = np.maximum(variance[: len(test)], 1e-12 * se**2)
    # Nothing varies anywhere in the table, so any small error will do.
    own[own == 0] = (1e-6 * (np.abs(effect).max() or 1e-6)) ** 2
    return Arms(test, effect, own, variance[len(test) :], _sizes(level, np.sqrt(pooled / total)))


def _sizes(level: Floats, se: Floats) -> Floats:
    """Centred logs of the tests' means, or zeros where means near zero or of both signs say nothing of scale."""
    size, known = np.zeros(len(level)), np.isfinite(level) & (se > 0)
    z = level[known] / se[known]
    if len(z) > 1 and max(np.mean(z > 2), np.mean(z < -2)) >= CLEAR_OF_ZERO:
        logs = np.log(np.hypot(level[known], se[known]))
        size[known] = logs - logs.mean()
    return size


def _log_ratio(top: Floats, bottom: Floats) -> Floats:
    return np.asarray(np.abs(np.log(np.clip(divide(top, bottom, otherwise=1.0), 1e-9, None))))
