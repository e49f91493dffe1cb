"""An effect that is positive for ten days and negative after: how often does the first review move towards it?

Sizes are in standard errors of one side against current over the measured days. Settings are the defaults.

python -m benchmarks.long_run.novelty [RUNS [SEED]]
"""

import sys
from datetime import timedelta

import numpy as np
import pandas as pd

from benchmarks.long_run.service import rehearsal
from tests.service import START, days, unit_ids

UNITS, DAYS, BURN_IN = 900, 30, 7
CASES = [(0, 0), (3, -1), (6, -0.5), (6, -2), (12, -0.5), (12, -1), (25, -0.5), (25, -2), (100, -1)]


def moves_towards(service, seed, boost, after):
    rng, ids = np.random.default_rng(seed), unit_ids(UNITS)
    service.create(["a"], burn_in_days=BURN_IN)
    dates = days(START + timedelta(1), DAYS)
    bucket, habit = service.buckets(ids, dates[0])["a"], rng.normal(10, 0.4, UNITS)
    se = np.sqrt((0.4**2 + 2**2 / (DAYS - BURN_IN)) * 6 / UNITS)
    effect = se * np.where(np.arange(DAYS) < 10, boost, after)[:, None] * bucket
    rows = {"date": np.repeat(dates, UNITS), "unit_id": ids * DAYS, "y": rng.normal(habit + effect, 2).ravel()}
    service.clock(dates[-1])
    service.send(pd.DataFrame(rows), format="parquet")
    return service.post("reviews")["moves"][0]["to"] > 0.5


def main(runs=12, seed=0):
    for case, (boost, after) in enumerate(CASES):
        count = 0
        for run in range(seed + case * runs, seed + (case + 1) * runs):
            with rehearsal(run) as service:
                count += moves_towards(service, run, boost, after)
        print(f"{boost:+} then {after:+}: {count} of {runs} move towards it", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
