"""Each station's effects on each metric, raw and shrunk.

An effect is shrunk towards the others of its kind on the same metric, from every station and every period
up to its own.
"""

from collections.abc import Callable, Sequence
from datetime import date

import numpy as np

from analysis.contrasts import Estimates, Gap
from analysis.shrinkage import Prior, fit_prior
from tuner.evidence.effects import as_effects, as_estimates, finite
from tuner.evidence.history import Measured, history, measured_in
from tuner.programs.state import Program
from tuner.schemas import evidence as api
from tuner.store.home import Home

REASONS = {
    Gap.NO_DATA: "There is no data for {what} on a measured day.",
    Gap.TOO_FEW_UNITS: "A bucket has fewer than two units, or nothing in a ratio's denominator.",
    Gap.NO_VARIATION: "There is no variation in {what} within the buckets, so there is no error to judge by.",
    Gap.NEAR_ZERO_MEAN: (
        "The mean of {what} cannot be told from zero, so a relative change means nothing: see the absolute "
        "effect. If a few extreme units are the cause, give the metric a cap."
    ),
    Gap.SAME_AS_CURRENT: "The value is at a bound, so one side serves the same as current and is pooled with it.",
}


def estimates(home: Home, program: Program, period: int | None = None) -> api.Estimates:
    measured = measured_in(home, program, period)
    if measured is None:
        number = period and program.period(period).number
        notes = ["No data has arrived for this period." if period else "No data has arrived for any period."]
        return api.Estimates(
            stale=program.stale, period=number, through=None, adjusted=False, notes=notes, estimates=[]
        )
    so_far = [one for one in history(home, program) if one.period.number <= measured.period.number]
    known = (tuple(one.inputs for one in so_far), measured.metrics)
    return api.Estimates(
        stale=program.stale,
        period=measured.period.number,
        through=date.fromordinal(measured.window.last_day),
        adjusted=measured.window.adjusted,
        notes=_notes(measured),
        estimates=home.remember(("estimates", program.id, measured.period.number), known, lambda: _rows(so_far)),
    )


def why_none(measured: Measured, station: int, metric: int) -> str | None:
    """Why one of a station's effects on a metric is missing."""
    if not measured.past_burn_in[station]:
        if measured.period.running[station].until:
            return "It was paused before it had a measured day."
        return f"It has data only from burn-in. Measuring starts on {measured.period.measured_from}."
    gaps = dict.fromkeys(Gap(gap) for gap in measured.contrasts.gap[station, metric] if gap)
    what = measured.names[metric] if metric else "a weighted metric"
    return " ".join(REASONS[gap].format(what=what) for gap in gaps) or None


def prior_of(so_far: Sequence[Measured], pick: Callable[[Measured], Estimates]) -> Prior:
    """`pick` gives [P, ...] estimates. Earlier stations that are not trusted teach nothing."""
    return fit_prior(Estimates.join([pick(one)[one.trusted] for one in so_far[:-1]] + [pick(so_far[-1])]))


def _rows(so_far: list[Measured]) -> list[api.EstimateRow]:
    by_metric = [_metric_rows(so_far, metric) for metric in so_far[-1].shown]
    return [row for rows in zip(*by_metric, strict=True) for row in rows]


def _metric_rows(so_far: list[Measured], metric: int) -> list[api.EstimateRow]:
    measured = so_far[-1]
    prior = prior_of(so_far, lambda one: one.contrasts.sides[:, metric])
    sides = as_effects(measured.contrasts.sides[:, metric], prior)
    gradient, curvature = (_slope_effects(so_far, metric, order) for order in (1, 2))
    own = metric - 1 if metric else int(np.flatnonzero(measured.weights)[0])
    absolute = as_estimates(measured.contrasts.absolute[:, own])
    units = measured.readings.units[:, :, own].astype(int).tolist()
    days = measured.window.days[:, measured.places[own]] * measured.past_burn_in * (measured.places[own] >= 0)
    return [
        api.EstimateRow(
            parameter=name,
            metric=measured.names[metric],
            low=sides[2 * station],
            high=sides[2 * station + 1],
            gradient=gradient[station],
            curvature=curvature[station],
            reason=why_none(measured, station, metric),
            mean=finite(measured.readings.base[station, own]) if metric and measured.past_burn_in[station] else None,
            absolute=api.Absolute(low=absolute[2 * station], high=absolute[2 * station + 1]) if metric else None,
            units=units[station],
            days=int(days[station] if metric else measured.days[station]),
            reference_size=prior.size,
        )
        for station, name in enumerate(measured.parameters)
    ]


def _slope_effects(so_far: list[Measured], metric: int, order: int) -> list[api.Effect | None]:
    prior = prior_of(so_far, lambda one: one.slopes[order - 1][:, metric].times(one.step**order))
    return as_effects(so_far[-1].slopes[order - 1][:, metric], prior, so_far[-1].step ** order)


def _notes(measured: Measured) -> list[str]:
    window, notes = measured.window, []
    if window.source == "summaries":
        notes.append("From bucket summaries: unadjusted, and the objective's error is an upper bound.")
    elif not window.adjusted:
        notes.append("Unadjusted: there is no history from before the buckets were drawn, or too few units.")
    if window.with_burn_in is not None and window.with_burn_in.any():
        names = ", ".join(np.array(measured.parameters)[window.with_burn_in])
        notes.append(f"The summaries of {names} include burn-in days, before {measured.period.measured_from}.")
    if not measured.trusted.all():
        names = ", ".join(np.array(measured.parameters)[~measured.trusted])
        notes.append(f"Do not trust {names}: the split was uneven, or logged buckets differed from the hash.")
    if window.salted_on < measured.period.starts_on.toordinal():
        notes.append(
            f"Buckets date from {date.fromordinal(window.salted_on)}, so periods since then share their noise."
        )
    notes += [
        f"{post.parameter} was paused; its evidence ends on {post.until}."
        for post in measured.period.running
        if post.until
    ]
    return notes
