"""What a set of values is expected to gain, and whether the guardrails allow it."""

from collections.abc import Sequence
from dataclasses import dataclass

from analysis.policy.beliefs import Beliefs, Change
from analysis.policy.situation import Guardrail, Situation


@dataclass(frozen=True)
class GuardrailTotal:
    guardrail: Guardrail
    total: Change
    """The metric's change since the starting values."""
    bound: float
    """The harmful end of the total's 95% interval, times `direction`: compare it with the limit."""
    breached: bool
    """The bound is past the limit and further than today's. A retreat is always allowed."""
    noise_only: bool
    """Breached, though the best estimate is within the limit."""


@dataclass(frozen=True)
class Forecast:
    gain: Change
    """In the objective, from the current values."""
    guardrails: tuple[GuardrailTotal, ...]


def forecast(beliefs: Beliefs, values: Sequence[float]) -> Forecast:
    current = [station.served.current for station in beliefs.situation.stations]
    totals = tuple(check(beliefs, guardrail, values) for guardrail in beliefs.situation.guardrails)
    return Forecast(beliefs.change(current, values), totals)


def unread_guardrail(situation: Situation, index: int) -> str | None:
    """The name of a guarded metric that this station has never had a reading of."""
    for guardrail in situation.guardrails:
        if not situation.measured(index, guardrail.metric):
            return situation.metrics[guardrail.metric]
    return None


def check(beliefs: Beliefs, guardrail: Guardrail, values: Sequence[float]) -> GuardrailTotal:
    stations = beliefs.situation.stations
    start = [station.start for station in stations]
    total = beliefs.change(start, values, guardrail.metric)
    today = beliefs.change(start, [station.served.current for station in stations], guardrail.metric)
    bound, bound_today = (c.upper if guardrail.direction > 0 else -c.lower for c in (total, today))
    breached = bound > max(guardrail.limit, bound_today)
    noise_only = breached and guardrail.direction * total.mean <= guardrail.limit
    return GuardrailTotal(guardrail, total, bound, breached, noise_only)
