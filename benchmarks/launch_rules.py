"""Do the corrected returns of each launch rule track the truth? Simulated histories, read as users' files are.

python -m benchmarks.launch_rules [--runs 20] [--seed 1000]
python -m benchmarks.launch_rules --example docs/examples/tests.csv
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.contrasts import Estimates
from analysis.launch_rules import combined
from tuner.abtests.aims import aims_of
from tuner.abtests.replay import Record, blends_of, replay
from tuner.abtests.rules import replay_table
from tuner.abtests.table import read_tests
from tuner.evidence.launch_rules import shrink_sides
from tuner.schemas.abtests import Launch, RuleOptions
from tuner.tabular import Format

MEANS, NOISE = {"minutes": 30.0, "orders": 0.4}, np.array([1.0, 2.5])  # a unit's sd, over the mean
NOISE_CORRELATION = 0.5
CASES = {  # the true effects' sd and degrees of freedom, and whether the noise's correlation is stated
    "Gaussian": (0.006, None, True),
    "Fat tails": (0.004, 3, True),
    "No effects": (0.0, None, True),
    "Gaussian, correlation not stated": (0.006, None, False),
    "No effects, correlation not stated": (0.0, None, False),
}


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


def score(history, folder, stated=True):
    """By rule, the true, naive and corrected sums, and whether the interval holds the truth."""
    history.to_csv(path := Path(folder) / "tests.csv", index=False)
    options = RuleOptions(weight=[f"{name}=1" for name in MEANS], correlation=[str(NOISE_CORRELATION)] * stated)
    truths = history.groupby(["test", "arm"])["truth"].sum()
    found = replay_table(read_tests(path, Format.CSV), options)
    return _against(found, lambda launched: truths[[(launch.test, launch.arm) for launch in launched]].sum())


def score_stations(seed, spread, stations=120):
    """Likewise for station-periods, whose sides go opposite ways along a slope and both fall with the curvature."""
    rng, options = np.random.default_rng(seed), RuleOptions(weight=[f"{name}=1" for name in MEANS])
    correlation, se = np.array([[1, NOISE_CORRELATION], [NOISE_CORRELATION, 1]]), 0.005 * NOISE
    slope, bend = spread * rng.normal(size=(2, stations, 1, 2))
    true = (slope * [[-1], [1]] - 0.3 * np.abs(bend)).reshape(-1, 2)
    noise = rng.multivariate_normal([0, 0], correlation / 2, (stations, 3)) * se
    raw = Estimates(true + (noise[:, ::2] - noise[:, 1:2]).reshape(-1, 2), np.tile(se, (len(true), 1)))
    names = [Launch(test=str(side // 2), arm=str(side)) for side in range(len(true))]
    blends = blends_of(raw, correlation, partial(shrink_sides, raw))
    record = Record("stations", "relative", names, np.arange(len(true)) // 2, raw, blends, [], [])
    found = replay(record, combined(raw, np.ones(2), correlation), aims_of(list(MEANS), options), options)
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


def show(case, runs):
    print(case, pd.concat(runs).groupby("rule", sort=False).mean().round(3), sep="\n", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--example", type=Path, help="Write the example file here instead.")
    asked = parser.parse_args()
    if asked.example:
        return example().to_csv(asked.example, index=False)
    seeds = range(asked.seed, asked.seed + asked.runs)
    with tempfile.TemporaryDirectory() as folder:
        for case, (spread, df, stated) in CASES.items():
            show(case, [score(simulate(seed, spread=spread, df=df), folder, stated) for seed in seeds])
    for case, spread in (("Stations", 0.005), ("Stations, no effects", 0.0)):
        show(case, [score_stations(seed, spread) for seed in seeds])
    return None


if __name__ == "__main__":
    main()
