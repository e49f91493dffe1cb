"""Telling a few extreme units, such as bots, from the top of a heavy tail. Nothing here sees a bucket.

A column is judged by its largest sizes (absolute values), which merge over any split of the units.
Shapes: n units, W columns.
"""

from collections.abc import Sequence

import numpy as np

from analysis.arrays import Flags, Floats, Ints, divide

FEW = 20  # the most units of a column that can be extreme; more than that are part of its distribution
KEPT = 8 * FEW
LEAST_GAP, MOST_GAP = 4.0, 20.0
LEAST_SHARE = 0.05  # of the variance; units that carry less decide nothing


def largest_sizes(columns: Sequence[Floats]) -> Floats:
    """[KEPT, W], largest first, and zeros where there are too few units.

    >>> largest_sizes([np.array([1.0, -5.0, 3.0])])[:4, 0].tolist()
    [5.0, 3.0, 1.0, 0.0]
    """
    sizes = np.empty((KEPT, len(columns)))
    for out, column in zip(sizes.T, columns, strict=True):
        sample = np.sort(np.abs(column[::64]))  # its KEPT-th largest rules out most units at once
        out[:] = floor = sample[-KEPT] if len(sample) >= KEPT else 0.0
        above = np.sort(np.abs(column[(column > floor) | (column < -floor)]))[::-1][:KEPT]
        out[: len(above)] = above
    return sizes


def merge_sizes(left: Floats, right: Floats) -> Floats:
    return np.sort(np.concatenate([left, right]), axis=0)[::-1][:KEPT]


def may_be_extreme(columns: Sequence[Floats], sizes: Floats) -> Flags:
    """[n]: the units that could pass a limit, whatever other units these are merged with."""
    found = np.zeros(len(columns[0]), bool)
    for column, top, least in zip(columns, sizes[0], LEAST_GAP * sizes[FEW], strict=True):
        if top > least:
            found |= np.abs(column) > least
    return found


def limits(sizes: Floats, mean: Floats, squares: Floats) -> Floats:
    """[W]: the largest ordinary size of each column that has extreme units, and infinity for the others.

    With r the size that follows the k largest and s the one that follows the 4k largest, a Pareto tail through the
    two puts k/256 units beyond r·(r/s)⁴. Units beyond that are extreme if they carry enough of `squares`, the
    column's sum of squares around its `mean`.

    >>> tail = 1000 / np.arange(1.0, 1000) ** 0.5
    >>> limits(largest_sizes([tail, np.append(tail, 1e5)]), np.zeros(2), np.array([7e6, 1e10])).tolist()
    [inf, 1000.0]
    """
    few, columns = _few(sizes), np.arange(sizes.shape[1])
    edge, deeper = sizes[few, columns], sizes[4 * few, columns]
    steepness = np.minimum(divide(edge, deeper, otherwise=1.0), MOST_GAP)
    extreme = sizes > edge * np.clip(steepness**4, LEAST_GAP, MOST_GAP)
    carried = (extreme * (sizes - np.abs(mean)) ** 2).sum(axis=0)
    return np.where(carried > LEAST_SHARE * np.abs(squares), sizes[extreme.sum(axis=0), columns], np.inf)


def tail_weight(sizes: Floats, units: float, mean: Floats, squares: Floats) -> tuple[Floats, Floats]:
    """[W] each: the size at which to winsorise at most the top 1% of units, and the share of variance that removes."""
    index = np.minimum(np.where(sizes[-1] > 0, KEPT - 1, _few(sizes)), int(units // 100))
    edge = sizes[index, np.arange(sizes.shape[1])]
    removed = (np.maximum(sizes, edge) - np.abs(mean)) ** 2 - (edge - np.abs(mean)) ** 2
    return edge, divide(removed.sum(axis=0), squares, otherwise=0.0).clip(0, 1)


def _few(sizes: Floats) -> Ints:
    """Fewer than FEW in a column that few units have a value in."""
    return np.asarray(np.count_nonzero(sizes, axis=0) // 8)
