"""From experiments' readings, wherever they came from, to the report of conversion factors."""

from dataclasses import dataclass

import numpy as np

from analysis.surrogates import conversion
from analysis.surrogates.factor_fit import FEWEST, Experiments, FittedFactor, NoFactor
from tuner.longrun import models as api

MOST_POINTS = 1000
REASONS = {
    NoFactor.FEW: f"Too few experiments: a factor needs {FEWEST} with both metrics, and two more for each extra one.",
    NoFactor.WEAK: "The experiments are too weak: its effects cannot be told from noise.",
    NoFactor.ENTANGLED: "Its true effects move with another metric's, so their factors cannot be told apart.",
    NoFactor.UNKNOWN_NOISE: "Noise that the metrics share could explain much of it, and their correlation is unknown. "
    "Give each test in two halves or state the correlation; in a program, send unit rows.",
}
METHODS = {
    "subtract": "The covariance of the noise is subtracted.",
    "split": "Each half of the units is compared with the other half, whose noise is independent.",
    "bounded": "The correlation of the metrics' noise is not given. Intervals span those that the readings allow.",
}


@dataclass(frozen=True)
class Collected:
    experiments: Experiments
    """With a column for each of `metrics`, and NaN where a reading lacks one."""
    metrics: list[str]
    names: list[str]
    groups: list[str]
    notes: list[str]


def convert(found: Collected, final: str, others: list[str]) -> api.Conversion:
    present = np.isfinite(found.experiments.effect) & (found.experiments.se > 0)
    has = dict(zip(found.metrics, present.T, strict=True))
    rows, used = has[final], list[str]()
    for name in sorted(others, key=lambda name: -(has[name] & has[final]).sum()):
        # A metric that few experiments have would cost the others most of their evidence.
        if (rows & has[name]).sum() >= max(has[final].sum() / 2, 1):
            rows, used = rows & has[name], [*used, name]
    data = found.experiments.rows(rows).metrics([found.metrics.index(name) for name in (*used, final)])
    fits = {name: method(data) for name, method in conversion.methods_for(data).items()}
    method, fit = next(iter(fits.items()))
    plain = conversion.least_squares(data) if len(data.se) > len(used) else None

    def factor(name: str) -> api.Factor:
        at = found.metrics.index(name)
        own = found.experiments.rows(has[name]).metrics([at])
        share = float(conversion.share_significant(own)[0])
        index = used.index(name) if name in used else None
        result = NoFactor.FEW if index is None else fit.factors[index]
        slope = as_slope(result)
        scarce = index is None and has[final].sum() >= FEWEST
        return api.Factor(
            estimate=slope and slope.estimate,
            interval=slope and slope.interval,
            naive=None if plain is None or index is None else plain[index],
            reason="Too few of the experiments have it." if scarce else None if slope else REASONS[NoFactor(result)],
            prediction=fit.prediction.get(index) if index is not None else None,
            significant=share,
            proximal=share > 0.5,
            methods={} if index is None else {key: as_slope(one.factors[index]) for key, one in fits.items()},
        )

    notes = [METHODS[method], *found.notes]
    if lacking := int((~rows).sum()):
        notes.append(f"{lacking:,} of {len(rows):,} readings lack a metric or its error, and are left out.")
    if NoFactor.WEAK in fit.factors and fit.prediction:
        notes.append("Metrics that are too weak are not held fixed, so the others' factors include their part.")
    for index, one in fit.joint.items():
        if fit.factors[index] is NoFactor.ENTANGLED:
            notes.append(f"Together with what moves with it, {used[index]} has a factor of {one.estimate:.3g}.")
    shown = np.flatnonzero(rows)[:: -(-max(rows.sum(), 1) // MOST_POINTS)]
    effects = found.experiments.effect[shown][:, [found.metrics.index(name) for name in (*used, final)]]
    return api.Conversion(
        final=final,
        method=method,
        experiments=data.count,
        factors={name: factor(name) for name in others},
        r_squared=fit.r_squared,
        unexplained=fit.unexplained,
        joint={used[index]: api.Slope(**vars(one)) for index, one in fit.joint.items()},
        notes=notes,
        points=[
            api.Point(name=found.names[at], group=found.groups[at], effects=dict(zip((*used, final), one, strict=True)))
            for at, one in zip(shown, effects.tolist(), strict=True)
        ],
    )


def as_slope(factor: FittedFactor | NoFactor | None) -> api.Slope | None:
    return api.Slope(**vars(factor)) if isinstance(factor, FittedFactor) else None
