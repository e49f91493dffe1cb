"""How often the stations' 95% interval holds the true return, after months of tuning on simulated summaries.

    python -m benchmarks.station_returns --runs 400 --seed 7000
    python -m benchmarks.station_returns --runs 20 --seed 9000 --service

Every parameter runs from 0 to 1 and has a parabola for its curve. Its slope and bend are drawn from the law under test.
"""

import argparse
import time
from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np
import pandas as pd

from allocation.hashing import BUCKETS
from analysis.policy import POLICIES, Evidence, Situation, Station, first_steps
from analysis.space import Space
from benchmarks.real_data.server import Program, checked, serving, set_clock

LAWS = {
    "gaussian": lambda rng, count: rng.standard_normal(count),
    "fat-tailed": lambda rng, count: 0.6 * rng.standard_t(3, count),
    "zero": lambda rng, count: np.zeros(count),
}
START, DAYS, UNITS = 0.5, 30, 250_000
NOISE = UNITS**-0.5
"""The relative error of a bucket's mean over a period."""
SLOPE, BEND = 0.04, 0.1


@dataclass(frozen=True)
class Product:
    """Each parameter adds slope · u − bend · u² to the log of the mean, where u is its distance from the start."""

    slope: np.ndarray
    bend: np.ndarray
    rng: np.random.Generator

    @classmethod
    def draw(cls, law, seed, parameters):
        rng = np.random.default_rng([seed, list(LAWS).index(law)])
        return cls(SLOPE * LAWS[law](rng, parameters), BEND * np.abs(LAWS[law](rng, parameters)), rng)

    def effects(self, values):
        return self.slope * (values - START) - self.bend * (values - START) ** 2

    def means(self, served):
        """[P, 3] noisy bucket means, for [P, 3] served values."""
        own = self.effects(served.T).T
        logs = own + own.mean(axis=1).sum() - own.mean(axis=1, keepdims=True)
        return np.exp(logs) * (1 + NOISE * self.rng.standard_normal(served.shape))

    def gain(self, values):
        return float(self.effects(np.array(values)).sum())


def in_analysis(product, months, policy):
    """The truth, the estimate and its interval. The naive sum is the service's, so there is none here."""
    space, count = Space(0, 1), len(product.slope)
    stations = tuple(Station(f"p{i}", space, START, first_steps(space, START)) for i in range(count))
    situation = Situation(stations, ("objective",), (), period_days=DAYS, measured_days=DAYS)
    for _ in range(months):
        served = np.array([station.served for station in situation.stations])
        means, pooled = product.means(served), served == served[:, 1:2]
        thirds = pooled.sum(axis=1, keepdims=True)
        effect = (means - (means * pooled).sum(axis=1, keepdims=True) / thirds) / means.mean(axis=1, keepdims=True)
        effect = np.where(pooled, np.nan, effect)[:, None, ::2]
        covariance = NOISE**2 * (np.eye(2) + 1 / thirds[..., None, None]) + 0 * effect[..., None] * effect[:, :, None]
        older = (replace(one, age=one.age + DAYS) for one in situation.history)
        situation = replace(situation, history=(*older, Evidence(served, effect, covariance, DAYS, DAYS / 2)))
        proposal = POLICIES[policy](situation)
        moved = zip(situation.stations, proposal.moves, strict=True)
        situation = replace(situation, stations=tuple(replace(one, served=move.served) for one, move in moved))
    values = [station.served.current for station in situation.stations]
    change = proposal.beliefs.change([START] * count, values)
    return product.gain(values), change.mean, change.lower, change.upper, np.nan


def in_service(http, name, product, months, policy, today):
    """The same through HTTP, with the naive sum. The clock ends `months` × DAYS + `months` + 1 days after `today`."""
    names = [f"p{i}" for i in range(len(product.slope))]
    program = Program(http, name, [], metrics=[{"name": "y", "weight": 1}], burn_in_days=0, policy=policy)
    for one in names:
        checked(http.post(f"{program.path}/parameters", json={"name": one, "value": START, "min": 0, "max": 1}))
    for _ in range(months):
        first, today = today + timedelta(1), today + timedelta(DAYS + 1)
        set_clock(http, today)
        served = np.array([[one[bucket] for bucket in BUCKETS] for one in program.get("stations")["stations"]])
        means = product.means(served).ravel()
        keys = {"date": today - timedelta(1), "since": first, "parameter": np.repeat(names, 3), "metric": "y"}
        numbers = {"bucket": BUCKETS * len(names), "units": UNITS, "mean": means, "sd": means}
        program.send(pd.DataFrame(keys | numbers), "summaries")
        review = program.post("reviews")
        program.post(f"reviews/{review['id']}/approve")
    set_clock(http, today + timedelta(1))
    found = program.get("returns")
    truth = product.gain([one["current"] for one in program.get("stations")["stations"]])
    return truth, found["estimate"], *found["interval"], found["naive"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name, default in {"runs": 100, "seed": 5000, "parameters": 8, "months": 5}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--policy", choices=POLICIES, default="adaptive")
    parser.add_argument("--service", action="store_true", help="through `tuner serve`, not the analysis alone")
    given = parser.parse_args()
    print("| Effects | Runs | Covered | Runs that moved | Covered among them | True | Corrected | Naive |")
    for law in LAWS:
        products = [Product.draw(law, given.seed + run, given.parameters) for run in range(given.runs)]
        if given.service:
            results, today = [], date(2026, 1, 1)
            with serving(str(today)) as http:
                for run, product in enumerate(products):
                    results.append(in_service(http, f"run{run}", product, given.months, given.policy, today))
                    today += timedelta(given.months * (DAYS + 1) + 1)
        else:
            results = [in_analysis(product, given.months, given.policy) for product in products]
        truth, estimate, lower, upper, naive = np.array(results).T
        covered, moved = (lower <= truth) & (truth <= upper), lower < upper
        means = " | ".join(f"{one.mean():+.3%}" if np.isfinite(one).all() else "" for one in (truth, estimate, naive))
        print(f"| {law} | {len(truth)} | {covered.mean():.1%} | {moved.sum()} | {covered[moved].sum()} | {means} |")
    print(f"{time.process_time():.0f} CPU seconds in this process")


if __name__ == "__main__":
    main()
