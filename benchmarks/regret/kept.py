"""Ax and Optuna are slow, so each of their years is kept as one line of results.jsonl."""

import json
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.regret.products import Product, make_product
from benchmarks.regret.stations import Year

RESULTS = Path(__file__).with_name("results.jsonl")
PEERS = ("ax", "tpe", "cmaes")


class Case(NamedTuple):
    family: str
    size: int
    noise: float
    seed: int


class Setting(NamedTuple):
    peer: str
    arms: int
    reach: float
    """How far from the start it may search, as a share of each range."""


def load(path: Path = RESULTS) -> tuple[dict[Setting, dict[Case, dict[str, Year]]], int]:
    """Each setting's years, by case and way of answering, and the number left out as stale."""
    years, marks, stale = {}, {}, 0
    for line in path.read_text().splitlines() if path.exists() else []:
        run = json.loads(line)
        case = Case(*run["case"])
        if case not in marks:
            marks[case] = make_product(*case).fingerprint()
        if run["fingerprint"] != marks[case]:
            stale += 1
            continue
        answers = {name: Year(final, np.array(run["months"])) for name, final in run["final"].items()}
        years.setdefault(Setting(*run["setting"]), {})[case] = answers
    return years, stale


def play_peer(product: Product, setting: Setting) -> dict[str, Year]:
    # Imported here because the report must run without the benchmarks extra.
    if setting.peer == "ax":
        from benchmarks.regret.ax_peer import play_ax

        return play_ax(product, arms=setting.arms, reach=setting.reach)
    from benchmarks.regret.optuna_peer import play_optuna

    return play_optuna(product, setting.peer, arms=setting.arms, reach=setting.reach)


def extend(cases: Iterable[Case], settings: list[Setting], path: Path = RESULTS) -> None:
    """Plays the years that are missing. Each is saved as it ends, so it is safe to interrupt."""
    done, _ = load(path)
    for case in cases:
        product = make_product(*case)
        for setting in settings:
            if case in done.get(setting, {}):
                continue
            began = time.process_time()
            answers = play_peer(product, setting)
            run = {
                "setting": setting,
                "case": case,
                "fingerprint": product.fingerprint(),
                "final": {name: round(year.final, 4) for name, year in answers.items()},
                "months": next(iter(answers.values())).months.round(3).tolist(),
                "cpu_seconds": round(time.process_time() - began, 1),
            }
            with path.open("a") as file:
                print(json.dumps(run, separators=(",", ":")), file=file)
            print(*setting, *case, f"{run['cpu_seconds']} s", flush=True)
