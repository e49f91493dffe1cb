"""Replaying the launch rules over a history, be it of tests or of stations. Shapes: A arms, M metrics."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from analysis.arrays import Z95, Flags, Floats, Ints
from analysis.contrasts import Estimates
from analysis.launch_rules import Arms, Rule, launches, regions, separate_axes
from analysis.returns import Total, add_up
from tuner.abtests.aims import Aims, place_of
from tuner.schemas import abtests as api

THRESHOLDS = (0.001, 0.01, 0.05, 0.1, 0.2, 0.5, 1.0)
MOST_DRAWN = 1500
Corrected = tuple[Floats, Callable[[Flags], Total]]
Correct = Callable[[Floats, Floats], Corrected]
"""From an [M] axis and the noise's correlation to a `Blend`'s mean and total."""


@dataclass(frozen=True)
class Blend:
    """The corrected effects along one of `separate_axes`."""

    mean: Floats
    """[A]"""
    total: Callable[[Flags], Total]
    in_metrics: Floats
    """[M]: what one unit of it is in each metric."""


@dataclass(frozen=True)
class Record:
    """The arms that have every metric."""

    source: api.Source
    scale: api.Scale
    names: list[api.Launch]
    test: Ints
    raw: Estimates
    """[A, M]"""
    blends: list[Blend]
    doubted: list[Blend]
    """The same under `Noise.shifted`, or none. How far the totals move widens their intervals."""
    notes: list[str]


def blends_of(raw: Estimates, correlation: Floats | None, correct: Correct) -> list[Blend]:
    if correlation is None:
        return []
    axes = separate_axes(raw, correlation)
    return [Blend(*correct(axis, correlation), row) for axis, row in zip(axes.T, np.linalg.inv(axes), strict=True)]


def replay(record: Record, objective: Estimates, aims: Aims, options: api.RuleOptions) -> api.Replay:
    """`objective` is the [A] raw weighted sums."""
    criteria = aims.criteria
    arms = Arms(record.test, record.raw, objective, _posterior(record.blends) @ criteria.weights)
    launched = {rule: launches(rule, arms, criteria, options.alpha) for rule in Rule}
    return api.Replay(
        source=record.source,
        scale=record.scale,
        alpha=options.alpha,
        tests=len(np.unique(record.test)),
        weights=dict(zip(aims.metrics, criteria.weights.tolist(), strict=True)),
        goal=aims.metrics[criteria.goal],
        notes=[*aims.notes, *record.notes],
        rules=[_result(rule, launched[rule], record, arms, aims) for rule in Rule],
        plane=_plane(record, arms, aims, options, launched) if len(aims.metrics) > 1 else None,
    )


def _result(rule: Rule, launched: Flags, record: Record, arms: Arms, aims: Aims) -> api.RuleResult:
    weights = aims.criteria.weights
    objective, *metrics = _earned(record, launched, np.vstack([weights, np.eye(len(weights))]))
    others = {alpha: launches(rule, arms, aims.criteria, alpha) for alpha in THRESHOLDS}
    return api.RuleResult(
        **objective,
        rule=rule.value,
        launches=int(launched.sum()),
        launched=[record.names[arm] for arm in np.flatnonzero(launched)],
        metrics={name: api.Earned(**earned) for name, earned in zip(aims.metrics, metrics, strict=True)},
        thresholds=[
            api.AtThreshold(
                **(objective if (chosen == launched).all() else _earned(record, chosen, weights[None])[0]),
                alpha=alpha,
                launches=int(chosen.sum()),
            )
            for alpha, chosen in others.items()
        ],
    )


def _earned(record: Record, launched: Flags, sums: Floats) -> list[dict[str, Any]]:
    """The launches' total on each of [K, M] weighted sums of the metrics."""
    totals = [(blend.total(launched), blend.in_metrics) for blend in record.blends]
    doubt = np.abs(sums @ (launched @ (_posterior(record.doubted or record.blends) - _posterior(record.blends))))
    earned = []
    for weights, sd in zip(sums, doubt.tolist(), strict=True):
        parts = [_times(total, float(in_metrics @ weights)) for total, in_metrics in totals]
        added = add_up([*parts, Total(0.0, 0.0, (-Z95 * sd, Z95 * sd), sd)])
        earned.append({"naive": added.naive, "estimate": added.estimate, "interval": added.interval})
    return earned


def _posterior(blends: list[Blend]) -> Floats:
    """[A, M]"""
    return np.asarray(np.transpose([blend.mean for blend in blends]) @ [blend.in_metrics for blend in blends])


def _times(total: Total, factor: float) -> Total:
    lower, upper = sorted(end * factor for end in total.interval)
    return Total(total.naive * factor, total.estimate * factor, (lower, upper), total.sd * abs(factor))


def _plane(record: Record, arms: Arms, aims: Aims, options: api.RuleOptions, launched: dict[Rule, Flags]) -> api.Plane:
    x_metric = options.x or next(name for name in aims.metrics if name != options.y)
    rest = [name for name in aims.metrics if name != x_metric]
    y_metric = rest[place_of(options.y or rest[0], rest, "The y metric")]
    pair = place_of(x_metric, aims.metrics, "The x metric"), aims.metrics.index(y_metric)
    x, y, found = regions(arms, aims.criteria, options.alpha, pair)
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
