"""Benchmark statistics: how each result compares with the others of its reference class.

A member is shrunk towards the mean of the rest of its class. That mean is itself an estimate, shrunk towards the
level above (a group's towards everyone's, everyone's towards zero), and its error widens the member's interval.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, ndtri

from analysis.arrays import Z95, Flags, Floats, Ints, divide
from analysis.estimation.contrasts import Estimates
from analysis.shrinkage.mixture_prior import MixturePrior, ShrunkEstimates, fit_prior, known, q_values

CENTRING_ROUNDS = 3
UNCHANGED = 0.8  # the prior chance that a replication has its original's true effect


@dataclass(frozen=True)
class Benchmarks:
    """[n], one entry a member. Where a member has no estimate its size is 0 and the rest NaN."""

    size: Ints
    grouped: Flags
    """Whether its class is its group. With no group, or alone in it, its class is everyone."""
    centre: Floats
    """What it was shrunk towards."""
    shrunk: ShrunkEstimates
    q_value: Floats
    share_significant: Floats
    kept: Floats
    """The share of an estimate to keep, going by `share_significant` alone."""


def benchmark(members: Estimates, groups: Sequence[str | None] | None = None) -> Benchmarks:
    """Each of [n] members against its class.

    >>> found = benchmark(Estimates(np.array([3.0, 0.5, -1.0, 0.2, 1.1]), np.ones(5)))
    >>> int(found.size[0]), float(found.share_significant[0]), round(float(found.kept[0]), 2)
    (5, 0.2, 0.57)
    """
    present = known(members)
    size, grouped, out = np.zeros(len(present), np.int64), np.zeros(len(present), bool), np.zeros((7, len(present)))
    out[:] = np.nan

    def fill(indices: Ints, above: MixturePrior, above_centre: float) -> tuple[MixturePrior, float]:
        raw = members[indices]
        prior, mean, precision = _centred(raw)
        centre = _rest_of_class(raw, precision, above, above_centre)
        shrunk, share = prior.shrink(raw, centre), share_significant(raw)
        out[:5, indices] = [centre.estimate, shrunk.mean, shrunk.lower, shrunk.upper, q_values(raw)]
        out[5:, indices], size[indices] = [[share], [share_kept(share)]], len(indices)
        return prior, mean

    if present.any():
        everyone = fill(np.flatnonzero(present), fit_prior(members), 0.0)
        by_group: dict[str, list[int]] = {}
        for index, group in enumerate(() if groups is None else groups):
            if group and present[index]:
                by_group.setdefault(group, []).append(index)
        for indices in by_group.values():
            if 1 < len(indices) < present.sum():
                fill(np.array(indices), *everyone)
            grouped[indices] = len(indices) > 1
    return Benchmarks(size, grouped, out[0], ShrunkEstimates(*out[1:4]), *out[4:])


def towards_original(raw: Estimates, original: Estimates, prior: MixturePrior) -> ShrunkEstimates:
    """Replications shrunk towards their originals, and both by their class's `prior`. NaN where either is missing.

    Either the two measure one effect, and are pooled, or the effect has changed and the original says nothing.
    The posterior mixes both, so a replication that flatly contradicts its original stands alone.
    """
    both = known(raw) & known(original)
    new, old = raw[both], original[both]
    apart = np.hypot(new.se, old.se)
    pooled = Estimates(new.estimate + (old.estimate - new.estimate) * (new.se / apart) ** 2, new.se * old.se / apart)
    if_same = prior.log_evidence(pooled) - 0.5 * ((new.estimate - old.estimate) / apart) ** 2 - np.log(apart)
    same = expit(logit(UNCHANGED) + if_same - prior.log_evidence(new) - prior.log_evidence(old))[:, None]
    share, means, sds = map(np.hstack, zip(prior.parts(pooled), prior.parts(new), strict=True))
    share = share * np.repeat(np.hstack([same, 1 - same]), len(prior.scales), axis=1)
    return ShrunkEstimates.of_mixtures(both, share, means, sds)


def share_significant(members: Estimates) -> float:
    """At 5%, two-sided, among those with an estimate."""
    raw = members[known(members)]
    return float(divide((np.abs(raw.estimate) > Z95 * raw.se).sum(), raw.se.size))


def share_kept(share: float) -> float:
    """1 − (Φ⁻¹(share/2) / 1.96)²: the best shrinkage factor for normal effects with equal errors.

    >>> [round(share_kept(share), 2) for share in (0.0, 0.05, 0.2, 0.5, 1.0)]
    [0.0, 0.0, 0.57, 0.88, 1.0]
    """
    return 0.0 if share <= 0.05 else float(1 - (ndtri(share / 2) / Z95) ** 2)


def _centred(raw: Estimates) -> tuple[MixturePrior, float, Floats]:
    """The prior around the class's mean, that mean, and each member's weight in it. Outliers get little."""
    mean = float(np.median(raw.estimate))
    for _ in range(CENTRING_ROUNDS):
        distances = Estimates(raw.estimate - mean, raw.se)
        prior = fit_prior(distances)
        precision = prior.precision(distances)
        mean = float(np.average(raw.estimate, weights=precision))
    return prior, mean, precision


def _rest_of_class(raw: Estimates, precision: Floats, above: MixturePrior, above_centre: float) -> Estimates:
    """For each member, the posterior of the class's mean given the other members."""
    if len(precision) == 1:
        return Estimates(np.array([above_centre]), np.zeros(1))
    total = sum_of_others(precision)
    others = Estimates(sum_of_others(precision * raw.estimate) / total, total**-0.5)
    return above.moments(others, Estimates(np.array(above_centre), np.array(0.0)))


def sum_of_others(terms: Floats) -> Floats:
    """Along the last axis, those before plus those after: subtracting from the total would lose small terms."""
    out = np.zeros(terms.shape)
    out[..., 1:] += np.cumsum(terms[..., :-1], axis=-1)
    out[..., :-1] += np.cumsum(terms[..., :0:-1], axis=-1)[..., ::-1]
    return out
