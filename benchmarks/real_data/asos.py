"""The three-arm ASOS experiments as cumulative summaries. Rows go in as they are, and are mended as messages ask.

python -m benchmarks.real_data.asos asos.csv.gz
"""

import sys
from collections import defaultdict

import numpy as np
import pandas as pd

from benchmarks.real_data.server import Program, serving, set_clock

START = pd.Timestamp("2020-01-01")
METRICS = [{"name": "m1", "weight": 1}, {"name": "m2"}, {"name": "m3"}, {"name": "m4"}]
MENDS = {
    "sd is missing": lambda rows: rows[rows.groupby(["time", "metric"]).sd.transform("count") == 3],
    "with other numbers": lambda rows: rows[rows.time == rows.groupby(["date", "metric"]).time.transform("max")],
}


def as_summaries(experiment):
    """The control is current, and the two treatments are low and high."""
    (_, first), (_, second) = experiment.groupby("variant_id")
    arms = [
        pd.DataFrame(
            {
                "time": rows.time_since_start,
                "metric": "m" + rows.metric_id.astype(str),
                "bucket": bucket,
                "units": rows[f"count_{arm}"],
                "mean": rows[f"mean_{arm}"],
                "sd": np.sqrt(rows[f"variance_{arm}"]),
            }
        )
        for bucket, rows, arm in (("low", first, "t"), ("current", first, "c"), ("high", second, "t"))
    ]
    rows = pd.concat(arms, ignore_index=True)
    elapsed = pd.to_timedelta(np.maximum(np.ceil(rows.time.round(6)) - 1, 0), unit="D")
    return rows.assign(date=START + elapsed, since=START, parameter="arm")


def agreeing(program, rows):
    """How many contrasts have an estimate. Each must equal plain arithmetic on the last rows."""
    count = 0
    for row in program.get("estimates")["estimates"]:
        own = rows[rows.metric == row["metric"]]
        last = own[own.date == own.date.max()].set_index("bucket")
        for side in ("low", "high"):
            if len(last) and row[side]:
                base = np.average(last["mean"], weights=last.units)
                effect = (last["mean"][side] - last["mean"]["current"]) / base
                se = np.sqrt((last.sd**2 / last.units)[[side, "current"]].sum()) / base
                np.testing.assert_allclose([row[side]["estimate"], row[side]["se"]], [effect, se], rtol=1e-8)
                count += 1
    return count


def note_alerts(program, name, messages):
    for alert in program.get("alerts")["alerts"]:
        if alert["kind"] != "late_data":
            kind = "0 units" if "with 0 units" in alert["message"] else alert["kind"]
            messages[kind].append(f"{name}: {alert['message']}")


def main(path):
    everything = pd.read_csv(path, dtype={"experiment_id": str})
    experiments = {name: rows for name, rows in everything.groupby("experiment_id") if rows.variant_id.nunique() == 2}
    messages, contrasts = defaultdict(list), 0
    with serving("2019-12-31") as http:
        programs = {name: Program(http, f"e{name}", ["arm"], metrics=METRICS, burn_in_days=0) for name in experiments}
        set_clock(http, "2020-12-31")
        for name, program in programs.items():
            rows, mends = as_summaries(experiments[name]), dict(MENDS)
            if (rows.units == 0).any():  # later rows supersede these, so see what they say on their own day
                program.send(rows[rows.time == rows.time[rows.units == 0].min()], "summaries")
                note_alerts(program, name, messages)
            while not (response := program.offer(rows, "summaries", mode="replace")).is_success:
                detail = response.json()["detail"]
                fault = next((fault for fault in mends if fault in detail), None) or sys.exit(f"{name}: {detail}")
                messages[fault].append(f"{name}: {detail}")
                rows = mends.pop(fault)(rows)
            note_alerts(program, name, messages)
            contrasts += agreeing(program, rows)
    print(
        f"{len(experiments)} experiments; {contrasts} of {8 * len(experiments)} contrasts have an estimate, and agree"
    )
    for kind, found in messages.items():
        print(f"{kind}, in {len(found)} experiments. {found[0]}")


if __name__ == "__main__":
    main(sys.argv[1])
