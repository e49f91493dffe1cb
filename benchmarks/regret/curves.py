"""One parameter's true response, as a loss that is zero at its best position."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from analysis.space import Space

# The loss up to a constant, from the distance d past the centre and a bend k. The start has d < 0.
SHAPES = {
    "parabola": lambda d, k: d**2,
    "skewed": lambda d, k: np.expm1(k * d) - k * d,
    "bump": lambda d, k: -np.exp(-((k * d) ** 2) / 2),
    "saturating": lambda d, k: np.logaddexp(0, -k * d),
    "s_curve": lambda d, k: expit(-k * d),
    "bound": lambda d, k: k * d**2 - d,
    "flat_s_curve": lambda d, k: expit(-k * d),
    "flat_convex": lambda d, k: -((1 + d) ** k),
}
BENDS = {
    "parabola": (0, 0),
    "skewed": (2, 5),
    "bump": (4, 8),
    "saturating": (10, 25),
    "s_curve": (10, 20),
    "bound": (0, 2),
    "flat_s_curve": (20, 30),
    "flat_convex": (3, 4),
}
PEAKED = ("parabola", "skewed", "bump")
"""These are best at their centre. The others improve all the way to a bound."""


@dataclass(frozen=True)
class Curve:
    """Positions run from 0 to 1 over the parameter's range."""

    space: Space
    start: float
    """A value, not a position."""
    shape: str
    bend: float
    centre: float
    direction: int
    """+1 when the best position is above the start."""
    weight: float = 1.0
    drift: float = 0.0
    """How far the centre moves in a month."""
    strays: tuple[float, ...] = ()
    """How far it has strayed at random by each month."""

    def centre_in(self, month: int) -> float:
        shift = self.drift * month + (self.strays[month] if self.strays else 0.0)
        return snap(self.space, self.centre + shift) if shift else self.centre

    def best(self, month: int = 0) -> float:
        return self.centre_in(month) if self.shape in PEAKED else float(self.direction > 0)

    def root(self, position, month: int = 0):
        """The square root of the loss, negative on the starting side of the best position."""
        centre, best, shape = self.centre_in(month), self.best(month), SHAPES[self.shape]
        loss = shape(self.direction * (position - centre), self.bend)
        floor = shape(self.direction * (best - centre), self.bend)
        return self.direction * np.sign(position - best) * np.sqrt(self.weight * np.maximum(loss - floor, 0))

    def costing(self, loss: float) -> "Curve":
        """The same curve, scaled to lose this much at its start."""
        return replace(self, weight=self.weight * loss / self.root(self.space.position(self.start)) ** 2)


def snap(space: Space, position: float) -> float:
    """The nearest position that can be served."""
    return float(space.position(space.value(position)))


def draw_space(rng: np.random.Generator, kind: str) -> Space:
    size = 10.0 ** rng.integers(-1, 3)
    if kind == "integer":
        return Space(1, int(rng.integers(8, 31)), integer=True)
    if kind == "log":
        return Space(size, size * 10.0 ** rng.integers(2, 4), log=True)
    return Space(0, size)


def draw_curve(rng: np.random.Generator, shape: str, space: Space) -> Curve:
    """A start about a fifth of the range short of the peak, the knee, the shoulder or the bound."""
    direction = int(rng.choice([-1, 1]))
    bend = rng.uniform(*BENDS[shape]) * (rng.choice([-1, 1]) if shape == "skewed" else 1)
    distance = rng.uniform(0.12, 0.28)
    if shape == "s_curve":
        distance /= 2  # the centre is the steepest point, halfway to the shoulder
    elif shape == "flat_s_curve":
        distance += 0.08
    centre = 1.0 if shape in ("bound", "flat_convex") else rng.uniform(distance + 0.05, 0.85)
    start = 0.0 if shape == "flat_convex" else centre - distance
    if direction < 0:
        centre, start = 1 - centre, 1 - start
    snapped = snap(space, centre)
    # Shift the start too, so that rounding cannot put an integer's start on its peak.
    return Curve(space, space.value(start + snapped - centre), shape, float(bend), snapped, direction)
