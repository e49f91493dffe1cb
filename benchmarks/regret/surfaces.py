"""Responses that nobody here designed: YAHPO Gym's neural models of real training runs.

The models are lcbench.onnx and rbv2_xgboost.onnx of github.com/slds-lmu/yahpo_data (Apache 2.0). They are not
part of this project: SURFACES names the folder that holds them.
"""

import itertools
import os
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from analysis.arrays import Floats
from analysis.space import Space
from benchmarks.regret.world import World

TUNING_TASKS, REPORT_TASKS = range(2, 17, 2), range(18, 33, 2)
STARTS_APART = 100
"""A seed is a task's code, plus this much for each further start on the same task."""
GUESSES = 5
DRIFTING, DRIFT = "drifting-", 0.01
"""A family with this prefix slides along each real-valued range, at speeds with this standard deviation a month."""


@dataclass(frozen=True)
class Scenario:
    """A model's inputs: the tuned ones, with fixed numbers before and after them, and the codes after the task's."""

    spaces: dict[str, Space]
    before: tuple[float, ...] = ()
    after: tuple[float, ...] = ()
    codes: tuple[int, ...] = ()
    accuracy: int = 0
    """Which output is maximised."""


SCENARIOS = {
    "lcbench": Scenario(
        {
            "batch_size": Space(16, 512, log=True, integer=True),
            "learning_rate": Space(1e-4, 0.1, log=True),
            "momentum": Space(0.1, 0.99),
            "weight_decay": Space(1e-5, 0.1),
            "num_layers": Space(1, 5, integer=True),
            "max_units": Space(64, 1024, log=True, integer=True),
            "max_dropout": Space(0, 1),
        },
        before=(52,),
        accuracy=1,
    ),
    "rbv2_xgboost": Scenario(
        {
            "nrounds": Space(7, 2981, log=True, integer=True),
            "eta": Space(1e-3, 1, log=True),
            "gamma": Space(5e-5, 7.3, log=True),
            "lambda": Space(1e-3, 1000, log=True),
            "alpha": Space(1e-3, 1000, log=True),
            "subsample": Space(0.1, 1),
            "max_depth": Space(1, 15, integer=True),
            "min_child_weight": Space(2.8, 148, log=True),
            "colsample_bytree": Space(0.01, 1),
            "colsample_bylevel": Space(0.01, 1),
        },
        after=(0, 0, 1, 10),
        codes=(3, 2),
    ),
}

_GOLAY = np.array([np.roll([2, 0, 1, 2, 1, 1, 0, 0, 0, 0, 0], shift) for shift in range(6)])
CELLS = (np.array(list(itertools.product(range(3), repeat=6))) @ _GOLAY % 3).T
"""[11, 729]: the ternary Golay code, in which the buckets of any five stations are exactly balanced."""


@cache
def _model(scenario: str):
    import onnxruntime  # only the real surfaces need it

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(Path(os.environ["SURFACES"]) / f"{scenario}.onnx", options)


class Surface(World):
    """One task, started from the best of a few guesses, as a team's hand-tuned values would be."""

    gap = 0.02

    def __init__(self, family: str, noise: float, seed: int) -> None:
        self.name = family.removeprefix(DRIFTING)
        self.family, self.noise, self.seed, self.scenario = family, noise, seed, SCENARIOS[self.name]
        self.spaces = list(self.scenario.spaces.values())
        start, self.task = divmod(seed, STARTS_APART)
        rng = np.random.default_rng([self.task, start])
        guesses = self.values(rng.uniform(0.1, 0.9, (GUESSES, len(self.spaces))))
        self.start = guesses[:, self._accuracy(guesses).argmax()]
        self._at_start, self._best = float(self._accuracy(self.start)), self._search(rng)
        self._speeds = rng.normal(0, DRIFT, len(self.spaces)) * (family != self.name)
        self._cells = lru_cache(maxsize=4)(self._regret_by_cell)

    def regret(self, values: Floats, month: int = 0) -> Floats:
        return (self._best - self._accuracy(self._slid(values, month))) / (self._best - self._at_start)

    def bucket_regret(self, served: Floats, month: int = 0) -> Floats:
        members = CELLS[: len(served), None] == np.arange(3)[:, None]
        return members @ self._cells(served.tobytes(), month) / members.sum(axis=2)

    def pair_regret(self, served: Floats, month: int = 0) -> Floats:
        signs = CELLS[: len(served)] - 1
        return signs * self._cells(served.tobytes(), month) @ signs.T / (signs.shape[1] * 4 / 9)

    def _regret_by_cell(self, served: bytes, month: int) -> Floats:
        values = np.frombuffer(served).reshape(-1, 3)
        return self.regret(np.take_along_axis(values, CELLS[: len(values)], axis=1), month)

    def _slid(self, values: Floats, month: int) -> Floats:
        rows = []
        for space, row, speed in zip(self.spaces, values, self._speeds, strict=True):
            shift = speed * month * space.width * (not space.integer)
            rows.append(np.clip(row * np.exp(shift) if space.log else row + shift, space.minimum, space.maximum))
        return np.array(rows)

    def _accuracy(self, values: Floats) -> Floats:
        scenario, rows = self.scenario, np.atleast_2d(values.T)
        before, after, codes = (
            np.tile(fixed, (len(rows), 1)) for fixed in (scenario.before, scenario.after, (self.task, *scenario.codes))
        )
        inputs = {"x_cat": codes.astype(np.int32), "x_cont": np.hstack([before, rows, after]).astype(np.float32)}
        return _model(self.name).run(None, inputs)[0][:, scenario.accuracy].astype(float).reshape(values.shape[1:])

    def _search(self, rng: np.random.Generator) -> float:
        """The best accuracy that a noiseless evolutionary search finds."""
        population = rng.random((1500, len(self.spaces)))
        for spread in np.geomspace(0.25, 0.02, 11):
            accuracy = self._accuracy(self.values(population))
            parents = population[np.argsort(-accuracy)[:15]]
            children = rng.normal(parents.repeat(20, axis=0), spread).clip(0, 1)
            population = np.vstack([parents, children])
        return float(accuracy.max())
