"""Effects that take time."""

from typing import Literal

from pydantic import Field

from tuner.schemas.base import Output
from tuner.schemas.evidence import Estimate, Report


class SideOverTime(Output):
    early: float
    whole: float
    late: Estimate


class Trend(Output):
    parameter: str
    metric: str
    verdict: Literal["steady", "growing", "fading", "reversed", "unknown"]
    p_value: float | None = Field(description="Against the same effect in the window's early and late days.")
    low: SideOverTime | None
    high: SideOverTime | None
    sentence: str


class Trends(Report):
    period: int | None
    trends: list[Trend]
