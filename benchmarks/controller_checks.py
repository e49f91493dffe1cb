"""Calibration, guardrails, hard cases and speed of `adaptive`. regret/README.md has the figures.

OMP_NUM_THREADS=1 python -m benchmarks.controller_checks [CHECK ...]
"""

import argparse
import time
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from analysis.arrays import Floats
from analysis.policy import POLICIES, PolicyInput
from analysis.space import Space
from benchmarks.regret.curves import Curve
from benchmarks.regret.products import FIRST_TUNING_SEED, GUARDRAIL_LIMIT, Product, make_product
from benchmarks.regret.stations import MONTHLY_SUMMARIES, Setup, StationYear, Traffic, first_input, play, serving
from benchmarks.regret.world import PERIOD_DAYS

adaptive = POLICIES["adaptive"]


def years(family: str, seeds: Iterable[int], noise=0.05, **options) -> list[tuple[Product, StationYear]]:
    products = [make_product(family, 10, noise, seed) for seed in seeds]
    return [(product, play(product, adaptive, **options)) for product in products]


def claimed_and_real(runs: list[tuple[Product, StationYear]]) -> Floats:
    """[2, moves]: each move's chance of a gain, and whether it was one. A parameter that does nothing never gains."""
    moves = []
    for product, year in runs:
        for review in year.reviews:
            gains = product.shares(np.array(review.inputs.current), review.values, review.day // PERIOD_DAYS)
            chances = [move.probability_of_gain for move in review.proposal.moves]
            moves += [(chance, gain > 0) for chance, gain in zip(chances, gains, strict=True) if chance is not None]
    return np.transpose(moves)


def calibration(seeds: range) -> dict[str, float]:
    cases = [("mixed", 0.015), ("mixed", 0.05), ("mixed", 0.15), ("skewed", 0.05), ("s_curves", 0.05)]
    claimed, real = np.hstack([claimed_and_real(years(family, seeds, noise)) for family, noise in cases])
    figures = {}
    for level, width in ((0.3, 0.1), (0.6, 0.05), (0.8, 0.05), (0.95, 0.025)):
        near = np.abs(claimed - level) <= width
        figures |= {f"moves near {level:.0%}": near.sum(), f"gains among those near {level:.0%}": real[near].mean()}
    return figures


def guardrail(seeds: range) -> dict[str, float]:
    runs = (years("guardrail", [seed])[0] for seed in seeds)
    harms, gains = np.transpose(
        [(p.harm(y.reviews[-1].values).sum(), (1 - y.final) / p.allowed_gain()) for p, y in runs]
    )
    return {"share past the limit": np.mean(harms > GUARDRAIL_LIMIT), "share of the allowed gain": gains.mean()}


def duplicates(seeds: range) -> dict[str, float]:
    return {
        f"worst month less the first, {name}": max(
            year.months[1:].max() - year.months[0] for _, year in years("duplicates", seeds, setup=setup)
        )
        for name, setup in (("unit rows", Setup()), ("monthly summaries", MONTHLY_SUMMARIES))
    }


def flat(seeds: range) -> dict[str, float]:
    return {"share of the gain found": np.mean([1 - year.final for _, year in years("flat", seeds)])}


def stillness(seeds: range) -> dict[str, float]:
    """After one period. Two real slopes give each of their sides a z-score near 3."""
    figures = {}
    for name, real in (("pure noise", []), ("two real effects", [1.8, -1.8])):
        products = [lines(name, seed, np.append(real, np.zeros(10 - len(real)))) for seed in seeds]
        moved = np.array([play(p, adaptive, months=1).reviews[0].values != p.start for p in products])[:, len(real) :]
        figures[f"{name}: share of inert parameters moved"] = moved.mean()
        figures[f"{name}: share of reviews moving any"] = moved.any(axis=1).mean()
    return figures


def lines(kind: str, seed: int, slopes: Floats) -> Product:
    curves = [Curve(Space(0, 1), 0.5, "bound", 0.0, float(s > 0), 1 if s > 0 else -1, abs(s)) for s in slopes]
    return Product(kind, seed, 0.05, 0.02, tuple(curves), np.eye(len(slopes)))


def long_history(size: int, periods: int, seed: int) -> PolicyInput:
    """A guarded product, with its pairs and holdback, walked from the start to halfway to its best values."""
    product, history = make_product("guardrail", size, 0.015, seed), []
    traffic = Traffic(product, Setup(), periods * PERIOD_DAYS)
    for month in range(periods):
        values = product.start + (product.best() - product.start) * month / periods / 2
        served = np.array(
            [space.around(value, 0.15, 0.15) for space, value in zip(product.spaces, values, strict=True)]
        )
        evidence = traffic.period(served, month * PERIOD_DAYS, (month + 1) * PERIOD_DAYS)
        history.append(replace(evidence, age=evidence.age + PERIOD_DAYS * (periods - 1 - month)))
    return replace(serving(first_input(product, Setup().constants), served), history=tuple(history))


def speed(seeds: range) -> dict[str, float]:
    figures = {}
    for size, periods in ((10, 12), (10, 36), (500, 36)):
        guarded = long_history(size, periods, seeds[0])
        for name, inputs in (("a binding guardrail", guarded), ("none", replace(guarded, guardrails=()))):
            started = time.process_time()
            adaptive(inputs)
            figures[f"CPU seconds, {size} parameters, {periods} periods, {name}"] = time.process_time() - started
    return figures


CHECKS = {calibration: 20, stillness: 100, guardrail: 80, duplicates: 12, flat: 20, speed: 1}
"""Each check, and how many seeds it takes."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", help="all of them by default")
    parser.add_argument("--tuning", action="store_true", help="use the tuning seeds, not the report seeds")
    arguments = parser.parse_args()
    if unknown := set(arguments.checks) - {check.__name__ for check in CHECKS}:
        parser.error(f"no check named {unknown.pop()}; choose from {', '.join(c.__name__ for c in CHECKS)}")
    first = FIRST_TUNING_SEED if arguments.tuning else 0
    for check, count in CHECKS.items():
        if not arguments.checks or check.__name__ in arguments.checks:
            for name, figure in check(range(first, first + count)).items():
                print(f"{check.__name__:12} {name:62} {figure:.4g}", flush=True)


if __name__ == "__main__":
    main()
