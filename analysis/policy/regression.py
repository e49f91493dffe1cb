"""Closed-form Bayesian regression of one station's readings on a curve of unknown size."""

import numpy as np

from analysis.arrays import Floats
from analysis.policy.readings import Readings


class Regression:
    """A curve is a known part plus size · basis @ N(0, I); past readings also carry size · drift.

    One singular value decomposition gives the likelihood and the posterior at every size.
    """

    def __init__(self, readings: Readings, basis: Floats, drift: float) -> None:
        self.basis = basis
        features = np.hstack([readings.design @ basis, drift * readings.drift])
        self.rotation, self.strength, self._back = np.linalg.svd(features, full_matrices=False)

    def explained(self, sizes: Floats) -> Floats:
        """[sizes, directions]: the share of the variance along each direction that is not noise."""
        signal = (sizes[:, None] * self.strength) ** 2
        return np.asarray(signal / (1 + signal))

    def log_likelihood(self, effect: Floats, shapes: Floats, sizes: Floats) -> Floats:
        """[sizes, shapes] for the known part size · shape, with `shapes` [n, shapes] given as readings.

        It is −½ (y − size · s)ᵀ V⁻¹ (y − size · s) − ½ log |V|, as a product of terms in size and terms in shape.
        """
        explained, size = self.explained(sizes), sizes[:, None]
        y, s = effect @ self.rotation, self.rotation.T @ shapes
        yy = effect @ effect - explained @ y**2 + np.log1p((size * self.strength) ** 2).sum(axis=1)
        by_size = [-0.5 * yy, size, -0.5 * size**2, -size * explained * y, 0.5 * size**2 * explained]
        by_shape = [np.ones(s.shape[1]), effect @ shapes, np.einsum("nj,nj->j", shapes, shapes), s, s**2]
        return np.asarray(np.column_stack(by_size) @ np.vstack(by_shape))

    def draw(self, unexplained: Floats, sizes: Floats, rng: np.random.Generator) -> Floats:
        """[draws, knots] of the random part, given each draw's size and readings less its known part."""
        signal = sizes[:, None] * self.strength
        prior = rng.standard_normal((len(sizes), self._back.shape[1]))
        seen = prior @ self._back.T
        posterior = signal * (unexplained @ self.rotation) / (1 + signal**2) + seen / np.sqrt(1 + signal**2)
        width = self.basis.shape[1]
        weights = prior[:, :width] + (posterior - seen) @ self._back[:, :width]
        return np.asarray(sizes[:, None] * weights @ self.basis.T)


def size_grid(readings: list[Readings], unit: Floats) -> Floats:
    """Zero, then sizes of the curve `unit` from well under the noise to well over the largest reading."""
    levers = np.array([np.linalg.norm(r.design @ unit) for r in readings])
    lengths = np.array([np.abs(r.effect).max(initial=1.0) for r in readings])
    seen = levers > 0
    smallest = 0.1 / np.median(levers[seen])
    largest = max(8 * float((lengths[seen] / levers[seen]).max()), 100 * smallest)
    count = int(np.clip(np.log(largest / smallest) / 0.4, 12, 28))
    return np.append(0.0, np.geomspace(smallest, largest, count))
