"""What needs attention, and the columns in which it was found."""

import datetime

from pydantic import Field

from tuner.evidence.models import AlertKind, Report
from tuner.schemas import Input, Note, Output


class Alert(Output):
    kind: AlertKind
    parameter: str | None = None
    message: str
    blocks: bool = Field(False, description="A review opened now would carry it as a blocker.")
    id: str | None = Field(None, description="Of an alert that can be accepted.")
    accepted: bool = False
    column: str | None = None
    days: list[datetime.date] = Field([], description="Those at fault.")
    segment: str | None = None
    level: str | None = None
    unit_ids: list[str] = Field([], description="Of extreme units, largest first.")


class Acceptance(Input):
    note: Note = ""


class Alerts(Report):
    alerts: list[Alert]


class ColumnLine(Output):
    column: str | None = Field(description="None for the number of rows.")
    segment: str | None
    level: str | None
    values: list[float | None] = Field(description="The mean per row. From summaries, a daily total or mean.")


class Columns(Report):
    dates: list[datetime.date]
    lines: list[ColumnLine] = Field(description="Over all rows, and for each level in which a change was found.")
