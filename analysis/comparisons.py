"""Differences between groups other than a station's buckets, kept so that any objective can be read off later.

Shapes: M metrics, or 1 + M with the objective first.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from analysis.adjustment import Formula, covariance_of, linearise, plain_means
from analysis.arrays import Floats, Ints, divide
from analysis.contrasts import Estimates, relative_scale
from analysis.moments import Moments


@dataclass(frozen=True)
class Comparisons:
    """Effects as fractions of each metric's mean. Each one's errors have covariance exposure × `covariance`."""

    effect: Floats
    """[..., M]"""
    exposure: Floats
    """[...], NaN where a group has fewer than two units."""
    covariance: Floats
    """[M, M]"""

    def __getitem__(self, index: int) -> "Comparisons":
        return Comparisons(self.effect[index], self.exposure[index], self.covariance)

    def estimates(self, weights: Floats) -> Estimates:
        """[..., 1 + M]"""
        counted = weights != 0
        used = weights[counted]
        effect = np.concatenate([(self.effect[..., counted] @ used)[..., None], self.effect], axis=-1)
        spread = np.array([used @ self.covariance[counted][:, counted] @ used, *np.diag(self.covariance)])
        se = np.sqrt(self.exposure[..., None] * np.where(spread > 0, spread, np.nan))
        return Estimates(effect + 0 * se, se + 0 * effect)

    def of_metrics(self, places: Ints) -> "Comparisons":
        """The metrics in another order. A place of -1 is a metric that was not measured."""
        effect = np.where(places >= 0, self.effect[..., places], np.nan)
        return Comparisons(effect, self.exposure, self.covariance[places][:, places])


def compare(group: Moments, reference: Moments, formulas: Sequence[Formula]) -> Comparisons:
    """One group against another, unadjusted: a holdback keeps its units, so their past is an effect too."""
    scale = relative_scale(*plain_means(reference, formulas))
    (value, loading), (base, base_loading) = linearise(group, formulas), linearise(reference, formulas)
    covariance = divide(covariance_of(loading, group), group.count)
    covariance += divide(covariance_of(base_loading, reference), reference.count)
    exposure = np.asarray(1.0 if min(float(group.count), float(reference.count)) >= 2 else np.nan)
    return Comparisons((value - base) * scale, exposure, covariance * np.outer(scale, scale))
