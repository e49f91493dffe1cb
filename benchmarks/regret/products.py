"""Simulated products whose best values are known exactly.

    h_i     parameter i's signed root loss: zero at its best position (see curves.py)
    A       [P, P] coupling: ones on the diagonal, positive definite
    regret  h' A h, which is 0 at the best values and 1 at the start

Stations assign independently, so the mean regret over all users is E[h]' A E[h] + sum Var(h_i).
"""

import zlib
from dataclasses import dataclass, replace

import numpy as np

from analysis.arrays import Floats
from analysis.space import Space
from benchmarks.regret.curves import PEAKED, Curve, draw_curve, draw_space
from benchmarks.regret.world import MONTHS, World

FIRST_TUNING_SEED = 1000
GUARDRAIL_LIMIT = 0.5
"""Going all the way to the best values costs the guardrail 1."""
GUARDRAIL_NOISE = 2.0
"""As a multiple of the objective's noise."""


@dataclass(frozen=True)
class Family:
    shapes: tuple[str, ...] = (*PEAKED, "skewed", "bump", "saturating", "s_curve", "bound")
    spaces: tuple[str, ...] = ("linear", "linear", "linear", "integer", "log")
    idle: float = 1 / 3
    """The share of parameters that do nothing."""
    paired: float = 0.0
    """The share of the others that interact with one partner."""
    spread: float = 1.2
    """The standard deviation of log importance."""
    duplicates: int = 0
    drift: float = 0.0
    """The standard deviation of a peak's speed, in ranges a month."""
    wander: float = 0.0
    """The standard deviation of a peak's random stride, in ranges a month."""
    scatter: float = 0.0
    """The standard deviation of a further shift of each start, in ranges. Some then sit on their peak, some far off."""
    starts_at_best: bool = False
    guarded: bool = False


FAMILIES = {
    "mixed": Family(paired=1 / 3),
    "scattered": Family(paired=1 / 3, scatter=0.15),
    "skewed": Family(shapes=("skewed",)),
    "bumps": Family(shapes=("bump",)),
    "saturating": Family(shapes=("saturating",)),
    "s_curves": Family(shapes=("s_curve",)),
    "bound": Family(shapes=("bound",)),
    "integer": Family(spaces=("integer",)),
    "log": Family(spaces=("log",)),
    "pairs": Family(shapes=PEAKED, paired=1),
    "duplicates": Family(shapes=("parabola",), spaces=("linear",), duplicates=5),
    "flat": Family(shapes=("flat_s_curve", "flat_convex")),
    "drift": Family(shapes=PEAKED, drift=0.02),
    "wander": Family(shapes=PEAKED, wander=0.04),
    "optimal": Family(shapes=PEAKED, starts_at_best=True),
    "nothing": Family(idle=1),
    "guardrail": Family(shapes=("parabola", "skewed"), spaces=("linear",), idle=0, spread=0.5, guarded=True),
}


@dataclass(frozen=True, eq=False)
class Product(World):
    family: str
    seed: int
    noise: float
    gap: float
    curves: tuple[Curve, ...]
    coupling: Floats
    costs: Floats | None = None

    @property
    def spaces(self) -> list[Space]:
        return [curve.space for curve in self.curves]

    @property
    def start(self) -> Floats:
        return np.array([curve.start for curve in self.curves])

    def best(self, month: int = 0) -> Floats:
        return np.array([curve.space.value(curve.best(month)) for curve in self.curves])

    def roots(self, values: Floats, month: int = 0) -> Floats:
        rows = zip(self.curves, self.positions(values), strict=True)
        return np.array([curve.root(row, month) for curve, row in rows])

    def regret(self, values: Floats, month: int = 0) -> Floats:
        roots = self.roots(values, month)
        return (roots * (self.coupling @ roots)).sum(axis=0)

    def bucket_regret(self, served: Floats, month: int = 0) -> Floats:
        roots = self.roots(served, month)
        mean = roots.mean(axis=1)
        offset = roots - mean[:, None]
        pull, variance = self.coupling @ mean, roots.var(axis=1)
        return mean @ pull + 2 * pull[:, None] * offset + offset**2 + (variance.sum() - variance)[:, None]

    def pair_regret(self, served: Floats, month: int = 0) -> Floats:
        roots = self.roots(served, month)
        span = roots[:, 2] - roots[:, 0]
        return self.coupling * np.outer(span, span) / 2

    def shares(self, before: Floats, after: Floats, month: int) -> Floats:
        """[P]: each move's part of the joint gain. Two moves split their interaction evenly."""
        old, new = self.roots(before, month), self.roots(after, month)
        return (old - new) * (self.coupling @ (old + new))

    def harm(self, values: Floats) -> Floats:
        """Each parameter's part of the guardrail's rise since the start."""
        return (self.costs * (self.positions(values).T - self.positions(self.start))).T

    def allowed_gain(self) -> float:
        """The largest gain within the guardrail's limit: min over λ of max(gain − λ·(harm − limit)).

        The bound is tight because guarded products have convex losses and no interactions.
        """
        grid = np.linspace(0, 1, 1001)
        prices = np.linspace(0, 3, 151)[:, None]
        least = sum(
            (curve.root(grid) ** 2 + prices * cost * (grid - start)).min(axis=1)
            for curve, cost, start in zip(self.curves, self.costs, self.positions(self.start), strict=True)
        )
        return float((1 - least + prices[:, 0] * GUARDRAIL_LIMIT).min())


def make_product(family: str, size: int, noise: float, seed: int) -> Product:
    """The same family, size and seed give the same curves at every noise.

    A product that starts at its best keeps the unit it would have had from an ordinary start.
    Where nothing matters, regret is always 0 and the unit only sets the noise.
    """
    kind = FAMILIES[family]
    rng = np.random.default_rng([seed, size, zlib.crc32(family.encode())])
    gap = float(10 ** rng.uniform(-2, -1))
    curves = [
        draw_curve(rng, str(rng.choice(kind.shapes)), draw_space(rng, rng.choice(kind.spaces))) for _ in range(size)
    ]
    live = rng.permutation(size)[: max(size - round(size * kind.idle), kind.duplicates)]
    importance = np.zeros(size)
    importance[live] = rng.lognormal(0, kind.spread, len(live))
    coupling = np.eye(size)
    pairs = int(len(live) * kind.paired / 2 + rng.uniform())
    for one, other in list(zip(live[::2], live[1::2], strict=False))[:pairs]:
        coupling[one, other] = coupling[other, one] = rng.choice([-1, 1]) * rng.uniform(0.3, 0.7)
    if kind.duplicates:
        twins = live[: kind.duplicates]
        importance[twins] = importance[live].mean()
        coupling[np.ix_(twins, twins)] = 0.95 + 0.05 * np.eye(len(twins))
    if len(live):
        importance /= np.sqrt(importance) @ coupling @ np.sqrt(importance)
    curves = [
        replace(curve.costing(loss), drift=rng.normal(0, kind.drift))
        for curve, loss in zip(curves, importance, strict=True)
    ]
    if kind.wander:
        paths = rng.normal(0, kind.wander, (size, MONTHS)).cumsum(axis=1)
        curves = [replace(curve, strays=(0.0, *path)) for curve, path in zip(curves, paths, strict=True)]
    if kind.starts_at_best:
        curves = [replace(curve, start=curve.space.value(curve.best())) for curve in curves]
    product = Product(family, seed, noise, gap, tuple(curves), coupling)
    if kind.scatter:
        product = with_starts(product, product.positions(product.start) + rng.normal(0, kind.scatter, size))
    if kind.guarded:
        journey = product.positions(product.best()) - product.positions(product.start)
        product = replace(product, costs=importance / journey)
    return product


def with_starts(product: Product, positions: Floats) -> Product:
    """The same responses from other starts, scaled so that the gap is 1 again."""
    moved = [replace(c, start=c.space.value(at)) for c, at in zip(product.curves, positions, strict=True)]
    gap = float(product.regret(np.array([curve.start for curve in moved])))
    return replace(product, curves=tuple(replace(curve, weight=curve.weight / gap) for curve in moved))
