"""Ax and Optuna are slow, so each of their years is kept as one line of results.jsonl."""

import json
import time
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.regret.products import FAMILIES, make_product
from benchmarks.regret.surfaces import SCENARIOS, Surface
from benchmarks.regret.world import World, Year

RESULTS = Path(__file__).with_name("results.jsonl")
PEERS = ("ax", "tpe", "cmaes")


class Case(NamedTuple):
    family: str
    """A real scenario or a family of simulated products."""
    size: int
    noise: float
    seed: int


class Setting(NamedTuple):
    peer: str
    arms: int
    reach: float
    """Half the width of its search box, as a share of each range."""
    follows: bool = False
    """Whether the box is centred on the best arm so far, or else on the start."""
    drops: bool = False
    """Whether clearly bad arms are dropped during burn-in."""


@cache
def world_of(case: Case) -> World:
    return make_product(*case) if case.family in FAMILIES else Surface(case.family, case.noise, case.seed)


def real_cases(seeds: Iterable[int], noise: float = 0.05) -> list[Case]:
    return [Case(name, len(one.spaces), noise, seed) for seed in seeds for name, one in SCENARIOS.items()]


def load(path: Path = RESULTS) -> tuple[dict[Setting, dict[Case, dict[str, Year]]], int]:
    """Each setting's years, by case and way of answering, and the number left out as stale."""
    years, stale = {}, 0
    for line in path.read_text().splitlines() if path.exists() else []:
        run = json.loads(line)
        case = Case(*run["case"])
        if not np.allclose(run["fingerprint"], world_of(case).fingerprint(), rtol=0.03, atol=0.02):
            stale += 1
            continue
        answers = {name: Year(final, np.array(run["months"])) for name, final in run["final"].items()}
        years.setdefault(Setting(*run["setting"]), {})[case] = answers
    return years, stale


def play_peer(world: World, setting: Setting) -> dict[str, Year]:
    # Imported here because the report must run without the tuners extra.
    if setting.peer == "ax":
        from benchmarks.regret.ax_peer import play_ax

        return play_ax(world, arms=setting.arms, reach=setting.reach, follows=setting.follows, drops=setting.drops)
    from benchmarks.regret.optuna_peer import play_optuna

    return play_optuna(world, setting.peer, arms=setting.arms, reach=setting.reach, drops=setting.drops)


def extend(cases: Iterable[Case], settings: list[Setting], path: Path = RESULTS) -> None:
    """Plays the years that are missing. Each is saved as it ends, so it is safe to interrupt."""
    done, _ = load(path)
    for case in cases:
        world = world_of(case)
        for setting in settings:
            if case in done.get(setting, {}):
                continue
            began = time.process_time()
            answers = play_peer(world, setting)
            run = {
                "setting": setting,
                "case": case,
                "fingerprint": world.fingerprint(),
                "final": {name: round(year.final, 4) for name, year in answers.items()},
                "months": next(iter(answers.values())).months.round(3).tolist(),
                "cpu_seconds": round(time.process_time() - began, 1),
            }
            with path.open("a") as file:
                print(json.dumps(run, separators=(",", ":")), file=file)
            print(*setting, *case, f"{run['cpu_seconds']} s", flush=True)
