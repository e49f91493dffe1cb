"""Whether a program's returns are diminishing."""

from bisect import bisect_right

import numpy as np

from analysis.abtests.trend import diminishing
from analysis.policy.inputs import MONTH
from tuner.returns.models import Pace
from tuner.returns.timeline import Timeline

VERDICTS = {
    "diminishing": "Returns are diminishing",
    "rising": "Returns are rising",
    "no clear change": "Gains are too few or too uneven to show a trend",
}


def pace_of(timeline: Timeline) -> Pace:
    """From what each month added, going back from today to the first day on which anything could have moved."""
    firsts = [span.first.toordinal() for span in timeline.spans]
    trend, better = None, -1 if _less_is_better(timeline) else 1
    if firsts[1:] and timeline.read.any():
        days = np.ceil(np.arange(timeline.program.today.toordinal(), firsts[1] - 1, -MONTH))[::-1]
        values = [timeline.start, *(timeline.spans[bisect_right(firsts, day) - 1].values for day in days)]
        if len(set(values)) == 1:
            return Pace(diminishing=None, summary="No value has moved, so there is no trend in returns.")
        added = timeline.posterior.changes(values[:-1], values[1:])
        trend = diminishing(range(len(added)), [better * one.mean for one in added], [one.sd**2 for one in added])
    if trend is None:
        return Pace(diminishing=None, summary="It takes four months of reviews to tell whether returns diminish.")
    early, late = better * trend.early, better * trend.late
    return Pace(
        diminishing=trend.diminishing,
        early=early,
        late=late,
        summary=f"{VERDICTS[trend.verdict]}: a month added {early:+z.2%} in the first half of the history, "
        f"and {late:+z.2%} in the second.",
    )


def _less_is_better(timeline: Timeline) -> bool:
    """Going by the metric's weight, or else by its guardrail."""
    own = (one for one in timeline.program.settings.metrics if one.name == timeline.metric)
    return any((one.weight or one.unweighted_direction) < 0 for one in own)
