"""Do the corrected returns of each launch rule track the truth? Simulated histories, read as users' files are.

python -m benchmarks.launch_rules [--runs 200] [--seed 5000] [--only WORDS]
python -m benchmarks.launch_rules --example docs/examples/tests.csv
"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.abtests.launch_rules import combined
from analysis.abtests.multi_metric import MultiMetricArms, fit_metrics
from analysis.estimation.contrasts import Estimates
from tuner.abtests.criteria import criteria_of
from tuner.abtests.models import Launch, RuleOptions
from tuner.abtests.replay import Record, replay
from tuner.abtests.rules import replay_table
from tuner.abtests.table import read_tests
from tuner.tabular import Format

MEANS, NOISE = {"minutes": 30.0, "orders": 0.4}, np.array([1.0, 2.5])  # a unit's sd, over the mean
NOISE_CORRELATION = 0.5


def simulate(seed, tests=300, spread=0.006, df=None):
    """A row for each arm and metric of tests with one to three treatments. `truth` is the relative effect."""
    rng = np.random.default_rng(seed)
    noise, true = (np.linalg.cholesky([[1, r], [r, 1]]).T for r in (NOISE_CORRELATION, -0.2))
    rows = []
    for test in range(tests):
        arms, units = rng.integers(1, 4), int(rng.lognormal(11.3, 0.5))
        size = spread * (np.sqrt(df / rng.chisquare(df)) if df else 1)
        effects = size * (0.7 * rng.normal(size=2) + 0.7 * rng.normal(size=(arms, 2)) - 0.1) @ true
        effects = np.vstack([np.zeros(2), effects])
        seen = effects + rng.normal(size=effects.shape) @ noise * NOISE / np.sqrt(units)
        rows += [
            (
                f"t{test:03}",
                "ABCD"[arm],
                arm == 0,
                name,
                units,
                mean * (1 + seen[arm, m]),
                mean * NOISE[m],
                effects[arm, m],
            )
            for arm in range(arms + 1)
            for m, (name, mean) in enumerate(MEANS.items())
        ]
    return pd.DataFrame(rows, columns=["test", "arm", "control", "metric", "units", "mean", "sd", "truth"])


def score(seed, spread, df=None, tests=300, stated=True):
    """By rule, the true, naive and corrected sums, and whether the interval holds the truth."""
    history = simulate(seed, tests, spread, df)
    options = RuleOptions(weight=[f"{name}=1" for name in MEANS], correlation=[str(NOISE_CORRELATION)] * stated)
    truths = history.groupby(["test", "arm"])["truth"].sum()
    with tempfile.TemporaryDirectory() as folder:
        history.to_csv(path := Path(folder) / "tests.csv", index=False)
        found = replay_table(read_tests(path, Format.CSV), options)
    return _against(found, lambda launched: truths[[(launch.test, launch.arm) for launch in launched]].sum())


def score_stations(seed, spread, df=None, stations=120, periods=1, bend=0.3, metrics=2):
    """Likewise for stations, whose sides go opposite ways along a slope and both fall with the curvature.

    A station keeps its true effects for `periods`, and `bend` is their size beside the slope's.
    """
    rng, present = np.random.default_rng(seed), [f"m{number}" for number in range(metrics)]
    options = RuleOptions(weight=[f"{name}=1" for name in present])
    correlation, se = np.where(np.eye(metrics), 1, NOISE_CORRELATION), 0.005 * np.linspace(*NOISE, metrics)
    size = spread * (np.sqrt(df / rng.chisquare(df, (stations, 1, 1))) if df else 1)
    slope, curve = np.repeat(size * rng.normal(size=(2, stations, 1, metrics)), periods, axis=1)
    true = (slope * [[-1], [1]] - bend * np.abs(curve)).reshape(-1, metrics)
    noise = rng.multivariate_normal(np.zeros(metrics), correlation / 2, (len(slope), 3)) * se
    raw = Estimates(true + (noise[:, ::2] - noise[:, 1:2]).reshape(-1, metrics), np.tile(se, (len(true), 1)))
    names = [Launch(test=str(side // 2), arm=str(side)) for side in range(len(true))]
    station = np.arange(len(true)) // 2
    fit = fit_metrics(MultiMetricArms.of_sides(station, raw, raw.se**2 / 2), correlation)
    record = Record("stations", "relative", names, station, raw, fit, [])
    found = replay(record, combined(raw, np.ones(metrics), correlation), criteria_of(present, options), options)
    return _against(found, lambda launched: true[[int(launch.arm) for launch in launched]].sum())


def _against(found, truth_of):
    rows = []
    for one in found.rules:
        truth = truth_of(one.launched)
        rows.append((one.rule, truth, one.naive, one.estimate, one.interval[0] <= truth <= one.interval[1]))
    return pd.DataFrame(rows, columns=["rule", "truth", "naive", "corrected", "covered"])


def example():
    """Sixty tests over two years in two programs, of which every tenth repeats the one before."""
    rows = simulate(3, tests=60, spread=0.008, df=5)
    number, rng = rows["test"].str[1:].astype(int), np.random.default_rng(3)
    rows = rows[(number % 10 < 8) | (rows["arm"] <= "B")].copy()
    number = number[rows.index]
    repeats = rows.index[(number % 10 == 9) & ~rows["control"]]
    change = rows["truth"][rows.index[(number % 10 == 8) & ~rows["control"]]].to_numpy() - rows["truth"][repeats]
    rows.loc[repeats, "mean"] += change * rows["metric"][repeats].map(MEANS)
    return rows.drop(columns="truth").assign(
        test=[f"simulated-{n + 1:02}" for n in number],
        mean=rows["mean"].map(lambda mean: float(f"{mean:.5g}")),
        program=rng.permutation(["feed", "search"] * 15)[number // 2],
        group=np.where(number % 10 >= 8, "repeat-" + (number // 10 + 1).astype(str), ""),
        date=pd.Timestamp("2024-01-08") + pd.to_timedelta(12 * number, unit="D"),
    )


CASES = {
    "Gaussian effects": partial(score, spread=0.006),
    "The same, correlation not stated": partial(score, spread=0.006, stated=False),
    "Fat tails": partial(score, spread=0.004, df=3),
    "Weak effects": partial(score, spread=0.003),
    "No effects": partial(score, spread=0.0),
    "No effects, correlation not stated": partial(score, spread=0.0, stated=False),
    "Stations": partial(score_stations, spread=0.005),
    "Stations, no effects": partial(score_stations, spread=0.0),
    "Stations, weak effects": partial(score_stations, spread=0.002),
    "Stations, fat tails": partial(score_stations, spread=0.004, df=3),
    "Stations, strong bends": partial(score_stations, spread=0.005, bend=1.5),
    "Stations, 12 over 10 periods": partial(score_stations, spread=0.005, stations=12, periods=10),
    "Stations, only 20": partial(score_stations, spread=0.005, stations=20),
    "Stations, 1,000": partial(score_stations, spread=0.005, stations=1000),
    "Stations, five metrics": partial(score_stations, spread=0.005, metrics=5),
}


def show(case, run, seeds):
    started = time.process_time()
    runs = pd.concat(map(run, seeds)).eval("error = corrected - truth").groupby("rule", sort=False)
    print(f"{case}: {(time.process_time() - started) / len(seeds):.2f} CPU seconds a run")
    print(runs.mean().assign(error_se=runs["error"].sem()).round(3), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=5000)
    parser.add_argument("--only", default="", help="Run the histories with this in their name.")
    parser.add_argument("--example", type=Path, help="Write the example file here instead.")
    asked = parser.parse_args()
    if asked.example:
        return example().to_csv(asked.example, index=False)
    seeds = range(asked.seed, asked.seed + asked.runs)
    for case, run in CASES.items():
        if asked.only in case:
            show(case, run, seeds)
    return None


if __name__ == "__main__":
    main()
