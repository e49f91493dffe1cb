"""The server's CPU seconds for a day of 1M units, here and in another checkout. Linux only.

python -m benchmarks.dirty.cost OTHER_CHECKOUT
"""

import os
import sys
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

from benchmarks.dirty.programs import FIRST_DAY
from benchmarks.real_data.server import Program, checked, serving, set_clock
from benchmarks.speed.clocks import children, cpu_seconds, timed
from tests.service import MEDIA, START, encode

UNITS, KNOWN = 1_000_000, 1_200_000
PARAMETERS, METRICS = [f"p{n}" for n in range(20)], [f"m{n}" for n in range(5)]
DAYS = range(-2, 10)  # from the period's first. Columns are compared once there is a week of them
WARM_UP = 3


def files(rng):
    ids, habits = pd.Series(np.arange(KNOWN)).map("user-{:010}".format), rng.lognormal(0, 0.7, KNOWN)
    users = pd.DataFrame({"unit_id": ids, "platform": rng.choice(["ios", "android", "web"], KNOWN)})
    for day in DAYS:
        who = rng.permutation(KNOWN)[:UNITS]
        values = {name: (3 * habits[who] * rng.standard_exponential(UNITS)).round(1) for name in METRICS}
        yield encode(users.iloc[who].assign(date=(FIRST_DAY + pd.Timedelta(days=day)).date(), **values), "parquet")


@contextmanager
def uploader(checkout):
    """A function that gives the CPU seconds from a file's upload to fresh estimates and alerts."""
    with mock.patch.dict(os.environ, PYTHONPATH=str(checkout)), serving(str(START)) as http:
        metrics = [{"name": name, "weight": 1} for name in METRICS]
        program = Program(http, "cost", PARAMETERS, metrics=metrics, segments=["platform"], burn_in_days=0, holdback=0)
        set_clock(http, (FIRST_DAY + pd.Timedelta(days=DAYS.stop)).date())
        clock = partial(cpu_seconds, children()[-1])

        def upload(file):
            checked(http.post(f"{program.path}/observations", content=file, headers={"content-type": MEDIA["parquet"]}))
            while program.get("estimates")["stale"]:
                time.sleep(0.5)
            program.get("alerts")

        yield lambda file: timed(partial(upload, file), cpu_clock=clock)[1].cpu


def main(other):
    # The two servers take each day in turn, so that other load on the machine falls on both alike.
    with uploader(other) as theirs, uploader(Path(__file__).parents[2]) as ours:
        costs = [(theirs(file), ours(file)) for file in files(np.random.default_rng(5000))]
    table = pd.DataFrame(costs, DAYS, ["other", "here"]).iloc[WARM_UP:]
    print(table.round(2).to_string())
    print(f"Mean {table.other.mean():.2f} and {table.here.mean():.2f}: {table.here.sum() / table.other.sum() - 1:+.0%}")


if __name__ == "__main__":
    main(sys.argv[1])
