"""Pulling in a side that is clearly harmful during burn-in."""

import numpy as np
from scipy.special import ndtri

from analysis.arrays import divide
from analysis.policy.situation import Evidence, Situation
from analysis.space import Served


def pull_in(situation: Situation, so_far: Evidence) -> list[Served]:
    """What each station should serve from midnight, given its burn-in readings of the values it serves now."""
    z = divide(so_far.effect[:, 0], np.sqrt(np.diagonal(so_far.covariance[:, 0], axis1=1, axis2=2)))
    harmful = z < ndtri(0.05 / max(np.isfinite(z).sum(), 20))
    pulled = []
    for station, values, sides in zip(situation.stations, so_far.values, harmful, strict=True):
        halfway = (station.space.position(values[::2]) + station.space.position(values[1])) / 2
        nearer = [station.space.value(place) for place in halfway]
        low, high = np.where(sides, np.where(nearer == values[::2], values[1], nearer), values[::2]).tolist()
        pulled.append(Served(low, float(values[1]), high))
    return pulled
