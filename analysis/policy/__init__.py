"""The policies that turn a program's history into a proposal. docs/methods/controller.md gives the method."""

from collections.abc import Callable

from analysis.policy.adaptive import adaptive, resize
from analysis.policy.guardrails import GuardrailCheck, check_guardrails
from analysis.policy.inputs import Guardrail, HoldbackContrast, Pairs, PeriodReadings, PolicyInput, StationState
from analysis.policy.posterior import Posterior, RelativeChange
from analysis.policy.proposal import Proposal, step_cost
from analysis.policy.pulls import pull_in
from analysis.policy.safe_sides import first_steps
from analysis.policy.simple import simple

POLICIES: dict[str, Callable[[PolicyInput], Proposal]] = {"simple": simple, "adaptive": adaptive}

__all__ = [
    "POLICIES",
    "Guardrail",
    "GuardrailCheck",
    "HoldbackContrast",
    "Pairs",
    "PeriodReadings",
    "PolicyInput",
    "Posterior",
    "Proposal",
    "RelativeChange",
    "StationState",
    "check_guardrails",
    "first_steps",
    "pull_in",
    "resize",
    "step_cost",
]
