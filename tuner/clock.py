"""The only place that reads the time. A program's days run from midnight to midnight in its own zone."""

import calendar
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

DAY = timedelta(days=1)


def now() -> datetime:
    return datetime.now(UTC)


def today_in(timezone: str) -> date:
    return now().astimezone(ZoneInfo(timezone)).date()


def stamp(later: timedelta = timedelta(0)) -> str:
    """Now, or some time from now, as ISO 8601 text in UTC, which every database stores and sorts alike."""
    return (now() + later).isoformat(timespec="milliseconds")


def next_day_of_month(after: date, day: int) -> date:
    """The first date after `after` that is the given day of a month, or a shorter month's last."""
    this_month = after.replace(day=min(day, calendar.monthrange(after.year, after.month)[1]))
    if this_month > after:
        return this_month
    following = after.replace(day=1) + 31 * DAY
    return following.replace(day=min(day, calendar.monthrange(following.year, following.month)[1]))
