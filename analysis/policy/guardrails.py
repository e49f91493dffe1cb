"""Whether the guardrails allow a set of values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from analysis.policy.inputs import Guardrail, PolicyInput
from analysis.policy.posterior import Posterior, RelativeChange


@dataclass(frozen=True)
class GuardrailCheck:
    guardrail: Guardrail
    total: RelativeChange
    """The metric's change since the starting values."""
    bound: float
    """The harmful end of the total's 95% interval, times `direction`: compare it with the limit."""
    breached: bool
    """The bound is past the limit and further than today's. A retreat is always allowed."""

    @property
    def noise_only(self) -> bool:
        """Breached, though the best estimate is within the limit."""
        return self.breached and self.guardrail.direction * self.total.mean <= self.guardrail.limit


def check_guardrails(beliefs: Posterior, values: Sequence[float]) -> list[GuardrailCheck]:
    situation, totals = beliefs.situation, []
    both = np.array([situation.point(values), situation.current_places])
    for guardrail in situation.guardrails:
        found = beliefs.response(guardrail.metric).since_start(both)
        sds = situation.constants.guardrail_doubt * found.sd
        total, today = (beliefs.plain(*one, guardrail.metric) for one in zip(found.mean, sds, strict=True))
        bound, bound_today = (one.upper if guardrail.direction > 0 else -one.lower for one in (total, today))
        totals.append(GuardrailCheck(guardrail, total, bound, bound > max(guardrail.limit, bound_today) + 1e-9))
    return totals


def unread_guardrail(situation: PolicyInput, index: int) -> str | None:
    """The name of a guarded metric that this station has never had a reading of."""
    for guardrail in situation.guardrails:
        if not situation.measured(index, guardrail.metric):
            return situation.metrics[guardrail.metric]
    return None
