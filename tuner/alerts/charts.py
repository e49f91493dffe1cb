"""Each column by day, with what was found in it."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from itertools import groupby

from tuner.alerts.models import Alert, Columns
from tuner.web.rendering import Chart


def _regions(days: Iterable[date], **style: object) -> Iterator[Chart]:
    """One for each run of consecutive days."""
    for _, run in groupby(enumerate(sorted(set(days))), lambda one: one[1].toordinal() - one[0]):
        dates = [str(day) for _, day in run]
        yield {"type": "region", "from": dates[0], "to": dates[-1], **style}


def marks(found: Iterable[date], excluded: Iterable[date]) -> list[Chart]:
    """The shading is strong enough for a single day to show on a small chart."""
    return [*_regions(found, colour="minus", opacity=0.3), *_regions(excluded, hatch=True)]


def column_charts(found: Columns, alerts: Sequence[Alert], excluded: Iterable[date]) -> list[tuple[str, Chart]]:
    """With their titles. A level has a chart of its own, as it may be on another scale."""
    dates, charts = list(map(str, found.dates)), []
    for line in (one for one in found.lines if one.column or one.segment):  # all rows have their own chart
        marked = (
            day
            for alert in alerts
            if alert.kind == "column_change" and alert.column == line.column
            if not line.segment or (alert.segment, alert.level) == (line.segment, line.level)
            for day in alert.days
        )
        layers = [
            {"type": "line", "label": line.column or "rows", "colour": "current", "x": dates, "y": line.values},
            *marks(marked, excluded),
        ]
        where = f" where {line.segment} is {line.level}" if line.segment else ""
        charts.append((f"{line.column or 'Rows'}{where}", {"x": {"format": "date"}, "layers": layers}))
    return charts
