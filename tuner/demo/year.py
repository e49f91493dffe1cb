"""The team's routine, through the API alone: serve the values, send the rows, decide the review."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from itertools import groupby

import pandas as pd

from tuner.client import Client
from tuner.clock import DAY, next_day_of_month
from tuner.demo import product
from tuner.demo.users import Users
from tuner.schemas.programs import Stations
from tuner.schemas.reviews import Review

EVE = date(2025, 12, 31)
"""The clock starts here, so that the first period starts on 1 January."""
BASELINE_DAYS = 28
USERS = 10_000
NAME = product.PROGRAM.name
LATE = "carousel"
"""It joins for the last month, so that the waiting review has something to decide after the others have settled."""


@dataclass(frozen=True)
class Month:
    first_day: date
    review: Review
    paused: list[str]
    """By the harm alarm. They resume with the approval."""
    values: dict[str, float]
    """Production's, once the review is decided."""


def tune(client: Client, months: int, seed: int, users: int = USERS) -> Iterator[Month]:
    """A blocked review is rejected and any other approved, except the last, which is left waiting."""
    history = _days(EVE - (BASELINE_DAYS - 1) * DAY, EVE + DAY)
    people = Users(users, history[0], seed)
    early = tuple(one for one in product.PROGRAM.parameters if one.name != LATE or months == 1)
    client.apply(product.PROGRAM.model_copy(update={"parameters": early}))
    client.send_observations(NAME, people.rows(history, None))
    first = EVE + DAY
    for month in range(1, months + 1):
        following = next_day_of_month(first, 1)
        client.set_clock(following)
        runs = groupby(_days(first, following), lambda day: client.read(Stations, NAME, "stations", date=day))
        client.send_observations(NAME, pd.concat([people.rows(list(days), served) for served, days in runs]))
        paused = _resume_paused(client)
        if month == months - 1:
            client.apply(product.PROGRAM)
        waiting = [one for one in client.reviews(NAME, limit=1) if one.status == "pending" and not one.outdated]
        review = waiting[0] if waiting else client.open_review(NAME)
        if month < months:
            decide = client.reject if review.blockers else client.approve
            review = decide(NAME, review.id, note="Decided by the simulation.")
        yield Month(first, review, paused, product.START | {one.name: one.value for one in client.parameters(NAME)})
        first = following


def _resume_paused(client: Client) -> list[str]:
    paused = [one for one in client.parameters(NAME) if one.state == "paused"]
    for one in paused:
        client.resume(NAME, one.name)
    return [one.name for one in paused]


def _days(first: date, end: date) -> list[date]:
    return [first + step * DAY for step in range((end - first).days)]
