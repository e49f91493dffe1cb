"""Optuna's TPE and CMA-ES samplers, asked for one batch a month."""

import numpy as np
import optuna

from benchmarks.regret.arms import Arms
from benchmarks.regret.world import MONTHS, World, Year


def play_optuna(world: World, sampler: str, *, arms: int, reach: float, drops: bool) -> dict[str, Year]:
    """`reach` is TPE's search box. CMA-ES searches the whole range, with `reach` as its first sigma."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    year = Arms(world, drops=drops)
    box = year.box(reach if sampler == "tpe" else 1)
    ranges = {f"p{i}": optuna.distributions.FloatDistribution(*ends) for i, ends in enumerate(box.tolist())}
    start = dict(zip(ranges, year.start.tolist(), strict=True))
    if sampler == "tpe":
        tpe = optuna.samplers.TPESampler(seed=world.seed, n_startup_trials=arms, constant_liar=True)
        study = optuna.create_study(direction="maximize", sampler=tpe)
        study.enqueue_trial(start)
    else:
        cmaes = optuna.samplers.CmaEsSampler(x0=start, sigma0=reach, popsize=arms, seed=world.seed)
        study = optuna.create_study(direction="maximize", sampler=cmaes)
        # Until one trial is complete, Optuna ignores x0 and samples the whole range.
        study.add_trial(optuna.create_trial(params=start, distributions=ranges, value=0.0))

    tried, scores = [], []
    for _ in range(MONTHS):
        trials = [study.ask(ranges) for _ in range(arms)]
        served, readings, _ = year.serve(np.array([[trial.params[name] for name in ranges] for trial in trials]))
        for trial, reading in zip(trials, readings, strict=True):
            study.tell(trial, reading)
        tried.extend(served)
        scores.extend(readings)

    # The best trial is Optuna's own answer, but under noise it is mostly a lucky one.
    ranked = np.array(tried)[np.argsort(scores)[::-1]]
    return {
        "best trial": year.finish(ranked[0]),
        "mean of the best fifth": year.finish(ranked[: len(ranked) // 5].mean(axis=0)),
        "mean of the last month": year.finish(served.mean(axis=0)),
    }
