"""The default policy: move to the best posterior mean, and choose steps by the value of information."""

import numpy as np

from analysis.arrays import Floats
from analysis.policy.beliefs import Beliefs, believe
from analysis.policy.moves import Options, choose, tried_values
from analysis.policy.proposal import Proposal, describe
from analysis.policy.situation import Situation
from analysis.policy.steps import next_steps
from analysis.space import Served

MINIMUM_GAIN, LONG_SHOT_GAIN = 0.03, 0.07
"""The expected gain that a move needs, in standard errors of a bucket's mean."""
LIKELY, LONG_SHOT = 0.5, 0.2
"""The chance of helping that goes with each. No effect at all is not help."""
LIKELY_IN_SILENCE = 0.65
"""The chance that every move needs while perhaps nothing matters at all."""


def adaptive(situation: Situation) -> Proposal:
    beliefs = believe(situation)
    stations = range(len(situation.stations))
    choice = choose(beliefs, [_options(beliefs, i) for i in stations])
    return describe(beliefs, choice, [next_steps(beliefs, i, choice.values) for i in stations])


def resize(situation: Situation) -> tuple[Served, ...]:
    """The next steps when every current value is held."""
    beliefs, values = believe(situation), [station.served.current for station in situation.stations]
    return tuple(next_steps(beliefs, i, values) for i in range(len(values)))


def _options(beliefs: Beliefs, index: int) -> Options:
    noise = beliefs.surface().noise[index]
    values = tried_values(beliefs, index)[: 1 if np.isnan(noise) else None]
    effects = beliefs.effects(index, values)
    gains = effects.mean(axis=1)
    worthy = (effects > 0).mean(axis=1) > _chance_needed(beliefs, index, gains / noise)
    # Any other move keeps its losses but not its gains: only a guardrail can ask for it.
    gains = np.where(worthy, gains, np.minimum(gains, 0.0))
    gains[1:] -= MINIMUM_GAIN * noise
    return Options(values, gains)


def _chance_needed(beliefs: Beliefs, index: int, gains: Floats) -> Floats | float:
    """A long shot waits for a second period, which rules out many of the parameters that do nothing."""
    if beliefs.surface().silent:
        return LIKELY_IN_SILENCE
    repeated = len(beliefs.situation.measured(index)) > 1
    return np.where(repeated & (gains > LONG_SHOT_GAIN), LONG_SHOT, LIKELY)
