"""How often the 95% interval holds the winners' true sum, and how much of the naive sum is kept.

python -m benchmarks.returns.coverage [TESTS] [ARMS] [RUNS] [FIRST_SEED] [PRIOR] [SHAPE...]
"""

import sys

import numpy as np
import pandas as pd

from analysis.abtests import Prior, fit
from benchmarks.returns.simulated import SHAPES, simulate


def run(shape, tests, arms, seed, prior):
    data, truth, won = simulate(shape, tests, arms, seed)
    found = fit(data, prior)
    total, true = found.total(won), truth[won].sum()
    covered = total.interval[0] <= true <= total.interval[1]
    return {"true": true, "naive": total.naive, "estimate": total.estimate, "covered": covered}


def main(tests=200, arms=3, runs=200, first=10_000, prior="learned", *shapes):
    seeds, rows = range(int(first), int(first) + int(runs)), {}
    for shape in shapes or SHAPES:
        found = pd.DataFrame([run(shape, int(tests), int(arms), seed, Prior(prior)) for seed in seeds])
        found = found[found["naive"] > 0]
        kept = found["estimate"] / found["naive"]
        rows[shape] = {**found.mean(), "kept": kept.mean(), "kept under 5%": np.mean(kept.abs() < 0.05)}
    print(pd.DataFrame(rows).T.round(3).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
