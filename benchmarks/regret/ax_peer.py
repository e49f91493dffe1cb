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
from benchmarks.regret.products import MONTHS, Product
from benchmarks.regret.stations import Year

FIRST_MODEL_AT = 5
"""Ax's own default: quasi-random arms until it has this many."""


def play_ax(product: Product, *, arms: int, reach: float) -> dict[str, Year]:
    """The same year with each of Ax's two model-based answers."""
    set_ax_logger_levels(logging.ERROR)
    torch.manual_seed(product.seed)
    world = Arms(product)
    box = world.box(reach)
    names = [f"p{i}" for i in range(len(box))]
    ranges = [RangeParameter(name, ParameterType.FLOAT, *ends) for name, ends in zip(names, box.tolist(), strict=True)]
    goal = OptimizationConfig(objective=Objective(metric=Metric("gain"), minimize=False))
    experiment = Experiment(SearchSpace(ranges), optimization_config=goal)
    sobol = Generators.SOBOL(experiment=experiment, seed=product.seed)

    def suggest(adapter, count):
        return [[arm.parameters[name] for name in names] for arm in adapter.gen(count).arms]

    def fit(**options):
        return Generators.BOTORCH_MODULAR(experiment=experiment, data=experiment.lookup_data(), **options)

    tried = []
    for month in range(MONTHS):
        if month == 0:
            batch = [world.start, *suggest(sobol, arms - 1)]
        else:
            batch = suggest(sobol if len(tried) < FIRST_MODEL_AT else fit(), arms)
        served, readings, error = world.serve(np.array(batch))
        rows = []
        # Rounding to an integer can step just outside the box, where Ax would drop the reading.
        for point, reading in zip(np.clip(served, *box.T).tolist(), readings, strict=True):
            tried.append(dict(zip(names, point, strict=True)))
            trial = experiment.new_trial().add_arm(Arm(tried[-1]))
            trial.mark_running(no_runner_required=True).mark_completed()
            rows.append({"trial_index": trial.index, "arm_name": trial.arm.name, "mean": reading})
        frame = pd.DataFrame(rows).assign(metric_name="gain", metric_signature="gain", sem=error)
        experiment.attach_data(Data(df=frame))

    model = fit(botorch_acqf_class=PosteriorMean)
    means, _ = model.predict([ObservationFeatures(point) for point in tried])
    return {
        "best arm": world.finish(list(tried[np.argmax(means["gain"])].values())),
        "model's peak": world.finish(suggest(model, 1)[0]),
    }
