"""Calibration, guardrails, hard cases, returns and speed of `adaptive`. docs/controller.md has the figures.

OMP_NUM_THREADS=1 python -m benchmarks.controller_checks [CHECK ...]
"""

import argparse
import time
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from analysis.arrays import Floats
from analysis.policy import POLICIES, Guardrail, Situation, Station
from analysis.space import Space
from benchmarks.regret.curves import Curve
from benchmarks.regret.products import FIRST_TUNING_SEED, GUARDRAIL_LIMIT, Product, make_product
from benchmarks.regret.stations import PERIOD_DAYS, StationYear, play, read

adaptive = POLICIES["adaptive"]
SLOPES = {
    "gaussian": lambda rng, size: rng.normal(0, 0.3, size),
    "fat-tailed": lambda rng, size: 0.15 * rng.standard_t(2, size),
    "zero": lambda rng, size: np.zeros(size),
}


def years(family: str, seeds: Iterable[int], size=10, noise=0.05, **options) -> list[tuple[Product, StationYear]]:
    products = [make_product(family, size, noise, seed) for seed in seeds]
    return [(product, play(product, adaptive, **options)) for product in products]


def calibration(seeds: range) -> dict[str, float]:
    """Moves of a parameter that does nothing count as failures."""
    cases = [("mixed", 0.015), ("mixed", 0.05), ("mixed", 0.15), ("skewed", 0.05), ("s_curves", 0.05)]
    runs = [run for family, noise in cases for run in years(family, seeds, noise=noise)]
    claimed, real = np.array([(m.probability, m.gain > 0) for _, year in runs for m in year.moves]).T
    figures = {}
    for level, width in ((0.6, 0.05), (0.8, 0.05), (0.95, 0.025)):
        near = np.abs(claimed - level) <= width
        figures |= {f"moves near {level:.0%}": near.sum(), f"gains among those near {level:.0%}": real[near].mean()}
    return figures


def guardrail(seeds: range, size: int = 10) -> dict[str, float]:
    runs = years("guardrail", seeds, size)
    return {
        "share past the limit": np.mean([year.guardrail > GUARDRAIL_LIMIT for _, year in runs]),
        "share of the allowed gain": np.mean([(1 - year.final) / p.allowed_gain() for p, year in runs]),
    }


def duplicates(seeds: range) -> dict[str, float]:
    return {
        f"worst month less the first, {name}": max(
            year.months[1:].max() - year.months[0] for _, year in years("duplicates", seeds, pairs=pairs)
        )
        for name, pairs in (("with pairs", True), ("summaries only", False))
    }


def flat(seeds: range) -> dict[str, float]:
    return {"share of the gain found": np.mean([1 - year.final for _, year in years("flat", seeds)])}


def stillness(seeds: range) -> dict[str, float]:
    """After one period. Two real slopes give each of their sides a z-score near 3."""
    figures = {}
    for name, real in (("pure noise", []), ("two real effects", [1.8, -1.8])):
        products = [lines(name, seed, np.append(real, np.zeros(10 - len(real)))) for seed in seeds]
        moved = [sum(m.parameter >= len(real) for m in play(p, adaptive, months=1).moves) for p in products]
        figures[f"{name}: share of inert parameters moved"] = np.mean(moved) / (10 - len(real))
        figures[f"{name}: share of reviews moving any"] = np.mean(np.array(moved) > 0)
    return figures


def straight_lines(kind: str, seed: int, size: int = 10) -> Product:
    """Every parameter has a constant slope. With a spread of 0.3, a first step has a z-score near 0.5."""
    return lines(kind, seed, SLOPES[kind](np.random.default_rng(seed), size))


def lines(kind: str, seed: int, slopes: Floats) -> Product:
    curves = [Curve(Space(0, 1), 0.5, "bound", 0.0, float(s > 0), 1 if s > 0 else -1, abs(s)) for s in slopes]
    return Product(kind, seed, 0.05, 0.02, tuple(curves), np.eye(len(slopes)))


def return_and_truth(product: Product, months: int):
    year = play(product, adaptive, months=months)
    change = year.proposal.beliefs.change(product.start, year.served[-1][:, 1])
    return change, product.gap * (product.regret(product.start, months) - year.final)


def returns(seeds: range) -> dict[str, float]:
    """Today's values against the starting ones, after 1 to 12 reviews."""
    figures = {}
    for kind in (*SLOPES, "mixed", "scattered", "duplicates", "bumps", "s_curves", "drift", "wander"):
        products = [straight_lines(kind, s) if kind in SLOPES else make_product(kind, 10, 0.05, s) for s in seeds]
        runs = [return_and_truth(product, (1, 2, 3, 6, 12)[product.seed % 5]) for product in products]
        figures[f"{kind}: coverage"] = np.mean([c.lower <= truth <= c.upper for c, truth in runs])
        if kind == "zero":
            figures["zero: share claiming a return"] = np.mean([c.lower > 0 for c, _ in runs])
        else:
            figures[f"{kind}: claimed over true"] = sum(c.mean for c, _ in runs) / sum(t for _, t in runs)
    return figures


def long_history(size: int, periods: int, seed: int) -> Situation:
    """A guarded product, with its pairs, walked from the start to halfway to its best values."""
    product, history = make_product("guardrail", size, 0.015, seed), []
    rng = product.random()
    for month in range(periods):
        values = product.start + (product.best() - product.start) * month / periods / 2
        served = [space.around(value, 0.15, 0.15) for space, value in zip(product.spaces, values, strict=True)]
        evidence = read(product, np.array(served), 0, rng, pairs=True)
        history.append(replace(evidence, age=evidence.age + PERIOD_DAYS * (periods - 1 - month)))
    stations = [Station(f"p{i}", c.space, c.start, served[i]) for i, c in enumerate(product.curves)]
    limits = (Guardrail(1, +1, GUARDRAIL_LIMIT * product.gap),)
    return Situation(tuple(stations), ("objective", "guardrail"), tuple(history), limits)


def speed(seeds: range) -> dict[str, float]:
    figures = {}
    for size, periods in ((10, 12), (200, 36)):
        guarded = long_history(size, periods, seeds[0])
        for name, situation in (("a binding guardrail", guarded), ("none", replace(guarded, guardrails=()))):
            started = time.process_time()
            adaptive(situation)
            figures[f"CPU seconds, {size} parameters, {periods} periods, {name}"] = time.process_time() - started
    return figures


CHECKS = {calibration: 30, stillness: 100, guardrail: 200, duplicates: 12, flat: 30, returns: 100, speed: 1}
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
