"""Whether an effect is still changing within its period, and its settled value if it is.

With a share w of the window's days in its early part, the window's effect is e = w·early + (1 − w)·late, which
gives the late effect. The two parts share units, so the variance of their difference is not the sum of theirs.

Shapes: P stations, M metrics, 2 sides.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc

from analysis.arrays import Flags, Floats, divide
from analysis.estimation.contrasts import Contrasts

CLEAR = 0.01  # a p-value. A false alarm only costs some precision.
CLEAR_SINCE_BURN_IN = 0.003


@dataclass(frozen=True)
class NoveltyTest:
    early: Floats
    """[P, M, 2]"""
    late: Contrasts
    p_value: Floats
    """[P, M] against an effect that is the same early and late."""
    changing: Flags
    """[P, M]"""

    def __getitem__(self, stations: slice) -> "NoveltyTest":
        return NoveltyTest(self.early[stations], self.late[stations], self.p_value[stations], self.changing[stations])

    def settled(self, whole: Contrasts) -> Contrasts:
        """The late days' effect where it is changing, and the whole window's elsewhere."""
        return replace(
            whole,
            effect=np.where(self.changing[..., None], self.late.effect, whole.effect),
            covariance=np.where(self.changing[..., None, None], self.late.covariance, whole.covariance),
        )


def settle(
    whole: Contrasts, early: Contrasts, burn_in: Contrasts, independent: Contrasts, share: Floats
) -> NoveltyTest:
    """`share` [P] is w, near a half. `independent` has the errors that `whole` would have if no unit came back.

    Variances are in units of the whole window's. The late part's is taken to be the early part's, scaled to its
    length. That fixes their covariance, and so the variance of late − early, which is never taken to be less than
    for independent days. With no daily errors, it is bounded by assuming that the parts are uncorrelated.
    """
    w = share[:, None]
    v_early, v_burn_in, v_independent = (divide(_size(one), _size(whole)) for one in (early, burn_in, independent))
    late = whole.effect + (whole.effect - early.effect) * divide(w, 1 - w)[..., None]

    v_late_at_most = np.maximum(divide(1 - w**2 * v_early, (1 - w) ** 2), 1.0)
    v_late = np.clip(1 + (v_early - 1) * divide(w, 1 - w) ** 2, 1.0, v_late_at_most)
    v_change = np.maximum(divide(w * v_early + (1 - w) * v_late - 1, w * (1 - w)), divide(v_independent, w * (1 - w)))
    known = np.isfinite(v_change)
    v_change = np.where(known, v_change, v_early + v_late_at_most)
    v_late = np.where(known, np.maximum(v_late, 1 + w**2 * v_change), v_late_at_most)

    within, since_burn_in = late - early.effect, late - burn_in.effect
    p_value = _p_value(within, whole.covariance * v_change[..., None, None])
    # Novelty that is plain in burn-in may outlast it, and then a slight lean the same way is enough.
    novelty = _p_value(since_burn_in, whole.covariance * (v_late + v_burn_in)[..., None, None]) < CLEAR_SINCE_BURN_IN
    lean = _product(since_burn_in, within, whole.covariance)
    leans = lean > np.sqrt(v_change * _product(since_burn_in, since_burn_in, whole.covariance)) / 2
    return NoveltyTest(
        early=early.effect,
        late=replace(whole, effect=late, covariance=whole.covariance * v_late[..., None, None]),
        p_value=p_value,
        changing=((p_value < CLEAR) | (novelty & leans)) & (np.isnan(late) == np.isnan(whole.effect)).all(axis=-1),
    )


def design_effect(periods: int, correlation: Floats) -> Floats:
    """How much to multiply the variances of k periods that keep their buckets: 1 + (k − 1)·ρ.

    That is the largest eigenvalue of their correlation matrix, so no combination of them gets too small an error.

    >>> design_effect(12, np.array([0.0, 0.5, 1.0])).tolist()
    [1.0, 6.5, 12.0]
    """
    return 1 + (periods - 1) * np.clip(correlation, 0.0, 1.0)


def _size(contrasts: Contrasts) -> Floats:
    """The summed variance of the sides that were measured, and NaN if neither was."""
    total = np.nansum(contrasts.sides.se**2, axis=-1)
    return np.where(total > 0, total, np.nan)


def _product(left: Floats, right: Floats, covariance: Floats) -> Floats:
    """leftᵀ · covariance⁻¹ · right, over the sides that were measured."""
    (a, b), (_, d) = np.moveaxis(np.where(np.isnan(covariance), np.eye(2), covariance), (-2, -1), (0, 1))
    (x, y), (u, v) = np.moveaxis(np.nan_to_num([left, right]), -1, 1)
    return divide(x * u * d - (x * v + y * u) * b + y * v * a, a * d - b * b)


def _p_value(change: Floats, covariance: Floats) -> Floats:
    sides = np.isfinite(change + np.diagonal(covariance, axis1=-2, axis2=-1)).sum(axis=-1)
    return np.where(sides > 0, chdtrc(np.maximum(sides, 1), np.abs(_product(change, change, covariance))), np.nan)
