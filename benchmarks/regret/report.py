"""The tables of README.md: the policies' years, played now, beside the peers' kept ones."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from analysis.policy import POLICIES
from benchmarks.regret import kept
from benchmarks.regret.figures import mean, ratio, table
from benchmarks.regret.kept import Case, Setting, real_cases, world_of
from benchmarks.regret.products import FAMILIES, FIRST_TUNING_SEED
from benchmarks.regret.spsa import best_spsa
from benchmarks.regret.stations import DEFAULT, MONTHLY_SUMMARIES, Outline, Setup, play
from benchmarks.regret.surfaces import DRIFTING, REPORT_TASKS, STARTS_APART, TUNING_TASKS
from benchmarks.regret.world import Year

OURS = {
    "`adaptive`, monthly reviews": ("adaptive", DEFAULT),
    "`adaptive`, with early reviews": ("adaptive", Setup(early_review=True)),
    "`adaptive`, daily summaries": ("adaptive", Setup(pairs=False)),
    "`adaptive`, monthly summaries": ("adaptive", MONTHLY_SUMMARIES),
    "`simple`": ("simple", DEFAULT),
}
PEER_NAMES = {"ax": "Ax", "tpe": "Optuna TPE", "cmaes": "Optuna CMA-ES"}


def own_year(case: Case, policy: str = "adaptive", setup: Setup = DEFAULT) -> Outline:
    return _played(case, policy, setup)


@cache
def _played(case: Case, policy: str, setup: Setup) -> Outline:
    return Outline.of(play(world_of(case), POLICIES[policy], setup), world_of(case))


class Report:
    """On the report tasks and seeds, or else on those for tuning."""

    def __init__(self, *, tuning: bool = False) -> None:
        self.tasks, self.first_seed = (TUNING_TASKS, FIRST_TUNING_SEED) if tuning else (REPORT_TASKS, 0)

    def real(self, starts: int, first: int = 0) -> list[Case]:
        return real_cases(task + STARTS_APART * start for start in range(first, first + starts) for task in self.tasks)

    def simulated(self, family: str, count: int, size: int = 10, noise: float = 0.05) -> list[Case]:
        return [Case(family, size, noise, self.first_seed + seed) for seed in range(count)]

    def peers(self) -> str:
        cases, (years, stale) = self.real(1), kept.load()
        methods = {name: {case: own_year(case, *how) for case in cases} for name, how in OURS.items()}
        for setting, runs in sorted(years.items()):
            if runs := {case: answers for case, answers in runs.items() if case in cases}:
                methods[_name(setting)] = _with_best_answer(runs)
        methods["SPSA"] = dict(zip(cases, best_spsa([world_of(case) for case in cases]), strict=True))
        rows = []
        for name, runs in methods.items():
            pairs = [
                [(getattr(year, m), getattr(own_year(case), m)) for case, year in runs.items()]
                for m in ("lived", "final")
            ]
            theirs, ours = np.transpose(pairs, (2, 0, 1))
            rows.append([name, len(runs), *map(mean, theirs), *map(ratio, theirs, ours)])
        warning = f"**{stale} kept years are left out because their worlds changed.**\n\n" * bool(stale)
        return warning + table(["Method", "Years", "Lived", "Final", "Lived ÷ ours", "Final ÷ ours"], rows)

    def production(self) -> str:
        years = [own_year(case) for case in self.real(4)]
        worst = np.array([year.production.max() for year in years])
        regrets = (mean([getattr(year, measure) for year in years]) for measure in ("lived", "final"))
        row = [len(years), *regrets, f"{np.mean(worst <= 1.25):.0%}", f"{worst.max():.2f}"]
        return table(["Years", "Lived", "Final", "Production stays within 1.25", "Its worst"], [row])

    def returns(self) -> str:
        real = self.real(4, first=4)  # the discount was fitted on the first four starts
        groups = {
            "Real surfaces": (real, DEFAULT),
            "Real surfaces, drifting": (
                [case._replace(family=DRIFTING + case.family) for case in real[:32]],
                DEFAULT,
            ),
            "Real surfaces, no holdback": (real[:32], Setup(holdback=0)),
            "`mixed`": (self.simulated("mixed", 16), DEFAULT),
            "`drift` and `wander`": (self.simulated("drift", 12) + self.simulated("wander", 12), DEFAULT),
            "`nothing`": (self.simulated("nothing", 40), DEFAULT),
        }
        rows = []
        for name, (cases, setup) in groups.items():
            row = [name, len(cases)]
            for review in (0, -1):
                claim, lower, upper, truth = np.array([own_year(case, setup=setup).returns[review] for case in cases]).T
                row += [ratio(claim, truth), f"{np.mean((lower <= truth) & (truth <= upper)):.0%}"]
            rows.append([*row, f"{np.mean(lower > 0):.0%}"])
        header = ["First review: claimed ÷ true", "Interval holds", "A year: claimed ÷ true", "Interval holds"]
        return table(["Worlds", "Years", *header, "Claims a return"], rows)

    def families(self) -> str:
        groups = {f"`{name}`": self.simulated(name, 6) for name in FAMILIES if name not in ("nothing", "guardrail")}
        groups |= {
            f"`{name}`": self.simulated(name, count) for name, count in (("mixed", 16), ("drift", 12), ("wander", 12))
        }
        groups |= {
            f"`mixed`, {size} parameters": self.simulated("mixed", count, size)
            for size, count in ((3, 12), (30, 6), (100, 2))
        }
        groups |= {f"`mixed`, noise {noise}": self.simulated("mixed", 6, noise=noise) for noise in (0.015, 0.15)}
        rows = []
        for name, cases in groups.items():
            runs = ([own_year(case, setup=setup) for case in cases] for setup in (DEFAULT, MONTHLY_SUMMARIES))
            cells = [mean([getattr(year, m) for year in years]) for years in runs for m in ("lived", "final")]
            rows.append([name, len(cases), *cells, mean([own_year(case, "simple").lived for case in cases])])
        return table(
            ["Family", "Years", "Lived", "Final", "Monthly summaries: lived", "Final", "`simple`: lived"], rows
        )

    def rules(self) -> str:
        """What each rule buys: the change in regret without it, on the same worlds and noise."""
        real, rows = self.real(1), []
        drifting, flat = self.simulated("drift", 12), self.simulated("flat", 6)
        without = [
            ("Pulling in", "real", real, DEFAULT, {"pull_in": False}),
            ("Pair readings", "real", real, DEFAULT, {"pairs": False}),
            ("The holdback", "real", real, DEFAULT, {"holdback": 0}),
            ("Interactions in the model", "real", real, DEFAULT, {"joint": 1}),
            ("The concave trend", "real", real, DEFAULT, {"concavity": 0, "concavity_sd": 1e-6}),
            ("Misfit", "real", real, DEFAULT, {"misfit": 0}),
            ("Caution and a minimum gain", "real", real, DEFAULT, {"caution": 0, "minimum_gain": 0}),
            ("A minimum chance of helping", "real", real, DEFAULT, {"chance": 0, "first_chance": 0}),
            ("A falling payback", "real", real, DEFAULT, {"payback_decay": 0}),
            ("Judging three months of readings", "`drift`", drifting, DEFAULT, {"horizon": 1}),
            ("A limit on venturing", "real", real, DEFAULT, {"venture": 1, "growth": 100}),
            ("Keeping off values known to be worse", "real", real, DEFAULT, {"known_worse": 1e9}),
            ("The memory of pulls", "real", real, DEFAULT, {"pull_memory": 0}),
            (
                "Noticing dips that fade",
                "`mixed` with novelty",
                self.simulated("mixed", 6),
                Setup(novelty=3),
                {"fades_after": 99},
            ),
            ("Drift", "`drift`", drifting, DEFAULT, {"drift": 0}),
            ("The longest step", "`flat`", flat, DEFAULT, {"steps": DEFAULT.constants.steps[:-1]}),
        ]
        for rule, worlds, cases, setup, changes in without:
            own = changes.keys() <= {"pull_in", "pairs", "holdback"}
            changed = (
                replace(setup, **changes) if own else replace(setup, constants=replace(setup.constants, **changes))
            )
            pairs = [(own_year(case, setup=changed), own_year(case, setup=setup)) for case in cases]
            losses = ([getattr(a, m) - getattr(b, m) for a, b in pairs] for m in ("lived", "final"))
            rows.append([rule, f"{len(cases)} {worlds}", *(mean(one, signed=True) for one in losses)])
        return table(["Without", "Years", "Lived regret", "Final regret"], rows)

    def sections(self) -> dict[str, Callable[[], str]]:
        return {one.__name__: one for one in (self.peers, self.production, self.returns, self.families, self.rules)}


def _name(setting: Setting) -> str:
    box = "" if setting.peer == "cmaes" else ", following" if setting.follows else ", fixed"
    return f"{PEER_NAMES[setting.peer]}, {setting.arms} arms, ±{setting.reach:g}{box}{', dropping' * setting.drops}"


def _with_best_answer(runs: dict[Case, dict[str, Year]]) -> dict[Case, Year]:
    """A peer has several ways to name its final values. It gets the one that did best on average."""
    way = min(next(iter(runs.values())), key=lambda way: sum(answers[way].final for answers in runs.values()))
    return {case: answers[way] for case, answers in runs.items()}
