"""Low and high against current, as fractions, for the objective and every metric; then slopes.

Shapes: `...` ends in P stations. The M metrics of Readings become 1 + M, with the objective first.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from analysis.arrays import Flags, Floats, Ints, divide
from analysis.estimation.readings import Readings

NEAR_ZERO = 3.0  # a mean within this many standard errors of zero cannot scale an effect


class NoEstimate(IntEnum):
    """Why there is no estimate."""

    NONE = 0
    NO_DATA = 1
    TOO_FEW_UNITS = 2
    NO_VARIATION = 3
    NEAR_ZERO_MEAN = 4
    SAME_AS_CURRENT = 5


@dataclass(frozen=True)
class Estimates:
    """Any array of estimates with their standard errors. Both are NaN where there is none."""

    estimate: Floats
    se: Floats

    @classmethod
    def join(cls, parts: Sequence["Estimates"]) -> "Estimates":
        """Flattened, one after the other."""
        return cls(np.concatenate([p.estimate.ravel() for p in parts]), np.concatenate([p.se.ravel() for p in parts]))

    def __getitem__(self, index: Any) -> "Estimates":
        return Estimates(self.estimate[index], self.se[index])

    def times(self, factor: ArrayLike) -> "Estimates":
        return Estimates(self.estimate * np.asarray(factor), self.se * np.abs(factor))


@dataclass(frozen=True)
class Contrasts:
    effect: Floats
    """[..., 1 + M, 2]: low and high minus current, over the size of the mean. NaN where `gap` is set."""
    covariance: Floats
    """[..., 1 + M, 2, 2]"""
    gap: Ints
    """[..., 1 + M, 2] of `NoEstimate`."""
    absolute: Estimates
    """[..., M, 2] in the metrics' own units, which holds near zero too."""

    def __getitem__(self, stations: slice) -> "Contrasts":
        return Contrasts(self.effect[stations], self.covariance[stations], self.gap[stations], self.absolute[stations])

    @property
    def sides(self) -> Estimates:
        return Estimates(self.effect, np.sqrt(np.diagonal(self.covariance, axis1=-2, axis2=-1)))

    def combine(self, weights: Floats) -> Estimates:
        """Σ weight × side. A side with no weight may be missing."""
        used = weights != 0
        both = used[..., :, None] & used[..., None, :]
        covariance = np.where(both, self.covariance, 0.0)
        variance = np.einsum("...i,...ij,...j->...", weights, covariance, weights)
        estimate = (weights * np.where(used, self.effect, 0.0)).sum(axis=-1)
        known = variance > 0
        return Estimates(np.where(known, estimate, np.nan), np.sqrt(np.where(known, variance, np.nan)))


def contrast(readings: Readings, values: Floats, weights: Floats) -> Contrasts:
    """`values` [..., 3] are those served and `weights` [M] the objective's."""
    same = (values == values[..., 1:2])[..., None]  # a side that serves current is pooled with it
    scale = relative_scale(readings.base, readings.base_se)
    units = readings.units
    usable = (units >= 2) & np.isfinite(readings.mean) & np.isfinite(readings.variance)

    mean = _with_objective(readings.mean * scale[..., None, :], weights)
    sd = np.sqrt(readings.variance) * scale[..., None, :]
    variance = np.concatenate([_objective_variance(sd, weights, readings.correlation), sd**2], axis=-1)
    counted = weights != 0
    all_units = np.concatenate([units[..., counted].min(axis=-1, keepdims=True), units], axis=-1)
    all_usable = np.concatenate([usable[..., counted].all(axis=-1, keepdims=True), usable], axis=-1)
    effect, covariance = _against_current(mean, variance, all_units * (same & all_usable), all_usable)
    plain, plain_covariance = _against_current(readings.mean, readings.variance, units * (same & usable), usable)

    def per_side(of_metric: Flags) -> Flags:
        return np.concatenate([of_metric[..., counted].any(axis=-1, keepdims=True), of_metric], -1)[..., None]

    at_bound = same[..., ::2, :].swapaxes(-1, -2)
    pooled_usable = (same & all_usable).any(axis=-2)[..., None]
    gap = np.select(
        np.broadcast_arrays(
            per_side(np.isnan(readings.base)),
            at_bound,
            ~(all_usable[..., ::2, :].swapaxes(-1, -2) & pooled_usable),
            per_side(np.isnan(scale)),
            ~(np.diagonal(covariance, axis1=-2, axis2=-1) > 0),
        ),
        [
            NoEstimate.NO_DATA,
            NoEstimate.SAME_AS_CURRENT,
            NoEstimate.TOO_FEW_UNITS,
            NoEstimate.NEAR_ZERO_MEAN,
            NoEstimate.NO_VARIATION,
        ],
    )
    blank = np.where(gap == NoEstimate.NONE, 0.0, np.nan)
    plain_variance = np.diagonal(plain_covariance, axis1=-2, axis2=-1)
    plain_blank = np.where((plain_variance > 0) & ~at_bound, 0.0, np.nan)
    return Contrasts(
        effect=effect + blank,
        covariance=covariance + blank[..., :, None] + blank[..., None, :],
        gap=gap,
        absolute=Estimates(plain + plain_blank, np.sqrt(plain_variance) + plain_blank),
    )


def relative_scale(base: Floats, base_se: Floats) -> Floats:
    """1 / |mean|. NaN where the mean is near zero, but 0 for a metric that is zero for everyone.

    >>> relative_scale(np.array([-10.0, 0.1, 0.0]), np.array([1.0, 1.0, 0.0])).tolist()
    [0.1, nan, 0.0]
    """
    return np.where(np.abs(base) >= NEAR_ZERO * base_se, divide(1.0, np.abs(base), otherwise=0.0), np.nan)


def slopes(contrasts: Contrasts, offsets: Floats) -> tuple[Estimates, Estimates]:
    """Gradient and curvature at current, [..., 1 + M], of the parabola through the three buckets.

    `offsets` [P, 2] are a = low − current and b = high − current along the parameter's axis. With the chords
    l/a and h/b, the gradient is (b·l/a − a·h/b)/(b − a) and the curvature 2(h/b − l/a)/(b − a).
    With one side only, the gradient is that side's chord and there is no curvature.
    """
    present = contrasts.gap == NoEstimate.NONE
    both = present.all(axis=-1, keepdims=True)
    offsets = offsets[:, None, :]
    chord = divide(1.0, offsets, otherwise=0.0)
    signed = divide(chord * [1, -1], np.diff(offsets), otherwise=0.0)
    gradient = np.where(both, signed * offsets[..., ::-1], chord * present)
    return contrasts.combine(gradient), contrasts.combine(-2 * signed * both)


def _with_objective(relative: Floats, weights: Floats) -> Floats:
    counted = weights != 0
    return np.concatenate([(relative[..., counted] @ weights[counted])[..., None], relative], axis=-1)


def _objective_variance(sd: Floats, weights: Floats, correlation: Floats | None) -> Floats:
    counted = weights != 0
    terms = sd[..., counted] * weights[counted]
    if correlation is None:  # unknown, so take the worst case
        return np.asarray(np.abs(terms).sum(axis=-1, keepdims=True) ** 2)
    among = correlation[..., counted, :][..., counted]
    variance = (terms[..., None, :] @ among @ terms[..., None])[..., 0]
    return np.asarray(np.where(variance > 1e-12 * (terms**2).sum(axis=-1, keepdims=True), variance, 0.0 * variance))


def _against_current(mean: Floats, variance: Floats, pool: Floats, usable: Flags) -> tuple[Floats, Floats]:
    """[..., 3, M] buckets to [..., M, 2] sides. `pool` counts the units that were served `current`."""
    share = divide(pool, pool.sum(axis=-2, keepdims=True))
    current = (share * np.where(pool > 0, mean, 0.0)).sum(axis=-2)
    shared = (share**2 * np.where(pool > 0, variance, 0.0)).sum(axis=-2)
    sides = np.where(usable, mean, np.nan)[..., ::2, :].swapaxes(-1, -2)
    own = np.where(usable, variance, np.nan)[..., ::2, :].swapaxes(-1, -2)
    return sides - current[..., None], shared[..., None, None] + np.where(np.eye(2), own[..., None], 0.0)
