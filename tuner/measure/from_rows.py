"""A period's result from unit rows: partition by partition, carrying on from a checkpoint where there is one."""

import functools
from contextlib import suppress
from datetime import date
from pathlib import Path

import numpy as np

from analysis.arrays import Ints
from analysis.estimation.adjustment import FEWEST_UNITS_TO_ADJUST, carried_over, effective_denominators, read_buckets
from analysis.estimation.alarms import uneven_split
from analysis.estimation.comparisons import compare
from analysis.estimation.interactions import interactions_of, read_cells
from analysis.estimation.last_days import last_days
from analysis.estimation.readings import Readings
from analysis.estimation.tally import one_thread
from analysis.estimation.unseen import may_hide_units, read_with_unseen
from tuner.compute import codec
from tuner.compute.outliers import Tails
from tuner.compute.panel import Panel
from tuner.compute.plan import OTHER_LEVEL, Plan
from tuner.compute.reduce import Partial, Reduction, complete, reduce_partition
from tuner.compute.rows import read_day
from tuner.ingest.parts import Parts, files_by_stream
from tuner.measure.jobs import Job
from tuner.measure.profiles import extended, shifts_in
from tuner.measure.results import Detail, Result, Segment, Tail, Track, Window
from tuner.schemas import ACTIVE_DAYS
from tuner.store.home import Home

NUMBERS_IN_A_PASS = 12_000_000  # of daily Moments held before they are thinned to readings


class _LostCheckpoint(Exception):
    pass


def measure(home: Home, job: Job, checkpoints: Path, earlier: Result | None, done: int) -> Result:
    """`earlier` is the result for the job's first `done` days."""
    if earlier is not None and earlier.track.profile is not None:
        # A checkpoint is disposable: if it is gone or damaged, the period is replayed.
        with suppress(_LostCheckpoint):
            return _carry_on(home, job, checkpoints, earlier, done)
    return _carry_on(home, job, checkpoints, None, 0)


def _carry_on(home: Home, job: Job, checkpoints: Path, result: Result | None, done: int) -> Result:
    per_day = 6 * len(job.plan.stations) * (2 * len(job.plan.totals) + 1) ** 2
    stride = max(NUMBERS_IN_A_PASS // per_day, 1)
    for first in range(done, len(job.days), stride):
        span = range(first, min(first + stride, len(job.days)))
        reductions = (_reduce(home, job, checkpoints, span, partition) for partition in range(job.partitions))
        reduction = complete(job.plan, functools.reduce(Partial.merge, reductions))
        result = extend(result, job.plan, reduction, list(_days_in(job, span)), job.source)
    assert result is not None
    return result


def _days_in(job: Job, span: range) -> Parts:
    """The first pass also reads the history."""
    return ({} if span.start else job.history) | dict(list(job.days.items())[span.start : span.stop])


def _reduce(home: Home, job: Job, checkpoints: Path, span: range, partition: int) -> Partial:
    dates, wanted = list(job.days), _days_in(job, span)
    if span.start:
        panel, after = _load(checkpoints / f"{job.digests[span.start - 1]}-{partition}"), dates[span.start - 1]
    else:
        panel, after = Panel.blank(job.plan), date.min
    days = ((day, read_day(files_by_stream(home, held), partition, job.partitions)) for day, held in wanted.items())
    reduction = reduce_partition(job.plan, panel, days, after)
    draft = home.files.new_scratch_file()
    with draft.open("wb") as file:
        codec.save(panel, file)
    draft.replace(checkpoints / f"{job.digests[span.stop - 1]}-{partition}")
    return reduction


def _load(checkpoint: Path) -> Panel:
    try:
        with checkpoint.open("rb") as file:
            return codec.load(Panel, file)
    except Exception as error:  # what is raised depends on where the damage is
        raise _LostCheckpoint from error


@one_thread()
def extend(earlier: Result | None, plan: Plan, reduction: Reduction, dates: list[date], source: str) -> Result:
    """Add reduced days to a period's result. A paused station keeps the readings of its last day.

    A station's window starts afresh when a side is pulled in, and when burn-in ends.
    `dates` are those of the reduction's profiles.
    """
    formulas, stations = list(plan.metrics.values()), len(plan.stations)
    was = earlier.window if earlier else None
    readings = was.readings if was else None
    days = was.days if was else np.zeros((stations, len(formulas)))
    through = was.through if was else np.zeros(stations, np.int64)
    split = was.split if was else np.zeros((stations, 3))
    checks = was.checks.copy() if was and was.checks is not None else np.zeros((2, stations, 2))
    alone, so_far = ([earlier.track.alone], [earlier.track.so_far]) if earlier else ([], [])
    ordinals = np.array([*(earlier.track.days if earlier else ()), *(one.ordinal for one in reduction.days)])

    for day in reduction.days:
        on = date.fromordinal(day.ordinal)
        running = np.array(plan.running_on(on))
        present = running[:, None] & day.counted[[formula.numerator for formula in formulas]]
        deciding = running & (on not in plan.excluded)
        burning_in = on < plan.measured_from
        restarts = running & (through < (plan.served_since(on) if burning_in else plan.measured_from.toordinal()))
        days = days * ~restarts[:, None] + (present & deciding[:, None])
        through = np.where(running, day.ordinal, through)
        # The units whose showing up no bucket can have caused are the newcomers, or all of them when logged.
        arrivals = day.so_far.count if plan.logged else (day.so_far.count * day.so_far.mean[..., -1]).round()
        split = np.where(running[:, None], arrivals, split)
        everyone = day.so_far[0].pooled()
        unseen = may_hide_units(everyone, plan.metrics[ACTIVE_DAYS].numerator)
        read = read_with_unseen if unseen else read_buckets
        checks[int(on > plan.starts_on)] += day.checks * deciding[:, None]
        alone.append(read(day.alone, formulas).only(present).thinned()[None])
        latest = read(day.so_far, formulas)
        if burning_in:
            latest = _since_last_pull(plan, latest, alone, ordinals[ordinals <= day.ordinal])
        latest = latest.only(running[:, None] & (days > 0))
        readings = latest if readings is None else readings.updated(latest, running)
        so_far.append(latest.thinned()[None])

    assert readings is not None
    # The holdback is still compared once every station is paused.
    counted = days[running] if running.any() else days
    measured = np.where((counted > 0).any(axis=0), np.arange(len(formulas)), -1)
    cells = read_cells(reduction.latest.pairs, everyone, formulas, running).of_metrics(measured)
    holdback = compare(everyone, reduction.latest.holdback, formulas, adjust=plan.holdback_redrawn).of_metrics(measured)
    still_read, with_recent = running[:, None] & (days > 0), reduction.latest.with_recent
    profile = extended(earlier.track.profile if earlier else None, plan, dates, reduction.profiles)
    window = Window(
        metrics=tuple(plan.metrics),
        source=source,
        salted_on=plan.salted_on.toordinal(),
        last_day=day.ordinal,
        readings=readings,
        days=days,
        through=through,
        split=split,
        uneven_on=through * uneven_split(split, tests=stations),
        adjusted=bool(everyone.mean[-1] < 1 and everyone.count >= FEWEST_UNITS_TO_ADJUST),
        checks=checks,
        non_ascii=reduction.latest.non_ascii,
        interactions=interactions_of(cells),
        holdback=holdback if plan.holdback_share else None,
        halves=read(reduction.latest.halves, formulas).only(still_read).thinned(),
        carried_over=carried_over(with_recent, formulas) if with_recent else None,
        with_unseen=unseen,
        denominators=effective_denominators(day.so_far, formulas),
        shifts=shifts_in(profile, plan),
        tails=_tails(plan, reduction.tails),
        unlimited=read(reduction.tails.unlimited, formulas).only(still_read) if reduction.tails.limited.any() else None,
    )
    segments = [
        Segment(name, (*levels, OTHER_LEVEL), read(moments, formulas).only(still_read))
        for (name, levels), moments in zip(plan.segments.items(), reduction.latest.segments, strict=True)
    ]
    return Result(
        window, Track(ordinals, Readings.join(alone), Readings.join(so_far), profile), Detail(cells, segments)
    )


def _tails(plan: Plan, tails: Tails) -> list[Tail]:
    """One for each metric and column of it that has extreme units or a heavy tail."""
    figures = np.array([tails.limited, tails.limit, tails.share, tails.edge, tails.weight]).T.tolist()
    found = (
        Tail(metric, plan.totals[total].column, tuple(tails.named(total)), *figures[total])
        for metric, formula in plan.metrics.items()
        for total in formula
        if total is not None
    )
    return [tail for tail in found if tail.limited or tail.heavy]


def _since_last_pull(plan: Plan, whole: Readings, alone: list[Readings], days: Ints) -> Readings:
    """Per-unit totals run through all of burn-in, so a pulled station's readings are put together from its days."""
    since = plan.served_since(date.fromordinal(days[-1]))
    if not (pulled := since > plan.starts_on.toordinal()).any():
        return whole
    kept = ~np.isin(days, [day.toordinal() for day in plan.excluded])
    return whole.updated(last_days(whole, Readings.join(alone)[kept], days[kept, None] >= since, plan.ratios), pulled)
