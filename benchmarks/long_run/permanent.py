"""Buckets that never change, and parameters that do nothing: how often is a return claimed?

python -m benchmarks.long_run.permanent hash|logged|ignored [RUNS [SEED]]

`ignored` is the control: `hash`, with the periods counted as independent.
"""

import sys
from contextlib import nullcontext
from datetime import timedelta
from unittest import mock

import numpy as np
import pandas as pd

from allocation.hashing import BUCKETS
from benchmarks.long_run.service import rehearsal
from tests.service import START, days, unit_ids
from tuner.evidence import policy_input

NAMES = [f"p{number}" for number in range(6)]
DAYS, UNITS = 7, 600


def run(service, assignment, seed, periods=5):
    """The returns. Users' habits last, and no history adjusts for them, so every period repeats the same error."""
    rng, ids = np.random.default_rng(seed), unit_ids(UNITS)
    habit = rng.normal(10, 2, UNITS)
    if assignment == "logged":
        service.create(NAMES, assignment="logged")
        logged = {f"bucket_{name}": rng.choice(BUCKETS, UNITS) for name in NAMES}
    else:
        service.create(NAMES, reshuffle="never")
        logged = {}
    for period in range(periods):
        dates = days(START + timedelta(1 + DAYS * period), DAYS)
        service.clock(dates[-1])
        rows = (pd.DataFrame({"date": day, "unit_id": ids, "y": rng.normal(habit, 2)} | logged) for day in dates)
        service.send(pd.concat(rows), format="parquet")
        review = service.post("reviews")
        service.post(f"reviews/{review['id']}/approve", {"override": True, "note": "a chance imbalance"})
    service.clock(dates[-1] + timedelta(1))
    return service.get("returns")


def main(assignment, runs=60, seed=100):
    found = []
    for one in range(int(seed), int(seed) + int(runs)):
        independent = mock.patch.object(policy_input, "design_effect", side_effect=lambda _, rho: np.ones_like(rho))
        with rehearsal(one) as service, independent if assignment == "ignored" else nullcontext():
            found.append(run(service, assignment, one))
    claims = sum(bool(one["interval"]) and not one["interval"][0] <= 0 <= one["interval"][1] for one in found)
    moved = sum(bool(one["estimate"]) for one in found)
    print(f"{assignment}: {claims} of {len(found)} runs claim a return; {moved} moved a value")


if __name__ == "__main__":
    main(*sys.argv[1:])
