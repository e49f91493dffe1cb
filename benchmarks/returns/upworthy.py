"""Pick winners on half of each Upworthy arm, and measure them on the other half.

python -m benchmarks.returns.upworthy FILE [FIRST_SEED] [SPLITS]

FILE has one row per arm of the Upworthy Research Archive, with test_id, impressions and clicks.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.abtests import Prior
from tuner.abtests.returns import fit
from tuner.abtests.table import read_tests
from tuner.abtests.winners import launches
from tuner.tabular import Format


def split(archive, seed):
    """The first halves as a table of tests with a random control, and the second halves' effects."""
    rng = np.random.default_rng(seed)
    test, shown, clicks = archive["test_id"], archive["impressions"], archive["clicks"]
    units = shown // 2
    first = rng.hypergeometric(clicks, shown - clicks, units)
    control = pd.Series(rng.random(len(test))).groupby(test).rank() == 1
    rate, later = first / units, (clicks - first) / (shown - units)
    table = pd.DataFrame({"test": test, "arm": archive.index, "control": control, "units": units, "mean": rate})
    with tempfile.TemporaryDirectory() as folder:
        table.assign(sd=np.sqrt(rate * (1 - rate))).to_parquet(path := Path(folder, "half.parquet"))
        frame = read_tests(path, Format.PARQUET)
    return frame, (later - later.where(control).groupby(test).transform("first"))[~control].to_numpy()


def main(path, first=100, splits=20):
    archive = pd.read_csv(path, dtype={"test_id": str})
    archive = archive[archive.duplicated("test_id", keep=False)].reset_index(drop=True)
    rows = []
    for seed in range(int(first), int(first) + int(splits)):
        frame, later = split(archive, seed)
        won = launches(frame)
        estimates = {prior.value: fit(frame, prior).total(won).estimate for prior in Prior}
        rows.append({"held out": later[won].sum(), "naive": frame["effect"][won].sum(), **estimates})
    sums = pd.DataFrame(rows)
    errors = 100 * (sums.div(sums["held out"], axis=0) - 1)
    summary = {"mean sum": sums.mean(), "error %": 100 * (sums.mean() / sums["held out"].mean() - 1)}
    print(pd.DataFrame(summary | {"se": errors.sem(), "least": errors.min(), "most": errors.max()}).round(2))


if __name__ == "__main__":
    main(*sys.argv[1:])
