"""Ax with its default model and acquisition function, one batch a month."""

import logging

import numpy as np
import pandas as pd
import torch
from ax.adapter.registry import Generators
from ax.core import (
    Arm,
    Data,
    Experiment,
    Metric,
    Objective,
    ObservationFeatures,
    OptimizationConfig,
    ParameterType,
    RangeParameter,
    SearchSpace,
)
from ax.utils.common.logger import set_ax_logger_levels
from botorch.acquisition import PosteriorMean

from benchmarks.regret.arms import Arms
from benchmarks.regret.world import MONTHS, World, Year

FIRST_MODEL_AT = 5
"""Ax's own default: quasi-random arms until it has this many."""


def play_ax(world: World, *, arms: int, reach: float, follows: bool, drops: bool) -> dict[str, Year]:
    """The same year with each of Ax's two model-based answers. A box that `follows` is centred on the best arm."""
    set_ax_logger_levels(logging.ERROR)
    torch.manual_seed(world.seed)
    year = Arms(world, drops=drops)
    names = [f"p{i}" for i in range(len(year.start))]

    def space(box):
        return SearchSpace(
            [RangeParameter(n, ParameterType.FLOAT, *ends) for n, ends in zip(names, box.tolist(), strict=True)]
        )

    whole, tried = year.box(1 if follows else reach), []
    goal = OptimizationConfig(objective=Objective(metric=Metric("gain"), minimize=False))
    experiment = Experiment(space(whole), optimization_config=goal)
    sobol = Generators.SOBOL(experiment=experiment, search_space=space(year.box(reach)), seed=world.seed)

    def fit(**options):
        return Generators.BOTORCH_MODULAR(experiment=experiment, data=experiment.lookup_data(), **options)

    def best_arm(model):
        means, _ = model.predict([ObservationFeatures(point) for point in tried])
        return np.array(list(tried[np.argmax(means["gain"])].values()))

    def suggest(model, count):
        box = year.box(reach, best_arm(model) if follows and model is not sobol else None)
        return [[arm.parameters[name] for name in names] for arm in model.gen(count, space(box)).arms]

    for month in range(MONTHS):
        if month == 0:
            batch = [year.start, *suggest(sobol, arms - 1)]
        else:
            batch = suggest(sobol if len(tried) < FIRST_MODEL_AT else fit(), arms)
        served, readings, errors = year.serve(np.array(batch))
        rows = []
        # Rounding to an integer can step just outside the box, where Ax would drop the reading.
        for point, reading, error in zip(np.clip(served, *whole.T).tolist(), readings, errors, strict=True):
            tried.append(dict(zip(names, point, strict=True)))
            trial = experiment.new_trial().add_arm(Arm(tried[-1]))
            trial.mark_running(no_runner_required=True).mark_completed()
            rows.append({"trial_index": trial.index, "arm_name": trial.arm.name, "mean": reading, "sem": error})
        experiment.attach_data(Data(df=pd.DataFrame(rows).assign(metric_name="gain", metric_signature="gain")))

    model = fit(botorch_acqf_class=PosteriorMean)
    return {"best arm": year.finish(best_arm(model)), "model's peak": year.finish(suggest(model, 1)[0])}
