"""Uploads, and the days of data that a program holds."""

import datetime
from typing import Annotated, Literal

from pydantic import Field

from tuner.schemas import Day, Input, Note, Output

Source = Literal["observations", "summaries", "reductions"]
MOST_EXCLUDED = 1000
MOST_ERASED = 1_000_000  # in one request


class Upload(Output):
    rows: int = Field(description="Rows in the file.")
    first_date: datetime.date
    last_date: datetime.date
    rows_before: int = Field(description="Rows held for the file's dates before it.")
    rows_after: int
    changed: bool
    notes: list[str] = Field([], description="What was left out, assumed or repaired.")
    stale: bool = False


class Exclusion(Input):
    note: Note = ""


class DataDay(Output):
    date: datetime.date
    period: int | None = Field(description="None for baseline history.")
    source: Source | None
    rows: int
    excluded: bool
    pruned: bool = Field(description="Whether its unit rows have been pruned.")
    damaged: bool = Field(description="Whether a stored file is missing or damaged. Sending the day again repairs it.")


class DataDays(Output):
    days: list[DataDay]


class UnitIds(Input):
    unit_ids: list[str] = Field(min_length=1, max_length=MOST_ERASED)


class UnitChoice(Input):
    unit_ids: list[Annotated[Note, Field(min_length=1)]] = Field(min_length=1, max_length=MOST_EXCLUDED)


class ExcludedUnits(Output):
    unit_ids: list[str]


class Erasure(Output):
    id: int
    units: int = Field(description="Distinct ids in the request.")
    rows: int = Field(description="Their rows removed so far.")
    done: bool = Field(description="Whether their rows are gone from every file.")
    stale: bool = False


class Prune(Input):
    before: Day
    dry_run: bool = False


class Pruned(Output):
    days: int
    rows: int
    bytes: int
    sealed: list[int] = Field(description="The periods whose results can no longer change.")
    dry_run: bool
