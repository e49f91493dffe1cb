"""The site. A page is one route module, one template, and a line in `rendering.NAVIGATION`."""

from pathlib import Path

from fastapi import Depends, FastAPI
from fastapi.staticfiles import StaticFiles

from tuner.web.pages import (
    abtests,
    data,
    failures,
    forecasts,
    interactions,
    judging,
    longrun,
    matrix,
    parameters,
    programs,
    returns,
    reviews,
    signin,
)
from tuner.web.pages.forms import check_csrf

MODULES = (
    signin,
    programs,
    matrix,
    parameters,
    reviews,
    interactions,
    data,
    returns,
    judging,
    abtests,
    forecasts,
    longrun,
)


def install(app: FastAPI) -> None:
    """Call it after `problems.install`, whose answers it keeps for everything but pages."""
    for module in MODULES:
        app.include_router(module.router, dependencies=[Depends(check_csrf)], include_in_schema=False)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    failures.install(app)
