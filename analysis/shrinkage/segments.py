"""One effect within each level of a segment, shrunk towards the overall effect.

Shapes: P stations by L levels, whose units do not overlap. A level's true effect is the station's overall one plus
a deviation from a fat-tailed mixture. The mixture is learned from all the stations, and then refitted to each, so
that an outlier is believed more readily where its station's other levels differ too.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from analysis.arrays import Z95, Floats, Ints, divide
from analysis.estimation.contrasts import Estimates
from analysis.shrinkage.mixture_prior import MixturePrior, ShrunkEstimates, adjusted, fit_prior, known, q_values
from analysis.shrinkage.reference_classes import sum_of_others

BORROWED_LEVELS = 4.0  # how many of a station's own levels the mixture of all stations counts for
ROUNDS = 3
REFITS = 8


@dataclass(frozen=True)
class Heterogeneity:
    """[P]: how far a station's levels differ. NaN with fewer than two levels."""

    levels: Ints
    sd: Floats
    """Of the true effects between levels (DerSimonian and Laird)."""
    p_value: Floats
    """That all levels have one effect (Cochran's Q)."""
    q_value: Floats
    share_differing: Floats
    """Of levels, from the rest, at 5%."""


def shrink_levels(raw: Estimates, towards_zero: Floats | None = None) -> ShrunkEstimates:
    """[P, L]. `towards_zero` [P] is the precision of a normal prior, around zero, on each overall effect.

    >>> raw = Estimates(np.array([[-3.4, -3.6, -3.0, -4.0, -3.5, -9.0]]), np.full((1, 6), 0.5))
    >>> shrink_levels(raw).mean.round().tolist()[0][2::3]
    [-3.0, -9.0]
    """
    present = known(raw)
    pull = np.zeros(len(present)) if towards_zero is None else towards_zero
    # A station's only level is its overall effect.
    precision = _precision(raw)
    total = np.where(present, precision + pull[:, None], np.nan)
    mean, reach = raw.estimate * precision / total, Z95 / np.sqrt(total)
    out = np.stack([mean, mean - reach, mean + reach])

    compared = present & (present.sum(axis=1, keepdims=True) > 1)
    if compared.any():
        own, station = raw[compared], np.nonzero(compared)[0]
        for _ in range(ROUNDS):  # an outlier loses weight in the others' centre, round by round
            centre = _rest(raw, precision)[compared]
            prior = _deviations(own, centre, station)
            precision[compared] = prior.precision(own, centre)
        out[:, compared] = prior.shrink(own, _rest(raw, precision, pull[:, None])[compared]).stacked
    return ShrunkEstimates(*out)


def differences(raw: Estimates) -> Estimates:
    """[P, L]: each level minus the precision-weighted mean of the others."""
    rest = _rest(raw, _precision(raw))
    return Estimates(raw.estimate - rest.estimate, np.hypot(raw.se, rest.se))


def level_q_values(raw: Estimates) -> Floats:
    """[P, L]: that a level's effect is the same as the rest's, adjusted over all stations and levels."""
    return q_values(differences(raw))


def spread(raw: Estimates) -> Heterogeneity:
    """With w = 1/se²: Q = Σ w(x − x̄)² on L − 1 degrees of freedom, and sd² = (Q − L + 1) / (Σw − Σw²/Σw)."""
    levels, weight = known(raw).sum(axis=1), _precision(raw)
    estimate, total = np.nan_to_num(raw.estimate), weight.sum(axis=1, keepdims=True)
    mean = divide((weight * estimate).sum(axis=1, keepdims=True), total)
    q = np.where(levels > 1, (weight * (estimate - mean) ** 2).sum(axis=1), np.nan)
    variance = divide(q - (levels - 1), divide(weight * sum_of_others(weight), total).sum(axis=1))
    p_value, apart = chdtrc(np.maximum(levels - 1, 1), q), differences(raw)
    differing = divide((np.abs(apart.estimate) > Z95 * apart.se).sum(axis=1), levels * (levels > 1))
    return Heterogeneity(levels, np.sqrt(np.maximum(variance, 0)), p_value, adjusted(p_value), differing)


def _precision(raw: Estimates) -> Floats:
    return divide(1.0, np.where(known(raw), raw.se**2, 0.0), otherwise=0.0)


def _rest(raw: Estimates, precision: Floats, towards_zero: Floats | float = 0.0) -> Estimates:
    """For each level, the overall effect as the other levels show it."""
    variance = divide(1.0, sum_of_others(precision) + towards_zero)
    return Estimates(sum_of_others(precision * np.nan_to_num(raw.estimate)) * variance, np.sqrt(variance))


def _deviations(own: Estimates, centre: Estimates, station: Ints) -> MixturePrior:
    """With a row of weights for each of the [n] levels given: those of its `station`."""
    prior = shared = fit_prior(Estimates(own.estimate - centre.estimate, np.hypot(own.se, centre.se)))
    _, firsts, index = np.unique(station, return_index=True, return_inverse=True)
    for _ in range(REFITS):
        counts = np.add.reduceat(prior.parts(own, centre)[0], firsts) + BORROWED_LEVELS * shared.weights
        prior = MixturePrior(shared.scales, (counts / counts.sum(axis=1, keepdims=True))[index], shared.size)
    return prior
