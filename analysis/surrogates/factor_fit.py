"""The weighted regression through the origin, on x·xᵀ less a noise covariance Ω̂, behind every conversion factor.

Shapes: N readings, M metrics with the final one last.
"""

from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from analysis.arrays import Z95, Flags, Floats, Ints

FEWEST = 8  # experiments, and two more for each further metric
CLEAR_SIGNAL = 3.0  # the z of a metric's summed true variance
CHI2_MEDIAN = 0.455


class NoFactor(Enum):
    """Why a metric has no factor."""

    FEW = "few"
    WEAK = "weak"
    ENTANGLED = "entangled"
    UNKNOWN_NOISE = "unknown noise"
    NOT_PROXIMAL = "not proximal"


@dataclass(frozen=True)
class Experiments:
    effect: Floats
    """[N, M]"""
    se: Floats
    """[N, M]"""
    cluster: Ints
    """[N]: readings that share units have the same number."""
    correlation: Floats | None = None
    """[N, M, M] of the noise."""
    half_gap: Floats | None = None
    """[N, M]: half the difference between two halves of the units, which is noise of the same size as `effect`'s."""

    def rows(self, kept: Flags) -> "Experiments":
        correlation, gap = (None if one is None else one[kept] for one in (self.correlation, self.half_gap))
        return Experiments(self.effect[kept], self.se[kept], self.cluster[kept], correlation, gap)

    def metrics(self, kept: list[int]) -> "Experiments":
        correlation = None if self.correlation is None else self.correlation[:, kept][:, :, kept]
        gap = None if self.half_gap is None else self.half_gap[:, kept]
        return Experiments(self.effect[:, kept], self.se[:, kept], self.cluster, correlation, gap)

    @property
    def count(self) -> int:
        return len(np.unique(self.cluster))


@dataclass(frozen=True)
class FittedFactor:
    estimate: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class FactorFit:
    factors: list[FittedFactor | NoFactor]
    """[M − 1]"""
    prediction: dict[int, float] = field(default_factory=dict)
    """By metric: what to multiply its noisy reading by, to predict the true final effect."""
    r_squared: float | None = None
    """The share of the true final effects that `prediction` explains in experiments it was not fitted on."""
    unexplained: float = 1.0
    """The share of the residuals' variance that is real effects on the final metric, and not noise."""
    joint: dict[int, FittedFactor] = field(default_factory=dict)
    """Factors that together account for every metric that moves. Each includes the metrics entangled with it."""


def regress(found: Experiments, noise: Floats, correlation_error: Floats | None = None) -> FactorFit:
    """`correlation_error` [M, M] is how far the correlations in `noise` may be off."""
    others = list(range(found.se.shape[1] - 1))
    if found.count < FEWEST or not others:
        return FactorFit([NoFactor.FEW] * len(others))
    sums = Sums.of(found, noise)
    moving = sums.moving()
    factors: list[FittedFactor | NoFactor] = [NoFactor.FEW if one in moving else NoFactor.WEAK for one in others]
    if not moving or found.count < FEWEST + 2 * (len(moving) - 1):
        return FactorFit(factors)

    # Of metrics that move together, the strongest stands in for the rest, but has no factor of its own.
    basis: list[int] = []
    for one in moving:
        basis += [one] * (sums.signal(one, basis) > CLEAR_SIGNAL)
    found_for = {one: sums.factor(one, basis, correlation_error) for one in basis}
    for one in moving:
        rest = [other for other in basis if other != one]
        rivals = [other for other in moving if other not in basis and sums.signal(other, rest) > CLEAR_SIGNAL]
        apart = one in basis and not rivals and sums.signal(one, rest) > CLEAR_SIGNAL
        factors[one] = found_for[one] if apart else NoFactor.ENTANGLED
    joint = {one: factor for one, factor in found_for.items() if isinstance(factor, FittedFactor)}
    return (
        replace(sums.predict(basis), factors=factors, joint=joint) if len(joint) == len(basis) else FactorFit(factors)
    )


@dataclass(frozen=True)
class Sums:
    """Readings in units of their metric's typical size, times the root of their weight."""

    x: Floats
    se: Floats
    noise: Floats
    cluster: Ints
    unit: Floats

    @classmethod
    def of(cls, found: Experiments, noise: Floats) -> "Sums":
        unit = np.median(np.hypot(found.effect, found.se), axis=0)
        x, se = found.effect / unit, found.se / unit
        root = np.sqrt(_weights(x, se))[:, None]
        x, se, noise = x * root, se * root, noise * outer(root / unit)
        return cls(x, se, noise, np.unique(found.cluster, return_inverse=True)[1], unit)

    @cached_property
    def total_noise(self) -> Floats:
        return np.asarray(self.noise.sum(axis=0))

    @cached_property
    def true(self) -> Floats:
        """[M, M]: Σ x·xᵀ − Ω̂"""
        return self.x.T @ self.x - self.total_noise

    def rest_of(self, metric: int, controls: list[int]) -> Floats:
        """[M] coefficients of what is left of a metric once the controls' true effects are regressed out."""
        left = np.eye(len(self.unit))[metric]
        left[controls] = -np.linalg.lstsq(self.true[np.ix_(controls, controls)], self.true[controls, metric])[0]
        return np.asarray(left)

    def noise_between(self, u: Floats, left: Floats, right: Floats) -> float:
        """Σ (u·x)² · leftᵀΩ̂ right. An experiment's readings share a control, so they correlate by a half."""
        shared = (1 + np.bincount(self.cluster)[self.cluster]) / 2
        size = self.se**2 @ u**2  # spreads the total over the readings, since one reading's Ω̂ may be rough
        return float((shared * (self.x @ u) ** 2) @ size / size.sum() * (left @ self.total_noise @ right))

    def signal(self, metric: int, controls: list[int]) -> float:
        """The z of the true variance that a metric has beyond the controls."""
        u = self.rest_of(metric, controls)
        rounding = 1e-9 * np.sum(self.x[:, metric] ** 2)  # so that a copy of another metric has no signal
        return float(u @ self.true @ u / (2 * np.sqrt(abs(self.noise_between(u, u, u))) + rounding + 1e-300))

    def moving(self) -> list[int]:
        """The metrics, other than the final one, whose true effects clearly vary. The clearest is first."""
        signals = {one: self.signal(one, []) for one in range(len(self.unit) - 1)}
        return sorted((one for one in signals if signals[one] > CLEAR_SIGNAL), key=lambda one: -signals[one])

    def factor(self, metric: int, basis: list[int], correlation_error: Floats | None) -> FittedFactor | NoFactor:
        """Fieller's interval: every β + δ with (a·δ)² ≤ t²·(v − 2cδ + qδ²), where a is the true variance.

        v is the leave-one-out sandwich variance of the score; q and c are the noise in a and its covariance with it.
        """
        u, residual = self.rest_of(metric, [one for one in basis if one != metric]), self.rest_of(-1, basis)
        a, beta = u @ self.true @ u, -residual[metric]
        scores = np.bincount(self.cluster, (self.x @ u) * (self.x @ residual) - self.noise @ residual @ u)
        leverage = np.bincount(self.cluster, (np.linalg.qr(self.x[:, basis])[0] ** 2).sum(axis=1))
        v, q = np.sum((scores / np.maximum(1 - leverage, 1e-12)) ** 2), 4 * abs(self.noise_between(u, u, u))
        c = np.clip(2 * self.noise_between(u, u, residual), -np.sqrt(v * q), np.sqrt(v * q))
        sizes = np.bincount(self.cluster, (self.x @ u) ** 2)
        t2 = stdtrit(min(len(sizes) - len(basis), 3 * sizes.sum() ** 2 / (sizes @ sizes)), 0.975) ** 2
        if (lead := a * a - t2 * q) <= 0:
            return NoFactor.WEAK
        middle, reach = beta - t2 * c / lead, np.sqrt((t2 * c) ** 2 + lead * t2 * v) / lead
        if correlation_error is not None:
            pairs = np.outer(u, residual)
            shifts = np.triu((pairs + pairs.T) * (self.se.T @ self.se) * correlation_error, 1) / a
            bias = max(float(np.linalg.norm(shifts)), abs(shifts.sum()))  # each off by itself, or all the same way
            explained = max(self.true[-1, -1] - residual @ self.true @ residual, 0.0)
            if bias > max(np.sqrt(explained / self.true[metric, metric]) / 4, 1.5 * reach):
                return NoFactor.UNKNOWN_NOISE
            reach = np.hypot(reach, bias)
        scale = self.unit[-1] / self.unit[metric]
        return FittedFactor(float(beta * scale), (float((middle - reach) * scale), float((middle + reach) * scale)))

    def predict(self, basis: list[int]) -> FactorFit:
        """cov(noisy readings)⁻¹ · cov(true effects, true final effect), scored with each experiment left out."""
        x = self.x[:, basis]
        seen, with_final = self._by_cluster(outer(x)), self._by_cluster(x * self.x[:, -1:] - self.noise[:, basis, -1])
        overall = np.linalg.lstsq(seen.sum(axis=0), with_final.sum(axis=0))[0]
        left_out = np.einsum("cij,cj->ci", np.linalg.pinv(seen.sum(axis=0) - seen), with_final.sum(axis=0) - with_final)
        explained = 2 * np.sum(left_out * with_final) - np.einsum("ci,cij,cj->", left_out, seen, left_out)
        residual = self.rest_of(-1, basis)
        return FactorFit(
            [],
            dict(zip(basis, (overall * self.unit[-1] / self.unit[basis]).tolist(), strict=True)),
            min(float(explained / self.true[-1, -1]), 1.0) if self.signal(-1, []) > Z95 else None,
            float(np.clip(residual @ self.true @ residual / (np.sum((self.x @ residual) ** 2) + 1e-300), 0, 1)),
        )

    def _by_cluster(self, values: Floats) -> Floats:
        total = np.zeros((self.cluster.max() + 1, *values.shape[1:]))
        np.add.at(total, self.cluster, values)
        return total


def _weights(x: Floats, se: Floats) -> Floats:
    """A reading's reliability over its residual variance. Only its errors enter, so its noise cannot bias it."""
    typical = np.median(se**2, axis=0)
    rough = 1 / np.sqrt(1 + (se**2 / typical).mean(axis=1, keepdims=True))
    residual = x[:, -1] - x[:, :-1] @ np.linalg.lstsq(x[:, :-1] * rough, x[:, -1] * rough[:, 0])[0]
    direct = max(np.median(residual**2) / CHI2_MEDIAN - typical[-1], typical[-1] / 4)
    signal = np.maximum(np.average(x**2 - se**2, axis=0, weights=rough[:, 0] ** 4), typical)
    return np.asarray(1 / ((direct + se[:, -1] ** 2) * (1 + se**2 / signal)[:, :-1].mean(axis=1)))


def outer(rows: Floats) -> Floats:
    return rows[:, :, None] * rows[:, None, :]
