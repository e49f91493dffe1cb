"""The prior's library of response curves. Each has one peak, of height 0, and falls about 1 at `REACH`."""

import numpy as np

from analysis.arrays import Floats
from analysis.policy.grid import KNOTS

REACH = 0.2
PEAKS = np.linspace(-0.1, 1.1, 31)
"""A peak beyond 0 or 1 is a curve that is still rising at the bound."""
SKEWS = {1.0: 0.4, 0.5: 0.2, 2.0: 0.2}
"""How much more sharply the right side falls than the left, and the prior weight of each."""


def _parabola(distance: Floats) -> Floats:
    return (distance / REACH) ** 2


def _tent(distance: Floats) -> Floats:
    """Round at the top, with straight flanks."""
    return np.asarray((np.hypot(distance, 0.12) - 0.12) / (np.hypot(REACH, 0.12) - 0.12))


def _bump(distance: Floats, width: float) -> Floats:
    """A bell, with flat tails."""
    return np.asarray(np.expm1(-0.5 * (distance / width) ** 2) / np.expm1(-0.5 * (REACH / width) ** 2))


def _library() -> tuple[Floats, Floats]:
    offset = KNOTS - PEAKS[:, None]
    shapes, weights = [], []
    falls = [_parabola, _tent, *(lambda d, w=w: _bump(d, w) for w in (0.11, 0.18, 0.3))]
    for fall in falls:
        for skew, weight in SKEWS.items():
            shapes.append(-fall(offset * skew ** (0.5 * np.sign(offset))))
            weights.append(weight)
        for side in (-1, 1):  # a plateau on one side: saturating slopes and S-curves
            shapes.append(-fall(np.maximum(side * offset, 0.0)))
            weights.append(0.1)
    return np.array(shapes), np.array(weights) / sum(weights)


SHAPES, FORM_WEIGHTS = _library()
"""[forms, peaks, knots], and the prior weight of each form."""


def wiggles(length: float, count: int = 16) -> Floats:
    """[knots, count] such that wiggles @ N(0, I) is a smooth random curve of unit variance (Matérn 5/2)."""
    apart = np.sqrt(5) * np.abs(KNOTS - KNOTS[:, None]) / length
    variances, vectors = np.linalg.eigh((1 + apart + apart**2 / 3) * np.exp(-apart))
    vectors = vectors * np.sign(vectors[0])  # the same signs, so the same draws, on every machine
    return np.asarray(vectors[:, -count:] * np.sqrt(variances[-count:]))
