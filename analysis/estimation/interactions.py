"""How far two stations' effects are from simply adding up.

Shapes: Q pairs in the order of `numpy.triu_indices(P, 1)`.
"""

from collections.abc import Sequence

import numpy as np

from analysis.arrays import Flags, divide
from analysis.estimation.adjustment import Formula, corrections, covariance_of, linearise, plain_means, values_of
from analysis.estimation.comparisons import Comparisons
from analysis.estimation.contrasts import relative_scale
from analysis.estimation.moments import Means, Moments


def read_cells(cells: Means, everyone: Moments, formulas: Sequence[Formula], valid: Flags) -> Comparisons:
    """[Q, 3, 3]: each cell against the mean of all units. `valid` [P] says which stations still ran."""
    scale = relative_scale(*plain_means(everyone, formulas))
    (base, loading), correction = linearise(everyone, formulas), corrections(everyone, formulas)
    # Each cell's own ratio: linearised, a change in volume times a change in rate would read as an interaction.
    adjusted = values_of(cells, formulas) - (cells.mean - everyone.mean) @ correction.T
    first, second = np.triu_indices(len(valid), 1)
    filled = (cells.count >= 2) & (valid[first] & valid[second])[:, None, None]
    return Comparisons(
        effect=(adjusted - base) * scale,
        exposure=divide(1.0, cells.count * filled),
        covariance=covariance_of(loading - correction, everyone) * np.outer(scale, scale),
    )


def interactions_of(cells: Comparisons) -> Comparisons:
    """[Q]: (high·high − high·low − low·high + low·low) / 4, the extra effect of one step up in both."""
    signs = np.array([[1, -1], [-1, 1]]) / 4
    return Comparisons(
        effect=np.einsum("qabm,ab->qm", cells.effect[:, ::2, ::2], signs),
        exposure=cells.exposure[:, ::2, ::2].sum(axis=(1, 2)) / 16,
        covariance=cells.covariance,
    )
