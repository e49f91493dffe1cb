"""Whether each station's effects are still growing or fading within their period."""

import numpy as np

from allocation.hashing import BUCKETS
from tuner.evidence import models as api
from tuner.evidence.effects import as_estimates, finite
from tuner.evidence.history import PeriodResult, measured_in, require_metric
from tuner.programs.state import Program
from tuner.store.home import Home


def trends(home: Home, program: Program, period: int | None = None, metric: str | None = None) -> api.Trends:
    require_metric(program, metric)
    measured = measured_in(home, program, period)
    if measured is None:
        return api.Trends(stale=program.stale, period=None, trends=[])
    metrics = [index for index in measured.shown if metric in (None, measured.names[index])]
    rows = [_trend(measured, station, index) for station in range(len(measured.parameters)) for index in metrics]
    return api.Trends(stale=program.stale, period=measured.period.number, trends=rows)


def _trend(measured: PeriodResult, station: int, metric: int) -> api.Trend:
    novelty, at = measured.novelty, (station, metric)
    early, whole, late = novelty.early[at], measured.contrasts.effect[at], novelty.late.sides[at]
    low, high = (
        one and api.SideOverTime(early=early[side], whole=whole[side], late=one)
        for side, one in enumerate(as_estimates(late))
    )
    p_value = finite(novelty.p_value[at])
    if p_value is None:
        verdict, sentence = "unknown", "There are too few measured days, or no estimate, to compare early with late."
    elif not novelty.changing[at]:
        verdict, sentence = "steady", "The late days agree with the early ones."
    else:
        side = int(np.nanargmax(np.abs(late.estimate - early)))
        before, after = early[side], late.estimate[side]
        verdict = "growing" if abs(after) > abs(before) else "fading"
        if before * after < 0 and abs(after) > 2 * late.se[side] and abs(before) > 2 * late.se[side]:
            verdict = "reversed"
        sentence = (
            f"The effect of {BUCKETS[2 * side]} has not settled: it was {before:+.2%} early in the window and "
            f"{after:+.2%} late, so only the late days count."
        )
    names = {"parameter": measured.parameters[station], "metric": measured.names[metric]}
    return api.Trend.model_validate(
        names | {"verdict": verdict, "p_value": p_value, "low": low, "high": high, "sentence": sentence}
    )
