"""The treatment arms of many tests, and the rule that picks their winners."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from analysis.arrays import Flags, Floats, Ints

BLOCK_ARMS = 3_000


@dataclass(frozen=True)
class Block:
    """J tests with K arms each. Arrays are [K, J] or [J], and `rows` has each arm's index in its `Arms`."""

    rows: Ints
    effect: Floats
    own: Floats
    shared: Floats
    size: Floats

    def __getitem__(self, tests: Flags) -> "Block":
        return Block(*(values[..., tests] for values in vars(self).values()))


@dataclass(frozen=True)
class Arms:
    """n arms of J tests. The errors of one test's effects have covariance diag(own) + shared."""

    test: Ints
    """[n]: each arm's test, numbered from 0 with no gaps."""
    effect: Floats
    own: Floats
    """[n]: the variance of the arm's own mean, above zero."""
    shared: Floats
    """[J]: the variance of the control's mean."""
    size: Floats
    """[J]: the log of the test's mean, less its average over tests. Zero where it is not known."""

    @cached_property
    def se(self) -> Floats:
        return np.sqrt(self.own + self.shared[self.test])

    def blocks(self, unit: float) -> list[Block]:
        """The tests by their number of arms, as dense arrays, measured in `unit`."""
        order, counts = np.argsort(self.test, kind="stable"), np.bincount(self.test)
        starts, blocks = counts.cumsum() - counts, []
        for count in np.unique(counts):
            alike, width = np.flatnonzero(counts == count), max(1, BLOCK_ARMS // count)
            for tests in np.split(alike, range(width, len(alike), width)):
                rows = order[starts[tests] + np.arange(count)[:, None]]
                variances = self.own[rows] / unit**2, self.shared[tests] / unit**2
                blocks.append(Block(rows, self.effect[rows] / unit, *variances, self.size[tests]))
        return blocks


def best_of_each(test: Ints, score: Floats) -> Flags:
    """Each test's arm with the highest score. Ties go to the first."""
    order = np.lexsort((-score, test))
    best = np.zeros(len(test), bool)
    best[order[np.unique(test[order], return_index=True)[1]]] = True
    return best


def winners(test: Ints, effect: Floats, se: Floats, alpha: float = 0.05) -> Flags:
    """Each test's largest effect, if it is positive and significant in a two-sided test.

    >>> winners(np.array([0, 0, 1]), np.array([2.5, 3.0, 1.0]), np.ones(3)).tolist()
    [False, True, False]
    """
    return np.asarray(best_of_each(test, effect) & (se > 0) & (effect > -ndtri(alpha / 2) * se))
