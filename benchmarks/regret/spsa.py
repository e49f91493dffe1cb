"""Simultaneous-perturbation stochastic approximation, with one update a month."""

import itertools

import numpy as np

from benchmarks.regret.arms import Arms
from benchmarks.regret.world import MONTHS, World, Year

DIRECTIONS = 8
"""Each is a pair of arms. Averaging several costs no traffic and cuts the crosstalk between parameters."""
LONGEST_MOVE = 0.15
STEPS = (0.035, 0.06, 0.1, 0.15)
RATES = (0.01, 0.02, 0.04, 0.08, 0.16, 0.32)


def play_spsa(world: World, *, step: float, rate: float) -> Year:
    """In month t it probes at ± step / t^0.101 and moves by gradient · rate / t^0.602.

    It is told the size of the gap, which no other tuner knows, so that one rate suits every world.
    """
    year = Arms(world)
    at = year.start
    # Integers need half a level each way, or both arms may round to the same value.
    shortest = np.array([0.501 / (space.maximum - space.minimum) * space.integer for space in world.spaces])
    for month in range(1, MONTHS + 1):
        reach = np.maximum(step / month**0.101, shortest)
        signs = year.rng.choice([-1, 1], (DIRECTIONS, len(at)))
        _, readings, _ = year.serve(at + reach * np.vstack([signs, -signs]))
        rise = (readings[:DIRECTIONS] - readings[DIRECTIONS:]) / world.gap
        gradient = rise @ signs / (2 * reach * DIRECTIONS)
        at = np.clip(at + np.clip(gradient * rate / month**0.602, -LONGEST_MOVE, LONGEST_MOVE), 0, 1)
    return year.finish(at)


def best_spsa(worlds: list[World]) -> list[Year]:
    """The years of the setting with the lowest lived regret on these very worlds."""
    settings = itertools.product(STEPS, RATES)
    runs = ([play_spsa(world, step=step, rate=rate) for world in worlds] for step, rate in settings)
    return min(runs, key=lambda years: sum(year.lived for year in years))
