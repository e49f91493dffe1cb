"""How a curve may change with time: it slides along its range at a steady speed, and its slope wanders a little.

A slide leaves a plateau flat and a line as it was, so allowing for one discounts few of the old readings.
"""

import numpy as np

from analysis.arrays import Floats
from analysis.policy.shapes import REACH

SPEEDS = np.array([0.0, -0.012, 0.012, -0.03, 0.03])
"""In shares of the range a month."""
PACE = np.array([0, 1, 1, 2, 2])
"""Whether each speed is still, slow or fast."""
WANDER = np.array([0.002, 0.005, 0.012]) * 2 / REACH**2
"""By pace: the change of slope when a parabola's peak strays at random by these shares of the range in a month."""
MEMORY = 12.0
"""The months for which a speed has held. Older readings fade through wandering alone."""
TURNS = np.array([0.0, 0.4, 1.5, 2.5, 4, 6, 9, 13, 19, 28, 42, 63, 120])
"""The ages, in months, at which wandering can turn. Few of them keep a long history quick to fit."""

_PACE_PRIORS = np.array([[0.97, 0.02, 0.01], [0.6, 0.27, 0.13], [0.15, 0.6, 0.25], [0.1, 0.3, 0.6]])
SPEED_PRIORS = (_PACE_PRIORS / np.bincount(PACE))[:, PACE]
"""Hardly any of a program's curves slide, or some do, or most, or most of them fast."""
SPEED_BELIEF = np.array([0.8, 0.03, 0.14, 0.03])


def slides(ages: Floats) -> tuple[Floats, Floats]:
    """How far a curve had slid at each of `ages`, in months, [speeds, n], and how far it has today, [speeds].

    Both count from the oldest, because the prior says where the peak was when tuning began.
    """
    ages = np.minimum(ages, MEMORY)
    oldest = ages.max(initial=0.0)
    return np.outer(SPEEDS, oldest - ages), SPEEDS * oldest


def random_walk(ages: Floats) -> Floats:
    """[n, strides] such that this @ N(0, I) is a random walk back from today, of one unit a month."""
    lengths = np.diff(TURNS)
    strides = np.clip((ages[:, None] - TURNS[:-1]) / lengths, 0, 1) * np.sqrt(lengths)
    return np.asarray(strides[:, strides.any(axis=0)])
