"""A period's result from bucket summaries. They are small, so the period is rebuilt whole."""

from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from allocation.hashing import BUCKETS
from analysis.alarms import uneven_split
from analysis.arrays import Floats, Ints
from analysis.readings import Readings
from analysis.summaries import Summary, accumulate
from tuner.compute.plan import Plan
from tuner.ingest.summaries import NUMBERS, read_stored
from tuner.measure.jobs import Job
from tuner.measure.results import Result, Track, Window
from tuner.store.home import Home


def measure(home: Home, job: Job, units_repeat: bool) -> Result:
    plan = job.plan
    origin, measured_from = plan.starts_on.toordinal(), (plan.measured_from - plan.starts_on).days
    windows = _windows(plan, read_stored(home, [part for held in job.days.values() for part in held]))
    excluded = [(day - plan.starts_on).days for day in plan.excluded]
    ratios = np.array([formula.denominator is not None for formula in plan.metrics.values()])
    ordinals, alone, so_far = [], [], []
    through, kept = np.zeros(len(plan.stations), np.int64), None
    for day, single, run in accumulate(
        windows, measured_from=measured_from, excluded=excluded, units_repeat=units_repeat
    ):
        running = np.array(plan.running_on(date.fromordinal(origin + day)))
        through = np.where(running, origin + day, through)
        kept = run if kept is None else kept.where(running[:, None, None], run)
        ordinals.append(origin + day)
        alone.append(single.readings(units_repeat, ratios)[None])
        so_far.append(run.readings(units_repeat, ratios).only(running[:, None])[None])

    assert kept is not None
    counted = [window for window in windows if window.until not in excluded]
    summed = Summary(-1, ordinals[-1] - origin, np.where(kept.pieces > 0, kept.units, np.nan), kept.total, kept.total)
    split, uneven_on = _sample_ratio([*{window.since: window for window in counted}.values(), summed], origin)
    window = Window(
        metrics=tuple(plan.metrics),
        source=job.source,
        salted_on=plan.salted_on.toordinal(),
        last_day=ordinals[-1],
        readings=kept.readings(units_repeat, ratios),
        days=kept.days[:, 0],
        through=through,
        split=split,
        uneven_on=uneven_on,
        with_burn_in=kept.burn_in.sum(axis=(1, 2)) > 0,
        fell_on=_fell_on(counted, origin, len(plan.stations)),
    )
    return Result(window, Track(np.array(ordinals), Readings.join(alone), Readings.join(so_far)), None)


def _windows(plan: Plan, rows: pa.Table) -> list[Summary]:
    """In order of their last day. Rows of a station after its pause, or of a dropped metric, are passed over."""
    names = {
        "parameter": [s.parameter for s in plan.stations],
        "bucket": BUCKETS,
        "metric": list(plan.metrics),
    }
    station, bucket, metric = (pc.index_in(rows[c], pa.array(n)).fill_null(-1).to_numpy() for c, n in names.items())
    since, until = ((rows[c].to_numpy() - np.datetime64(plan.starts_on)).astype(int) for c in ("since", "date"))
    last = np.array([((s.until or date.max) - plan.starts_on).days for s in plan.stations])
    used = (station >= 0) & (metric >= 0) & (until <= last[station])
    spans, which = np.unique(until * 2**20 + since, return_inverse=True)
    numbers = np.full((len(spans), 3, len(plan.stations), 3, len(plan.metrics)), np.nan)
    values = np.column_stack([rows[name].to_numpy() for name in NUMBERS])
    numbers[which[used], :, station[used], bucket[used], metric[used]] = values[used]
    return [Summary(int(span % 2**20), int(span // 2**20), *three) for span, three in zip(spans, numbers, strict=True)]


def _sample_ratio(windows: list[Summary], origin: int) -> tuple[Floats, Ints]:
    """Each station's counts and the day of its latest window that is uneven or has an empty bucket."""
    counts = np.nan_to_num(np.stack([window.units for window in windows])).transpose(1, 0, 3, 2)
    sent = np.stack([window.sent for window in windows]).transpose(1, 0, 2)
    failed = sent & (uneven_split(counts, tests=len(counts) * len(windows)) | (counts == 0).any(axis=-1))
    stations, metrics = np.arange(len(counts)), counts.shape[2]
    # A single window names the day at fault better than the sum, which comes last.
    first = np.where(failed.any(axis=(1, 2)), failed.reshape(len(counts), -1).argmax(axis=1), -metrics)
    ends = np.array([origin + window.until for window in windows])
    return counts.reshape(len(counts), -1, 3)[stations, first], ends[first // metrics] * failed.any(axis=(1, 2))


def _fell_on(windows: list[Summary], origin: int, stations: int) -> Ints:
    fell_on = np.zeros(stations, np.int64)
    before: dict[int, Floats] = {}
    for window in windows:
        known = before.get(window.since, window.units)
        fell_on[(window.units < known).any(axis=(1, 2))] = origin + window.until
        before[window.since] = np.where(np.isnan(window.units), known, window.units)
    return fell_on
