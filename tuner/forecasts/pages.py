"""The scoreboard, the forecasts behind it, and the form for a new one."""

from typing import Any

from fastapi import APIRouter, Request, Response

from tuner.errors import InvalidInput
from tuner.forecasts import routes
from tuner.forecasts.models import Kind, NewForecast
from tuner.web import formats
from tuner.web.calls import Approving, Reading
from tuner.web.forms import Form, attempt, go
from tuner.web.rendering import render

router = APIRouter(prefix="/programs/{program}/forecasts")

MOST_LISTED = 200


@router.get("")
def listing(request: Request, call: Reading, of: Kind = "move") -> Response:
    return render(request, "forecasts.html", found=routes.list_forecasts(call), of=of, most=MOST_LISTED)


@router.post("")
def record(request: Request, call: Approving, form: Form, of: Kind = "move") -> Response:
    def act() -> Response:
        fields: dict[str, Any] = dict(form)
        ends = [fields.pop(end) for end in ("lower", "upper") if end in fields]
        if len(ends) == 1:
            raise InvalidInput("The interval has only one end. Give both, or neither.")
        claim = routes.record_forecast(call, NewForecast.model_validate(fields | {"interval": ends or None}))
        said = f"Recorded {formats.percent(claim.estimate)} for {claim.subject}."
        return go(request, f"/programs/{call.name}/forecasts?of={of}", said)

    return attempt(request, act, lambda: listing(request, call, of))
