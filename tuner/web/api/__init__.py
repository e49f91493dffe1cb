"""The routes under /api/v1, one file for each part of the contract."""

from typing import Any

from fastapi import APIRouter

from tuner.schemas.base import Problem
from tuner.web.api import (
    abtests,
    access,
    data,
    erasure,
    evidence,
    findings,
    forecasts,
    judging,
    longrun,
    plots,
    programs,
    reduce,
    returns,
    reviews,
    webhooks,
)
from tuner.web.problems import MEDIA_TYPE

_PROBLEM = {
    "description": "A problem document",
    "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}},
}
PROBLEMS: dict[int | str, dict[str, Any]] = {"4XX": _PROBLEM, "5XX": _PROBLEM}
router = APIRouter(prefix="/api/v1", responses=PROBLEMS)
for part in (
    erasure,
    reduce,
    longrun,
    forecasts,
    abtests,
    judging,
    returns,
    programs,
    data,
    evidence,
    findings,
    plots,
    reviews,
    webhooks,
    access,
):
    router.include_router(part.router)
