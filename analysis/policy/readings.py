"""One station's history as a linear regression on its curve. n readings, T periods."""

from dataclasses import dataclass

import numpy as np

from analysis.arrays import Floats
from analysis.policy.grid import Grid, spline_weights
from analysis.policy.interactions import Interactions
from analysis.policy.situation import Situation

BEND = 0.5
TREND = 0.7
MISFIT = 0.02
"""No reading is trusted to better than this share of its own size, however many units it has."""


@dataclass(frozen=True)
class Readings:
    """effect = design @ heights + drift @ N(0, I) + N(0, I): all divided by the noise."""

    effect: Floats
    """[n]"""
    design: Floats
    """[n, knots]"""
    drift: Floats
    """[n, T]: a slope that walks away from today's by one unit in a month, and by two in four."""
    lever: Floats
    """[n, P]: what the readings would gain from each γᵢⱼ."""
    noise: float
    """The standard error of one bucket's mean in the next period. NaN if never measured."""


def gather(situation: Situation, grid: Grid, pairs: Interactions, metric: int) -> list[Readings]:
    """Every station's readings, restated as if the other stations had been at today's values."""
    history, count = situation.history, len(situation.stations)
    effects = np.array([p.effect[:, metric] for p in history]).reshape(len(history), count, 2)
    covariances = np.array([p.covariance[:, metric] for p in history]).reshape(len(history), count, 2, 2)
    days = np.array([p.days for p in history], float)
    months = (np.array([p.age for p in history], float) + situation.period_days / 2) / 30
    walk = np.triu(np.ones((len(history),) * 2)) * np.sqrt(np.abs(np.diff(months, append=0.0)))
    walk = np.column_stack([walk, TREND * months])
    # A station's reading averages over the other stations' three buckets.
    elsewhere = np.nan_to_num(grid.served.mean(axis=1) - grid.current)
    moved = np.nan_to_num(grid.current - grid.start)
    steps = grid.served[:, ::2] - grid.served[:, 1:2]

    gathered = []
    for i in range(count):
        variances = np.diagonal(covariances[:, i], axis1=1, axis2=2)
        usable = np.isfinite(effects[:, i] + variances + steps[..., i]) & (variances > 0)
        period, side = np.nonzero(usable & (steps[..., i] != 0))
        step, se = steps[period, side, i], np.sqrt(variances[period, side])
        effect = effects[period, i, side]
        shared = np.nan_to_num(covariances[period, i, 0, 1])[:, None] / np.outer(se, se)
        correlation = np.where(period[:, None] == period, np.clip(shared, -0.99, 0.99), 0.0)
        np.fill_diagonal(correlation, 1 + (MISFIT * effect / se) ** 2)
        lever = step[:, None] * elsewhere[period]
        covariance = correlation + (lever * pairs.variance[i]) @ lever.T / np.outer(se, se)
        covariance += (period[:, None] == period) * ((lever * (BEND * pairs.mean[i]) ** 2) @ lever.T) / np.outer(se, se)
        whiten = np.linalg.inv(np.linalg.cholesky(covariance)) / se
        design = spline_weights(grid.served[period, 2 * side, i]) - spline_weights(grid.served[period, 1, i])
        recent = (se * np.sqrt(np.maximum(days[period], 1) / max(situation.measured_days, 1) / 2))[-4:]
        gathered.append(
            Readings(
                effect=whiten @ (effect - (lever + step[:, None] * moved) @ pairs.mean[i]),
                design=whiten @ design,
                drift=whiten @ (step[:, None] * walk[period]),
                lever=whiten @ (lever + step[:, None] * moved),
                noise=float(recent.mean()) if len(recent) else np.nan,
            )
        )
    return gathered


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
        """[sizes, shapes] for the known part size · shape, with `shapes` [shapes, n] given as readings."""
        explained, size = self.explained(sizes), sizes[:, None]
        y, s = effect @ self.rotation, shapes @ self.rotation
        yy = effect @ effect - explained @ y**2 + np.log1p((size * self.strength) ** 2).sum(axis=1)
        ys = shapes @ effect - (explained * y) @ s.T
        ss = np.einsum("jn,jn->j", shapes, shapes) - explained @ (s**2).T
        return np.asarray(size * (ys - 0.5 * size * ss) - 0.5 * yy[:, None])

    def draw(self, unexplained: Floats, sizes: Floats, rng: np.random.Generator) -> Floats:
        """[draws, knots] of the random part, given each draw's size and readings less its known part."""
        signal = sizes[:, None] * self.strength
        prior = rng.standard_normal((len(sizes), self._back.shape[1]))
        seen = prior @ self._back.T
        posterior = signal * (unexplained @ self.rotation) / (1 + signal**2) + seen / np.sqrt(1 + signal**2)
        width = self.basis.shape[1]
        weights = prior[:, :width] + (posterior - seen) @ self._back[:, :width]
        return np.asarray(sizes[:, None] * weights @ self.basis.T)


def typical_noise(readings: list[Readings]) -> float:
    measured = [r.noise for r in readings if len(r.effect)]
    return float(np.median(measured)) if measured else 0.0


def size_grid(readings: list[Readings], unit: Floats) -> Floats:
    """Zero, then sizes of the curve `unit` from well under the noise to well over the largest reading."""
    levers = np.array([np.linalg.norm(r.design @ unit) for r in readings])
    lengths = np.array([np.abs(r.effect).max(initial=1.0) for r in readings])
    seen = levers > 0
    if not seen.any():
        return np.zeros(2) + [0.0, 1e-12]
    smallest = 0.1 / np.median(levers[seen])
    largest = max(8 * float((lengths[seen] / levers[seen]).max()), 100 * smallest)
    count = int(np.clip(np.log(largest / smallest) / 0.4, 12, 28))
    return np.append(0.0, np.geomspace(smallest, largest, count))
