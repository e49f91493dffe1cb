"""The model given its hyperparameters, where everything has a closed form.

In one part of a mixture, a test's estimates y are normal around m with covariance diag(d + b) + (a + c):

    d, c    the variances of the arm's and of the control's mean
    b, a    the variances of true effects within and between tests
    w       1 / (d + b), with sum W over the test

Arrays are [n or J, G, H]: arms or tests, parts of the mixture, points of the hyperparameters.
"""

from functools import cached_property

import numpy as np

from analysis.arrays import Flags, Floats
from analysis.returns.arms import Arms
from analysis.returns.priors import Mixtures


class Conditional:
    def __init__(self, arms: Arms, mixtures: Mixtures) -> None:
        self.arms, self.mixtures = arms, mixtures
        # Dividing each test by its own unit is cheaper than scaling every part of the mixture.
        self.log_unit = arms.size[:, None, None] * (mixtures.power if mixtures.power is not None else np.zeros(1))
        unit = np.exp(self.log_unit)
        self.unit = unit[arms.test]
        self.y, self.d = arms.effect[:, None, None] / self.unit, arms.own[:, None, None] / self.unit**2
        self.c = arms.shared[:, None, None] / unit**2
        self.w = 1 / (self.d + mixtures.within)
        self.total = arms.per_test(self.w)
        self.centre = arms.per_test(self.w * self.y) / self.total
        self.spread = 1 / self.total + self.c + mixtures.between

    @cached_property
    def _joint(self) -> Floats:
        """log p(y, part), less a constant."""
        arms, mixtures = self.arms, self.mixtures
        inside = self.y - self.centre[arms.test]
        inside *= inside
        inside *= self.w
        inside -= np.log(self.w)
        misfit = arms.per_test(inside)
        misfit += (self.centre - mixtures.mean) ** 2 / self.spread
        misfit += np.log(self.total * self.spread)
        misfit *= -0.5
        misfit += mixtures.log_share
        return misfit

    def log_likelihood(self) -> Floats:
        """[J, H]."""
        joint = self._joint
        jacobian = np.bincount(self.arms.test)[:, None] * self.log_unit[:, 0]
        if joint.shape[1] == 1:
            return np.asarray(joint[:, 0] - jacobian)
        top = joint.max(axis=1)
        return np.asarray(top + np.log(np.exp(np.maximum(joint - top[:, None], -200)).sum(axis=1)) - jacobian)

    def shares(self) -> Floats:
        """[J, G, H]: the posterior probability of each part."""
        if len(self.mixtures.within) == 1:
            return np.ones_like(self.total)
        odds = np.exp(np.maximum(self._joint - self._joint.max(axis=1, keepdims=True), -200))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def effects(self) -> tuple[Floats, Floats]:
        """[n, G, H]: each true effect's mean and variance."""
        mean, alone, pull = self._moments()
        test = self.arms.test
        tied, common = self._ties()
        variance = alone + tied[test] * pull**2 + common[test]
        return mean * self.unit, variance * self.unit**2

    def sums(self, launched: Flags) -> tuple[Floats, Floats]:
        """[J, G, H]: the mean and variance of the sum of each test's launched effects."""
        chosen = launched[:, None, None] * self.unit
        mean, alone, pull = (self.arms.per_test(part * chosen) for part in self._moments())
        tied, common = self._ties()
        return mean, alone * np.exp(self.log_unit) + tied * pull**2 + common * self.arms.per_test(chosen) ** 2

    def _moments(self) -> tuple[Floats, Floats, Floats]:
        """Given u, the test's own shift plus its control's error, an effect has mean m + r·u + k·(y - m - u) and
        variance k·d + r·c, where k = b·w and r = a / (a + c). Returns the mean over u, k·d, and the slope r - k."""
        mixtures, test = self.mixtures, self.arms.test
        both = mixtures.between + self.c
        shift = both / self.spread * (self.centre - mixtures.mean)
        kept = mixtures.within * self.w
        pull = self._real[test] - kept
        return mixtures.mean + kept * (self.y - mixtures.mean) + pull * shift[test], kept * self.d, pull

    def _ties(self) -> tuple[Floats, Floats]:
        """The posterior variance of u, and r·c, which all of a test's effects share."""
        return (self.mixtures.between + self.c) / (self.spread * self.total), self._real * self.c

    @cached_property
    def _real(self) -> Floats:
        return np.asarray(self.mixtures.between / (self.mixtures.between + self.c + 1e-300))


def blend(share: Floats, mean: Floats, variance: Floats, axis: int) -> tuple[Floats, Floats]:
    """The mean and variance of a mixture whose parts lie along `axis`."""
    if mean.shape[axis] == 1:
        return mean.squeeze(axis), variance.squeeze(axis)
    centre = (share * mean).sum(axis, keepdims=True)
    return centre.squeeze(axis), (share * (variance + (mean - centre) ** 2)).sum(axis)
