"""tea-tasting on a table with a row a unit: a bucket for each parameter, and each metric now and in the past."""

import functools
import operator
import sys

import numpy as np
import polars as pl
import tea_tasting as tt
from tea_tasting.aggr import read_aggregates

CURRENT = 1
GROUP = 5  # stations in one pass


def _analyse(data, parameter, metrics):
    """[M, 2, 2]: the effect and its standard error, for low and high."""
    experiment = tt.Experiment({name: tt.Mean(name, f"past_{name}") for name in metrics}, variant=parameter)
    results = experiment.analyze(data, control=CURRENT, all_variants=True)
    sides = [[results[CURRENT, side][name] for side in (0, 2)] for name in metrics]
    return [[(one.effect_size, one.effect_size / one.statistic) for one in both] for both in sides]


def one_by_one(table, parameters, metrics):
    """[P, M, 2, 2], as its manual has it: an experiment for each parameter."""
    return np.array([_analyse(table, parameter, metrics) for parameter in parameters])


def grouped(table, parameters, metrics, aggregate=None):
    """The same from `Aggregates`, with one pass for several parameters, which is how we save passes too."""
    found = []
    for first in range(0, len(parameters), GROUP):
        group = parameters[first : first + GROUP]
        cells = (aggregate or by_tea_tasting)(table, group, metrics)
        for power, parameter in enumerate(group):
            buckets = {b: _total(one for cell, one in cells.items() if cell % 3 == b) for b in range(3)}
            found.append(_analyse(buckets, parameter, metrics))
            cells = {c: _total(cells[3 * c + b] for b in range(3)) for c in range(3 ** (len(group) - power - 1))}
    return np.array(found)


def by_tea_tasting(table, group, metrics):
    """Its own aggregation, on Polars or through Ibis."""
    if isinstance(table, pl.DataFrame):
        table = table.lazy().with_columns(cell=_cell(group))
    else:
        table = table.mutate(cell=sum(table[name].cast("int32") * 3**power for power, name in enumerate(group)))
    pairs = [(name, f"past_{name}") for name in metrics]
    columns = [name for pair in pairs for name in pair]
    return read_aggregates(table, "cell", has_count=True, mean_cols=columns, var_cols=columns, cov_cols=pairs)


def by_hand(table, group, metrics):
    """Plain sums of squares in Polars. They are quicker than centred ones, and lose precision on a large mean."""
    pairs = [(name, f"past_{name}") for name in metrics]
    columns = [name for pair in pairs for name in pair]
    products = [*pairs, *zip(columns, columns, strict=True)]
    sums = [pl.len(), pl.col(columns).mean(), *((pl.col(a) * pl.col(b)).sum().alias(a + b) for a, b in products)]
    cells = {}
    for row in table.lazy().group_by(cell=_cell(group)).agg(sums).collect().to_dicts():
        cov = {(a, b): (row[a + b] - row["len"] * row[a] * row[b]) / (row["len"] - 1) for a, b in products}
        means, variances = {a: row[a] for a in columns}, {a: cov[a, a] for a in columns}
        cells[row["cell"]] = tt.aggr.Aggregates(row["len"], means, variances, {pair: cov[pair] for pair in pairs})
    return cells


def _cell(group):
    return sum(pl.col(name).cast(pl.Int32) * 3**power for power, name in enumerate(group))


def _total(aggregates):
    return functools.reduce(operator.add, aggregates)


def require_agreement(ours, theirs, units):
    """Both are [P, M, 2, 2]. Gives the widest gap between estimates or errors, in standard errors."""
    gap = (np.abs(ours - theirs) / theirs[..., 1:]).max()
    # tea-tasting fits its slope on two buckets and we on three. The gap that this makes falls with √units.
    if not gap < 20 / np.sqrt(units):
        sys.exit(f"The estimates differ by up to {gap:.3f} standard errors.")
    return gap
