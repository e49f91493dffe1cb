"""Uploading a file, and the days that are held."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from tuner.ingest import resending, summaries
from tuner.schemas.base import Day
from tuner.schemas.data import Exclusion, Upload
from tuner.web.access import Excluding, Ingesting, Preparing
from tuner.web.api import data as routes
from tuner.web.pages.forms import Form, attempt, go
from tuner.web.pages.rendering import render

router = APIRouter(prefix="/programs/{program}/data")

RECENT_DAYS = 14


async def _spooled(call: Ingesting, request: Request) -> AsyncIterator[routes.SentFile]:
    async with asynccontextmanager(routes.spooled)(call, request) as sent:
        yield sent


Sent = Annotated[routes.SentFile, Depends(_spooled)]


@router.get("")
def days(request: Request, call: Preparing, every: bool = False, verify: bool = False) -> Response:
    held = routes.list_days(call, verify).days
    bars = {"type": "bars", "colour": "muted", "x": [str(day.date) for day in held], "y": [day.rows for day in held]}
    gaps = [{"type": "region", "hatch": True, "from": str(d.date), "to": str(d.date)} for d in held if d.excluded]
    chart = {"x": {"format": "date"}, "layers": [bars, *gaps]}
    listed = held[::-1][: None if every else RECENT_DAYS]
    return render(request, "data.html", days=held, listed=listed, chart=chart, verified=verify)


@router.post("/observations")
def send_observations(call: Ingesting, sent: Sent, response: Response, mode: resending.Mode = "new") -> Upload:
    """The page's script sends the file as the body, so it streams to disk exactly as the API's does."""
    return routes.send_observations(call, sent, response, mode)


@router.post("/summaries")
def send_summaries(call: Ingesting, sent: Sent, response: Response, mode: summaries.Mode = "new") -> Upload:
    return routes.send_summaries(call, sent, response, mode)


@router.post("/{date}")
def set_excluded(request: Request, call: Excluding, date: Day, form: Form) -> Response:
    def act() -> Response:
        if "exclude" in form:
            routes.exclude_day(call, date, Exclusion())
        else:
            routes.include_day(call, date)
        said = f"{date} is plotted, but no longer decides." if "exclude" in form else f"{date} counts again."
        return go(request, f"/programs/{call.name}/data", said)

    return attempt(request, act, lambda: days(request, call))
