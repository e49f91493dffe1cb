"""Replaying the launch rules over a history, be it of tests or of stations. Shapes: A arms, M metrics."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from analysis.arrays import Flags, Floats, Ints
from analysis.contrasts import Estimates
from analysis.launch_rules import Arms, Criteria, Rule, launches, regions
from analysis.returns import Total, add_up
from tuner.abtests.panel import assignment, listed
from tuner.errors import InvalidInput, TooLarge
from tuner.schemas import abtests as api
from tuner.schemas.programs import Metric
from tuner.tabular.spec import quote

THRESHOLDS = (0.001, 0.01, 0.05, 0.1, 0.2, 0.5, 1.0)
MOST_METRICS = 30
MOST_DRAWN = 1500


@dataclass(frozen=True)
class Aims:
    metrics: list[str]
    """Those with a weight or a guardrail, the heaviest first."""
    criteria: Criteria
    notes: list[str]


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
    notes: list[str]


def aims_of(present: Sequence[str], options: api.RuleOptions, defaults: Sequence[Metric] = ()) -> Aims:
    """Weights in the options replace all of the program's, and likewise guardrails."""
    weights, drops, rises = (
        dict(map(assignment, said)) for said in (options.weight, options.max_drop, options.max_rise)
    )
    for name in (*weights, *drops, *rises):
        if name not in present:
            raise InvalidInput(f"There is no metric {quote(name)}. Write name=number, naming one of {listed(present)}.")
    if min([*drops.values(), *rises.values(), 0]) < 0:
        raise InvalidInput("A guardrail is negative. Give its size: a max_drop of 0.01 allows a fall of 1%.")
    weights = weights or {one.name: one.weight for one in defaults}
    if not drops and not rises:
        drops = {one.name: one.max_drop for one in defaults if one.max_drop is not None}
        rises = {one.name: one.max_rise for one in defaults if one.max_rise is not None}
    wanted = {name for name, weight in weights.items() if weight} | {*drops, *rises}
    absent = sorted(wanted - set(present))
    notes = [f"The history has no {listed(absent)}, which the rules therefore ignore."] if absent else []
    if not any(weights.get(name) for name in present):
        if len(present) > 1 or options.weight:
            raise InvalidInput(f"None of {listed(present)} has a weight. Give one or more, such as {present[0]}=1.")
        weights, wanted = {present[0]: 1.0}, {present[0]}
        notes.append("The one metric has no weight, so more of it is taken to be better.")
    metrics = sorted(wanted & set(present), key=lambda name: (-abs(weights.get(name, 0)), name))
    if len(metrics) > MOST_METRICS:
        raise TooLarge(f"{len(metrics)} metrics have a weight or a guardrail, over {MOST_METRICS}. Name fewer.")
    weighted = [name for name in metrics if weights.get(name)]
    criteria = Criteria(
        weights=np.array([weights.get(name, 0.0) for name in metrics]),
        lowest=-np.array([drops.get(name, np.inf) for name in metrics]),
        highest=np.array([rises.get(name, np.inf) for name in metrics]),
        goal=_place(options.goal or weighted[0], weighted, "The goal"),
    )
    return Aims(metrics, criteria, notes)


def replay(record: Record, objective: Estimates, aims: Aims, options: api.RuleOptions) -> api.Replay:
    """`objective` is the [A] raw weighted sums."""
    criteria = aims.criteria
    posterior = np.sum([blend.mean * (blend.in_metrics @ criteria.weights) for blend in record.blends], axis=0)
    arms = Arms(record.test, record.raw, objective, posterior)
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
    added = (add_up([_times(total, float(in_metrics @ weights)) for total, in_metrics in totals]) for weights in sums)
    naive = sums @ record.raw.estimate[launched].sum(axis=0)
    return [
        {"naive": raw, "estimate": one.estimate, "interval": one.interval}
        for raw, one in zip(naive, added, strict=True)
    ]


def _times(total: Total, factor: float) -> Total:
    lower, upper = sorted(end * factor for end in total.interval)
    return Total(total.naive * factor, total.estimate * factor, (lower, upper), total.sd * abs(factor))


def _plane(record: Record, arms: Arms, aims: Aims, options: api.RuleOptions, launched: dict[Rule, Flags]) -> api.Plane:
    x_metric = options.x or next(name for name in aims.metrics if name != options.y)
    rest = [name for name in aims.metrics if name != x_metric]
    y_metric = rest[_place(options.y or rest[0], rest, "The y metric")]
    pair = _place(x_metric, aims.metrics, "The x metric"), aims.metrics.index(y_metric)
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


def _place(name: str, among: list[str], what: str) -> int:
    if name not in among:
        raise InvalidInput(f"{what} cannot be {quote(name)}. Choose from {listed(among)}.")
    return among.index(name)
