"""What a policy returns. Both policies are described by the same posterior."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from analysis.arrays import Floats
from analysis.policy import sentences
from analysis.policy.guardrails import unread_guardrail
from analysis.policy.moves import Choice
from analysis.policy.posterior import Posterior, RelativeChange
from analysis.space import Served

POWER = 2.8
"""Standard errors that a two-sided 5% test detects four times in five."""


@dataclass(frozen=True)
class ProposedMove:
    served: Served
    expected_gain: float
    """This move's share of the joint gain: the mean of its effect if made first and if made last."""
    probability_of_gain: float | None
    """None for a hold."""
    step_cost: float
    """What the next side buckets are expected to cost, as a fraction of the objective over all units."""
    detectable: float | None
    """The smallest effect of a side that the next period detects with 80% power."""
    importance: float
    """How much the objective varies within a first step of the value."""
    probability_inert: float
    retire: bool
    reason: str = ""


@dataclass(frozen=True)
class Proposal:
    moves: tuple[ProposedMove, ...]
    gain: RelativeChange
    """In the objective, from the current values."""
    posterior: Posterior


def step_cost(effects: Floats) -> float:
    """What the side buckets lose, over all units, given the effects of low, current and high."""
    return float(effects[1] - effects.mean())


def describe(
    posterior: Posterior, choice: Choice, served: Sequence[Served], reason: Callable[[int], str] | None = None
) -> Proposal:
    """`reason` gives the policy's own sentence for a station that it was free to move."""
    gain, positions = posterior.change(posterior.inputs.current, choice.values), posterior.inputs.point(choice.values)
    moves = [_move(posterior, i, one, positions) for i, one in enumerate(served)]
    if (claimed := sum(move.expected_gain for move in moves)) * gain.mean > 0:
        moves = [replace(move, expected_gain=move.expected_gain * min(gain.mean / claimed, 1.5)) for move in moves]
    reasons = (_reason(posterior, choice, i, move, reason) for i, move in enumerate(moves))
    return Proposal(tuple(replace(move, reason=one) for move, one in zip(moves, reasons, strict=True)), gain, posterior)


def _move(posterior: Posterior, index: int, new: Served, positions: Floats) -> ProposedMove:
    inputs, response, constants = posterior.inputs, posterior.response(), posterior.inputs.constants
    station, domain, noise = inputs.stations[index], inputs.domains[index], float(response.noise[index])
    nearby = domain.around(new.current, constants.first_step, constants.first_step)[::2]
    last = posterior.effects(
        index, [*new, *nearby, station.space.minimum, station.space.maximum], inputs.before_move(index, positions)
    )
    moved, inert = new.current != station.served.current, float(response.inert[index])
    first = posterior.effects(index, [new.current], inputs.current_positions) if moved else None
    sizes = np.hypot(last.mean - last.mean[1], (1 - inert) * (last.upper - last.lower) / 4)
    days = sum(period.days for period in inputs.measured(index))
    return ProposedMove(
        served=new,
        expected_gain=float(first.mean[0] + last.mean[1]) / 2 if first else 0.0,
        probability_of_gain=float(first.chance[0] + last.chance[1]) / 2 if first else None,
        step_cost=step_cost(last.mean[:3]),
        detectable=None if np.isnan(noise) else POWER * 2**0.5 * noise,
        importance=float(sizes[3:5].max()),
        probability_inert=inert,
        retire=bool(station.movable and days >= constants.retire_after_days and sizes.max() < noise / 2),
    )


def _reason(
    posterior: Posterior, choice: Choice, index: int, move: ProposedMove, own: Callable[[int], str] | None
) -> str:
    inputs = posterior.inputs
    old, new, wanted = inputs.current[index], move.served.current, choice.wanted[index]
    if not inputs.stations[index].movable:
        return sentences.FIXED.format(old)
    if choice.loss and not old == new == wanted:
        return sentences.held_back(old, new, choice.loss)
    if move.detectable is None:
        return sentences.UNMEASURED.format(old)
    if unread := unread_guardrail(inputs, index):
        return sentences.UNGUARDED.format(old, unread)
    if choice.binding and new != wanted:
        return sentences.limited(inputs, old, new, wanted, choice.binding)
    if own:
        return own(index)
    if move.probability_of_gain is None:
        return sentences.held(old, move.probability_inert, move.importance)
    return sentences.moved(old, new, move.expected_gain, move.probability_of_gain, move.probability_inert)
