"""Each ASOS experiment's late effect predicted from its early one, with that experiment left out of the fit.

The rows are cumulative, so the last holds the early users too. Under independent increments the two readings' noise
has covariance se_last². The late effect is what is left of the last reading once the early one's share of the
information is taken out, so its noise is uncorrelated with the early noise and cannot flatter any prediction.

python -m benchmarks.long_run.asos asos.csv.gz
"""

import sys

import numpy as np
import pandas as pd

from analysis.surrogates import conversion
from analysis.surrogates.factor_fit import Experiments

EARLY_DAYS = 7


def readings(path):
    """One row for each arm and metric that ran at least twice as long as the early reading."""
    rows = pd.read_csv(path, dtype={"experiment_id": str}).dropna().sort_values("time_since_start")
    rows = rows[(rows.count_c > 0) & (rows.count_t > 0) & (rows.mean_c > 0) & (rows.variance_c > 0)]
    rows["effect"] = rows.mean_t / rows.mean_c - 1
    rows["se"] = np.sqrt(rows.variance_t / rows.count_t + rows.variance_c / rows.count_c) / rows.mean_c
    keys = ["experiment_id", "variant_id", "metric_id"]
    early = rows[rows.time_since_start <= EARLY_DAYS].groupby(keys).last()
    both = early.join(rows.groupby(keys).last().add_suffix("_last")).reset_index()
    both["share"] = (both.se_last / both.se) ** 2
    both = both[(both.time_since_start_last >= 2 * EARLY_DAYS) & (both.share < 0.8)]
    return both.assign(
        late=(both.effect_last - both.share * both.effect) / (1 - both.share),
        se_late=both.se_last / np.sqrt(1 - both.share),
    )


def left_out(rows):
    """Where no factor is given, the prediction is no effect."""
    cluster = pd.factorize(rows.experiment_id)[0]
    independent = np.tile(np.eye(2), (len(rows), 1, 1))
    found = Experiments(rows[["effect", "late"]].values, rows[["se", "se_late"]].values, cluster, independent)
    slopes = [conversion.subtract(found.rows(cluster != one)).prediction.get(0, 0.0) for one in range(found.count)]
    return rows.assign(predicted=np.array(slopes)[cluster] * rows.effect), conversion.subtract(found)


def main(path):
    everything = readings(path)
    for metric, own in [*everything.groupby("metric_id"), ("all", everything)]:
        rows, fit = left_out(own)
        guesses = {"face value": rows.effect, "ours": rows.predicted, "zero": 0.0, "noise alone": None}
        errors = {
            name: np.sqrt(np.mean((rows.se_late if guess is None else rows.late - guess) ** 2))
            for name, guess in guesses.items()
        }
        print(f"metric {metric}: {rows.experiment_id.nunique()} experiments, {len(rows)} readings, {fit}")
        print("  RMS error: " + ", ".join(f"{name} {error:.2%}" for name, error in errors.items()))


if __name__ == "__main__":
    main(sys.argv[1])
