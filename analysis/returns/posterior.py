"""The fitted model: every arm's true effect, and the sum over any set of launches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from analysis.arrays import Flags, Floats, Ints
from analysis.returns.arms import Arms
from analysis.returns.conditional import Conditional, blend
from analysis.returns.integration import Points, integrate
from analysis.returns.priors import HYPER_DF, Family, Prior, families
from analysis.shrinkage import mixture_interval

CELLS = 40_000  # arms × parts × points at a time, to stay in the processor's cache
NEGLIGIBLE = 1e-4


@dataclass(frozen=True)
class Total:
    naive: float
    estimate: float
    interval: tuple[float, float]
    sd: float


@dataclass(frozen=True)
class Fit:
    """Per-arm arrays are in the order of the arms given. H counts the weighted points of the hyperparameters."""

    arms: Arms
    scale: float
    models: list[tuple[Family, Floats]]
    """Each family with its points, in units of `scale`."""
    weight: Floats
    """[H]."""
    means: Floats
    """[n, H]: each effect's mean given the hyperparameters."""
    variances: Floats
    parts: Floats
    """[3, n, parts]: each effect's posterior as the shares, means and variances of a few normals."""

    @cached_property
    def mean(self) -> Floats:
        return self.means @ self.weight

    @cached_property
    def sd(self) -> Floats:
        return np.sqrt(blend(self.weight, self.means, self.variances, axis=1)[1])

    @property
    def lower(self) -> Floats:
        return np.asarray(self._intervals[0])

    @property
    def upper(self) -> Floats:
        return np.asarray(self._intervals[1])

    @cached_property
    def _intervals(self) -> Floats:
        return _interval(*self.parts)

    def total(self, launched: ArrayLike) -> Total:
        """The sum of the true effects of the launched arms, with its 95% interval."""
        return self.running(launched, np.zeros(len(self.arms.test), np.int64), 1)[0]

    def running(self, launched: ArrayLike, step: Ints, steps: int) -> list[Total]:
        """The total of the arms launched by each of `steps` steps. A test's arms share one step."""
        arms, chosen = self.arms, np.asarray(launched, bool)
        step_of_test = np.zeros(len(arms.shared), np.int64)
        step_of_test[arms.test] = step
        several = np.bincount(arms.test, chosen) > 1
        alone = np.flatnonzero(chosen & ~several[arms.test])
        sums = np.zeros((2, steps, len(self.weight)))
        np.add.at(sums[0], step[alone], self.means[alone])
        np.add.at(sums[1], step[alone], self.variances[alone])
        if several.any():
            for total, joint in zip(sums, self._joint_launches(chosen, several), strict=True):
                np.add.at(total, step_of_test[several], joint)
        means, variances = sums.cumsum(axis=1)
        naive = np.bincount(step, arms.effect * chosen, steps).cumsum()
        estimate, variance = blend(self.weight, means, variances, axis=1)
        ends = _interval(np.broadcast_to(self.weight, means.shape), means, variances)
        rows = np.c_[naive, estimate, ends.T, np.sqrt(variance)].tolist()
        return [Total(raw, mean, (low, high), sd) for raw, mean, low, high, sd in rows]

    def _joint_launches(self, launched: Flags, tests: Flags) -> tuple[Floats, Floats]:
        """[tests, H]: the mean and variance of the sum, for tests that launched several correlated arms."""
        arms, chosen = self.arms.of_tests(tests).in_units_of(self.scale), launched[tests[self.arms.test]]
        blocks = [
            blend(given.shares(), *given.sums(chosen), axis=1)
            for family, at in self.models
            for given in _conditionals(arms, family, at)
        ]
        means, variances = np.concatenate(blocks, axis=2)
        return means * self.scale, variances * self.scale**2


def fit(arms: Arms, prior: Prior = Prior.LEARNED, *, scale: float | None = None, hyper_df: float = HYPER_DF) -> Fit:
    """`scale` is the hint s: by default the root mean square of the effects, or the median error if that is larger.

    >>> noise = np.random.default_rng(0).normal(size=500)
    >>> nothing = Arms(np.arange(500), noise, np.ones(500), np.zeros(500), np.zeros(500))
    >>> total = fit(nothing).total(noise > 1.96)
    >>> total.naive > 20, abs(total.estimate) < 1
    (True, True)
    """
    scale = scale or max(float(np.sqrt(np.mean(arms.effect**2))), float(np.median(arms.se)))
    scaled = arms.in_units_of(scale)
    candidates = families(prior, sized=bool(arms.size.any()), hyper_df=hyper_df)
    found = [_integrate(scaled, family) for family in candidates]
    odds = softmax([points.log_evidence for points in found])
    models, weights = [], []
    for family, points, chance in zip(candidates, found, odds, strict=True):
        kept = chance * points.weight > NEGLIGIBLE / len(points.weight)
        if kept.any():
            models.append((family, points.at[:, kept]))
            weights.append(chance * points.weight[kept])
    weight = np.concatenate(weights)
    summaries = [_effects(scaled, *model, own / weight.sum()) for model, own in zip(models, weights, strict=True)]
    means, variances, parts = (np.concatenate(arrays, axis=-1) for arrays in zip(*summaries, strict=True))
    parts *= np.array([1, scale, scale**2])[:, None, None]
    return Fit(arms, scale, models, weight / weight.sum(), means * scale, variances * scale**2, parts)


def add_up(totals: Sequence[Total]) -> Total:
    """The sum of independent totals. Each side of the interval adds in quadrature, which keeps its skew."""
    estimate = sum(total.estimate for total in totals)
    below, above = np.linalg.norm([np.subtract(total.interval, total.estimate) for total in totals], axis=0).tolist()
    sd = float(np.linalg.norm([total.sd for total in totals]))
    return Total(sum(total.naive for total in totals), estimate, (estimate - below, estimate + above), sd)


def _integrate(arms: Arms, family: Family) -> Points:
    """Few tests leave an irregular posterior that needs many points; many leave a nearly normal one."""
    count = len(arms.test)
    points = {1: 24, 3: 48}.get(family.dimensions, 128 if count < 30_000 else 48)
    points *= int(np.clip(1500 // count, 1, 32 if family.dimensions == 3 else 6))
    return integrate(family, partial(_log_likelihood, arms, family), points, rounds=4 if count < 30_000 else 2)


def _log_likelihood(arms: Arms, family: Family, at: Floats) -> Floats:
    return np.hstack([given.log_likelihood() for given in _conditionals(arms, family, at)])


def _conditionals(arms: Arms, family: Family, at: Floats) -> Iterator[Conditional]:
    batch = max(1, CELLS // (len(arms.test) * len(family.mixtures(at[:, :1]).within)))
    for start in range(0, at.shape[1], batch):
        yield Conditional(arms, family.mixtures(at[:, start : start + batch]))


def _effects(arms: Arms, family: Family, at: Floats, weight: Floats) -> tuple[Floats, Floats, Floats]:
    """The `means`, `variances` and `parts` of a Fit, for one family."""
    blocks, moments, done = [], np.zeros(1), 0
    for given in _conditionals(arms, family, at):
        share, (mean, variance) = given.shares()[arms.test], given.effects()
        blocks.append(blend(share, mean, variance, axis=1))
        share *= weight[done : done + mean.shape[2]]
        done += mean.shape[2]
        moments = moments + np.array([share.sum(2), (share * mean).sum(2), (share * (variance + mean**2)).sum(2)])
    moments[1:] /= moments[0]
    moments[2] = np.maximum(moments[2] - moments[1] ** 2, 0)
    means, variances = np.concatenate(blocks, axis=2)
    return means, variances, moments


def _interval(share: Floats, means: Floats, variances: Floats) -> Floats:
    """Parts with no variance are points, which a sliver of width turns into normals."""
    sliver = 1e-9 * np.sqrt((share * (means**2 + variances)).sum(axis=-1, keepdims=True))
    ends = mixture_interval(share, means, np.sqrt(variances) + sliver + 1e-300)
    return np.where(sliver.T > 0, ends, 0.0)
