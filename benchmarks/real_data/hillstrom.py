"""Hillstrom's e-mail experiment as one station with logged assignment.

python -m benchmarks.real_data.hillstrom hillstrom.csv.gz
"""

import sys

import pandas as pd

from benchmarks.real_data.server import Program, serving, set_clock

BUCKETS = {"Womens E-Mail": "low", "No E-Mail": "current", "Mens E-Mail": "high"}
VISIT_RATES = {"low": 0.151400, "current": 0.106167, "high": 0.182757}


def main(path):
    rows = pd.read_csv(path)  # it has no ids, and identical rows are different people
    rows = rows.assign(date="2008-03-20", unit_id=rows.index, bucket_email=rows.arm.map(BUCKETS))
    metrics = [{"name": "visit", "weight": 1}, {"name": "conversion"}, {"name": "spend"}]
    with serving("2008-03-19") as http:
        program = Program(http, "mail", ["email"], metrics=metrics, assignment="logged", burn_in_days=0)
        set_clock(http, "2008-03-21")
        program.send(rows)
        for row in program.get("trajectories", metric="visit")["rows"]:
            print(f"{row['bucket']}: {row['units']:,} units, visit rate {row['mean']:.6f}")
            assert round(row["mean"], 6) == VISIT_RATES[row["bucket"]]
        for row in program.get("estimates")["estimates"]:
            sides = [f"{row[s]['estimate']:+.4f} ± {row[s]['se']:.4f}" for s in ("low", "high") if row[s]]
            print(row["metric"], *sides or [row["reason"]], sep="  ")
        print("Alerts:", program.get("alerts")["alerts"])


if __name__ == "__main__":
    main(sys.argv[1])
