"""The fitted model: every arm's true effect, and the sum over any set of launches."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.special import softmax

from analysis.abtests.arms import Arms, Block
from analysis.abtests.conditional import conditionals, mixture_moments
from analysis.abtests.integration import Points, integrate
from analysis.abtests.priors import HYPER_DF, Family, Mixtures, Prior, families, scale_hint
from analysis.arrays import Flags, Floats, Ints
from analysis.shrinkage.mixture_prior import mixture_interval

NEGLIGIBLE = 1e-4
MOST_POINTS = 2000


@dataclass(frozen=True)
class TotalReturn:
    naive: float
    estimate: float
    interval: tuple[float, float]
    sd: float


@dataclass(frozen=True)
class ReturnsFit:
    """Per-arm arrays are in the order of the arms given. H counts the weighted points of the hyperparameters."""

    arms: Arms
    scale: float
    blocks: list[Block]
    models: list[Mixtures]
    """Each family at its points. These and the blocks are in units of `scale`."""
    weight: Floats
    """[H]."""
    means: Floats
    """[H, n]: each effect's mean given the hyperparameters."""
    variances: Floats
    parts: Floats
    """[3, n, parts]: each effect's posterior as the shares, means and variances of a few normals."""

    @cached_property
    def mean(self) -> Floats:
        return self.weight @ self.means

    @cached_property
    def sd(self) -> Floats:
        return np.sqrt(mixture_moments(self.weight[:, None], self.means, self.variances)[1])

    @property
    def lower(self) -> Floats:
        return np.asarray(self._intervals[0])

    @property
    def upper(self) -> Floats:
        return np.asarray(self._intervals[1])

    @cached_property
    def _intervals(self) -> Floats:
        return _interval(*self.parts)

    def total(self, launched: ArrayLike) -> TotalReturn:
        """The sum of the true effects of the launched arms, with its 95% interval."""
        return self.running(launched, np.zeros(len(self.arms.test), np.int64), 1)[0]

    def running(self, launched: ArrayLike, step: Ints, steps: int) -> list[TotalReturn]:
        """The total of the arms launched by each of `steps` steps. A test's arms share one step."""
        arms, chosen = self.arms, np.asarray(launched, bool)
        rows, *gains = self._gains(chosen)
        in_step = csr_array((np.ones(len(rows)), (step[rows], np.arange(len(rows)))), (steps, len(rows)))
        means, variances = ((in_step @ values.T).cumsum(axis=0) for values in gains)
        naive = np.bincount(step, arms.effect * chosen, steps).cumsum()
        estimate, variance = mixture_moments(self.weight[:, None], means.T, variances.T)
        ends = _interval(np.broadcast_to(self.weight, means.shape), means, variances)
        table = np.c_[naive, estimate, ends.T, np.sqrt(variance)].tolist()
        return [TotalReturn(raw, mean, (low, high), sd) for raw, mean, low, high, sd in table]

    def _gains(self, launched: Flags) -> tuple[Ints, Floats, Floats]:
        """For each of T tests with a launch: one of its rows, and the [H, T] mean and variance of its gain."""
        several = launched & (np.bincount(self.arms.test, launched) > 1)[self.arms.test]
        alone = np.flatnonzero(launched & ~several)
        rows, means, variances = [alone], [self.means[:, alone]], [self.variances[:, alone]]
        # The arms of one test are correlated, so their variances do not add.
        for whole in self.blocks:
            if (tests := several[whole.rows].sum(axis=0) > 0).any():
                block = whole[tests]
                found = [
                    mixture_moments(given.shares(), *given.effects(launched[block.rows]))
                    for mixtures in self.models
                    for _, given in conditionals(block, mixtures)
                ]
                mean, variance = np.concatenate(found, axis=1)[:, :, 0]
                rows.append(block.rows[0])
                means.append(mean * self.scale)
                variances.append(variance * self.scale**2)
        return np.concatenate(rows), np.hstack(means), np.hstack(variances)


def fit(
    arms: Arms, prior: Prior = Prior.LEARNED, *, scale: float | None = None, hyper_df: float = HYPER_DF
) -> ReturnsFit:
    """`scale` replaces the hint s, and `hyper_df` is the degrees of freedom of the half-t priors on the scales.

    >>> noise = np.random.default_rng(0).normal(size=500)
    >>> nothing = Arms(np.arange(500), noise, np.ones(500), np.zeros(500), np.zeros(500))
    >>> total = fit(nothing).total(noise > 1.96)
    >>> total.naive > 20, abs(total.estimate) < 1
    (True, True)
    """
    scale = scale or scale_hint(prior, arms)
    return fit_together([arms], [scale], [families(prior, arms, scale, hyper_df)])[0]


def fit_together(
    tables: Sequence[Arms], scales: Sequence[float], candidates: Sequence[list[Family]], most_points: int = MOST_POINTS
) -> list[ReturnsFit]:
    """Independent readings of the same tests. Each has its own hyperparameters, but one family holds for them all."""
    blocks = [arms.blocks(scale) for arms, scale in zip(tables, scales, strict=True)]
    found = [
        [_integrate(own, family, most_points) for family in choice]
        for own, choice in zip(blocks, candidates, strict=True)
    ]
    odds = softmax(np.sum([[points.log_evidence for points in own] for own in found], axis=0))
    return list(map(partial(_averaged, odds), tables, scales, blocks, candidates, found))


def _averaged(
    odds: Floats, arms: Arms, scale: float, blocks: list[Block], candidates: list[Family], found: list[Points]
) -> ReturnsFit:
    models, weights = [], []
    for family, points, chance in zip(candidates, found, odds, strict=True):
        kept = chance * points.weight > NEGLIGIBLE / len(points.weight)
        if kept.any():
            models.append(family.mixtures(points.at[:, kept]))
            weights.append(chance * points.weight[kept])
    weight = np.concatenate(weights)
    weight /= weight.sum()
    return ReturnsFit(arms, scale, blocks, models, weight, *_effects(blocks, models, weight, scale))


def add_up(totals: Sequence[TotalReturn]) -> TotalReturn:
    """The sum of independent totals. Each side of the interval adds in quadrature, which keeps its skew."""
    estimate = sum(total.estimate for total in totals)
    below, above = np.linalg.norm([np.subtract(total.interval, total.estimate) for total in totals], axis=0).tolist()
    sd = float(np.linalg.norm([total.sd for total in totals]))
    return TotalReturn(sum(total.naive for total in totals), estimate, (estimate - below, estimate + above), sd)


def _integrate(blocks: list[Block], family: Family, most_points: int) -> Points:
    """Few tests leave an irregular posterior that needs many points; many leave a nearly normal one."""
    effects = np.concatenate([block.effect.ravel() for block in blocks])
    count, middle = len(effects), float(np.median(effects))
    if family.dimensions in (2, 3):  # the paper's models, whose points are cheap
        points = max(720_000 // count, 48)
    else:
        points = 24 if family.dimensions == 1 else 128 if count < 30_000 else 48
        points *= int(np.clip(1500 // count, 1, 6))
    rounds = 4 if count < 30_000 else 2
    return integrate(family, partial(_log_likelihood, blocks, family), middle, min(points, most_points), rounds)


def _log_likelihood(blocks: list[Block], family: Family, at: Floats) -> Floats:
    mixtures = family.mixtures(at)
    by_block = [[given.log_likelihood() for _, given in conditionals(block, mixtures)] for block in blocks]
    return np.hstack([np.vstack(rows) for rows in by_block]).T


def _effects(
    blocks: list[Block], models: list[Mixtures], weight: Floats, scale: float
) -> tuple[Floats, Floats, Floats]:
    """The `means`, `variances` and `parts` of a Fit."""
    order = np.concatenate([block.rows.ravel() for block in blocks])
    means, variances = np.empty((2, len(weight), len(order)))
    parts, first = [], 0
    for mixtures in models:
        moments = np.zeros((3, len(mixtures.within), len(order)))
        own = slice(first, first := first + mixtures.within.shape[1])
        for block in blocks:
            sums = np.zeros((3, len(mixtures.within), *block.rows.shape))
            for points, given in conditionals(block, mixtures):
                share, (mean, variance) = given.shares(), given.effects()
                means[own][points, block.rows], variances[own][points, block.rows] = mixture_moments(
                    share, mean, variance
                )
                share = share[:, :, 0] * weight[own][points, None]
                sums[0] += share.sum(axis=1)[:, None]
                sums[1] += np.einsum("ghj,ghkj->gkj", share, mean)
                sums[2] += np.einsum("ghj,ghkj->gkj", share, variance + mean**2)
            moments[:, :, block.rows] = sums
        chance, centre, square = moments[0], moments[1] / moments[0], moments[2] / moments[0]
        parts.append([chance.T, centre.T * scale, np.maximum(square - centre**2, 0).T * scale**2])
    means *= scale
    variances *= scale**2
    return means, variances, np.concatenate(parts, axis=-1)


def _interval(share: Floats, means: Floats, variances: Floats) -> Floats:
    """Parts with no variance are points, which a sliver of width turns into normals."""
    sliver = 1e-9 * np.sqrt((share * (means**2 + variances)).sum(axis=-1, keepdims=True))
    ends = mixture_interval(share, means, np.sqrt(variances) + sliver + 1e-300)
    return np.where(sliver.T > 0, ends, 0.0)
