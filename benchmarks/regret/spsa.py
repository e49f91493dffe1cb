"""Simultaneous-perturbation stochastic approximation, with one update a month."""

import itertools
import json
from pathlib import Path

import numpy as np

from benchmarks.regret.arms import Arms
from benchmarks.regret.products import FIRST_TUNING_SEED, MONTHS, Product, make_product
from benchmarks.regret.stations import Year

TUNED = Path(__file__).with_name("spsa.json")
DIRECTIONS = 8
"""Each is a pair of arms. Averaging several costs no traffic and cuts the crosstalk between parameters."""
LONGEST_MOVE = 0.15
STEPS = (0.035, 0.06, 0.1, 0.15)
RATES = (0.01, 0.02, 0.04, 0.08, 0.16, 0.32)
TUNING_PRODUCTS = 12


def play_spsa(product: Product, *, step: float, rate: float) -> Year:
    """In month t it probes at ± step / t^0.101 and moves by gradient · rate / t^0.602.

    It is told the size of the gap, which no other tuner knows, so that one rate suits every product.
    """
    world = Arms(product)
    at = world.start
    # Integers need half a level each way, or both arms may round to the same value.
    shortest = np.array([0.501 / space.width if space.integer else 0 for space in product.spaces])
    for month in range(1, MONTHS + 1):
        reach = np.maximum(step / month**0.101, shortest)
        signs = world.rng.choice([-1, 1], (DIRECTIONS, len(at)))
        _, readings, _ = world.serve(at + reach * np.vstack([signs, -signs]))
        rise = (readings[:DIRECTIONS] - readings[DIRECTIONS:]) / product.gap
        gradient = rise @ signs / (2 * reach * DIRECTIONS)
        at = np.clip(at + np.clip(gradient * rate / month**0.602, -LONGEST_MOVE, LONGEST_MOVE), 0, 1)
    return world.finish(at)


def tune(size: int, noise: float) -> dict[str, float]:
    """The setting with the lowest final plus lived regret on mixed products with tuning seeds."""
    products = [make_product("mixed", size, noise, FIRST_TUNING_SEED + i) for i in range(TUNING_PRODUCTS)]

    def score(setting):
        years = [play_spsa(product, **setting) for product in products]
        return sum(year.final + year.lived for year in years)

    return min(({"step": step, "rate": rate} for step, rate in itertools.product(STEPS, RATES)), key=score)


def save_tuned(cells: list[tuple[int, float]]) -> None:
    TUNED.write_text(json.dumps({f"{size} {noise}": tune(size, noise) for size, noise in cells}, indent=1) + "\n")


def play_tuned_spsa(product: Product) -> Year:
    return play_spsa(product, **json.loads(TUNED.read_text())[f"{len(product.curves)} {product.noise}"])
