"""Whether a program's returns are diminishing."""

from bisect import bisect_right
from itertools import pairwise

from analysis.trend import diminishing
from tuner.evidence.returns_timeline import Timeline
from tuner.schemas.returns import Pace

MONTH = 30
VERDICTS = {
    "diminishing": "Returns are diminishing",
    "rising": "Returns are rising",
    "no clear change": "Gains are too few or too uneven to show a trend",
}


def pace_of(timeline: Timeline) -> Pace:
    """From what each 30 days added, going back from today to the first day on which anything could have moved."""
    firsts = [stretch.first.toordinal() for stretch in timeline.stretches]
    trend = None
    if firsts[1:] and timeline.read.any():
        days = range(timeline.program.today.toordinal(), firsts[1] - 1, -MONTH)[::-1]
        values = [timeline.start, *(timeline.stretches[bisect_right(firsts, day) - 1].values for day in days)]
        if len(set(values)) == 1:
            return Pace(diminishing=None, summary="No value has moved, so there is no trend in returns.")
        added = [timeline.beliefs.change(old, new) for old, new in pairwise(values)]
        trend = diminishing(range(len(added)), [one.mean for one in added], [one.sd**2 for one in added])
    if trend is None:
        return Pace(diminishing=None, summary="It takes four months of reviews to tell whether returns diminish.")
    return Pace(
        diminishing=trend.diminishing,
        early=trend.early,
        late=trend.late,
        summary=f"{VERDICTS[trend.verdict]}: a month added {trend.early:+z.2%} in the first half of the history, "
        f"and {trend.late:+z.2%} in the second.",
    )
