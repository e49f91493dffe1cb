"""The trajectory matrix: every station's paths on every metric, along one calendar."""

from dataclasses import replace
from datetime import date
from functools import partial

import numpy as np

from allocation.hashing import BUCKETS
from analysis.arrays import Floats
from tuner.evidence.estimates import why_none
from tuner.evidence.history import Measured, history, require_metric
from tuner.evidence.trajectories import Paths, paths
from tuner.programs.state import Program
from tuner.schemas import plots as api
from tuner.schemas.programs import OBJECTIVE
from tuner.store.home import Home

SERIES = {
    ("daily", "effects"): ("effect", "se"),
    ("daily", "levels"): ("mean",),
    ("cumulative", "effects"): ("cumulative_effect", "cumulative_se"),
    ("cumulative", "levels"): ("cumulative_mean",),
}
Shown = list[tuple[Measured, Paths]]


def frame(home: Home, program: Program, view: api.MatrixView) -> api.Frame:
    return _frame(home, program, view, _shown(home, program, view))


def matrix(home: Home, program: Program, view: api.MatrixView) -> api.Matrix:
    shown = _shown(home, program, view)
    shared = _frame(home, program, view, shown)
    parameters = [program.parameter(view.parameter)] if view.parameter else program.parameters
    metrics = [view.metric] if view.metric else shared.metrics
    cells = [_cell(shown, shared, view, one.name, metric) for one in parameters for metric in metrics]
    return api.Matrix(**dict(shared), cells=cells)


def _shown(home: Home, program: Program, view: api.MatrixView) -> Shown:
    """Paths are kept period by period, so a new day costs only its own period."""

    def load(number: int) -> Paths | None:
        found = next(paths(home, program, period=number), None)
        if found is None or not len(found.days):
            return None
        stopped = np.where(found.running, 0.0, np.nan)[..., None, None]
        return replace(found, series={name: found.series[name] + stopped for both in SERIES.values() for name in both})

    require_metric(program, view.metric or None)
    shown = []
    for one in history(home, program)[-view.periods :]:
        number, version = one.period.number, (one.inputs, one.period, one.metrics)
        if found := home.remember(("paths", program.id, number), version, partial(load, number)):
            shown.append((one, found))
    return shown


def _frame(home: Home, program: Program, view: api.MatrixView, shown: Shown) -> api.Frame:
    days = range(shown[0][0].period.starts_on.toordinal(), shown[-1][1].days[-1] + 1) if shown else range(0)
    dates = [date.fromordinal(day) for day in days]
    metrics = list(dict.fromkeys(metric for _, one in shown for metric in one.metrics))
    return api.Frame(
        stale=program.stale,
        dates=dates,
        periods=[
            api.PeriodSpan.model_validate(period, from_attributes=True)
            for period in program.periods
            if period.starts_on.toordinal() in days
        ],
        excluded=sorted(program.excluded_days.intersection(dates)),
        metrics=[metric for metric in metrics if metric != OBJECTIVE or view.show == "effects"],
        reach=home.remember(
            ("reach", program.id, view.span, len(shown)), program.version, lambda: _reach(shown, metrics, view.span)
        ),
    )


def _reach(shown: Shown, metrics: list[str], span: str) -> dict[str, float]:
    """The largest, over stations and periods, of the 95th percentile of |effect| + se on days that decide.

    A period's noisy first days would otherwise set the scale, and flatten everything after them.
    """
    reach = dict.fromkeys(metrics, 0.0)
    for _, one in shown:
        deciding = ~one.excluded if one.burn_in.all() else ~one.excluded & ~one.burn_in
        effect, se = (one.series[name][deciding] for name in SERIES[span, "effects"])
        if deciding.any():
            sizes = np.quantile(np.nan_to_num(np.abs(effect) + se), 0.95, axis=0).max(axis=(0, 1))
            reach |= {name: max(reach[name], float(size)) for name, size in zip(one.metrics, sizes, strict=True)}
    return reach


def _cell(shown: Shown, shared: api.Frame, view: api.MatrixView, parameter: str, metric: str) -> api.Cell:
    names = SERIES[view.span, view.show]
    numbers = np.full((len(names), len(shared.dates), len(BUCKETS)), np.nan)
    ran = [(measured, one) for measured, one in shown if parameter in one.parameters and metric in one.metrics]
    for _, one in ran:
        station, column = one.parameters.index(parameter), one.metrics.index(metric)
        numbers[:, one.days - shared.dates[0].toordinal()] = [one.series[name][:, station, :, column] for name in names]
    lines = {
        bucket: api.Line(y=_listed(numbers[0, :, i]), se=_listed(numbers[1, :, i]) if len(names) > 1 else None)
        for i, bucket in enumerate(BUCKETS)
        if np.isfinite(numbers[0, :, i]).any()
    }
    return api.Cell(
        parameter=parameter, metric=metric, lines=lines, reason=None if lines else _why(ran, view, parameter, metric)
    )


def _why(ran: Shown, view: api.MatrixView, parameter: str, metric: str) -> str:
    if not ran:
        return "The station has no data in these periods."
    if metric == OBJECTIVE and view.show == "levels":
        return "The objective is a sum of relative changes, so it has no level."
    latest = ran[-1][0]
    reason = why_none(latest, latest.parameters.index(parameter), latest.names.index(metric))
    return reason or "The data covers windows of several days only. See the cumulative view."


def _listed(numbers: Floats) -> list[float | None]:
    listed: list[float | None] = np.where(np.isfinite(numbers), numbers, np.array(None)).tolist()
    return listed
