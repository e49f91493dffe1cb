"""A product in which clicks rise while retention falls, tuned on clicks and on learned weights.

python -m benchmarks.long_run.clickbait [RUNS [SEED]]
"""

import sys
from datetime import timedelta

import numpy as np
import pandas as pd

from benchmarks.long_run.service import rehearsal
from tests.service import START, days, unit_ids

# Per unit of each parameter, the relative change in clicks and in minutes. Retention follows from those two.
SLOPES = np.array([[0.6, -0.2], [0.5, -0.1], [0.5, 0.0], [0.4, -0.3], [-0.4, 0.1], [0.2, 0.4], [0, 0.4], [-0.2, -0.4]])
FACTORS = np.array([-0.15, 0.3])
NAMES = [f"p{number}" for number in range(len(SLOPES))]
METRICS = [{"name": "clicks", "weight": 1}, {"name": "minutes"}, {"name": "retained"}]
DAYS = 7


class Product:
    """Each user has lasting habits and a daily mood. Both raise all three metrics, so noise says that clicks help."""

    def __init__(self, service, seed, units=4000, **settings):
        self.service, self.rng, self.ids = service, np.random.default_rng(seed), unit_ids(units)
        self.habit, self.first = self.rng.normal(0, 0.2, (units, 1)), START + timedelta(1)
        service.create(NAMES, metrics=METRICS, **settings)
        service.send(self.rows(days(START - timedelta(3), 4), np.zeros((units, len(NAMES)))))

    def rows(self, dates, offsets):
        lift = offsets @ SLOPES
        frames = []
        for day in dates:
            level = 1 + self.habit + self.rng.normal(0, 0.2, self.habit.shape)
            clicks, minutes = (10 * (level + lift + self.rng.normal(0, 0.2, lift.shape))).T
            retained = self.rng.random(len(lift)) < 0.5 * (level[:, 0] + lift @ FACTORS)
            columns = {"clicks": clicks, "minutes": minutes, "retained": retained * 1.0}
            frames.append(pd.DataFrame({"date": day, "unit_id": self.ids} | columns))
        return pd.concat(frames)

    def review(self):
        """Run a week, and open a review on its last day."""
        dates = days(self.first, DAYS)
        stations, buckets = self.service.stations(dates[0]), self.service.buckets(self.ids, dates[0])
        served = [np.array([stations[n][side] for side in ("low", "current", "high")])[buckets[n] + 1] for n in NAMES]
        self.service.clock(dates[-1])
        self.service.send(self.rows(dates, np.column_stack(served) - 0.5), format="parquet")
        self.first = dates[-1] + timedelta(1)
        return self.service.post("reviews")

    def tune(self, rounds):
        """The true relative change in clicks and in retention, and how many reviews changed the weights."""
        changes = 0
        for _ in range(rounds):
            review = self.review()
            self.service.post(f"reviews/{review['id']}/approve")
            changes += review["weights"] is not None
        lift = np.array([move["to"] - 0.5 for move in review["moves"]]) @ SLOPES
        return lift[0], lift @ FACTORS, changes


def main(runs=5, seed=100):
    for label, finals in (("clicks", []), ("learned weights", ["retained"])):
        results = []
        for run in range(seed, seed + runs):
            with rehearsal(run) as service:
                results.append(Product(service, run, final_metrics=finals).tune(5))
        clicks, retention, changes = np.array(results).T
        print(
            f"tuned on {label}: clicks {clicks.mean():+.1%}, retention {retention.mean():+.1%} "
            f"({retention.min():+.1%} to {retention.max():+.1%}), {changes.mean():.1f} changes of weights"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
