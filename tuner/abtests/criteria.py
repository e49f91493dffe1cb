"""The weights and guardrails that launch rules go by, from a program and from the user's options."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from analysis.abtests.launch_rules import Criteria
from tuner.abtests import models as api
from tuner.errors import InvalidInput, TooLarge
from tuner.programs.models import Metric
from tuner.tabular.spec import quote

MOST_METRICS = 30


@dataclass(frozen=True)
class LaunchCriteria:
    metrics: list[str]
    """Those with a weight or a guardrail, the heaviest first."""
    criteria: Criteria
    notes: list[str]


def criteria_of(present: Sequence[str], options: api.RuleOptions, defaults: Sequence[Metric] = ()) -> LaunchCriteria:
    """Weights in the options replace all of the program's, and likewise guardrails."""
    weights, drops, rises = (by_metric(said, present) for said in (options.weight, options.max_drop, options.max_rise))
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
        (only,) = present
        guarded = Metric.model_construct(name=only, max_drop=drops.get(only), max_rise=rises.get(only))
        direction = guarded.unweighted_direction
        weights, wanted = {only: float(direction)}, {only}
        notes.append(f"The one metric has no weight, so {'more' if direction > 0 else 'less'} is taken to be better.")
    metrics = sorted(wanted & set(present), key=lambda name: (-abs(weights.get(name, 0)), name))
    if len(metrics) > MOST_METRICS:
        raise TooLarge(f"{len(metrics)} metrics have a weight or a guardrail, over {MOST_METRICS}. Name fewer.")
    weighted = [name for name in metrics if weights.get(name)]
    criteria = Criteria(
        weights=np.array([weights.get(name, 0.0) for name in metrics]),
        lowest=-np.array([drops.get(name, np.inf) for name in metrics]),
        highest=np.array([rises.get(name, np.inf) for name in metrics]),
        goal=place_of(options.goal or weighted[0], weighted, "The goal"),
    )
    return LaunchCriteria(metrics, criteria, notes)


def by_metric(said: Sequence[str], present: Sequence[str]) -> dict[str, float]:
    """Options written `metric=number`."""
    numbers = dict(map(assignment, said))
    for name in numbers:
        if name not in present:
            raise InvalidInput(f"There is no metric {quote(name)}. Write name=number, naming one of {listed(present)}.")
    return numbers


def place_of(name: str, among: list[str], what: str) -> int:
    if name not in among:
        raise InvalidInput(f"{what} cannot be {quote(name)}. Choose from {listed(among)}.")
    return among.index(name)


def assignment(text: str) -> tuple[str, float]:
    """
    >>> assignment("minutes = 2"), assignment("0.5")
    (('minutes', 2.0), ('', 0.5))
    """
    name, _, number = text.rpartition("=")
    try:
        value = float(number)
    except ValueError:
        value = math.nan
    if not (value == 0 or 1e-15 <= abs(value) <= 1e15):
        raise InvalidInput(f"{quote(text)} does not end in a number of a usable size. Write it like name=0.5.")
    return name.strip(), value


def listed(metrics: Sequence[str]) -> str:
    return ", ".join(map(quote, metrics[:20]))
