"""The families of true effects. Each maps points of an unbounded space to mixtures of two-level normals.

Effects are in units of the scale hint s, so θ ~ N(0, 1) and the scales are standard half-t.
H counts points, G the parts of a mixture.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
from scipy.special import betaln, expit, gammaincinv, log_expit, log_softmax, ndtr

from analysis.abtests.arms import Arms
from analysis.arrays import Floats

HYPER_DF = 3.0
STUDENT_DF = 4.0
OUTLIER_SHARE = 1e-4

# A test's scale is integrated over on these normal scores. They reach far to the right, where the outliers are.
_SCORES = np.arange(-2.5, 5.6, 1.0)
_LOG_SHARES = log_softmax(-(_SCORES**2) / 2)
_BEYOND_SCORES = float(ndtr(-_SCORES[-1] - 0.5))
_STUDENT_VARIANCES = STUDENT_DF / 2 / gammaincinv(STUDENT_DF / 2, ndtr(-_SCORES))


class Prior(StrEnum):
    LEARNED = "learned"
    GAUSSIAN = "gaussian"
    STUDENT = "student"


@dataclass(frozen=True)
class Mixtures:
    """[G, H] each. With probability exp(log_share), a test's effects are mean + N(0, between) + N(0, within · I),
    all times exp(power · the test's size)."""

    log_share: Floats
    mean: Floats
    between: Floats
    within: Floats
    power: Floats | None = None
    """[H]."""


@dataclass(frozen=True)
class Family:
    mixtures: Callable[[Floats], Mixtures]
    log_prior: Callable[[Floats], Floats]
    """The normalised density of [dimensions, H] points."""
    dimensions: int
    """The first is the mean, and the second a log scale."""


def scale_hint(prior: Prior, arms: Arms) -> float:
    """A typical effect, or the median error if that is larger. The default's ignores the wildest tenth."""
    size = np.quantile(np.abs(arms.effect), 0.9) if prior is Prior.LEARNED else np.sqrt(np.mean(arms.effect**2))
    return float(max(size, np.median(arms.se)))


def families(prior: Prior, arms: Arms, scale: float, hyper_df: float) -> list[Family]:
    """The families to average over, with equal odds beforehand.

    Unless some test has several arms, σ_δ cannot be told from σ_μ, so the paper's model keeps one scale.
    """
    nested, sized = len(arms.test) > len(arms.shared), bool(arms.size.any())
    widest = max(0.0, float(np.max(arms.effect**2 - 16 * arms.se**2))) / scale**2

    def paper(x: Floats) -> Floats:
        if not nested:
            return _normal(x[0]) + _log_half_t(x[1], hyper_df)
        scales = _log_half_t(x[1] + x[2], hyper_df) + _log_half_t(x[1] - x[2], hyper_df)
        return np.asarray(_normal(x[0]) + scales + np.log(2.0))

    def learned(x: Floats) -> Floats:
        return np.asarray(_normal(x[0]) + _log_half_t(x[1], hyper_df) + _normal(x[2:]).sum(axis=0))

    def student(x: Floats) -> Mixtures:
        return _with_outliers(_paper(x, _LOG_SHARES, _STUDENT_VARIANCES), _BEYOND_SCORES, widest)

    if prior is Prior.GAUSSIAN:
        return [Family(lambda x: _paper(x, np.zeros(1), np.ones(1)), paper, 2 + nested)]
    if prior is Prior.STUDENT:
        return [Family(student, paper, 2 + nested)]
    return [
        Family(lambda x: _with_outliers(_learned(x), OUTLIER_SHARE, widest), learned, 5 + sized),
        Family(_alike, lambda x: _normal(x[0]), 1),
    ]


def component_families(arms: Arms, scale: float, stations: bool) -> list[Family]:
    """For one component of several metrics, or for stations.

    The weakest component says little about its tails, and fat ones would shrink its ordinary effects too far. So tests
    also get the Gaussian family, for which the stronger components can vouch.
    """
    learned, alike = families(Prior.LEARNED, arms, scale, HYPER_DF)
    if stations:
        return [replace(learned, mixtures=lambda x: _sides(learned, x)), alike]
    return [learned, *families(Prior.GAUSSIAN, arms, scale, HYPER_DF), alike]


def _sides(learned: Family, x: Floats) -> Mixtures:
    """A station's sides are bend ∓ slope. The slope is centred on zero and the bend on a learned mean, and both
    grow with the station's scale.

    The bend takes the variance between tests and the slope that within. Two such sides have the covariance
    bend − slope and the variance bend + slope, which is the two-level model with a `between` that may be negative.
    """
    # A bend is of second order in the step. Beforehand its sd is about a sixth of the slope's, but may be twice it.
    parts = learned.mixtures(np.vstack([x[:2], 1.5 * x[2] - 2, x[3:]]))
    bend, slope = parts.between, parts.within
    return Mixtures(parts.log_share, parts.mean * np.sqrt(bend + slope) / np.exp(x[1]), bend - slope, 2 * slope)


def _paper(x: Floats, log_share: Floats, variance: Floats) -> Mixtures:
    """x is θ, then the mean and half the difference of log σ_μ and log σ_δ."""
    scales = (x[1] + x[2], x[1] - x[2]) if len(x) > 2 else (x[1], x[1] - np.inf)
    between, within = (np.outer(variance, np.exp(2 * scale)) for scale in scales)
    shares, means = np.broadcast_arrays(log_share[:, None], x[0])
    return Mixtures(shares, means, between, within)


def _learned(x: Floats) -> Mixtures:
    """Some tests do nothing, and the others have a log-normal scale of their own.

    x is the others' mean and the log scale over all tests, then standard normal scores for the share of variance
    between tests, the weight of the tails, the share that does nothing, and the power of a test's size. Weak
    effects show little but their overall variance, so the shape is kept apart from it.
    """
    between, tails, idle = expit(1.8 * x[2]), 1.8 * expit(1.3 * x[3] - 1), 2 * x[4] - 2
    active = expit(-idle)
    variance = np.exp(2 * (x[1] + _SCORES[:, None] * tails) - tails**2) / active
    variance = np.vstack([variance, np.zeros_like(active)])
    return Mixtures(
        log_share=np.vstack([_LOG_SHARES[:, None] + log_expit(-idle), log_expit(idle)]),
        mean=np.outer([*np.ones(len(_SCORES)), 0.0], x[0]),
        between=variance * between,
        within=variance * (1 - between),
        power=0.5 + 0.5 * x[5] if len(x) > 5 else None,
    )


def _alike(x: Floats) -> Mixtures:
    """Every arm has the same effect, as in A/A tests. A continuous prior on the scale never gets all the way there."""
    nothing = np.zeros_like(x)
    return Mixtures(nothing, x, nothing, nothing)


def _with_outliers(mixtures: Mixtures, share: float, variance: float) -> Mixtures:
    """One more part, as wide as the largest clear effect, so that a broken test cannot set the scale of the rest."""
    if not variance:
        return mixtures
    parts = mixtures.log_share, mixtures.mean, mixtures.between, mixtures.within
    extra = np.outer([np.log(share), 0, variance / 2, variance / 2], np.ones(mixtures.mean.shape[1]))
    log_share, mean, between, within = (np.vstack(pair) for pair in zip(parts, extra, strict=True))
    return Mixtures(log_share, mean, between, within, mixtures.power)


def _normal(x: Floats) -> Floats:
    return np.asarray(-0.5 * (x**2 + np.log(2 * np.pi)))


def _log_half_t(x: Floats, df: float) -> Floats:
    """The log density of x, where exp(x) is half-t."""
    constant = np.log(2 / np.sqrt(df)) - betaln(0.5, df / 2)
    return np.asarray(constant + x - (df + 1) / 2 * np.log1p(np.exp(2 * x) / df))
