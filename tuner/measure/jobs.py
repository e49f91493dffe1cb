"""What each period's result should be computed from, and a digest of that for every day."""

import hashlib
from collections import Counter
from dataclasses import dataclass
from datetime import date

from sqlmodel import Session

from tuner.compute.plan import MOST_LEVELS, OTHER_LEVEL, Plan, PlannedStation, totals_and_metrics
from tuner.compute.sketch import distinct_units
from tuner.ingest.parts import Parts, held_parts
from tuner.measure.repeats import drawn_on
from tuner.programs.state import Period, Program
from tuner.store.home import Home
from tuner.store.tables import PartRow

NUMBERS_IN_A_PARTITION = 24_000_000  # of a panel, which keeps the reducer's peak near 1 GB


@dataclass(frozen=True)
class Job:
    plan: Plan
    source: str
    history: Parts
    """Unit rows from the baseline's first day up to the period."""
    days: Parts
    partitions: int
    digests: list[str]
    """For each of `days`, of everything up to it. A result or checkpoint with one of these can be carried on."""

    @property
    def inputs(self) -> str:
        return self.digests[-1]


def jobs_of(home: Home, session: Session, program: Program) -> dict[int, Job]:
    """By period, for those that have stations and data."""
    parts = {day: used for day, held in held_parts(session, program).items() if (used := _usable(program, held))}
    jobs = {}
    salted_on = None
    for period in program.periods:
        ends_on = program.ends_on(period) or date.max
        days = {day: held for day, held in parts.items() if period.starts_on <= day <= ends_on}
        salted_on = drawn_on(home, program, period, parts, days, salted_on)
        if days and period.running:
            jobs[period.number] = _job(program, plan_of(program, period, salted_on), parts, days)
    return jobs


def plan_of(program: Program, period: Period, salted_on: date) -> Plan:
    settings = program.settings
    totals, metrics = totals_and_metrics(settings)
    return Plan(
        program=program.name,
        period=period.number,
        timezone=settings.timezone,
        salted_on=salted_on,
        starts_on=period.starts_on,
        measured_from=period.measured_from,
        ends_on=program.ends_on(period),
        excluded=tuple(sorted(day for day in program.excluded_days if program.period_on(day) is period)),
        logged=settings.assignment == "logged",
        holdback_share=settings.holdback,
        holdback_salt=program.holdback_salt,
        stations=tuple(PlannedStation(parameter=p.parameter, salt=p.salt, until=p.until) for p in period.running),
        totals=totals,
        metrics=metrics,
        segments=dict.fromkeys(settings.segments, ()),
    )


def _usable(program: Program, held: list[PartRow]) -> list[PartRow]:
    """A lagging column waits for its day's main rows, and gives way to them once it no longer lags."""
    main = [part for part in held if not part.stream]
    return main and [p for p in held if p.stream in program.settings.lags or p.stream not in main[0].columns]


def _job(program: Program, plan: Plan, parts: Parts, days: Parts) -> Job:
    source = next(iter(days.values()))[0].source
    history = {
        day: held
        for day, held in parts.items()
        if plan.baseline_from <= day < plan.starts_on and held[0].source == source == "observations"
    }
    used = [part for held in (*history.values(), *days.values()) for part in held]
    width = 2 * len(plan.totals) + len(plan.segments) + len(plan.stations) // 8 + 2
    partitions = 1 << (distinct_units(part.sketch for part in used) * width // NUMBERS_IN_A_PARTITION).bit_length()

    # Pauses and exclusions enter on the days they touch, so that they do not undo the days before.
    lasting = plan.model_dump_json(exclude={"ends_on": True, "excluded": True, "stations": {"__all__": {"until"}}})
    earlier = [(day, [part.fingerprint for part in held]) for day, held in history.items()]
    digest = hashlib.sha256(repr((lasting, source, partitions, program.settings.units_repeat, earlier)).encode())
    digests = []
    for day, held in days.items():
        step = (day, [part.fingerprint for part in held], day in plan.excluded, plan.running_on(day))
        digest.update(repr(step).encode())
        digests.append(digest.hexdigest()[:32])

    levels = {}
    for segment in plan.segments:
        counts: Counter[str] = Counter()
        for part in used:
            counts.update(part.levels.get(segment, {}))
        levels[segment] = commonest_levels(counts)
    return Job(plan.model_copy(update={"segments": levels}), source, history, days, partitions, digests)


def commonest_levels(counts: Counter[str]) -> tuple[str, ...]:
    ranked = sorted(counts.keys() - {OTHER_LEVEL}, key=lambda level: (-counts[level], level))
    return tuple(ranked[:MOST_LEVELS])
