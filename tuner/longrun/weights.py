"""Objective weights that stand in for the final metrics.

A final metric y with factors β is estimated by λ·y + (1 − λ)·β·x, where λ is the share of y − β·x that is real.
So it is trusted for what the other metrics miss, as far as its noise allows.
"""

from collections import defaultdict

import numpy as np
from sqlmodel import col, select

from tuner.longrun.models import Conversion
from tuner.longrun.stations import conversions
from tuner.programs.state import Program
from tuner.reviews.models import Reweighting, Weight
from tuner.store.home import Home
from tuner.store.tables import ReviewRow

SAME_OBJECTIVE = 0.95  # a correlation


def learn_weights(home: Home, program: Program) -> tuple[Reweighting | None, str]:
    """The proposal if there is one, and a sentence either way."""
    settings = program.settings
    if not settings.final_metrics:
        return None, "Set final_metrics, and reviews will propose weights that stand in for them."
    found = conversions(home, program, settings.final_metrics)
    worth = _worth(home, program)
    new: dict[str, float] = defaultdict(float)
    evidence = defaultdict(list)
    for one in found:
        if all(slope.interval[0] <= 0 <= slope.interval[1] for slope in one.joint.values()):
            return None, f"No weights are proposed: the evidence on what moves {one.final} is too weak."
        # With a weight, a metric that matures late would make every review wait for it.
        lags = any(metric.lag_days for metric in settings.metrics if metric.name == one.final)
        own = 0.0 if lags else one.unexplained
        if lags and (one.r_squared or 0) < one.unexplained:
            return None, f"No weights are proposed: the other metrics miss too much of {one.final}."
        new[one.final] = own * worth[one.final]
        evidence[one.final].append(
            "Final, but it matures late." if lags else f"Final; {own:.0%} of what the others miss of it is real."
        )
        for name, slope in one.joint.items():
            factor, (low, high) = slope.estimate, slope.interval
            subject = "it, with the metrics that move with it," if one.factors[name].reason else "it"
            new[name] += (1 - own) * worth[one.final] * factor
            evidence[name].append(f"1% of {subject} brings {factor:+.3g}% of {one.final} ({low:+.3g} to {high:+.3g}).")
    weights = [
        Weight(
            metric=metric.name,
            old=metric.weight,
            new=float(f"{new[metric.name]:.3g}"),
            evidence=" ".join(evidence[metric.name]) or "It has no factor of its own.",
        )
        for metric in settings.measured
        if metric.weight or metric.name in evidence
    ]
    agreement = _agreement(weights, found)
    if agreement > SAME_OBJECTIVE:
        return None, "No weights are proposed: the learned ones would rank the experiments as today's do."
    goal = " and ".join(f"{'more' if value > 0 else 'less'} {name}" for name, value in worth.items())
    reason = (
        f"These weights aim for {goal}, and were learned from {min(one.experiments for one in found):,} experiments. "
        f"Over those, the new objective has a correlation of {agreement:.2f} with the old."
    )
    return Reweighting(finals=worth, weights=weights, agreement=agreement, reason=reason), reason


def _worth(home: Home, program: Program) -> dict[str, float]:
    """The final metrics' weights as a person last set them, which learned weights overwrite."""
    settings = program.settings
    finals = [metric for metric in settings.measured if metric.name in settings.final_metrics]
    given = {metric.name: metric.weight for metric in finals}
    query = select(ReviewRow.outlook).where(ReviewRow.program_id == program.id, ReviewRow.status == "approved")
    with home.database.read() as session:
        outlooks = session.exec(query.order_by(col(ReviewRow.id).desc()))
        last = next((one["weights"] for one in outlooks if (one.get("weights") or {}).get("applied")), None)
    if last:
        learned = {one["metric"]: one["new"] for one in last["weights"]}
        given |= {name: value for name, value in last["finals"].items() if given.get(name) == learned[name]}
    usual = float(np.mean([abs(value) for value in given.values() if value] or [1.0]))
    return {metric.name: given[metric.name] or usual * metric.unweighted_direction for metric in finals}


def _agreement(weights: list[Weight], found: list[Conversion]) -> float:
    """The cosine between the two objectives' readings."""
    readings: dict[str, dict[str, float]] = defaultdict(dict)
    for point in (point for one in found for point in one.points):
        readings[point.name] |= point.effects
    effects = np.array([[reading.get(one.metric, 0.0) for one in weights] for reading in readings.values()])
    old, new = np.array([(one.old, one.new) for one in weights]).T @ effects.T
    return float(old @ new / (np.linalg.norm(old) * np.linalg.norm(new) or 1.0))
