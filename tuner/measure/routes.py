"""Reducing unit rows where they lie, and sending only Moments."""

from collections.abc import AsyncIterator
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response

from tuner.compute import wire
from tuner.compute.plan import ReductionRequest
from tuner.ingest.models import Upload
from tuner.ingest.routes import SLOW, body_on_disk, worked_in
from tuner.measure import from_reductions
from tuner.web.calls import LARGEST_ID, Ingesting

router = APIRouter(prefix="/programs/{program}", tags=["reduce"])

BODY: dict[str, Any] = {
    "requestBody": {"required": True, "content": {wire.MEDIA_TYPE: {"schema": {"type": "string", "format": "binary"}}}}
}


async def spooled(call: Ingesting, request: Request) -> AsyncIterator[Path]:
    async with body_on_disk(call, request, wire.MOST_BYTES + wire.MOST_MANIFEST_BYTES) as path:
        yield path


@router.get("/plan")
def get_plan(call: Ingesting, period: Annotated[int | None, Query(ge=1, le=LARGEST_ID)] = None) -> ReductionRequest:
    """What `tuner reduce` needs for a period, by default yesterday's."""
    return from_reductions.request_for(call.home, call.name, period)


@router.post("/reductions", openapi_extra=BODY, responses=SLOW)
def send_reduction(
    call: Ingesting, sent: Annotated[Path, Depends(spooled)], response: Response, mode: from_reductions.Mode = "new"
) -> Upload:
    """A whole period so far. One that lacks days of the one held needs `mode=replace`."""
    return worked_in(call, response, from_reductions.receive(call.home, call.name, sent, mode, call.actor))
