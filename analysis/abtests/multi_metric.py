"""The returns of launches that were picked on several metrics at once.

A rule that picks on one metric also picks the others' noise, so correcting each metric alone, or only their sum, is
biased. The metrics are turned into components that share neither noise nor true effects, the two-level model corrects
each component, and the result is turned back.

Shapes: A arms, M metrics and as many components, K weighted sums of the metrics.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import eigh

from analysis.abtests.arms import Arms
from analysis.abtests.launch_rules import combined
from analysis.abtests.posterior import ReturnsFit, TotalReturn, add_up, fit, fit_together
from analysis.abtests.priors import Prior, component_families, scale_hint
from analysis.arrays import Z95, Flags, Floats, Ints
from analysis.estimation.contrasts import Estimates

TILTS = 400
ERRORS = 16
REWEIGHTINGS = 12
LEAST_OWN = 1e-3  # of a side's variance, for a bucket whose units all had the same value


@dataclass(frozen=True)
class MultiMetricArms:
    """The arms of many tests, each with every metric."""

    test: Ints
    """[A]: equal for arms that share a control."""
    effect: Floats
    """[A, M]"""
    own: Floats
    """[A, M]: the error of the arm's own mean."""
    shared: Floats
    """[A, M]: the error of its control's."""
    size: Floats
    """[A]: as `Arms.size`."""
    programs: Sequence[Ints]
    """The rows of each group that has a fit of its own."""
    stations: bool = False
    """Whether a test's arms are the two sides of a station."""

    @classmethod
    def of_sides(cls, station: Ints, sides: Estimates, covariance: Floats) -> "MultiMetricArms":
        """`covariance` is [A, M], with the station's other side. It is ignored where that side is not among these."""
        paired = (np.bincount(station) > 1)[station, None]
        shared = np.where(paired, np.minimum(covariance, (1 - LEAST_OWN) * sides.se**2), 0.0)
        errors = np.sqrt(sides.se**2 - shared), np.sqrt(shared)
        return cls(station, sides.estimate, *errors, np.zeros(len(station)), [np.arange(len(station))], stations=True)

    @cached_property
    def raw(self) -> Estimates:
        return Estimates(self.effect, np.hypot(self.own, self.shared))

    def along(self, axis: Floats, correlation: Floats, rows: Ints) -> Arms:
        """One component of one program."""
        own, shared = (
            combined(Estimates(self.effect[rows], se[rows]), axis, correlation) for se in (self.own, self.shared)
        )
        _, first, test = np.unique(self.test[rows], return_index=True, return_inverse=True)
        size = self.size[rows][first]
        return Arms(test, own.estimate, own.se**2, shared.se[first] ** 2, size - size.mean())


@dataclass(frozen=True)
class MultiMetricFit:
    programs: Sequence[Ints]
    fits: list[list[ReturnsFit]]
    """By program, then by component."""
    to_metrics: Floats
    """[M, M]: a row is what one unit of a component is in each metric."""
    mean: Floats
    """[A, M]: the metrics' posterior means."""
    sensitivity: Floats
    """[A, M]: how far they move with one sd of the noise's correlation."""
    tilts: Floats
    """[TILTS, M, M]: draws of the true covariance left between components, since the axes are only estimated.

    A covariance δ moves an arm's mean in one component by δ × its `shrunk` there × its `score` in the other."""
    shrunk: Floats
    """[A, M]: the share of a change in an estimate that its posterior mean does not follow."""
    score: Floats
    """[A, M]: (estimate − posterior mean) / se²."""

    def totals(self, launched: Flags, sums: Floats) -> list[TotalReturn]:
        """The launches' total on each of [K, M] weighted sums."""
        components = [
            add_up([one.total(launched[rows]) for one, rows in zip(fits, self.programs, strict=True)])
            for fits in zip(*self.fits, strict=True)
        ]
        factors = self.to_metrics @ sums.T
        tilted = (self.tilts * (self.shrunk[launched].T @ self.score[launched])).sum(axis=2) @ factors
        extra_sd = np.sqrt((tilted**2).mean(axis=0) + (sums @ (launched @ self.sensitivity)) ** 2)
        return [
            add_up([*map(_times, components, column), TotalReturn(0.0, 0.0, (-Z95 * sd, Z95 * sd), sd)])
            for column, sd in zip(factors.T.tolist(), extra_sd.tolist(), strict=True)
        ]

    def errors(self) -> Iterator[Floats]:
        """[A, M] draws of how far the means may be off because the prior, axes and correlation had to be learned."""
        rng = np.random.default_rng(0)
        for tilt in self.tilts[:ERRORS]:
            error = self.shrunk * (self.score @ tilt)
            for rows, fits in zip(self.programs, self.fits, strict=True):
                error[rows] += np.transpose([rng.choice(one.means, p=one.weight) - one.mean for one in fits])
            yield error @ self.to_metrics + rng.choice([-1, 1]) * self.sensitivity


def fit_metrics(history: MultiMetricArms, correlation: Floats, shifted: Floats | None = None) -> MultiMetricFit:
    """`correlation` is the noise's. If it is an estimate, `shifted` is the same one sd away."""
    other = None if shifted is None else fit_metrics(history, shifted).mean
    axes = separate_axes(history, correlation)
    fits = [
        _fit([history.along(axis, correlation, rows) for axis in axes.T], history.stations) for rows in history.programs
    ]
    mean, sd, se = moments = np.empty((3, *history.effect.shape))
    for rows, own in zip(history.programs, fits, strict=True):
        moments[:, rows] = np.stack([(one.mean, one.sd, one.arms.se) for one in own], axis=-1)
    score, to_metrics = (history.effect @ axes - mean) / se**2, np.asarray(np.linalg.inv(axes), float)
    tilts = _tilts(history.test, score, np.median(sd**2, axis=0) + mean.var(axis=0))
    mean = mean @ to_metrics
    sensitivity = np.zeros_like(mean) if other is None else other - mean
    return MultiMetricFit(
        history.programs, fits, to_metrics, mean, sensitivity, tilts, np.maximum(1 - (sd / se) ** 2, 0), score
    )


def separate_axes(history: MultiMetricArms, correlation: Floats) -> Floats:
    """[M, M] components, as columns: the generalised eigenvectors of the estimates' and the noise's second moments.

    Precise arms count for more, and outliers for less, or one broken test would set the axes for all the others.
    Taking 1 − √(own / (own + arms × shared variance)) of a test's mean from its arms leaves them with independent
    noise, so that what they say about each other is not drowned by their control.
    """
    test, own, se = history.test, history.own, history.raw.se
    arms, centred = np.bincount(test)[test, None], history.effect - np.median(history.effect, axis=0)
    means = np.transpose([np.bincount(test, column)[test] for column in centred.T]) / arms
    apart = centred - (1 - own / np.sqrt(own**2 + arms * history.shared**2)) * means
    typical = np.median(se, axis=0)
    size = np.sqrt(((se / typical) ** 2).mean(axis=1, keepdims=True)) * typical
    seen, noise = apart / size, (own / size).T @ (own / size) * correlation / len(test)
    weight, farthest = np.ones((len(test), 1)), len(noise) + 4 * np.sqrt(2 * len(noise))  # χ²'s mean and four sd
    for _ in range(REWEIGHTINGS):
        spread, axes = eigh((weight * seen).T @ seen / len(test), noise)
        distance = ((seen @ axes) ** 2 / np.maximum(spread, 1)).sum(axis=1, keepdims=True)
        weight = farthest / np.maximum(distance, farthest)
    return np.asarray(axes / typical[:, None])


def _fit(components: list[Arms], stations: bool) -> list[ReturnsFit]:
    if len(components) == 1 and not stations:  # so that one metric's figures are those of its returns
        return [fit(components[0])]
    scales = [scale_hint(Prior.LEARNED, arms) for arms in components]
    candidates = [component_families(arms, scale, stations) for arms, scale in zip(components, scales, strict=True)]
    return fit_together(components, scales, candidates, most_points=128 if len(components[0].test) < 1000 else 48)


def _tilts(test: Ints, score: Floats, variance: Floats) -> Floats:
    """The data's precision on a covariance is Σ over tests of (Σ over arms of score × score)². The components' [M] true
    variances bound it as well, and a correlation spread evenly from −1 to 1 has a variance of a third."""
    precision = np.array([[np.sum(np.bincount(test, one * other) ** 2) for one in score.T] for other in score.T])
    bound = np.outer(variance, variance) / 3
    draws = np.triu(np.random.default_rng(0).normal(size=(TILTS, *bound.shape)), 1)
    return np.asarray((draws + draws.mT) * np.sqrt(bound / (1 + precision * bound)))


def _times(total: TotalReturn, factor: float) -> TotalReturn:
    lower, upper = sorted(end * factor for end in total.interval)
    return TotalReturn(total.naive * factor, total.estimate * factor, (lower, upper), total.sd * abs(factor))
