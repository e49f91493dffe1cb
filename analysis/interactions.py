"""How far two stations' effects are from simply adding up.

Shapes: Q pairs in the order of `numpy.triu_indices(P, 1)`; M metrics, or 1 + M with the objective first.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from analysis.adjustment import Formula, corrections, covariance_of, linearise
from analysis.arrays import Flags, Floats, divide
from analysis.contrasts import Estimates, relative_scale
from analysis.moments import Means, Moments


@dataclass(frozen=True)
class PairReadings:
    """Weighted sums of adjusted cell means, as fractions of each metric's mean."""

    effect: Floats
    """[..., M]"""
    exposure: Floats
    """[...]: Σ weight² / units over the cells, NaN if one has fewer than two units."""
    covariance: Floats
    """[M, M] for one unit, pooled over the cells."""

    def estimates(self, weights: Floats) -> Estimates:
        """[..., 1 + M]"""
        counted = weights != 0
        used = weights[counted]
        objective = self.effect[..., counted] @ used
        spread = np.array([used @ self.covariance[counted][:, counted] @ used, *np.diag(self.covariance)])
        se = np.sqrt(self.exposure[..., None] * np.where(spread > 0, spread, np.nan))
        return Estimates(np.concatenate([objective[..., None], self.effect], axis=-1) + 0 * se, se)


def read_cells(cells: Means, everyone: Moments, formulas: Sequence[Formula], valid: Flags) -> PairReadings:
    """[Q, 3, 3]: each cell against the mean of all units. `valid` [P] says which stations still ran."""
    base, loading = linearise(everyone, formulas)
    base_se = np.sqrt(divide(np.diag(covariance_of(loading, everyone)), everyone.count))
    scale = relative_scale(base, base_se)
    adjusted = loading - corrections(everyone, formulas)
    first, second = np.triu_indices(len(valid), 1)
    filled = (cells.count >= 2) & (valid[first] & valid[second])[:, None, None]
    return PairReadings(
        effect=(cells.mean - everyone.mean) @ adjusted.T * scale,
        exposure=divide(1.0, cells.count * filled),
        covariance=covariance_of(adjusted, everyone) * np.outer(scale, scale),
    )


def interactions_of(cells: PairReadings) -> PairReadings:
    """[Q]: (high·high − high·low − low·high + low·low) / 4, the extra effect of one step up in both."""
    signs = np.array([[1, -1], [-1, 1]]) / 4
    return PairReadings(
        effect=np.einsum("qabm,ab->qm", cells.effect[:, ::2, ::2], signs),
        exposure=cells.exposure[:, ::2, ::2].sum(axis=(1, 2)) / 16,
        covariance=cells.covariance,
    )
