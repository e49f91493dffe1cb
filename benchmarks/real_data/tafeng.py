"""Ta-Feng purchases with an effect added to two of ten parameters: reviewed, approved and served.

python -m benchmarks.real_data.tafeng tafeng.csv.gz
"""

import sys

import pandas as pd

from allocation import bulk
from benchmarks.real_data.server import Program, serving, set_clock

EFFECTS = {"p2": 0.15, "p7": -0.15}  # on revenue, for each bucket up


def purchases(path):
    """January 2001, and the 56 days before it as history."""
    rows = pd.read_csv(path, dtype={"user": str}).rename(columns={"user": "unit_id"})
    return rows[rows.date.between("2000-11-06", "2001-01-31")]


def with_effects(rows, stations):
    salts = {station["parameter"]: station["salt"] for station in stations}
    buckets = bulk.buckets([salts[name] for name in EFFECTS], bulk.Ids.of(rows.unit_id.tolist())).astype(int) - 1
    lift = sum(effect * bucket for effect, bucket in zip(EFFECTS.values(), buckets, strict=True))
    return rows.assign(revenue=rows.revenue * (1 + lift * (rows.date >= "2001-01-01")))


def main(path):
    with serving("2000-12-31") as http:
        program = Program(
            http, "shop", [f"p{n}" for n in range(10)], metrics=[{"name": "revenue", "weight": 1}], holdback=0
        )
        set_clock(http, "2001-02-01")
        program.send(with_effects(purchases(path), program.get("stations")["stations"]))
        for alert in program.get("alerts")["alerts"]:
            print(f"{alert['kind']}: {alert['message']}")
            if alert["kind"] == "thin_day":
                program.post(f"days/{alert['message'][:10]}/exclude")
        review = program.post("reviews")
        moves = {move["parameter"]: move for move in review["moves"]}
        for row in program.get("estimates")["estimates"]:
            if row["metric"] == "objective":
                name, gradient = row["parameter"], row["gradient"]
                print(
                    f"{name}: true gradient {EFFECTS.get(name, 0) / 0.1:+.2f}, read {gradient['estimate']:+.2f} "
                    f"± {gradient['se']:.2f}, shrunk {gradient['shrunk']:+.2f}, moves to {moves[name]['to']}"
                )
        assert all((moves[name]["to"] - 0.5) * effect > 0 for name, effect in EFFECTS.items())
        program.post(f"reviews/{review['id']}/approve")
        set_clock(http, "2001-02-02")
        for unit in range(1, 51):
            served = program.get(f"assignments/{unit}")
            for name, bucket in served["buckets"].items():
                assert served["values"][name] == moves[name][bucket.replace("current", "to")]
        print("The approved values are served on 2001-02-02.")


if __name__ == "__main__":
    main(sys.argv[1])
