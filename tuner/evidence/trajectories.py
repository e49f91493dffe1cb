"""Every bucket's path through time, day by day and cumulatively."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa

from allocation.hashing import BUCKETS
from analysis.arrays import Flags, Floats, Ints
from analysis.readings import Readings
from tuner.evidence.history import Measured, history, piece_of, require_metric
from tuner.measure.results import Track
from tuner.programs.state import Program
from tuner.schemas.evidence import TrajectoryRow
from tuner.store.home import Home

SERIES = ("units", "mean", "effect", "se", "cumulative_mean", "cumulative_effect", "cumulative_se")


@dataclass(frozen=True)
class Paths:
    """One period, for the stations and metrics asked for."""

    period: int
    days: Ints
    """[T] ordinals."""
    parameters: list[str]
    metrics: list[str]
    values: Floats
    """[P, 3]"""
    series: dict[str, Floats]
    """Each of `SERIES` as [T, P, 3, M]. Current has no effect, and the objective no mean."""
    running: Flags
    """[T, P]"""
    burn_in: Flags
    excluded: Flags


def paths(
    home: Home,
    program: Program,
    parameter: str | None = None,
    metric: str | None = None,
    period: int | None = None,
) -> Iterator[Paths]:
    require_metric(program, metric)
    parameter = parameter and program.parameter(parameter).name
    period = period and program.period(period).number
    for measured in history(home, program):
        stations = [place for place, name in enumerate(measured.parameters) if parameter in (None, name)]
        metrics = [place for place in measured.shown if metric in (None, measured.names[place])]
        wanted = period in (None, measured.period.number) and stations and metrics
        if wanted and (track := piece_of(home, program, measured, "track", Track)):
            yield _paths(program, measured, track, stations, metrics)


def page(found: Iterator[Paths], offset: int = 0, limit: int | None = None) -> tuple[pa.Table, int]:
    """Some rows, in order of date, parameter, bucket and metric; and how many there are in all."""
    tables, total = [], 0
    for one in found:
        cells = np.flatnonzero(np.broadcast_to(one.running[:, :, None, None], one.series["units"].shape))
        chosen = cells[max(offset - total, 0) : None if limit is None else max(offset + limit - total, 0)]
        tables.append(_table(one, chosen))
        total += len(cells)
    empty = pa.table({name: pa.nulls(0) for name in TrajectoryRow.model_fields})
    return pa.concat_tables(tables) if tables else empty, total


def _paths(program: Program, measured: Measured, track: Track, stations: list[int], metrics: list[int]) -> Paths:
    def series(stored: Readings) -> list[Floats]:
        readings = stored.of_stations(stations).of_metrics(measured.places)
        sides = measured.contrast(readings, stations).sides
        blank = np.full_like(readings.raw[..., :1], np.nan)
        units = np.concatenate([readings.units.max(axis=-1, keepdims=True), readings.units], axis=-1)
        effect, se = (np.insert(side.swapaxes(-1, -2), 1, np.nan, axis=-2) for side in (sides.estimate, sides.se))
        return [array[..., metrics] for array in (units, np.concatenate([blank, readings.raw], axis=-1), effect, se)]

    (units, *alone), (all_units, *so_far) = series(track.alone), series(track.so_far)
    posts = [measured.period.running[station] for station in stations]
    return Paths(
        period=measured.period.number,
        days=track.days,
        parameters=[post.parameter for post in posts],
        metrics=[measured.names[metric] for metric in metrics],
        values=measured.values[stations],
        series=dict(zip(SERIES, [np.where(units > 0, units, all_units), *alone, *so_far], strict=True)),
        running=track.days[:, None] <= [(post.until or date.max).toordinal() for post in posts],
        burn_in=track.days < measured.period.measured_from.toordinal(),
        excluded=np.isin(track.days, [day.toordinal() for day in program.excluded_days]),
    )


def _table(one: Paths, cells: Ints) -> pa.Table:
    day, station, bucket, metric = np.unravel_index(cells, one.series["units"].shape)
    numbers = {
        name: pa.array(array[day, station, bucket, metric], from_pandas=True) for name, array in one.series.items()
    }
    columns = {
        "date": pa.array([date.fromordinal(ordinal) for ordinal in one.days]).take(day),
        "period": np.full(len(cells), one.period),
        "parameter": pa.array(one.parameters).take(station),
        "bucket": pa.array(BUCKETS).take(bucket),
        "value": one.values[station, bucket],
        "metric": pa.array(one.metrics).take(metric),
        **numbers,
        "units": numbers["units"].cast(pa.int64()),
        "burn_in": one.burn_in[day],
        "excluded": one.excluded[day],
    }
    return pa.table(columns)
