"""What tuning has earned over time."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import pairwise
from typing import get_args

from fastapi import APIRouter, Request, Response

from tuner.clock import DAY
from tuner.returns import routes
from tuner.returns.models import Basis, HoldbackReading, ReturnPoint
from tuner.schemas import OBJECTIVE
from tuner.web.calls import Reading
from tuner.web.rendering import Chart, render

router = APIRouter()


@router.get("/programs/{program}/returns")
def over_time(request: Request, call: Reading, metric: str = OBJECTIVE) -> Response:
    found = routes.get_returns(call, metric)
    return render(request, "returns.html", found=found, chart=returns_chart(found.series, found.holdback_series))


def returns_chart(series: Sequence[ReturnPoint], holdback: Sequence[HoldbackReading]) -> Chart | None:
    if len(series) < 2 or not (holdback or any(point.estimate for point in series)):
        return None
    # A band cannot be drawn in steps, so each point is repeated on the eve of the next.
    eves = {later.date - DAY: point for point, later in pairwise(series)}
    days, points = zip(*sorted((eves | {point.date: point for point in series}).items()), strict=True)
    line = {"type": "line", "colour": "low", "x": [day.isoformat() for day in days]}
    layers: list[Chart] = [
        line | {"label": f"{basis} return", "dash": basis == "expected"} | _band(points, basis)
        for basis in get_args(Basis)
        if any(point.basis == basis for point in points)
    ]
    if holdback:
        middles = [(one.through - timedelta(one.days // 2)).isoformat() for one in holdback]
        marks = {"type": "points", "label": "holdback reading", "colour": "current", "x": middles}
        layers.append(marks | _with_intervals(holdback))
    return {"x": {"format": "date"}, "y": {"format": "percent"}, "layers": layers}


def _band(points: Sequence[ReturnPoint], basis: Basis) -> Chart:
    """The points of one basis, each with the point before it, so that the step up to it is drawn too."""
    pairs = pairwise([*points, points[-1]])
    return _with_intervals([point if basis in (point.basis, later.basis) else None for point, later in pairs])


def _with_intervals(gains: Sequence[ReturnPoint | HoldbackReading | None]) -> Chart:
    lower, upper = zip(*((one and one.interval) or (None, None) for one in gains), strict=True)
    return {"y": [one and one.estimate for one in gains], "lower": lower, "upper": upper}
