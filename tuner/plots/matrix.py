"""The trajectory matrix: every station's paths on every metric, along one calendar."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

import numpy as np

from allocation.hashing import BUCKETS
from analysis.arrays import Floats, Ints
from tuner.evidence.estimates import why_none
from tuner.evidence.history import PeriodResult, history, piece_of, require_metric
from tuner.evidence.trajectories import excluded_on, running_on, series
from tuner.measure.results import Track
from tuner.plots import models as api
from tuner.programs.cache import cached
from tuner.programs.state import Program
from tuner.schemas import OBJECTIVE
from tuner.store.home import Home


@dataclass(frozen=True)
class Paths:
    """One period's T days, either daily or cumulative. NaN once a station is paused."""

    days: Ints
    parameters: list[str]
    metrics: list[str]
    levels: Floats
    """[1, T, P, 3, M]"""
    effects: Floats
    """[2, T, P, 2, M]: low's and high's effects, and their errors."""


Shown = list[tuple[PeriodResult, Paths]]


def frame(home: Home, program: Program, view: api.MatrixView) -> api.Frame:
    return _frame(home, program, view, _shown(home, program, view.span, view.periods))


def matrix(home: Home, program: Program, view: api.MatrixView) -> tuple[api.Frame, Iterator[list[api.Cell]]]:
    """Each parameter's cells are made when they are asked for, since all of them can take hundreds of megabytes."""
    shown = _shown(home, program, view.span, view.periods)
    shared = _frame(home, program, view, shown)
    parameters = [program.parameter(view.parameter)] if view.parameter else program.parameters
    metrics = [view.metric] if view.metric else shared.metrics
    rows = ([_cell(shown, shared, view, one.name, metric) for metric in metrics] for one in parameters if metrics)
    return shared, rows


def _shown(home: Home, program: Program, span: str, periods: int) -> Shown:
    return [(one, paths) for one in history(home, program)[-periods:] if (paths := _paths(home, one, span))]


@cached
def _paths(home: Home, one: PeriodResult, span: str) -> Paths | None:
    """Cached period by period, so a new day costs only its own period."""
    track = piece_of(home, one, "track", Track) if one.parameters else None
    if track is None or not len(track.days):
        return None
    stored = track.alone if span == "daily" else track.so_far
    _, mean, effect, se = series(one, stored, track.days, list(range(len(one.parameters))))
    stopped, shown = np.where(running_on(one, track.days), 0.0, np.nan)[..., None, None], len(one.shown)
    levels, effects = mean[None, ..., :shown], np.stack([effect[..., ::2, :shown], se[..., ::2, :shown]])
    return Paths(track.days, one.parameters, one.names[:shown], levels + stopped, effects + stopped)


def _frame(home: Home, program: Program, view: api.MatrixView, shown: Shown) -> api.Frame:
    require_metric(program, view.metric or None)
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
        pulls=[pull for one, _ in shown for pull in one.period.pulls if view.parameter in (None, pull.parameter)],
        excluded=sorted(program.excluded_days.intersection(dates)),
        metrics=[metric for metric in metrics if metric != OBJECTIVE or view.show == "effects"],
        reach=_reach(home, program, view.span, view.periods),
    )


@cached
def _reach(home: Home, program: Program, span: str, periods: int) -> dict[str, float]:
    """The largest, over stations and periods, of the 95th percentile of |effect| + se on days that decide.

    A period's noisy first days would otherwise set the scale, and flatten everything after them.
    """
    shown = _shown(home, program, span, periods)
    reach = {metric: 0.0 for _, one in shown for metric in one.metrics}
    for measured, one in shown:
        excluded, burn_in = excluded_on(program, one.days), one.days < measured.period.measured_from.toordinal()
        deciding = ~excluded if burn_in.all() else ~excluded & ~burn_in
        effect, se = one.effects[:, deciding]
        if deciding.any():
            sizes = np.quantile(np.nan_to_num(np.abs(effect) + se), 0.95, axis=0).max(axis=(0, 1))
            reach |= {name: max(reach[name], float(size)) for name, size in zip(one.metrics, sizes, strict=True)}
    return reach


def _cell(shown: Shown, shared: api.Frame, view: api.MatrixView, parameter: str, metric: str) -> api.Cell:
    effects = view.show == "effects"
    buckets = BUCKETS[::2] if effects else BUCKETS
    numbers = np.full((1 + effects, len(shared.dates), len(buckets)), np.nan)
    ran = [(measured, one) for measured, one in shown if parameter in one.parameters and metric in one.metrics]
    for _, one in ran:
        station, column = one.parameters.index(parameter), one.metrics.index(metric)
        paths = one.effects if effects else one.levels
        numbers[:, one.days - shared.dates[0].toordinal()] = paths[:, :, station, :, column]
    lines = {
        bucket: api.Line(y=_listed(numbers[0, :, i]), se=_listed(numbers[1, :, i]) if effects else None)
        for i, bucket in enumerate(buckets)
        if np.isfinite(numbers[0, :, i]).any()
    }
    return api.Cell(
        parameter=parameter, metric=metric, lines=lines, reason=None if lines else _reason(ran, view, parameter, metric)
    )


def _reason(ran: Shown, view: api.MatrixView, parameter: str, metric: str) -> str:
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
