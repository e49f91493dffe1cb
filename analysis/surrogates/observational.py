"""Later activity on earlier engagement, across units. It is not an experiment.

    activity[u, t + 1] = γ·engagement[u, t] + β·activity[u, t] + controls + a constant for each t

Activity begets activity, so one unit of engagement adds γ, then γβ, and so on: γ / (1 − β) in all.

Shapes: U units, T spans of days. NaN marks a span before the unit's first row, or one with days missing.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from analysis.arrays import Floats, divide
from analysis.surrogates.factor_fit import FittedFactor

FEWEST_UNITS = 50


@dataclass(frozen=True)
class LagRegression:
    rows: int
    units: int
    effect: FittedFactor
    persistence: FittedFactor | None
    cumulative: FittedFactor | None
    """None unless β is clearly between −1 and 1."""


def unadjusted(activity: Floats, engagement: Floats) -> LagRegression | None:
    return _regress(activity, [engagement])


def controlled(activity: Floats, engagement: Floats, controls: Sequence[Floats]) -> LagRegression | None:
    return _regress(activity, [engagement, activity, *controls])


def with_history(activity: Floats, engagement: Floats, controls: Sequence[Floats]) -> LagRegression | None:
    """Also holds fixed each unit's earlier averages, which stand in for its temperament."""
    return controlled(activity, engagement, [*controls, _earlier_mean(activity), _earlier_mean(engagement)])


def share_between_units(values: Floats) -> float | None:
    """The share of the variance, within spans, that is lasting differences between units: one-way ANOVA's ICC.

    >>> share_between_units(np.array([[1.0, 2.0], [5.0, 6.0]]))
    1.0
    """
    seen = np.isfinite(values)
    left = np.nan_to_num(values - divide(np.nansum(values, axis=0), seen.sum(axis=0)))
    counts = seen.sum(axis=1)
    rows, units = counts.sum(), np.count_nonzero(counts)
    if not 1 < units < rows or not left.any():
        return None
    among = divide(left.sum(axis=1) ** 2, counts, otherwise=0.0).sum()
    within = (np.sum(left**2) - among) / (rows - units)
    between = max((among - (units - 1) * within) / (rows - counts @ counts / rows), 0.0)
    return float(between / (between + within))


def _earlier_mean(values: Floats) -> Floats:
    seen = np.isfinite(values)
    return divide(np.nancumsum(values, axis=1) - np.nan_to_num(values), seen.cumsum(axis=1) - seen)


def _regress(activity: Floats, earlier: Sequence[Floats]) -> LagRegression | None:
    """None with too few units, or if engagement does not vary once the rest is held fixed."""
    from statsmodels.regression.linear_model import OLS

    cube = np.stack([*(one[:, :-1] for one in earlier), activity[:, 1:]], axis=-1)
    unit, span = np.nonzero(np.isfinite(cube).all(axis=-1))
    if (units := len(np.unique(unit))) < FEWEST_UNITS:
        return None
    table = cube[unit, span]
    for one in np.unique(span):
        table[span == one] -= table[span == one].mean(axis=0)
    sd = table.std(axis=0)
    varies = sd > 1e-12 * np.abs(cube[unit, span]).max(axis=0)
    table = table * divide(varies, sd, otherwise=0.0)
    x, y = table[:, :-1], table[:, -1]
    if not varies[-1] or np.std(x[:, 0] - x[:, 1:] @ np.linalg.lstsq(x[:, 1:], x[:, 0])[0]) < 1e-6:
        return None
    kept = np.flatnonzero(varies[:-1])
    fit = OLS(y, x[:, kept]).fit(cov_type="cluster", cov_kwds={"groups": unit})
    scale = sd[-1] / sd[kept]
    slopes, covariance = fit.params * scale, fit.cov_params() * np.outer(scale, scale)

    def around(estimate: float, *gradient: float) -> FittedFactor:
        size = len(gradient)
        reach = stdtrit(units - 1, 0.975) * np.sqrt(abs(gradient @ covariance[:size, :size] @ gradient))
        return FittedFactor(float(estimate), (float(estimate - reach), float(estimate + reach)))

    persistence = cumulative = None
    if 1 in kept:
        gamma, beta = slopes[:2]
        persistence = around(beta, 0, 1)
        if max(map(abs, persistence.interval)) < 1:
            cumulative = around(gamma / (1 - beta), 1 / (1 - beta), gamma / (1 - beta) ** 2)
    return LagRegression(len(y), units, around(slopes[0], 1), persistence, cumulative)
