"""Guardrails for side buckets: none is sent where it is expected to pass a limit on its own."""

import numpy as np

from analysis.policy.beliefs import Beliefs
from analysis.policy.guardrails import unread_guardrail
from analysis.policy.moves import ladder
from analysis.policy.situation import Situation
from analysis.space import Served


def safe_range(beliefs: Beliefs, index: int, current: float) -> tuple[float, float]:
    """The lowest and highest value for a side, going out from `current` until a guardrail objects.

    The harm alarm compares a side with `current`, and production's limit counts from the starting value.
    A side must be expected to pass neither. One that is no worse than `current` is always allowed.
    """
    situation = beliefs.situation
    if not situation.guardrails:
        return -np.inf, np.inf
    station = situation.stations[index]
    values = np.union1d(ladder(station.space), current)
    lowest, highest = _short_of_unread(situation, index, current)
    unsafe = (values < lowest) | (values > highest)
    for guardrail in situation.guardrails:
        if np.isfinite(beliefs.surface(guardrail.metric).noise[index]):
            effects = beliefs.effects(index, [station.start, current, *values], guardrail.metric)
            harms = guardrail.direction * effects.mean(axis=1)
            unsafe |= harms[2:] > max(harms[:2].min() + guardrail.limit, harms[1])
    below = values[unsafe & (values < current)].max(initial=-np.inf)
    above = values[unsafe & (values > current)].min(initial=np.inf)
    safe = values[(values > below) & (values < above)]
    if len(safe) == 1:  # a station with no sides could never learn that it is safe after all
        return station.space.around(current, 0.01, 0.01)[::2]
    return float(safe[0]), float(safe[-1])


def drawn_in(beliefs: Beliefs, index: int, served: Served) -> Served:
    """The same production value, with both sides in the safe range."""
    low, current, high = served
    lowest, highest = safe_range(beliefs, index, current)
    return Served(max(low, lowest), current, min(high, highest))


def _short_of_unread(situation: Situation, index: int, current: float) -> tuple[float, float]:
    """Steps halve if the last ones left no reading: the harm alarm can stop them during burn-in.

    While a guardrail has no reading, a policy's steps do not grow.
    """
    station = situation.stations[index]
    last = next((p for p in reversed(situation.history) if p.values[index, 0] < p.values[index, 2]), None)
    if last is None:
        return -np.inf, np.inf
    read = np.isfinite(last.effect[index]).any()
    if read and not (station.movable and unread_guardrail(situation, index)):
        return -np.inf, np.inf
    space, share = station.space, 1.0 if read else 0.5
    down, up = space.steps([space.clip(value) for value in last.values[index]])
    at = float(space.position(current))
    return space.value(at - share * down), space.value(at + share * up)
