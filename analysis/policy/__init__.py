"""The policies that turn a program's history into a proposal. docs/controller.md gives the method."""

from collections.abc import Callable

from analysis.policy.adaptive import adaptive, resize
from analysis.policy.beliefs import Beliefs, Change, Curve, believe
from analysis.policy.guardrails import Forecast, GuardrailTotal, forecast
from analysis.policy.proposal import Move, Proposal, step_cost
from analysis.policy.pulls import pull_in
from analysis.policy.simple import simple
from analysis.policy.situation import Evidence, Guardrail, Pairs, Situation, Station
from analysis.policy.steps import first_steps

POLICIES: dict[str, Callable[[Situation], Proposal]] = {"simple": simple, "adaptive": adaptive}

__all__ = [
    "POLICIES",
    "Beliefs",
    "Change",
    "Curve",
    "Evidence",
    "Forecast",
    "Guardrail",
    "GuardrailTotal",
    "Move",
    "Pairs",
    "Proposal",
    "Situation",
    "Station",
    "believe",
    "first_steps",
    "forecast",
    "pull_in",
    "resize",
    "step_cost",
]
