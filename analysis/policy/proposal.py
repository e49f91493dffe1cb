"""What a policy returns. Both policies are described by the same posterior."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from analysis.arrays import Floats
from analysis.policy import sentences
from analysis.policy.beliefs import Beliefs
from analysis.policy.grid import spline_weights
from analysis.policy.guardrails import Forecast, forecast, unread_guardrail
from analysis.policy.moves import Choice
from analysis.policy.shapes import REACH
from analysis.space import Served, Space

POWER = 2.8
"""Standard errors that a two-sided 5% test detects four times in five."""
RETIRE_AFTER_DAYS = 120


@dataclass(frozen=True)
class Move:
    served: Served
    expected_gain: float
    """This move's share of the joint gain: its own effect, and half of each interaction with another move."""
    probability_of_gain: float | None
    """That this share is above zero. None for a hold."""
    reason: str
    step_cost: float
    """What the next side buckets are expected to cost, as a fraction of the objective over all units."""
    detectable: float | None
    """The smallest effect of a side that the next period detects with 80% power."""
    importance: float
    """How much the objective varies within a fifth of the range of the current value."""
    probability_inert: float
    retire: bool


@dataclass(frozen=True)
class Proposal:
    moves: tuple[Move, ...]
    forecast: Forecast
    beliefs: Beliefs


def step_cost(effects: Floats) -> Floats:
    """What the side buckets lose, over all units, given the effects of low, current and high: [3, ...]."""
    low, current, high = effects
    return np.asarray(((current - low) + (current - high)) / 3)


def describe(
    beliefs: Beliefs, choice: Choice, served: Sequence[Served], reason: Callable[[int], str] | None = None
) -> Proposal:
    """`reason` gives the policy's own sentence for a station that it was free to move."""
    situation, surface, grid = beliefs.situation, beliefs.surface(), beliefs.grid
    offset = grid.places(choice.values) - grid.current
    tilts = surface.pairs.mean @ offset
    moves = []
    for i, (station, new) in enumerate(zip(situation.stations, served, strict=True)):
        old, noise = station.served.current, float(surface.noise[i])
        effects = beliefs.effects(i, new)
        gain = float(effects[1].mean() + offset[i] * tilts[i] / 2)
        probability = float((effects[1] + offset[i] * (surface.damping[i] @ offset) / 2 > 0).mean())
        cost = float(step_cost(effects.mean(axis=1) + tilts[i] * grid.places(new, i)))
        nearby = spline_weights(grid.current[i] + np.linspace(-REACH, REACH, 5)) @ surface.curves[i].T
        importance = float(np.ptp(nearby, axis=0).mean())
        inert = float(surface.inert[i])
        days = sum(period.days for period in situation.measured(i))
        negligible = float((np.ptp(surface.curves[i], axis=1) < noise).mean())

        if not station.movable:
            sentence = sentences.FIXED.format(old)
        elif np.isnan(noise):
            sentence = sentences.UNMEASURED.format(old)
        elif unread := unread_guardrail(situation, i):
            sentence = sentences.UNGUARDED.format(old, unread)
        elif choice.binding and new.current != choice.wanted[i]:
            sentence = sentences.limited(situation, old, new.current, choice.wanted[i], choice.binding)
        elif reason:
            sentence = reason(i)
        elif new.current != old:
            sentence = sentences.moved(old, new.current, gain, probability, inert)
        elif cost > noise / 2 and _settled(station.space, new, effects):
            sentence = sentences.settled(old, cost)
        else:
            sentence = sentences.held(old, inert, importance)
        moves.append(
            Move(
                served=new,
                expected_gain=gain,
                probability_of_gain=None if new.current == old else probability,
                reason=sentence,
                step_cost=cost,
                detectable=None if np.isnan(noise) else POWER * 2**0.5 * noise,
                importance=importance,
                probability_inert=inert,
                retire=station.movable and days >= RETIRE_AFTER_DAYS and negligible > 0.9,
            )
        )
    return Proposal(tuple(moves), forecast(beliefs, choice.values), beliefs)


def _settled(space: Space, served: Served, effects: Floats) -> bool:
    """An integer whose sides can come no closer, though both are known to be worse. `effects` is [3, draws]."""
    apart = np.abs(np.subtract(served, served.current))
    return bool(space.integer and apart.max() == 1 and (effects[apart > 0] < 0).mean(axis=1).min() > 0.99)
