"""The policies that turn a program's history into a proposal. docs/controller.md gives the method."""

from collections.abc import Callable

from analysis.policy.adaptive import adaptive, resize
from analysis.policy.beliefs import Beliefs, Change
from analysis.policy.guardrails import GuardrailTotal, check_guardrails
from analysis.policy.proposal import Proposal, step_cost
from analysis.policy.pulls import pull_in
from analysis.policy.safe_sides import first_steps
from analysis.policy.simple import simple
from analysis.policy.situation import Evidence, Guardrail, Holdback, Pairs, Situation, Station

POLICIES: dict[str, Callable[[Situation], Proposal]] = {"simple": simple, "adaptive": adaptive}

__all__ = [
    "POLICIES",
    "Beliefs",
    "Change",
    "Evidence",
    "Guardrail",
    "GuardrailTotal",
    "Holdback",
    "Pairs",
    "Proposal",
    "Situation",
    "Station",
    "check_guardrails",
    "first_steps",
    "pull_in",
    "resize",
    "step_cost",
]
