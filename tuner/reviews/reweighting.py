"""Moves for a review that also proposes new weights. They must hold up whether or not the weights are accepted."""

from dataclasses import replace

from analysis import policy
from analysis.policy.proposal import Proposal
from tuner.evidence.policy_input import situation_of
from tuner.longrun.models import Reweighting
from tuner.longrun.weights import reweighted
from tuner.programs.state import Program
from tuner.store.home import Home


def unopposed(
    home: Home, program: Program, situation: policy.PolicyInput, weights: Reweighting | None
) -> tuple[Proposal, dict[int, str]]:
    """The policy's proposal under today's weights, and by place the reason for each move that the new ones stopped."""
    propose = policy.POLICIES[program.settings.policy]
    proposal, held = propose(situation), dict[int, str]()
    if weights is None:
        return proposal, held
    # Results are remembered by version, so the imagined program takes one that no real program has.
    imagined = replace(program, settings=reweighted(program.settings, weights), version=-1 - program.version)
    beliefs = policy.Posterior(situation_of(home, imagined))
    today = [one.value for one in program.parameters]
    while True:  # holding one station can change the others' moves
        opposed = {
            place: f"Hold at {today[place]}: today's weights favour {to:g}, but the proposed weights oppose it."
            for place, to in enumerate(move.served.current for move in proposal.moves)
            if to != today[place] and place not in held
            if beliefs.effects(place, [to], beliefs.situation.current_places).mean[0] < 0
        }
        if not opposed:
            return proposal, held
        held |= opposed
        stations = (replace(one, movable=False) if at in held else one for at, one in enumerate(situation.stations))
        proposal = propose(replace(situation, stations=tuple(stations)))
