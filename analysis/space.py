"""The values a parameter may take, and the three that a station serves."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from analysis.arrays import Floats


class Served(NamedTuple):
    low: float
    current: float
    high: float


@dataclass(frozen=True)
class Space:
    """Bounds and scale. A *position* runs from 0 at `minimum` to 1 at `maximum`, evenly on the scale."""

    minimum: float
    maximum: float
    log: bool = False
    integer: bool = False

    def axis(self, value: ArrayLike) -> Floats:
        """The value itself, or its natural log on a log scale. Gradients are taken along this."""
        values = np.asarray(value, float)
        return np.log(values) if self.log else values

    @property
    def width(self) -> float:
        """The length of the range along the axis."""
        return float(self.axis(self.maximum) - self.axis(self.minimum))

    def position(self, value: ArrayLike) -> Floats:
        """Values served before the bounds were narrowed fall outside 0 to 1.

        >>> float(Space(1, 100, log=True).position(10))
        0.5
        """
        return (self.axis(value) - self.axis(self.minimum)) / self.width

    def value(self, position: float) -> float:
        """The servable value nearest to a position, rounded to a thousandth of the range or finer.

        >>> Space(0, 1).value(0.30000001), Space(1, 9, integer=True).value(0.3), Space(0, 1).value(1.2)
        (0.3, 3.0, 1.0)
        """
        along = float(self.axis(self.minimum)) + min(max(position, 0.0), 1.0) * self.width
        exact = float(np.exp(along)) if self.log else along
        span = self.width * exact if self.log else self.width
        digits = 0 if self.integer else 3 - int(np.floor(np.log10(span)))
        return self.clip(round(exact, digits))

    def clip(self, value: float) -> float:
        return float(min(max(value, self.minimum), self.maximum))

    def serve(self, low: float, current: float, high: float) -> Served:
        """Three values within the bounds. Integers stay distinct wherever the bounds allow.

        >>> Space(1, 4, integer=True).serve(2.8, 3, 3.2)
        Served(low=2.0, current=3.0, high=4.0)
        """
        current = self.clip(current)
        if self.integer:
            low, high = min(round(low), current - 1), max(round(high), current + 1)
        return Served(self.clip(min(low, current)), current, self.clip(max(high, current)))

    def steps(self, served: ArrayLike) -> tuple[float, float]:
        """Down and up, as shares of the range. A side that equals `current`, as at a bound, takes the other's step.

        >>> Space(0, 4).steps(Served(3, 4, 4))
        (0.25, 0.25)
        """
        down, up = np.diff(self.position(served)).tolist()
        return down or up, up or down

    def around(self, current: float, down: float, up: float) -> Served:
        """A station at `current` with steps given as shares of the range.

        >>> Space(0, 1).around(0.4, 0.1, 0.7)
        Served(low=0.3, current=0.4, high=1.0)
        """
        at = float(self.position(self.clip(current)))
        return self.serve(self.value(at - down), current, self.value(at + up))
