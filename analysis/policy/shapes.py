"""The prior's library of response curves. Each falls by about 1 at `REACH` from its peak."""

from collections.abc import Callable
from functools import partial

import numpy as np

from analysis.arrays import Floats
from analysis.policy.grid import KNOTS, Spline

REACH = 0.2
PEAKS = np.linspace(-0.1, 1.1, 31)
"""A peak beyond 0 or 1 is a curve that is still rising at the bound."""
WIDE = Spline(np.linspace(-0.4, 1.4, 73))
"""Shapes are held past the bounds too, because drift can slide those parts into the range."""


def _parabola(distance: Floats) -> Floats:
    return (distance / REACH) ** 2


def _tent(distance: Floats) -> Floats:
    """Round at the top, with straight flanks."""
    return np.asarray((np.hypot(distance, 0.12) - 0.12) / (np.hypot(REACH, 0.12) - 0.12))


def _bump(distance: Floats, width: float) -> Floats:
    """A bell, with flat tails."""
    return np.asarray(np.expm1(-0.5 * (distance / width) ** 2) / np.expm1(-0.5 * (REACH / width) ** 2))


def _ramp(distance: Floats, power: float) -> Floats:
    """Steepest at the top and flat far from it: seen from afar, a convex rise."""
    return np.asarray(np.expm1(-np.abs(distance) * power) / np.expm1(-REACH * power))


_OFFSET = WIDE.knots - PEAKS[:, None]


def _peaked(fall: Callable[[Floats], Floats]) -> list[Floats]:
    """Even, and twice as sharp on the left or on the right."""
    return [-fall(_OFFSET * skew ** np.sign(_OFFSET)) for skew in (1.0, 1.4, 1 / 1.4)]


def _one_sided(fall: Callable[[Floats], Floats]) -> list[Floats]:
    """A plateau to the left of the peak, or to the right."""
    return [-fall(np.maximum(side * _OFFSET, 0.0)) for side in (-1, 1)]


FAMILIES = {
    "parabola": (0.15, _peaked(_parabola)[:1]),
    "hill": (0.2, _peaked(_parabola)[1:] + _peaked(_tent)),
    "bump": (0.28, [form for width in (0.11, 0.18, 0.3) for form in _peaked(partial(_bump, width=width))]),
    "saturating": (0.12, _one_sided(_parabola) + _one_sided(_tent)),
    "s-curve": (0.12, [form for width in (0.08, 0.16) for form in _one_sided(partial(_bump, width=width))]),
    "line": (0.08, [np.broadcast_to(side * WIDE.knots / REACH, _OFFSET.shape) for side in (-1, 1)]),
    "convex": (0.05, _one_sided(partial(_ramp, power=3.0))),
}
"""Each family's prior weight, which its forms share equally."""
SHAPES = np.array([form for _, forms in FAMILIES.values() for form in forms])
"""[forms, peaks, wide knots]"""
_SIZES = [len(forms) for _, forms in FAMILIES.values()]
FAMILY_FORMS = np.repeat(np.eye(len(FAMILIES)) / _SIZES, _SIZES, axis=1)
"""[families, forms]: equal weights on one family's forms."""
FORM_WEIGHTS = np.array([weight for weight, _ in FAMILIES.values()]) @ FAMILY_FORMS


def wiggles(length: float, count: int = 12) -> Floats:
    """[knots, count] such that wiggles @ N(0, I) is a smooth random curve of unit variance (Matérn 5/2)."""
    apart = np.sqrt(5) * np.abs(KNOTS - KNOTS[:, None]) / length
    variances, vectors = np.linalg.eigh((1 + apart + apart**2 / 3) * np.exp(-apart))
    vectors = vectors * np.sign(vectors[0])  # the same signs, so the same draws, on every machine
    return np.asarray(vectors[:, -count:] * np.sqrt(variances[-count:]))
