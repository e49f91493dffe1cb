"""Tuning for the long run: conversion factors, the observational estimate and trends."""

from fastapi import APIRouter

from tuner.longrun.models import LongRun
from tuner.longrun.report import long_run
from tuner.schemas import ACTIVE_DAYS
from tuner.web.calls import Reading

router = APIRouter(tags=["longrun"])


@router.get("/programs/{program}/long-run")
def get_long_run(
    call: Reading, final: str | None = None, engagement: str | None = None, activity: str = ACTIVE_DAYS
) -> LongRun:
    """Factors are for `final`, else the final metrics, else active days. The other two choose what is regressed."""
    return long_run(call.home, call.program, final, engagement, activity)
