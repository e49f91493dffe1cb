"""The default policy: move to the best cautious posterior mean, and choose steps by the knowledge gradient."""

import numpy as np

from analysis.arrays import Floats
from analysis.policy.inputs import PolicyInput
from analysis.policy.moves import choose
from analysis.policy.posterior import Posterior
from analysis.policy.proposal import Proposal, describe
from analysis.policy.steps import next_steps
from analysis.space import Served


def adaptive(situation: PolicyInput) -> Proposal:
    beliefs = Posterior(situation)
    response, constants = beliefs.response(), situation.constants

    def worth(index: int, places: Floats, at: Floats) -> Floats:
        found = response.slice(index, places, at, situation.current_places)
        active, cautious = 1 - response.inert[index], found.mean - constants.caution * found.sd
        gain = active * (cautious - cautious[0])
        # A move that is too unlikely to help keeps its losses but not its gains: only a guardrail can ask for it.
        needed = constants.chance if len(situation.measured(index)) > 1 else constants.first_chance
        gain = np.where(response.chance(index, found.z_above(0)) > needed, gain, gain.clip(max=0))
        return np.asarray(gain - constants.minimum_gain * np.nan_to_num(response.noise[index]) * (places != places[0]))

    choice = choose(beliefs, [_options(beliefs, i) for i in range(len(situation.stations))], worth)
    return describe(beliefs, choice, _with_steps(beliefs, choice.values))


def resize(situation: PolicyInput) -> tuple[Served, ...]:
    """The next steps when every current value is held."""
    return _with_steps(Posterior(situation), situation.current)


def _with_steps(beliefs: Posterior, values: list[float]) -> tuple[Served, ...]:
    places = beliefs.situation.point(values)
    return tuple(next_steps(beliefs, i, value, places) for i, value in enumerate(values))


def _options(beliefs: Posterior, index: int) -> Floats:
    """The current value, then values within both the bounds and the range that units have been served."""
    situation = beliefs.situation
    station, current = situation.stations[index], situation.stations[index].served.current
    lowest, highest = situation.tried(index)
    lowest, highest = max(lowest, station.space.minimum), min(highest, station.space.maximum)
    if not station.movable or np.isnan(beliefs.response().noise[index]) or lowest > highest:
        return np.array([current])
    values = np.append(situation.domains[index].ladder(lowest, highest, 25), station.start)
    return np.append(current, values[(values != current) & (values >= lowest) & (values <= highest)])
