"""What later periods read about a move that was forecast."""

from collections.abc import Sequence

import numpy as np

from analysis.policy import PeriodReadings
from analysis.shrinkage.scoring import read_move
from tuner.evidence.history import PeriodResult
from tuner.forecasts.models import Claim, Outcome
from tuner.programs.state import Program
from tuner.schemas import OBJECTIVE


def outcome_of_move(
    program: Program, periods: Sequence[tuple[PeriodResult, PeriodReadings]], claim: Claim
) -> Outcome | str:
    """The precision-weighted mean over the later periods that span both values, or why there is none."""
    name, before, after = claim.move
    metrics = [OBJECTIVE, *(metric.name for metric in program.settings.measured)]
    if claim.metric not in metrics:
        return f"The program no longer has the metric {claim.metric}."
    parameter = program.parameter(name)
    index, column = [one.name for one in program.parameters].index(name), metrics.index(claim.metric)
    least, most = sorted((before, after))
    # A person's forecast was refused if any period spanning it had data. The controller's rests on such data,
    # so only buckets drawn after it are independent of its errors.
    later = [one for measured, one in periods if not claim.review or measured.window.salted_on > claim.date.toordinal()]
    if periods and not later and periods[-1][0].period.starts_on > claim.date:
        return "Later periods kept the buckets that it was based on, so they are no test of it."
    spanning = (one for one in later if one.values[index, 0] <= least and most <= one.values[index, 2])
    sides = ((one.values[index], one.effect[index, column], one.covariance[index, column]) for one in spanning)
    readings = [read_move(*one, before, after, log=parameter.scale == "log") for one in sides]
    if usable := [reading for reading in readings if reading and reading[1] > 0]:
        effects, variances = np.transpose(usable)
        estimate, precision = np.average(effects, weights=1 / variances, returned=True)
        return Outcome(estimate=estimate, se=precision**-0.5, metric=metrics[column])
    for period in (one for one in reversed(program.periods) if not claim.review or one.starts_on > claim.date):
        station = (began := period.station(name)) and began.tested_on(period.measured_from)
        if station and station.state == "running" and station.low <= least and most <= station.high:
            return f"Period {period.number} spans both values, but has no usable data past its burn-in."
    return "No later period has served both values, or values on either side of them."
