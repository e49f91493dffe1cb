"""What imported A/B tests read about the arms that were forecast."""

from collections.abc import Sequence
from typing import Any

from sqlmodel import col, select

from analysis.estimation.contrasts import NEAR_ZERO
from tuner.abtests.tables import TestRow
from tuner.forecasts.models import Claim, Outcome
from tuner.programs.state import Program
from tuner.store.home import Home


def outcomes_of_arms(home: Home, program: Program, claims: Sequence[Claim]) -> dict[int | None, Outcome | str]:
    """By the forecast's id, the outcome or why there is none."""
    named = col(TestRow.name).in_({claim.test for claim in claims})
    with home.database.read() as session:
        rows = {
            one.name: one.rows for one in session.exec(select(TestRow).where(TestRow.program_id == program.id, named))
        }
    return {claim.id: _outcome(claim, rows.get(claim.test or "", [])) for claim in claims}


def _outcome(claim: Claim, rows: list[dict[str, Any]]) -> Outcome | str:
    if not rows:
        return "The test is not imported yet."
    own = _named(rows, "arm", claim.arm or "")
    if not own:
        return f"The test has no such arm beside its control. Its arms: {_listed(rows, 'arm')}."
    # A file without a metric column has one metric, whatever the forecast calls it.
    matching = own if claim.metric is None else _named(own, "metric", claim.metric) or _named(own, "metric", "")
    if len(matching) != 1:
        return f"The forecast does not name one of the test's metrics: {_listed(own, 'metric')}."
    effect, se, base, base_se = (matching[0][name] for name in ("effect", "se", "control_mean", "control_se"))
    if not se > 0:
        return "Neither the arm nor its control varies, so there is no estimate."
    if base is None:
        return Outcome(estimate=effect, se=se, metric=matching[0]["metric"], relative=False)
    if abs(base) <= NEAR_ZERO * base_se:
        return "The control's mean is too near zero for a relative change."
    # The delta method for the arm's mean over the control's.
    variance = max(se**2 - base_se**2, 0) + ((1 + effect / base) * base_se) ** 2
    spread = (variance**0.5 or se) / abs(base)
    return Outcome(estimate=effect / abs(base), se=spread, metric=matching[0]["metric"])


def _named(rows: list[dict[str, Any]], column: str, name: str) -> list[dict[str, Any]]:
    """A forecast is typed before its test is seen and cannot be corrected after, so its case may differ."""
    alike = [row for row in rows if row[column].casefold() == name.casefold()]
    return alike if len({row[column] for row in alike}) == 1 else [row for row in alike if row[column] == name]


def _listed(rows: list[dict[str, Any]], column: str) -> str:
    return ", ".join(sorted({row[column] for row in rows})[:10])
