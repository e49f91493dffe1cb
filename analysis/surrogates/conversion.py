"""Conversion factors: the true change in a final metric per unit of true change in each other one.

A reading is x = t + e, so E[x·xᵀ] = t·tᵀ + Ω. The naive regression takes the noise Ω for signal. Every method here
is one weighted regression through the origin on x·xᵀ − Ω̂, and they differ in Ω̂ and in what they leave out.
"""

from collections.abc import Callable
from typing import Literal

import numpy as np

from analysis.arrays import Z95, Floats, divide
from analysis.surrogates.factor_fit import FEWEST, Experiments, FactorFit, NoFactor, Sums, outer, regress
from analysis.surrogates.shared_noise import plausible_correlations

Method = Literal["subtract", "split", "bounded", "proximal", "strongest", "naive"]
STRONG = 4.0  # a reading's z
DOUBT = 2.2  # standard deviations of a correlation; of a flat one, that is ±1.27


def subtract(found: Experiments) -> FactorFit:
    """Ω̂ is from the errors and their known correlation."""
    assert found.correlation is not None
    return regress(found, found.correlation * outer(found.se))


def split(found: Experiments) -> FactorFit:
    """One half's effects against the other's: (a·bᵀ + b·aᵀ)/2 is x·xᵀ − d·dᵀ, with d = (a − b)/2."""
    assert found.half_gap is not None
    return regress(found, outer(found.half_gap))


def bounded(found: Experiments) -> FactorFit:
    """Ω̂ has the correlation that the readings themselves suggest, and intervals span the others that they allow."""
    size = found.se.shape[1]
    if found.count < FEWEST or size < 2:
        return FactorFit([NoFactor.FEW] * (size - 1))
    sums = Sums.of(found, outer(found.se) * np.eye(size))
    mean, sd = plausible_correlations(found.effect, found.se, sums.cluster, [*sums.moving(), size - 1])
    return regress(found, mean * outer(found.se), DOUBT * sd)


def naive(found: Experiments) -> FactorFit:
    return regress(found, 0 * outer(found.se))


def proximal(found: Experiments) -> FactorFit:
    """The naive regression on the metrics that are significant in over half of the readings."""
    kept = np.flatnonzero(share_significant(found)[:-1] > 0.5).tolist()
    factors = dict(zip(kept, naive(found.metrics([*kept, -1])).factors, strict=True))
    return FactorFit([factors.get(index, NoFactor.NOT_PROXIMAL) for index in range(found.se.shape[1] - 1)])


def strongest(found: Experiments) -> FactorFit:
    """The naive regression on the readings that move some metric, other than the final one, by four errors."""
    return naive(found.rows(np.asarray((np.abs(found.effect) > STRONG * found.se)[:, :-1].any(axis=1))))


def methods_for(found: Experiments) -> dict[Method, Callable[[Experiments], FactorFit]]:
    """Those that the data allow, the default first."""
    exact: dict[Method, Callable[[Experiments], FactorFit]] = {}
    if found.correlation is not None:
        exact["subtract"] = subtract
    if found.half_gap is not None:
        exact["split"] = split
    return exact | {"bounded": bounded, "proximal": proximal, "strongest": strongest, "naive": naive}


def least_squares(found: Experiments) -> Floats:
    """[M − 1] slopes of the unweighted regression on every metric, as anyone would first run it."""
    unit = np.median(found.se, axis=0)
    return np.asarray(np.linalg.lstsq(found.effect[:, :-1] / unit[:-1], found.effect[:, -1])[0] / unit[:-1])


def share_significant(found: Experiments) -> Floats:
    return divide((np.abs(found.effect) > Z95 * found.se).sum(axis=0), len(found.se), otherwise=0.0)
