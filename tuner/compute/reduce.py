"""One partition's days to Moments, and the merge of partitions. A laptop and a cluster run these same two.

Shapes: P stations, K totals, Q pairs, L levels.
"""

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa

from allocation import bulk
from analysis.arrays import Codes, Flags, Floats, Ints
from analysis.moments import Means, Moments
from analysis.tally import Tally
from tuner.compute.panel import Panel, counted_totals
from tuner.compute.plan import BASELINE, Plan


@dataclass(frozen=True)
class Day:
    ordinal: int
    rows: int
    counted: Flags
    """[K]: which totals the day's rows had."""
    alone: Moments
    """[P, 3]"""
    so_far: Moments
    """[P, 3] since the period's start during burn-in, and since `measured_from` after it."""
    arrivals: Floats
    """[P, 3]: units so far whose showing up no bucket can have caused, or all of them when logged."""
    checks: Floats
    """[P, 2]: the day's rows that carry a bucket, and those whose bucket is not the unit's."""

    def merge(self, other: "Day") -> "Day":
        return Day(
            self.ordinal,
            self.rows + other.rows,
            self.counted & other.counted,
            self.alone.merge(other.alone),
            self.so_far.merge(other.so_far),
            self.arrivals + other.arrivals,
            self.checks + other.checks,
        )


@dataclass(frozen=True)
class Latest:
    """What is kept for the latest window only."""

    pairs: Means
    """[Q, 3, 3]"""
    segments: list[Moments]
    """[L + 1, P, 3] for each segment."""
    halves: Moments
    """[2, P, 3] for two fixed halves of the units."""
    holdback: Moments
    with_recent: Moments | None
    """Of all members, with their `recent` totals in front of the usual columns."""
    non_ascii: int

    def merge(self, other: "Latest") -> "Latest":
        return Latest(
            self.pairs.merge(other.pairs),
            [mine.merge(theirs) for mine, theirs in zip(self.segments, other.segments, strict=True)],
            self.halves.merge(other.halves),
            self.holdback.merge(other.holdback),
            self.with_recent.merge(other.with_recent) if self.with_recent and other.with_recent else None,
            self.non_ascii + other.non_ascii,
        )


@dataclass(frozen=True)
class Reduction:
    days: list[Day]
    latest: Latest

    def merge(self, other: "Reduction") -> "Reduction":
        days = [mine.merge(theirs) for mine, theirs in zip(self.days, other.days, strict=True)]
        return Reduction(days, self.latest.merge(other.latest))


def reduce_partition(
    plan: Plan, panel: Panel, days: Iterable[tuple[date, pa.Table]], after: date = date.min
) -> Reduction:
    """Add days, in order, to a panel that holds everything through `after`. Every partition gets every day."""
    reduced = []
    for day, rows in days:
        if day < plan.starts_on:
            _add_history(plan, panel, day, rows)
            continue
        if after < plan.measured_from <= day:
            panel.totals[:] = 0.0
        reduced.append(_add_day(plan, panel, day, rows))
        after = day
    return Reduction(reduced, _latest(plan, panel))


def _add_history(plan: Plan, panel: Panel, day: date, rows: pa.Table) -> None:
    """Days under the same buckets only widen the population: as covariates they would absorb the effect."""
    places = panel.admit(plan, rows)
    panel.note_levels(plan, rows, places, before_salt=day < plan.salted_on)
    if day < plan.salted_on:
        panel.past[:, :-1] += panel.day_totals(plan, rows, places)
        panel.past[places, -1] = 0.0
    elif day >= plan.starts_on - BASELINE:
        panel.recent += panel.day_totals(plan, rows, places)


def _add_day(plan: Plan, panel: Panel, day: date, rows: pa.Table) -> Day:
    excluded = day in plan.excluded
    seen = deepcopy(panel) if excluded else panel  # an excluded day is plotted, and leaves no trace
    places = seen.admit(plan, rows)
    seen.note_levels(plan, rows, places, before_salt=False)
    checks = seen.note_buckets(plan, rows, places)
    totals = seen.day_totals(plan, rows, places)
    alone = Tally([totals, seen.past], *_taking_part(plan, seen)).by_bucket()
    seen.totals += totals
    so_far = Tally([panel.totals, panel.past], *_taking_part(plan, panel)).by_bucket()
    arrivals = so_far.count if plan.logged else (so_far.count * so_far.mean[..., -1]).round()
    counted = np.array(counted_totals(plan, rows))
    return Day(day.toordinal(), rows.num_rows, counted, alone, so_far, arrivals, checks)


def _latest(plan: Plan, panel: Panel) -> Latest:
    columns = [panel.totals, panel.past]
    buckets, rows = _taking_part(plan, panel)
    members = panel.members(plan)

    def by_group(groups: Iterable[Flags]) -> Moments:
        return Moments.stack([Tally(columns, buckets, np.flatnonzero(one & members)).by_bucket() for one in groups])

    def overall(blocks: list[Floats], chosen: Flags) -> Moments:
        return Moments.of(np.hstack([block[chosen] for block in blocks]))

    segments = []
    for held, levels in zip(panel.levels.T, plan.segments.values(), strict=True):
        named = bulk.keys(bulk.Ids.of(levels))
        segments.append(by_group([*(held == level for level in named), ~np.isin(held, named)]))
    return Latest(
        pairs=Tally(columns, buckets, rows).by_pair(),
        segments=segments,
        halves=by_group([panel.keys < 2**63, panel.keys >= 2**63]),
        holdback=overall(columns, panel.held_back),
        with_recent=overall([panel.recent, *columns], members) if panel.recent.shape[1] else None,
        non_ascii=int(panel.non_ascii.sum()),
    )


def _taking_part(plan: Plan, panel: Panel) -> tuple[Codes, Ints | None]:
    """Buckets as [P, n], and the members if not everyone is one."""
    members = panel.members(plan)
    # A unit can lack a logged bucket only for a station that is already paused, whose readings are dropped.
    return np.minimum(panel.buckets.T, 2, order="C"), None if members.all() else np.flatnonzero(members)
