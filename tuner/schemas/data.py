"""Uploads, and the days of data that a program holds."""

import datetime
from typing import Literal

from pydantic import Field

from tuner.schemas.base import Input, Note, Output

Source = Literal["observations", "summaries"]


class Upload(Output):
    rows: int = Field(description="Rows in the file.")
    first_date: datetime.date
    last_date: datetime.date
    rows_before: int = Field(description="Rows held for the file's dates before it.")
    rows_after: int
    changed: bool
    notes: list[str] = Field([], description="What was left out, and why.")
    stale: bool = False


class Exclusion(Input):
    note: Note = ""


class DataDay(Output):
    date: datetime.date
    period: int | None = Field(description="None for baseline history.")
    source: Source | None
    rows: int
    excluded: bool


class DataDays(Output):
    days: list[DataDay]
