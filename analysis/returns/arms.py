"""The treatment arms of many tests, and the rule that picks their winners."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtri

from analysis.arrays import Flags, Floats, Ints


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

    @cached_property
    def _members(self) -> csr_array:
        count = len(self.test)
        return csr_array((np.ones(count), (self.test, np.arange(count))), (len(self.shared), count))

    def per_test(self, values: Floats) -> Floats:
        """[n, ...] summed to [J, ...]."""
        return np.asarray(self._members @ values.reshape(len(values), -1)).reshape(-1, *values.shape[1:])

    def of_tests(self, tests: Flags) -> "Arms":
        kept = tests[self.test]
        numbers = np.cumsum(tests) - 1
        return Arms(numbers[self.test[kept]], self.effect[kept], self.own[kept], self.shared[tests], self.size[tests])

    def in_units_of(self, unit: float) -> "Arms":
        return Arms(self.test, self.effect / unit, self.own / unit**2, self.shared / unit**2, self.size)


def winners(test: Ints, effect: Floats, se: Floats, alpha: float = 0.05) -> Flags:
    """Each test's largest effect, if it is positive and significant in a two-sided test. Ties go to the first.

    >>> winners(np.array([0, 0, 1]), np.array([2.5, 3.0, 1.0]), np.ones(3)).tolist()
    [False, True, False]
    """
    order = np.lexsort((-effect, test))
    best = np.zeros(len(test), bool)
    best[order[np.unique(test[order], return_index=True)[1]]] = True
    return np.asarray(best & (se > 0) & (effect > -ndtri(alpha / 2) * se))
