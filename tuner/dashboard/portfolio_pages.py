"""The programs' returns, side by side."""

from fastapi import APIRouter, Request, Response

from tuner.dashboard.portfolio_routes import list_returns
from tuner.returns.pages import returns_chart
from tuner.web.calls import SignedIn
from tuner.web.rendering import render

router = APIRouter()


@router.get("/returns")
def side_by_side(request: Request, call: SignedIn) -> Response:
    programs = list_returns(call).programs
    charts = {one.program: returns_chart(one.series, [one.holdback] if one.holdback else []) for one in programs}
    return render(request, "portfolio.html", programs=programs, charts=charts)
