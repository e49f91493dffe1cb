"""Erasing units and pruning old rows."""

from typing import Any

from fastapi import APIRouter, Response

from tuner.ingest import erasure
from tuner.ingest import models as api
from tuner.ingest.routes import FILE_BODY, Sent
from tuner.retention.prune import prune
from tuner.web.calls import Administering, Id, ProgramCall, needing

router = APIRouter(prefix="/programs/{program}", tags=["erasure"], dependencies=[needing("admin")])

SLOW: dict[int | str, dict[str, Any]] = {202: {"model": api.Erasure, "description": "Recorded; the work goes on."}}


@router.post("/erasures", responses=SLOW)
def erase_units(call: Administering, body: api.UnitIds, response: Response) -> api.Erasure:
    """Remove the units' rows for good, and leave them out of whatever is sent later."""
    return _worked_in(call, response, erasure.request_listed(call.home, call.program, body.unit_ids, call.actor))


@router.post("/erasures/file", openapi_extra=FILE_BODY, responses=SLOW)
def erase_units_in_file(call: Administering, sent: Sent, response: Response) -> api.Erasure:
    """The same for a file with a `unit_id` column."""
    return _worked_in(call, response, erasure.request(call.home, call.program, sent.path, sent.format, call.actor))


@router.get("/erasures/{id}")
def get_erasure(call: Administering, id: Id) -> api.Erasure:
    return erasure.progress(call.home, call.program, id)


@router.post("/prune")
def prune_rows(call: Administering, body: api.Prune) -> api.Pruned:
    """Delete the unit rows before a date for good. Results stay as they are."""
    call.ticker.catch_up(call.name)
    return call.ticker.after(call.name, prune(call.home, call.name, body, call.actor))


def _worked_in(call: ProgramCall, response: Response, number: int) -> api.Erasure:
    stale = not call.ticker.catch_up(call.name)
    response.status_code = 202 if stale else 200
    return erasure.progress(call.home, call.program, number).model_copy(update={"stale": stale})
