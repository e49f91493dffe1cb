"""Plays the two policies and SPSA, adds the peers' kept years, and makes the tables of docs/regret.md."""

from functools import cache
from typing import NamedTuple

import numpy as np

from analysis.policy import POLICIES
from benchmarks.regret import kept
from benchmarks.regret.figures import mean, ratio, table
from benchmarks.regret.kept import Case, Setting
from benchmarks.regret.products import FAMILIES, FIRST_TUNING_SEED, GUARDRAIL_LIMIT, MONTHS, make_product
from benchmarks.regret.spsa import play_tuned_spsa
from benchmarks.regret.stations import StationYear, Year, play

Cell = tuple[str, int, float]
"""Family, parameters and noise."""

# How many products each cell gets. Together they take about five CPU minutes.
BY_SIZE = {("mixed", 3, 0.05): 12, ("mixed", 10, 0.05): 16, ("mixed", 30, 0.05): 16, ("mixed", 100, 0.05): 2}
BY_NOISE = {("mixed", 10, 0.015): 6, ("mixed", 10, 0.15): 6}
SCATTERED = {("scattered", 10, 0.05): 16, ("scattered", 30, 0.05): 6}
BY_FAMILY = {(family, 10, 0.05): 4 for family in FAMILIES if family not in ("mixed", "scattered")}
BY_FAMILY |= {("drift", 10, 0.05): 12, ("wander", 10, 0.05): 12}
CELLS = BY_SIZE | SCATTERED | BY_NOISE | BY_FAMILY
MEASURES = ("final", "lived")
COLUMNS = (
    *("Method", "Products", "Final", "Lived", "Worst month", "Harmful moves"),
    *("Final ÷ adaptive's", "Lived ÷ adaptive's"),
)
PEER_NAMES = {
    "ax": "Ax, {} arms, reach {:g}",
    "tpe": "Optuna TPE, {} arms, reach {:g}",
    "cmaes": "Optuna CMA-ES, {} arms, sigma {:g}",
}

product = cache(make_product)


@cache
def own_year(policy: str, case: Case) -> StationYear:
    return play(product(*case), POLICIES[policy])


class Entry(NamedTuple):
    """One method's years in one cell."""

    method: str
    years: dict[Case, Year]

    def paired(self, measure: str) -> tuple[list[float], list[float]]:
        """Its regrets, and adaptive's on the same products."""
        ours = [getattr(own_year("adaptive", case), measure) for case in self.years]
        return [getattr(year, measure) for year in self.years.values()], ours

    def row(self) -> list[object]:
        years, harmful = self.years.values(), "–"
        if self.method in POLICIES:
            harms = [sum(move.gain < 0 for move in year.moves) for year in years]
            harmful = ratio(harms, [len(year.moves) for year in years], percent=True)
        regrets = [mean([getattr(year, measure) for year in years]) for measure in (*MEASURES, "worst")]
        ratios = ["" if self.method == "adaptive" else ratio(*self.paired(measure)) for measure in MEASURES]
        return [self.method, len(years), *regrets, harmful, *ratios]


class Report:
    def __init__(self, times: int = 1) -> None:
        self.kept, self.stale = kept.load()
        self.cases = {cell: [Case(*cell, seed) for seed in range(n * times)] for cell, n in CELLS.items()}
        self.entries = {cell: self.play(cell) for cell in CELLS}

    def play(self, cell: Cell) -> list[Entry]:
        cases = self.cases[cell]
        entries = [Entry(name, {case: own_year(name, case) for case in cases}) for name in sorted(POLICIES)]
        if cell[0] in (
            "guardrail",
            "nothing",
        ):  # peers get no guardrail, and where nothing matters all score 0
            return entries
        entries.append(Entry("SPSA", {case: play_tuned_spsa(product(*case)) for case in cases}))
        return entries + [entry for peer in PEER_NAMES for entry in best_of(self.settings(peer, cell))]

    def settings(self, peer: str, cell: Cell) -> list[Entry]:
        entries = []
        for setting in sorted(self.kept):
            runs = {
                case: answers
                for case, answers in self.kept[setting].items()
                if case[:3] == cell and case.seed < FIRST_TUNING_SEED
            }
            if setting.peer == peer and runs:
                entries.append(with_best_answer(setting, runs))
        return entries

    def against_ax(self) -> str:
        rows = [[*cell[:2], *entry.row()] for cell in CELLS for entry in self.settings("ax", cell)]
        return table(["Family", "Parameters", *COLUMNS[:5], *COLUMNS[6:]], [row[:7] + row[8:] for row in rows])

    def grouped(self, title: str, cells: dict[Cell, int], part: int) -> str:
        rows = [[cell[part], *entry.row()] for cell in cells for entry in self.entries[cell]]
        return table([title, *COLUMNS], rows)

    def parts(self) -> str:
        rows = []
        for cell in BY_SIZE | SCATTERED:
            parts = []
            for case, year in self.entries[cell][0].years.items():
                production = sum(product(*case).regret(year.served[month, :, 1], month) for month in range(1, MONTHS))
                parts.append(np.array([year.months[0], production, year.months[1:].sum() - production]) / MONTHS)
            rows.append([*cell[:2], len(parts), *map(mean, np.transpose(parts))])
        return table(["Family", "Parameters", "Products", "First month", "Later production", "Later exploring"], rows)

    def losses(self) -> str:
        rows = []
        for cell, entries in self.entries.items():
            rivals = {entry.method: entry for entry in entries + self.settings("ax", cell)}
            for entry in rivals.values():
                for measure in MEASURES:
                    theirs, ours = entry.paired(measure)
                    if np.mean(theirs) < np.mean(ours):
                        lead = mean(np.subtract(ours, theirs))
                        rows.append([*cell, entry.method, measure, len(ours), f"{np.mean(ours):.3f}", lead])
        simple = sorted({row[0] for row in rows if row[3:5] == ["simple", "lived"]})
        header = [
            "Family",
            "Parameters",
            "Noise",
            "Ahead",
            "On",
            "Products",
            "Adaptive's regret",
            "Behind by",
        ]
        return f"Families on which `simple` has lower lived regret: {', '.join(simple) or 'none'}.\n\n" + table(
            header, rows
        )

    def calibration(self) -> str:
        years = [year for entries in self.entries.values() for year in entries[0].years.values()]
        rows = []
        for low, high in [(0, 0.6), (0.6, 0.75), (0.75, 0.85), (0.85, 0.92), (0.92, 0.98), (0.98, 1)]:
            bins = [[move for move in year.moves if low < move.probability <= high] for year in years]
            counts = [len(moves) for moves in bins]
            claimed = [sum(move.probability for move in moves) for moves in bins]
            gains = [sum(move.gain > 0 for move in moves) for moves in bins]
            shares = [ratio(sums, counts, percent=True) for sums in (claimed, gains)]
            rows.append([f"{low:.0%} to {high:.0%}", sum(counts), *shares])
        return table(["Probability of a gain", "Moves", "Claimed", "Real gains"], rows)

    def hard_cases(self) -> str:
        def travel(case, year):
            before, after = (product(*case).positions(year.served[month, :, 1]) for month in (0, -1))
            return abs(after - before).mean()

        checks = [
            ("guardrail", "Ends past the limit", lambda _, year: year.guardrail > GUARDRAIL_LIMIT),
            (
                "guardrail",
                "Gain ÷ gain allowed",
                lambda case, year: (1 - year.final) / product(*case).allowed_gain(),
            ),
            ("duplicates", "Worst month minus the first", lambda _, year: year.worst - year.months[0]),
            ("flat", "Gain found", lambda _, year: 1 - year.final),
            ("nothing", "Share of the range travelled", travel),
        ]
        rows = []
        for family, name, check in checks:
            cases = self.cases[family, 10, 0.05]
            results = [[check(case, own_year(policy, case)) for case in cases] for policy in sorted(POLICIES)]
            rows.append([family, name, len(cases), *(mean(values, 2) for values in results)])
        return table(["Family", "Measure", "Products", *sorted(POLICIES)], rows)

    def markdown(self) -> str:
        sections = {
            "Every Ax setting: noise 0.05": self.against_ax(),
            "Where `adaptive` loses": self.losses(),
            "The parts of `adaptive`'s lived regret: noise 0.05": self.parts(),
            "By size: mixed products, noise 0.05": self.grouped("Parameters", BY_SIZE, 1),
            "By size: scattered starts, noise 0.05": self.grouped("Parameters", SCATTERED, 1),
            "By noise: mixed products, 10 parameters": self.grouped("Noise", BY_NOISE, 2),
            "By family: 10 parameters, noise 0.05": self.grouped("Family", BY_FAMILY, 0),
            "Hard cases": self.hard_cases(),
            "Claimed and real gains: all of `adaptive`'s moves above": self.calibration(),
        }
        stale = f"**{self.stale} kept years are left out because their products changed.**\n\n"
        return stale * bool(self.stale) + "\n\n".join(f"### {title}\n\n{body}" for title, body in sections.items())


def with_best_answer(setting: Setting, runs: dict[Case, dict[str, Year]]) -> Entry:
    """A peer has several ways to name its final values. It gets the one that did best on average."""
    ways = next(iter(runs.values()))
    way = min(ways, key=lambda way: sum(answers[way].final for answers in runs.values()))
    name = PEER_NAMES[setting.peer].format(setting.arms, setting.reach)
    return Entry(name, {case: answers[way] for case, answers in runs.items()})


def best_of(entries: list[Entry]) -> list[Entry]:
    """The settings with the lowest lived and the lowest final regret, against adaptive's on the same products."""
    if not entries:
        return []
    winners = [
        min(entries, key=lambda entry: np.divide(*np.sum(entry.paired(measure), axis=1)))
        for measure in ("lived", "final")
    ]
    return list({entry.method: entry for entry in winners}.values())
