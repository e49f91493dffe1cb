"""The families of true effects. Each maps points of an unbounded space to mixtures of two-level normals.

Effects are in units of the scale hint s, so θ ~ N(0, 1) and the scales are standard half-t.
H counts points, G the parts of a mixture.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from scipy.special import betaln, expit, gammaincinv, log_expit, log_softmax, ndtr

from analysis.arrays import Floats

HYPER_DF = 3.0
STUDENT_DF = 4.0

# A test's scale is integrated over on these normal scores. They reach far to the right, where the outliers are.
_SCORES = np.arange(-2.5, 5.6, 1.0)
_LOG_SHARES = log_softmax(-(_SCORES**2) / 2)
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


def families(prior: Prior, *, sized: bool, hyper_df: float = HYPER_DF) -> list[Family]:
    """The families to average over, with equal odds beforehand."""

    def paper(x: Floats) -> Floats:
        return _normal(x[0]) + _log_half_t(x[1] + x[2], hyper_df) + _log_half_t(x[1] - x[2], hyper_df) + np.log(2.0)

    def learned(x: Floats) -> Floats:
        return _normal(x[0]) + _log_half_t(x[1], hyper_df) + _normal(x[2:]).sum(axis=0)

    if prior is Prior.GAUSSIAN:
        return [Family(lambda x: _paper(x, np.zeros(1), np.ones(1)), paper, 3)]
    if prior is Prior.STUDENT:
        return [Family(lambda x: _paper(x, _LOG_SHARES, _STUDENT_VARIANCES), paper, 3)]
    return [Family(_learned, learned, 5 + sized), Family(_alike, lambda x: _normal(x[0]), 1)]


def _paper(x: Floats, log_share: Floats, variance: Floats) -> Mixtures:
    """x is θ, then the mean and half the difference of log σ_μ and log σ_δ."""
    between, within = np.outer(variance, np.exp(2 * (x[1] + x[2]))), np.outer(variance, np.exp(2 * (x[1] - x[2])))
    return Mixtures(log_share[:, None], np.broadcast_to(x[0], within.shape), between, within)


def _learned(x: Floats) -> Mixtures:
    """Some tests do nothing, and the others have a log-normal scale of their own.

    x is the mean and the log scale over all tests, then standard normal scores for the share of variance between
    tests, the weight of the tails, the share that does nothing, and the power of a test's size. Data on weak
    effects fix only the first two, so those are kept apart from the shape.
    """
    between, tails, idle = expit(1.8 * x[2]), 1.8 * expit(1.3 * x[3] - 1), 2 * x[4] - 2
    active = expit(-idle)
    variance = np.exp(2 * (x[1] + _SCORES[:, None] * tails) - tails**2) / active
    variance = np.vstack([variance, np.zeros_like(active)])
    return Mixtures(
        log_share=np.vstack([_LOG_SHARES[:, None] + log_expit(-idle), log_expit(idle)]),
        mean=np.outer([*np.ones(len(_SCORES)), 0.0], x[0] / active),
        between=variance * between,
        within=variance * (1 - between),
        power=0.5 + 0.5 * x[5] if len(x) > 5 else None,
    )


def _alike(x: Floats) -> Mixtures:
    """Every arm has the same effect, as in A/A tests. A continuous prior on the scale never gets all the way there."""
    nothing = np.zeros_like(x)
    return Mixtures(nothing, x, nothing, nothing)


def _normal(x: Floats) -> Floats:
    return np.asarray(-0.5 * (x**2 + np.log(2 * np.pi)))


def _log_half_t(x: Floats, df: float) -> Floats:
    """The log density of x, where exp(x) is half-t."""
    constant = np.log(2 / np.sqrt(df)) - betaln(0.5, df / 2)
    return np.asarray(constant + x - (df + 1) / 2 * np.log1p(np.exp(2 * x) / df))
