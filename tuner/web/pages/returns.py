"""What tuning has earned: one program over time, and programs side by side."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import pairwise

from fastapi import APIRouter, Request, Response

from tuner.clock import DAY
from tuner.schemas.programs import OBJECTIVE
from tuner.schemas.returns import HoldbackReading, Point
from tuner.web.access import Reading, SignedIn
from tuner.web.api import returns as routes
from tuner.web.pages.figures import Chart
from tuner.web.pages.rendering import render

router = APIRouter()


@router.get("/programs/{program}/returns")
def over_time(request: Request, call: Reading, metric: str = OBJECTIVE) -> Response:
    found = routes.get_returns(call, metric)
    return render(request, "returns.html", found=found, chart=_chart(found.series, found.holdback_series))


@router.get("/returns")
def side_by_side(request: Request, call: SignedIn) -> Response:
    programs = routes.list_returns(call).programs
    charts = {one.program: _chart(one.series, [one.holdback] if one.holdback else []) for one in programs}
    return render(request, "portfolio.html", programs=programs, charts=charts)


def _chart(series: Sequence[Point], holdback: Sequence[HoldbackReading]) -> Chart | None:
    if len(series) < 2 or not (holdback or any(point.naive or point.estimate for point in series)):
        return None
    # A band cannot be drawn in steps, so each point is repeated on the eve of the next.
    eves = {later.date - DAY: point for point, later in pairwise(series)}
    days, points = zip(*sorted((eves | {point.date: point for point in series}).items()), strict=True)
    line = {"type": "line", "x": [day.isoformat() for day in days]}
    lower, upper = zip(*(point.interval or (None, None) for point in points), strict=True)
    band = {"y": [point.estimate for point in points], "lower": lower, "upper": upper}
    layers: list[Chart] = [
        line | {"label": "naive", "colour": "high", "dash": True, "y": [point.naive for point in points]},
        line | {"label": "corrected", "colour": "low"} | band,
    ]
    if holdback:
        middles = [(one.through - timedelta(one.days // 2)).isoformat() for one in holdback]
        lower, upper = zip(*(one.interval for one in holdback), strict=True)
        marks = {"type": "points", "x": middles}
        measured = {"y": [one.estimate for one in holdback], "lower": lower, "upper": upper}
        expected = {"y": [one.expected for one in holdback], "hollow": True}
        layers.append(marks | {"label": "holdback", "colour": "current"} | measured)
        layers.append(marks | {"label": "corrected, less exploring", "colour": "low"} | expected)
    return {"x": {"format": "date"}, "y": {"format": "percent"}, "layers": layers}
