"""Sending data, and the days that are held."""

import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import anyio
from fastapi import APIRouter, Body, Depends, Request, Response

from tuner.ingest import models as api
from tuner.ingest import observations, parts, resending, summaries
from tuner.schemas import Day
from tuner.tabular import Format
from tuner.web.calls import Administering, Excluding, Ingesting, Preparing, ProgramCall

router = APIRouter(prefix="/programs/{program}", tags=["data"])

FILE_BODY: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "content": {format.media_type: {"schema": {"type": "string", "format": "binary"}} for format in Format},
    }
}
SLOW: dict[int | str, dict[str, Any]] = {202: {"model": api.Upload, "description": "Stored; results follow."}}


@dataclass(frozen=True)
class SentFile:
    path: Path
    format: Format


@asynccontextmanager
async def body_on_disk(call: ProgramCall, request: Request, most_bytes: float = math.inf) -> AsyncIterator[Path]:
    """Read only once the caller is known."""
    request.state.body_limit = min(call.home.settings.max_upload_bytes, most_bytes)
    path = call.home.files.new_scratch_file()
    try:
        async with await anyio.open_file(path, "wb") as file:
            async for chunk in request.stream():
                await file.write(chunk)
        yield path
    finally:
        path.unlink(missing_ok=True)


async def spooled(call: Ingesting, request: Request) -> AsyncIterator[SentFile]:
    format = Format.of_media_type(request.headers.get("content-type", ""))
    async with body_on_disk(call, request) as path:
        yield SentFile(path, format)


Sent = Annotated[SentFile, Depends(spooled)]


@router.post("/observations", openapi_extra=FILE_BODY, responses=SLOW)
def send_observations(call: Ingesting, sent: Sent, response: Response, mode: resending.Mode = "new") -> api.Upload:
    return worked_in(
        call, response, observations.upload(call.home, call.program, sent.path, sent.format, mode, call.actor)
    )


@router.post("/summaries", openapi_extra=FILE_BODY, responses=SLOW)
def send_summaries(call: Ingesting, sent: Sent, response: Response, mode: summaries.Mode = "new") -> api.Upload:
    return worked_in(
        call, response, summaries.upload(call.home, call.program, sent.path, sent.format, mode, call.actor)
    )


@router.get("/days")
def list_days(call: Preparing, verify: bool = False) -> api.DataDays:
    """A file that is missing or cut short always shows. `verify` reads every stored row, to find other damage."""
    return parts.data_days(call.home, call.program, verify=verify)


@router.delete("/days")
def delete_days(call: Administering, first: Day, last: Day) -> api.DataDays:
    return call.ticker.after(call.name, parts.delete_days(call.home, call.name, first, last, call.actor))


@router.post("/days/{date}/exclude")
def exclude_day(
    call: Excluding, date: Day, body: Annotated[api.Exclusion, Body(default_factory=api.Exclusion)]
) -> api.DataDays:
    """The day is still plotted, but no longer decides."""
    return call.ticker.after(call.name, parts.set_excluded(call.home, call.name, date, True, call.actor, body.note))


@router.post("/days/{date}/include")
def include_day(call: Excluding, date: Day) -> api.DataDays:
    return call.ticker.after(call.name, parts.set_excluded(call.home, call.name, date, False, call.actor))


def worked_in(call: ProgramCall, response: Response, upload: api.Upload) -> api.Upload:
    stale = not call.ticker.catch_up(call.name)
    response.status_code = 202 if stale else 200
    return upload.model_copy(update={"stale": stale})
