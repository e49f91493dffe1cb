"""A/A months whose guardrails rest on rare events: how often is a station paused?

python -m benchmarks.dirty.rare [--first-seed N] [--months N]
"""

import argparse
from itertools import pairwise

import numpy as np
import pandas as pd

from benchmarks.dirty.faults import size
from benchmarks.dirty.programs import send, twins
from benchmarks.long_run.service import rehearsal
from tests.service import unit_ids

UNITS = 900
LOOKS = [0, 1, 2, 4, 7, 8, 9, 12, 28]  # uploads are closest where a window has just begun, and has fewest events
METRICS = [
    {"name": "y", "weight": 1},
    {"name": "crashes", "max_rise": 0.02},
    {"name": "completion", "numerator": "paid", "denominator": "checkouts", "max_drop": 0.02},
]


def paused(program, rng):
    rows = pd.DataFrame({"day": np.repeat(range(28), UNITS), "unit_id": unit_ids(UNITS) * 28})
    checkouts = rng.poisson(size(rng, 0.002, 0.1), len(rows))
    rows = rows.assign(
        y=rng.normal(10, 2, len(rows)),
        crashes=rng.poisson(size(rng, 0.001, 0.03), len(rows)),
        checkouts=checkouts,
        paid=rng.binomial(checkouts, rng.uniform(0.5, 0.95)),
    )
    for first, end in pairwise(LOOKS):
        send(program, rows[rows.day.between(first, end - 1)])
    return any(one["state"] == "paused" for one in program.get("parameters")["parameters"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=5000)
    parser.add_argument("--months", type=int, default=150)
    options = parser.parse_args()
    with rehearsal(0) as service:
        seeds = range(options.first_seed, options.first_seed + options.months)
        programs = {seed: twins(service.http, ["rare"], "abc", seed, metrics=METRICS)["rare"] for seed in seeds}
        service.clock("2026-01-30")
        count = sum(paused(program, np.random.default_rng(seed)) for seed, program in programs.items())
    print(f"{count} of {options.months} months had a pause.")


if __name__ == "__main__":
    main()
