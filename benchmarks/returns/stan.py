"""Compare the fits with Stan's, and their CPU time, on 1,000 simulated tests of 3 arms.

python -m benchmarks.returns.stan [CMDSTAN_FOLDER]

With a folder, Stan runs and its results replace stan.json. Without one, the saved results are used.
"""

import json
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.abtests import Prior, fit
from analysis.abtests.priors import HYPER_DF, STUDENT_DF
from benchmarks.returns.simulated import simulate

SAVED = Path(__file__).with_name("stan.json")
SHAPES = {"gaussian": "gaussian", "student": "student by test"}
TESTS, ARMS, SEED, CHAINS, BATCHES = 1000, 3, 7, 4, 40


def problem(prior):
    arms, _, won = simulate(SHAPES[prior], TESTS, ARMS, SEED)
    return arms, won


def run_stan(program, prior):
    """Default settings: 1,000 warm-up and 1,000 kept draws a chain. Compiling is not timed."""
    arms, won = problem(prior)
    tables = {"y": arms.effect, "own": arms.own, "launched": won.astype(float)}
    data = {name: values.reshape(TESTS, ARMS).tolist() for name, values in tables.items()}
    data |= {"J": TESTS, "K": ARMS, "shared": arms.shared.tolist(), "s": fit(arms, Prior.GAUSSIAN).scale}
    data |= {"hyper_df": HYPER_DF, "nu": STUDENT_DF if prior == "student" else 0}
    program.with_name("data.json").write_text(json.dumps(data))
    chains, before = [], resource.getrusage(resource.RUSAGE_CHILDREN)
    for chain in range(CHAINS):
        command = [program, "sample", "data", "file=data.json", "random", f"seed={chain + 1}"]
        subprocess.run(command, cwd=program.parent, check=True, capture_output=True)
        wanted = ("total", "first_arms", "divergent")
        chains.append(pd.read_csv(program.with_name("output.csv"), comment="#", usecols=lambda c: c.startswith(wanted)))  # noqa: B023
    after, draws = resource.getrusage(resource.RUSAGE_CHILDREN), pd.concat(chains)
    total = draws["total"].to_numpy()
    batches = summarise(total.reshape(BATCHES, -1))
    return {
        "cpu_seconds": round(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, 1),
        "divergences": int(draws["divergent__"].sum()),
        "total": summarise(total).round(3).tolist(),
        "total_error": (batches.std(axis=1, ddof=1) / np.sqrt(BATCHES)).round(3).tolist(),
        "first_arms": draws.filter(like="first_arms").mean().round(3).tolist(),
    }


def summarise(draws):
    return np.array([draws.mean(axis=-1), draws.std(axis=-1), *np.quantile(draws, [0.025, 0.975], axis=-1)])


def timed(case, prior):
    """The median CPU time to fit and add up the winners, from fresh arms each time."""
    times = []
    for _ in range(5):
        arms, won = problem(case)
        start = time.process_time()
        found = fit(arms, prior)
        total = found.total(won)
        times.append(time.process_time() - start)
    return found, total, float(np.median(times))


def main(cmdstan=None):
    if cmdstan:
        with tempfile.TemporaryDirectory() as folder:
            program = Path(shutil.copy(SAVED.with_name("two_levels.stan"), folder)).with_suffix("")
            subprocess.run(["make", "STAN_NO_RANGE_CHECKS=true", "STANCFLAGS=--O1", program], cwd=cmdstan, check=True)
            SAVED.write_text(json.dumps({prior: run_stan(program, prior) for prior in SHAPES}, indent=1) + "\n")
    for case, stan in json.loads(SAVED.read_text()).items():
        found, total, seconds = timed(case, Prior(case))
        ours = [total.estimate, total.sd, *total.interval]
        table = {"ours": ours, "Stan": stan["total"], "Stan's error": stan["total_error"]}
        print(f"\n{case}\n{pd.DataFrame(table, index=['mean', 'sd', '2.5%', '97.5%']).round(2)}")
        print(f"Largest gap over 20 arms: {np.abs(found.mean[::ARMS][:20] - stan['first_arms']).max():.3f}")
        print(f"{seconds:.4f} s against {stan['cpu_seconds']} s: {stan['cpu_seconds'] / seconds:,.0f} times faster")
    seconds = timed(case, Prior.LEARNED)[2]
    print(f"\nlearned, on the same tests: {seconds:.4f} s, {stan['cpu_seconds'] / seconds:,.0f} times faster")


if __name__ == "__main__":
    main(*sys.argv[1:])
