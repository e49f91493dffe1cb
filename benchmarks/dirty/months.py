"""Simulated months, each reviewed clean, with and without history, and once for every way to spoil it.

python -m benchmarks.dirty.months [--first-seed N] [--seeds N]
"""

import argparse

import numpy as np
import pandas as pd

from benchmarks.dirty.faults import FAULTS
from benchmarks.dirty.programs import buckets, send, twins
from benchmarks.long_run.service import rehearsal
from tests.service import unit_ids

UNITS, STEP, LIMIT, CONFIDENT = 3000, 0.1, 0.05, 0.9
METRICS = [
    {"name": "revenue", "weight": 1},
    {"name": "ctr", "numerator": "clicks", "denominator": "views", "weight": 1},
    {"name": "minutes", "max_drop": LIMIT},
]
PARAMETERS = ["mixed", "slight", "harmful"]
"""Raising `mixed` gains on the whole but loses on iOS, and raising `slight` loses a little. Raising `harmful` gains,
but in every other month a whole step breaks the guardrail."""
CLEAN = {"clean": lambda rows, _: rows, "clean-no-history": lambda rows, _: rows[rows.day >= 0]}
"""The second is the fair comparison for the faults that also take the history away."""


def month(rng, bucket, harm):
    """Rows for active units only, over four weeks of history and four of the period."""
    platform = rng.choice(["ios", "android", "web"], UNITS, p=[0.35, 0.45, 0.2])
    habit, weekend = rng.lognormal(0, 0.5, UNITS), np.where(np.arange(56) % 7 < 2, 0.8, 1)
    day, unit = np.nonzero(rng.random((56, UNITS)) < rng.beta(1.2, 1.5, UNITS) * weekend[:, None])
    mixed, slight, harmful = (bucket[name][unit] * (day >= 28) for name in PARAMETERS)
    lift = 1 + mixed * np.where(platform[unit] == "ios", -0.3, 0.3) - 0.01 * slight + 0.06 * harmful
    views = rng.poisson(10 * habit[unit])
    return pd.DataFrame(
        {
            "day": day - 28,
            "unit_id": np.array(unit_ids(UNITS), object)[unit],
            "platform": platform.astype(object)[unit],
            "slight": bucket["slight"][unit],
            "revenue": habit[unit] * lift * rng.gamma(3, 2, len(day)) * (rng.random(len(day)) < 0.7),
            "minutes": habit[unit] * (1 - harm * (harmful == 1)) * rng.gamma(6, 3, len(day)),
            "views": views,
            "clicks": rng.binomial(views, 0.2),
        }
    )


def outcome(program, harm):
    alarms = {one["parameter"] for one in program.get("alerts")["alerts"] if one["kind"] == "guardrail"}
    review = program.post("reviews")
    blocked = bool(review["blockers"])
    confident = (move for move in review["moves"] if move["probability_of_gain"] >= CONFIDENT)
    steps = dict.fromkeys(PARAMETERS, 0) | {move["parameter"]: (move["to"] - move["from"]) / STEP for move in confident}
    wrong = steps["mixed"] < 0 or steps["slight"] > 0 or steps["harmful"] < 0 or steps["harmful"] * harm > LIMIT
    return {
        "months": 1,
        "wrong": wrong and not blocked,
        "blocked": blocked,
        "right": steps["mixed"] > 0 and not blocked,
        "false alarm": bool(alarms - {"harmful"} if harm else alarms),
        "with harm": harm > 0,
        "alarm": harm > 0 and "harmful" in alarms,
        "alarm or blocked": harm > 0 and ("harmful" in alarms or blocked),
    }


def outcomes(seed):
    rng = np.random.default_rng(seed)
    harm = rng.uniform(0.1, 0.3) * (seed % 2)
    with rehearsal(seed) as service:
        programs = twins(service.http, CLEAN | FAULTS, PARAMETERS, seed, metrics=METRICS, segments=["platform"])
        service.clock("2026-01-30")
        rows = month(rng, buckets(programs["clean"], unit_ids(UNITS)), harm)
        for name, program in programs.items():
            send(program, (CLEAN | FAULTS)[name](rows, rng).drop(columns="slight"))
            yield {"fault": name} | outcome(program, harm)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=5000)
    parser.add_argument("--seeds", type=int, default=20)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    table = pd.DataFrame(one for seed in seeds for one in outcomes(seed)).groupby("fault", sort=False).sum()
    table.loc["all spoilt"] = table.drop(list(CLEAN)).sum()
    print(table.to_string())


if __name__ == "__main__":
    main()
