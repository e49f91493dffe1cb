"""How far a side bucket may go: at first, after a pull, and near a guardrail."""

import numpy as np

from analysis.arrays import Floats
from analysis.policy.constants import DEFAULTS, Constants
from analysis.policy.guardrails import unread_guardrail
from analysis.policy.inputs import PolicyInput
from analysis.policy.posterior import Posterior
from analysis.policy.pulls import short_of_pulls
from analysis.space import Served, Space


def first_steps(space: Space, value: float, constants: Constants = DEFAULTS) -> Served:
    """Nearly a fifth of the range each way, leaning to the side with more room, but within half and twice the value.

    >>> first_steps(Space(0, 1), 0.4), first_steps(Space(0, 60_000), 200)
    (Served(low=0.235, current=0.4, high=0.595), Served(low=100.0, current=200.0, high=400.0))
    """
    lean = constants.lean * (float(space.position(space.clip(value))) - 0.5)
    low, _, high = space.around(value, constants.first_step + lean, constants.first_step - lean)
    if value and not space.log:
        least, most = sorted((value / 2, value * 2))
        low, high = max(low, least), min(high, most)
    return space.serve(low, value, high)


def safe_range(posterior: Posterior, index: int, current: float, others: Floats) -> tuple[float, float]:
    """The lowest and highest value for a side, going out from `current` until a bound or a guardrail objects.

    The harm alarm compares a side with `current`, and production's limit counts from the starting value.
    A side must be expected to pass neither. One that is no worse than `current` is always allowed.
    """
    inputs = posterior.inputs
    station, domain = inputs.stations[index], inputs.domains[index]
    bounds = station.space.minimum, station.space.maximum
    if station.movable:
        bounds = np.clip(short_of_pulls(inputs, index), *bounds).tolist()
    if not inputs.guardrails:
        return min(bounds[0], current), max(bounds[1], current)
    lowest, highest = np.clip(_short_of_unread(inputs, index, current), *bounds)
    values = np.union1d(domain.ladder(lowest, highest, 41), current)
    positions, unsafe = domain.position([station.start, current, *values]), np.zeros(len(values), bool)
    for guardrail in inputs.guardrails:
        effects = posterior.response(guardrail.metric).slice(index, positions, others).mean
        harms = guardrail.direction * inputs.from_log(effects, guardrail.metric)
        unsafe |= harms[2:] > max(harms[:2].min() + guardrail.limit, harms[1])
    below = values[unsafe & (values < current)].max(initial=-np.inf)
    above = values[unsafe & (values > current)].min(initial=np.inf)
    safe = values[(values > below) & (values < above)]
    if len(safe) == 1:  # a station with no sides could never learn that it is safe after all
        safe = np.clip(domain.around(current, 0.01, 0.01), *bounds)
    return min(float(safe[0]), current), max(float(safe[-1]), current)


def drawn_in(posterior: Posterior, index: int, served: Served, others: Floats) -> Served:
    """The same production value, with both sides in the safe range."""
    station = posterior.inputs.stations[index]
    low, current, high = served
    if station.movable and low == high:  # both sides were pulled in all the way
        low, _, high = first_steps(station.space, current, posterior.inputs.constants)
    lowest, highest = safe_range(posterior, index, current, others)
    return Served(max(low, lowest), current, min(high, highest))


def _short_of_unread(inputs: PolicyInput, index: int, current: float) -> tuple[float, float]:
    """Steps halve if the last ones left no reading: the harm alarm can stop them during burn-in.

    While a guardrail has no reading, a policy's steps do not grow.
    """
    station = inputs.stations[index]
    last = next((p for p in reversed(inputs.history) if p.values[index, 0] < p.values[index, 2]), None)
    if last is None:
        return -np.inf, np.inf
    read = np.isfinite(last.effect[index]).any()
    if read and not (station.movable and unread_guardrail(inputs, index)):
        return -np.inf, np.inf
    domain, share = inputs.domains[index], 1.0 if read else 0.5
    down, up = domain.steps(last.values[index])
    at = float(domain.position(current))
    return domain.value(at - share * down), domain.value(at + share * up)
