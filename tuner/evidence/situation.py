"""A program's whole history in the form that the policies take: one reading a period, however often it is asked."""

from datetime import date

import numpy as np
from sqlmodel import col, select

from analysis.arrays import Flags, Floats
from analysis.policy import Beliefs, Evidence, Guardrail, Pairs, Situation, Station, believe
from analysis.settling import design_effect
from tuner.evidence.history import Measured, history
from tuner.programs.state import Program, served_of, space_of
from tuner.schemas.programs import OBJECTIVE, ProgramSettings
from tuner.store.home import Home
from tuner.store.tables import ReviewRow

MONTH = 30.4


def guardrails_of(settings: ProgramSettings) -> tuple[Guardrail, ...]:
    return tuple(
        Guardrail(place, direction, limit)
        for place, metric in enumerate(settings.metrics, start=1)
        for direction, limit in ((-1, metric.max_drop), (1, metric.max_rise))
        if limit is not None
    )


def situation_of(home: Home, program: Program) -> Situation:
    settings = program.settings
    found = [one for one in history(home, program) if one.days.any()]
    vouched = _overridden(home, program) | {len(program.periods)}
    length = settings.resize_every_days or MONTH * settings.review_every_months
    return Situation(
        stations=tuple(
            Station(
                one.name,
                space_of(one),
                one.start,
                served_of(one),
                movable=one.state == "running" and not one.edited,
            )
            for one in program.parameters
        ),
        metrics=(OBJECTIVE, *(metric.name for metric in settings.measured)),
        history=tuple(
            _evidence(
                program,
                one,
                one.trusted | (one.period.number in vouched),
                shared_noise(program, one, found),
            )
            for one in found
        ),
        guardrails=tuple(one for one in guardrails_of(settings) if not _constant(found, one.metric)),
        period_days=length,
        measured_days=max(length - settings.burn_in_days, min(length, 7)),
    )


def beliefs_of(home: Home, program: Program) -> Beliefs:
    version = (program.version, program.today)
    return home.remember(("beliefs", program.id), version, lambda: believe(situation_of(home, program)))


def shared_noise(program: Program, measured: Measured, found: list[Measured]) -> Floats:
    """[1 + M] factors on a period's variances. Periods that keep their buckets repeat the same people's quirks."""
    run = [one for one in found if one.window.salted_on == measured.window.salted_on]
    seen = [
        np.where(one.places >= 0, one.window.carried_over[one.places], np.nan)
        for one in run
        if one.window.carried_over is not None
    ]
    # Summaries cannot show the correlation, so there it is the worst that the units allow.
    worst = float(program.settings.units_repeat or measured.window.source != "summaries")
    correlation = np.nan_to_num(np.fmax.reduce([np.full(len(measured.metrics), np.nan), *seen]), nan=worst)
    return design_effect(len(run), np.array([correlation[measured.weights != 0].max(), *correlation]))


def _constant(found: list[Measured], metric: int) -> bool:
    """Whether a metric has been the same for every unit. It has no estimate then, but no value has harmed it."""
    means = [one.readings.raw[..., metric - 1] for one in found]
    sent = [mean for mean in means if np.isfinite(mean).any()]
    estimated = any(np.isfinite(one.contrasts.effect[:, metric]).any() for one in found)
    return bool(sent) and not estimated and all(np.isclose(np.nanmin(m), np.nanmax(m), atol=0) for m in sent)


def _overridden(home: Home, program: Program) -> set[int | None]:
    """Periods whose blockers a reviewer has judged harmless."""
    query = select(ReviewRow.period).where(ReviewRow.program_id == program.id, col(ReviewRow.overridden))
    with home.database.read() as session:
        return set(session.exec(query))


def _evidence(program: Program, measured: Measured, trusted: Flags, inflation: Floats) -> Evidence:
    names = {parameter.name: place for place, parameter in enumerate(program.parameters)}
    places = np.array([names[name] for name in measured.parameters])
    served = {post.parameter: post.on(measured.period.measured_from).served for post in measured.period.posts}

    def of_all(of_running: Floats) -> Floats:
        wide = np.full((len(names), *of_running.shape[1:]), np.nan)
        wide[places[trusted]] = of_running[trusted]
        return wide

    pairs = None
    if measured.window.interactions is not None:
        raw = measured.compare(measured.window.interactions)
        first, second = np.triu_indices(len(places), 1)
        kept = trusted[first] & trusted[second]
        rows, columns = places[first[kept]], places[second[kept]]
        pair = np.full((len(names), len(names)), -1)  # the last entry, a NaN added below
        pair[rows, columns] = pair[columns, rows] = np.flatnonzero(kept)
        # Laid out metric by metric, since the policies read one metric at a time.
        columns_of = (np.insert(one.T, len(one), np.nan, axis=1) for one in (raw.estimate, raw.se * inflation**0.5))
        pairs = Pairs(*(np.moveaxis(one.take(pair, axis=1), 0, -1) for one in columns_of))
    days = int(measured.days.max())
    return Evidence(
        values=np.array([served.get(one.name, (one.start,) * 3) for one in program.parameters], float),
        effect=of_all(measured.settled.effect),
        covariance=of_all(measured.settled.covariance * inflation[:, None, None]),
        days=days,
        age=(program.today - date.fromordinal(measured.window.last_day)).days + days / 2,
        pairs=pairs,
    )
