"""Looking into what was found in the data, and the two ways out that need no new data."""

from typing import Annotated

from fastapi import APIRouter, Body

from tuner.alerts import checks
from tuner.alerts.acceptance import set_accepted
from tuner.alerts.checks import alerts
from tuner.alerts.columns import columns
from tuner.alerts.models import Acceptance, Alerts, Columns
from tuner.ingest import exclusion
from tuner.ingest.models import ExcludedUnits, UnitChoice
from tuner.programs.records import load
from tuner.web.calls import Approving, Excluding, Named, Preparing, ProgramCall, Reading

router = APIRouter(prefix="/programs/{program}", tags=["data"])


@router.get("/columns")
def get_columns(call: Reading) -> Columns:
    return columns(call.home, call.program)


@router.post("/alerts/{id}/accept")
def accept_alert(call: Approving, id: Named, body: Annotated[Acceptance, Body(default_factory=Acceptance)]) -> Alerts:
    """The alert with this id stays listed, and no longer blocks."""
    return _set_accepted(call, id, True, body.note)


@router.post("/alerts/{id}/reopen")
def reopen_alert(call: Approving, id: Named) -> Alerts:
    return _set_accepted(call, id, False)


@router.get("/units/excluded")
def list_excluded_units(call: Preparing) -> ExcludedUnits:
    return ExcludedUnits(unit_ids=list(call.program.excluded_units))


@router.post("/units/exclude")
def exclude_units(call: Excluding, body: UnitChoice) -> ExcludedUnits:
    """Their rows are kept, and every period that still can be is measured again without them."""
    return call.ticker.after(call.name, exclusion.set_excluded(call.home, call.name, body.unit_ids, True, call.actor))


@router.post("/units/include")
def include_units(call: Excluding, body: UnitChoice) -> ExcludedUnits:
    return call.ticker.after(call.name, exclusion.set_excluded(call.home, call.name, body.unit_ids, False, call.actor))


def _set_accepted(call: ProgramCall, id: str, accepted: bool, note: str = "") -> Alerts:
    set_accepted(call.home, call.program, alerts(call.home, call.program).alerts, id, accepted, call.actor, note)
    call.ticker.catch_up(call.name)
    return alerts(call.home, load(call.home, call.name))


@router.get("/alerts")
def get_alerts(call: Reading) -> Alerts:
    return checks.alerts(call.home, call.program)
