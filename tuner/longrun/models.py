"""Conversion factors, the observational estimate, and the report over them."""

import datetime
from typing import Literal

from pydantic import Field

from tuner.evidence.models import Report, Trend
from tuner.reviews.models import Reweighting
from tuner.schemas import Output

Method = Literal["subtract", "split", "bounded", "proximal", "strongest", "naive"]


class Slope(Output):
    estimate: float
    interval: tuple[float, float]


class Factor(Output):
    estimate: float | None = Field(description="The final metric's true change per unit of this one's true change.")
    interval: tuple[float, float] | None
    naive: float | None = Field(description="The plain regression of readings on readings, which shared noise biases.")
    reason: str | None = Field(description="Why there is no estimate.")
    prediction: float | None = Field(description="Times one noisy reading, the best guess of the true final effect.")
    significant: float = Field(description="The share of readings in which this metric is significant.")
    proximal: bool
    methods: dict[Method, Slope | None] = Field(description="What each method that the data allow gives.")


class Point(Output):
    name: str
    group: str
    effects: dict[str, float]


class Conversion(Output):
    final: str
    method: Method
    experiments: int
    factors: dict[str, Factor]
    r_squared: float | None = Field(description="Of the true final effects, with each experiment left out in turn.")
    unexplained: float = Field(description="The share of the residuals' variance that is real, and not noise.")
    joint: dict[str, Slope] = Field(description="The factors, with one metric standing in for any that move with it.")
    notes: list[str]
    points: list[Point] = Field(description="The readings, or an even sample of 1,000.")


class Regression(Output):
    controls: str
    rows: int
    units: int
    effect: Slope = Field(description="γ: next span's activity per unit of this span's engagement.")
    persistence: Slope | None = Field(description="β: next span's activity per unit of this span's.")
    cumulative: Slope | None = Field(description="γ / (1 − β)")


class Observation(Output):
    label: str
    engagement: str
    activity: str
    span_days: int
    first_day: datetime.date | None
    last_day: datetime.date | None
    sampled: float = Field(description="The share of the units that was used.")
    regressions: list[Regression] = Field(description="From no controls to the most.")
    elasticity: float | None = Field(description="The last one's cumulative effect as % of activity per 1%.")
    between_units: dict[str, float | None] = Field(description="Share of the variance. The rest is within units.")
    assumptions: list[str]
    reason: str | None = Field(description="Why there is no estimate.")


class LongRun(Report):
    conversions: list[Conversion] = Field(description="One for each final metric.")
    weights: Reweighting | None = Field(description="What a review would propose now.")
    weights_note: str
    observational: Observation | None = Field(description="None without unit rows.")
    trends: list[Trend]
