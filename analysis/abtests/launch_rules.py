"""Five rules for launching a tested change, to be replayed over a history of tests.

Shapes: A treatment arms, M metrics. Effects, weights and limits are all in the same units.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
from scipy.special import ndtri

from analysis.abtests.arms import best_of_each
from analysis.arrays import Flags, Floats, Ints
from analysis.estimation.contrasts import Estimates

GRID = 161  # points along each axis of a region


class Rule(StrEnum):
    NOTHING_NEGATIVE = "nothing_negative"
    POSITIVE_SUM = "positive_sum"
    SIGNIFICANT_SUM = "significant_sum"
    GOAL_WITH_GUARDRAIL = "goal_with_guardrail"
    POSITIVE_POSTERIOR = "positive_posterior"


@dataclass(frozen=True)
class Criteria:
    """What the team wants of each metric."""

    weights: Floats
    """[M], negative where less is better."""
    lowest: Floats
    """[M]: the lowest effect that a guardrail allows one launch, or −∞."""
    highest: Floats
    """[M]: the highest, or ∞."""
    goal: int
    """The weighted metric that the guardrail rule pursues."""

    @property
    def limits(self) -> tuple[Floats, Floats]:
        """Where no guardrail is set, the weighted metrics other than the goal may not get worse."""
        if np.isfinite([self.lowest, self.highest]).any():
            return self.lowest, self.highest
        others = np.where(np.arange(len(self.weights)) == self.goal, 0.0, self.weights)
        return np.where(others > 0, 0.0, -np.inf), np.where(others < 0, 0.0, np.inf)


@dataclass(frozen=True)
class LaunchCandidates:
    test: Ints
    """[A]: equal for arms of which at most one can launch."""
    metrics: Estimates
    """[A, M]"""
    objective: Estimates
    """[A]: the weighted sum."""
    posterior: Floats
    """[A]: the weighted sum's posterior mean."""


def combined(metrics: Estimates, weights: Floats, correlation: Floats) -> Estimates:
    """Σ weight × effect, with the variance sᵀRs, where s = weight × se and R is the noise's correlation.

    >>> both = Estimates(np.array([[1.0, 2.0]]), np.array([[3.0, 4.0]]))
    >>> combined(both, np.ones(2), np.eye(2))
    Estimates(estimate=array([3.]), se=array([5.]))
    """
    terms = metrics.se * weights
    return Estimates(metrics.estimate @ weights, np.sqrt(((terms @ correlation) * terms).sum(axis=-1)))


def passes(rule: Rule, arms: LaunchCandidates, criteria: Criteria, alpha: float) -> Flags:
    """[A]: whether each arm meets the rule, where significant means a two-sided p-value under `alpha`."""
    critical = -ndtri(alpha / 2)
    z = arms.metrics.estimate / arms.metrics.se
    better = z * np.sign(criteria.weights)
    match rule:
        case Rule.NOTHING_NEGATIVE:
            harmed = (z < -critical) & np.isfinite(criteria.lowest) | (z > critical) & np.isfinite(criteria.highest)
            return np.asarray((better > critical).any(axis=1) & ~((better < -critical) | harmed).any(axis=1))
        case Rule.POSITIVE_SUM:
            return arms.objective.estimate > 0
        case Rule.SIGNIFICANT_SUM:
            return np.asarray(arms.objective.estimate > critical * arms.objective.se)
        case Rule.GOAL_WITH_GUARDRAIL:
            lowest, highest = criteria.limits
            within = (arms.metrics.estimate >= lowest) & (arms.metrics.estimate <= highest)
            return np.asarray((better[:, criteria.goal] > critical) & within.all(axis=1))
        case Rule.POSITIVE_POSTERIOR:
            return arms.posterior > 0


def launches(rule: Rule, arms: LaunchCandidates, criteria: Criteria, alpha: float) -> Flags:
    """[A]: of each test's arms that pass, the best by the rule's own measure."""
    score = {
        Rule.GOAL_WITH_GUARDRAIL: arms.metrics.estimate[:, criteria.goal] * np.sign(criteria.weights[criteria.goal]),
        Rule.POSITIVE_POSTERIOR: arms.posterior,
    }.get(rule, arms.objective.estimate)
    launched = passes(rule, arms, criteria, alpha)
    launched[np.flatnonzero(launched)] = best_of_each(arms.test[launched], score[launched])
    return launched


def optimism(arms: LaunchCandidates, criteria: Criteria, errors: Iterable[Floats]) -> Floats:
    """[M]: how far the posterior rule's corrected sums run high, because it picks on the model's own errors.

    It is what the rule would collect of [A, M] draws of those errors, were they added to the posterior means. Each
    is tried with both signs. No more is taken than the launches' whole corrected sum.
    """

    def picks(error: Floats) -> Flags:
        return launches(Rule.POSITIVE_POSTERIOR, replace(arms, posterior=arms.posterior + error), criteria, 1.0)

    weights = criteria.weights
    collected = np.mean([picks(one @ weights) @ one - picks(-one @ weights) @ one for one in errors], axis=0) / 2
    whole, excess = arms.posterior @ picks(np.zeros(1)), collected @ weights
    return np.asarray(collected * (whole / excess if excess > whole else 1))


def regions(
    arms: LaunchCandidates, criteria: Criteria, alpha: float, pair: tuple[int, int]
) -> tuple[Floats, Floats, dict[Rule, Floats]]:
    """Where each rule launches an arm that has the median errors and moves only the two metrics.

    Gives the two axes, [GRID] each, and by rule [2, GRID]: the lowest and highest y that launch at each x, or NaN.
    The posterior depends on an arm's whole test, so its region is that of the closest plane.
    """
    se = np.median(arms.metrics.se, axis=0)
    reach = np.maximum(1.1 * np.quantile(np.abs(arms.metrics.estimate), 0.98, axis=0), 3.5 * se)
    x, y = (np.linspace(-reach[metric], reach[metric], GRID) for metric in pair)
    effects = np.zeros((GRID**2, len(se)))
    effects[:, pair[0]], effects[:, pair[1]] = np.repeat(x, GRID), np.tile(y, GRID)
    plane = np.linalg.lstsq(arms.metrics.estimate / se, arms.posterior)[0]
    imagined = LaunchCandidates(
        np.arange(len(effects)),
        Estimates(effects, se),
        Estimates(effects @ criteria.weights, np.median(arms.objective.se, keepdims=True)),
        effects / se @ plane,
    )

    def ends(rule: Rule) -> Floats:
        inside = np.where(passes(rule, imagined, criteria, alpha).reshape(GRID, GRID), y, np.nan)
        return np.stack([np.fmin.reduce(inside, axis=1), np.fmax.reduce(inside, axis=1)])

    return x, y, {rule: ends(rule) for rule in Rule}
