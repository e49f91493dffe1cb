"""Replaying the launch rules over a history, be it of tests or of stations. Shapes: A arms, M metrics."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from analysis.abtests.launch_rules import LaunchCandidates, Rule, launches, optimism, regions
from analysis.abtests.multi_metric import MultiMetricFit
from analysis.arrays import Flags, Floats, Ints
from analysis.estimation.contrasts import Estimates
from tuner.abtests import models as api
from tuner.abtests.criteria import LaunchCriteria, place_of

THRESHOLDS = (0.001, 0.01, 0.05, 0.1, 0.2, 0.5, 1.0)
MOST_DRAWN = 1500


@dataclass(frozen=True)
class Record:
    """The arms that have every metric."""

    source: api.Source
    scale: api.Scale
    names: list[api.Launch]
    test: Ints
    raw: Estimates
    """[A, M]"""
    fit: MultiMetricFit
    notes: list[str]


def replay(record: Record, objective: Estimates, goals: LaunchCriteria, options: api.RuleOptions) -> api.Replay:
    """`objective` is the [A] raw weighted sums."""
    criteria = goals.criteria
    arms = LaunchCandidates(record.test, record.raw, objective, record.fit.mean @ criteria.weights)
    launched = {rule: launches(rule, arms, criteria, options.alpha) for rule in Rule}
    return api.Replay(
        source=record.source,
        scale=record.scale,
        alpha=options.alpha,
        tests=len(np.unique(record.test)),
        weights=dict(zip(goals.metrics, criteria.weights.tolist(), strict=True)),
        goal=goals.metrics[criteria.goal],
        notes=[*goals.notes, *record.notes],
        rules=[_result(rule, launched[rule], record, arms, goals) for rule in Rule],
        plane=_plane(record, arms, goals, options, launched) if len(goals.metrics) > 1 else None,
    )


def _result(
    rule: Rule, launched: Flags, record: Record, arms: LaunchCandidates, goals: LaunchCriteria
) -> api.RuleResult:
    weights = goals.criteria.weights
    excess = optimism(arms, goals.criteria, record.fit.errors()) if rule is Rule.POSITIVE_POSTERIOR else 0 * weights
    objective, *metrics = _earned(record, launched, np.vstack([weights, np.eye(len(weights))]), excess)
    others = {alpha: launches(rule, arms, goals.criteria, alpha) for alpha in THRESHOLDS}
    return api.RuleResult(
        **objective,
        rule=rule.value,
        launches=int(launched.sum()),
        launched=[record.names[arm] for arm in np.flatnonzero(launched)],
        metrics={name: api.Earned(**earned) for name, earned in zip(goals.metrics, metrics, strict=True)},
        thresholds=[
            api.AtThreshold(
                **(objective if (chosen == launched).all() else _earned(record, chosen, weights[None], excess)[0]),
                alpha=alpha,
                launches=int(chosen.sum()),
            )
            for alpha, chosen in others.items()
        ],
    )


def _earned(record: Record, launched: Flags, sums: Floats, excess: Floats) -> list[dict[str, Any]]:
    """The launches' total on each of [K, M] weighted sums of the metrics, less the rule's [M] `optimism`."""
    earned = []
    for total, over in zip(record.fit.totals(launched, sums), (sums @ excess).tolist(), strict=True):
        estimate, (lower, upper) = total.estimate - over, total.interval
        # The interval allows for the model's errors already, so it only stretches to hold the estimate.
        interval = min(lower, estimate), max(upper, estimate)
        earned.append({"naive": total.naive, "estimate": estimate, "interval": interval})
    return earned


def _plane(
    record: Record, arms: LaunchCandidates, goals: LaunchCriteria, options: api.RuleOptions, launched: dict[Rule, Flags]
) -> api.Plane:
    x_metric = options.x or next(name for name in goals.metrics if name != options.y)
    rest = [name for name in goals.metrics if name != x_metric]
    y_metric = rest[place_of(options.y or rest[0], rest, "The y metric")]
    pair = place_of(x_metric, goals.metrics, "The x metric"), goals.metrics.index(y_metric)
    x, y, found = regions(arms, goals.criteria, options.alpha, pair)
    ends = {rule: np.where(np.isnan(both), np.array(None), both).tolist() for rule, both in found.items()}
    return api.Plane(
        x_metric=x_metric,
        y_metric=y_metric,
        x=x.tolist(),
        y_range=(y[0], y[-1]),
        regions=[api.Region(rule=rule.value, lower=lower, upper=upper) for rule, (lower, upper) in ends.items()],
        arms=[
            api.PlacedArm(
                **dict(record.names[arm]),
                x=record.raw.estimate[arm, pair[0]],
                y=record.raw.estimate[arm, pair[1]],
                launched_by=[rule.value for rule in Rule if launched[rule][arm]],
            )
            for arm in np.unique(np.linspace(0, len(record.test) - 1, MOST_DRAWN).round().astype(int))
        ],
    )
