"""Readings of a window's last days, for a station whose values changed part of the way through it.

Shapes: T days, P stations, M metrics.
"""

from dataclasses import replace

import numpy as np

from analysis.arrays import Flags, Floats, divide
from analysis.estimation.readings import Readings


def last_days(whole: Readings, daily: Readings, recent: Flags, ratios: Flags) -> Readings:
    """The `recent` [T, P] days' sum, or their mean for `ratios` [M]. `whole` [P] covers all the days of `daily` [T, P].

    The same units come back, so the sum of k days has variance Σv · (1 + (k − 1)·ρ). The correlation ρ between
    days is the one at which this formula gives the whole window's variance.
    """
    present = np.isfinite(daily.base)

    def weights(days: Flags) -> Floats:
        """[T, P, M]. A total is per unit of the whole window, whose population may have grown."""
        grown = divide(daily.units.sum(axis=-2), whole.units.sum(axis=-2))
        return np.where(days, np.where(ratios, divide(1.0, days.sum(axis=0)), grown), 0.0)

    def summed(values: Floats, weight: Floats) -> Floats:
        return np.asarray(np.where(weight > 0, weight * values, 0.0).sum(axis=0))

    used = present & recent[..., None]
    weight, in_whole = weights(used), weights(present)[..., None, :]
    by_bucket, days, all_days = weight[..., None, :], used.sum(axis=0)[:, None], present.sum(axis=0)[:, None]
    inflation = divide(whole.variance, summed(daily.variance, in_whole**2), otherwise=1.0)
    correlation = np.clip(divide(inflation - 1, all_days - 1, otherwise=0.0), 0.0, 1.0)
    return replace(
        whole,
        raw=summed(daily.raw, by_bucket),
        mean=summed(daily.mean, by_bucket),
        variance=summed(daily.variance, by_bucket**2) * (1 + np.maximum(days - 1, 0) * correlation),
        base=summed(daily.base, weight),
        base_se=summed(daily.base_se, weight),
    ).only(days[:, 0] > 0)
