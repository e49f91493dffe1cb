"""Ta-Feng purchases as they are: blocked reviews, false positives, and an effect on the top 1% of customers alone.

python -m benchmarks.dirty.tafeng tafeng.csv.gz [--every N] [--first-seed N]
"""

import argparse
from collections import Counter

import numpy as np
import pandas as pd

from benchmarks.dirty.programs import FIRST_DAY, buckets, send, twins
from benchmarks.long_run.service import rehearsal
from benchmarks.real_data.tafeng_null import METRICS

NEARLY_EMPTY = pd.date_range("2000-12-19", "2000-12-25")
PARAMETERS, PLANTED = [f"p{n}" for n in range(40)], 0.3


def run(rows, start, seed):
    """Four weeks from `start`, after up to eight of history."""
    rows = rows.assign(day=(rows.date - start).dt.days).query("-56 <= day < 28").drop(columns="date")
    measured = rows.day >= 7
    spent = rows[measured].groupby("unit_id").revenue.sum()
    top = measured & rows.unit_id.isin(spent.nlargest(len(spent) // 100).index)
    with rehearsal(seed) as service:
        (null,) = twins(service.http, ["null"], PARAMETERS, seed, metrics=METRICS).values()
        (planted,) = twins(service.http, ["planted"], PARAMETERS[:1], seed, metrics=METRICS[:1]).values()
        service.clock("2026-01-30")
        extra = PLANTED * rows.revenue * top * (buckets(planted, rows.unit_id)["p0"] == 1)
        send(null, rows)
        send(planted, rows.assign(revenue=rows.revenue + extra))
        alerts, (before, after) = (
            null.get("alerts")["alerts"],
            (one.get("estimates")["estimates"] for one in (null, planted)),
        )
    for alert in alerts:
        alert["days"] = [pd.Timestamp(day) - FIRST_DAY + start for day in alert["days"]]
    scores = [
        (row["metric"], abs(row[side]["estimate"]) > 1.96 * row[side]["se"])
        for row in before
        for side in ("low", "high")
    ]
    old, new = (next(r for r in one if (r["parameter"], r["metric"]) == ("p0", "revenue")) for one in (before, after))
    assert old["units"] == new["units"]
    found = (new["absolute"]["high"]["estimate"] - old["absolute"]["high"]["estimate"]) * new["units"][2]
    return alerts, scores, found / extra.sum()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    parser.add_argument("--every", type=int, default=4, help="days between the starts of periods")
    parser.add_argument("--first-seed", type=int, default=5000)
    options = parser.parse_args()
    rows = pd.read_csv(options.path, dtype={"user": str}, parse_dates=["date"]).rename(columns={"user": "unit_id"})
    starts = pd.date_range("2000-11-15", "2001-02-01", freq=f"{options.every}D")
    runs = (run(rows, start, seed) for seed, start in enumerate(starts, options.first_seed))
    alerts, scores, recovered = zip(*runs, strict=True)
    blockers = [
        [one for one in some if one["blocks"] and not (one["days"] and set(one["days"]) <= set(NEARLY_EMPTY))]
        for some in alerts
    ]
    print(f"{sum(map(bool, blockers))} of {len(starts)} reviews are blocked, leaving 19 to 25 December aside.")
    causes = Counter((one["kind"], *(str(day.date()) for day in one["days"])) for some in blockers for one in some)
    print(*(f"  {' '.join(cause)}: {count}" for cause, count in sorted(causes.items())), sep="\n")
    print(
        "Reviews with each kind of alert:", dict(Counter(k for some in alerts for k in {one["kind"] for one in some}))
    )
    table = pd.DataFrame([one for some in scores for one in some], columns=["metric", "significant"])
    print(table.groupby("metric").significant.agg(["mean", "size"]).round(4))
    print(f"Share of the planted effect recovered: mean {np.mean(recovered):.2f}, least {min(recovered):.2f}")


if __name__ == "__main__":
    main()
