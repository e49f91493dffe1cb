"""A program's metrics as the per-unit totals that the reducer sums."""

from analysis.estimation.adjustment import Formula
from tuner.compute.plan import UnitTotal
from tuner.programs.models import ProgramSettings


def totals_and_metrics(settings: ProgramSettings) -> tuple[tuple[UnitTotal, ...], dict[str, Formula]]:
    totals: dict[UnitTotal, int] = {}
    metrics = {}
    for metric in sorted(settings.measured, key=lambda metric: metric.name):
        terms = [UnitTotal(column=column, cap=metric.cap, needs=metric.columns) for column in metric.columns]
        metrics[metric.name] = Formula(*(totals.setdefault(term, len(totals)) for term in terms))
    return tuple(totals), metrics
