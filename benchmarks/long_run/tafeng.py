"""A/A experiments cut from the Ta-Feng purchases: there is no true factor between items and revenue to find.

python -m benchmarks.long_run.tafeng tafeng.csv.gz
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from tuner.longrun.table import convert_file

TABLES, TESTS, UNITS = 40, 100, 8000
METRICS = ["items", "revenue"]


def reading(test, totals, half=""):
    first, second = np.split(totals / totals.mean(axis=0), 2)
    se = np.sqrt((first.var(axis=0, ddof=1) + second.var(axis=0, ddof=1)) / len(first))
    effects = first.mean(axis=0) - second.mean(axis=0)
    return [(test, *row, half) for row in zip(METRICS, effects, se, strict=True)]


def main(path):
    totals = pd.read_csv(path).groupby("user")[METRICS].sum().to_numpy(float)
    rng, found = np.random.default_rng(1), {"whole": [], "halves": []}
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "tests.csv")
        for _ in range(TABLES):
            draws = [totals[rng.choice(len(totals), UNITS, replace=False)] for _ in range(TESTS)]
            whole = [row for test, one in enumerate(draws) for row in reading(test, one)]
            halves = [row for test, one in enumerate(draws) for h in (0, 1) for row in reading(test, one[h::2], h)]
            for form, rows in (("whole", whole), ("halves", halves)):
                pd.DataFrame(rows, columns=["test", "metric", "effect", "se", "half"]).to_csv(file, index=False)
                found[form].append(convert_file(file, "revenue").factors["items"])
    for form, factors in found.items():
        naive = [one.methods["naive"] for one in factors]
        print(
            f"{form}: naive {np.mean([one.naive for one in factors]):.2f}, "
            f"significant in {sum(bool(one and one.interval[0] > 0) for one in naive)} of {TABLES}; "
            f"ours gives a factor in {sum(one.estimate is not None for one in factors)}"
        )


if __name__ == "__main__":
    main(sys.argv[1])
