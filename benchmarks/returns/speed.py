"""CPU seconds to read a table, fit it, total one more launch set, and build the whole report.

python -m benchmarks.returns.speed [TESTS...]
"""

import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from benchmarks.returns.simulated import simulate
from tuner.abtests.returns import fit, report
from tuner.abtests.table import read_tests
from tuner.tabular import Format


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), round(time.process_time() - start, 3)


def main(*sizes):
    for tests in map(int, sizes or (1, 1000, 100_000)):
        arms, truth, won = simulate("student by arm", tests, 3, 1)
        table = pd.DataFrame({"test": arms.test, "arm": range(3 * tests), "effect": arms.effect, "se": arms.se})
        with tempfile.TemporaryDirectory() as folder:
            table.to_csv(path := Path(folder, "tests.csv"), index=False)
            frame, reading = timed(read_tests, path, Format.CSV)
        found, fitting = timed(fit, frame)
        total, adding = timed(found.total, won)
        print(f"{tests:,} tests: read {reading}, fit {fitting}, total {adding}, report {timed(report, frame)[1]}")
        print(f"  true {truth[won].sum():.1f}, interval {total.interval[0]:.1f} to {total.interval[1]:.1f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
