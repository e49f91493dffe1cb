"""Each column by day, over the latest period and its history."""

from datetime import date

from analysis.arrays import divide
from analysis.estimation.shifts import Sum
from tuner.alerts.models import ColumnLine, Columns
from tuner.evidence.effects import finite
from tuner.evidence.history import measured_in, piece_of
from tuner.measure.results import Track
from tuner.programs.state import Program
from tuner.schemas import ACTIVE_DAYS
from tuner.store.home import Home


def columns(home: Home, program: Program) -> Columns:
    measured = measured_in(home, program, None)
    track = measured and piece_of(home, measured, "track", Track)
    if not measured or not track or not (profile := track.profile):
        return Columns(stale=program.stale, dates=[], lines=[])
    # Beside all rows, the levels in which something was found.
    shifted = {(one.column, one.segment, one.level) for one in measured.window.shifts or ()}
    lines = []
    for index, column in enumerate(profile.columns):
        for group, (segment, level) in enumerate(zip(profile.segments, profile.levels, strict=True)):
            rows, total = profile.sums[:, group, index, [Sum.ROWS, Sum.TOTAL]].T
            if rows.any() and (not segment or (column, segment, level) in shifted):
                counts = measured.window.shows.activity and column == ACTIVE_DAYS
                values = list(map(finite, rows if counts else divide(total, rows)))
                named = None if counts else column
                lines.append(ColumnLine(column=named, segment=segment or None, level=level or None, values=values))
    dates = [date.fromordinal(profile.first_day + step) for step in range(len(profile.sums))]
    return Columns(stale=program.stale, dates=dates, lines=lines)
