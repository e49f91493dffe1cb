"""Ta-Feng purchases with nothing added: how often is a contrast significant at 5%?

python -m benchmarks.real_data.tafeng_null tafeng.csv.gz
"""

import sys

import pandas as pd

from benchmarks.real_data.server import Program, serving, set_clock
from benchmarks.real_data.tafeng import purchases

PROGRAMS, PARAMETERS = 10, 100
METRICS = [
    {"name": "revenue", "weight": 1},
    {"name": "items"},
    {"name": "price", "numerator": "revenue", "denominator": "items"},
]


def main(path):
    rows, scores = purchases(path), []
    with serving("2000-12-31") as http:
        names = [f"p{n}" for n in range(PARAMETERS)]
        programs = [Program(http, f"null{n}", names, metrics=METRICS) for n in range(PROGRAMS)]
        set_clock(http, "2001-01-31")
        alarms = 0
        for program in programs:
            program.send(rows)
            alarms += sum(alert["kind"] == "sample_ratio" for alert in program.get("alerts")["alerts"])
            for row in program.get("estimates")["estimates"]:
                for effect in (row["low"], row["high"]):
                    lower, upper = effect["interval"]
                    significant = abs(effect["estimate"]) > 1.96 * effect["se"]
                    scores.append((row["metric"], significant, not lower <= 0 <= upper, effect["se"]))
    by_metric = pd.DataFrame(scores, columns=["metric", "significant", "interval_misses", "se"]).groupby("metric")
    table = by_metric.mean().assign(contrasts=by_metric.size())
    print(table.round(4), f"{alarms} sample-ratio alarms", sep="\n")
    assert 0.03 <= table.significant["objective"] <= 0.07


if __name__ == "__main__":
    main(sys.argv[1])
