"""Judged tests, replayed launch rules and returns as tables."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tuner.formats import count
from tuner.terminal import output

if TYPE_CHECKING:
    from tuner.abtests.models import History, JudgedArm, JudgedTests, Replay, Scale, TableReturns
    from tuner.interpretation.models import SavedNote

MOST_SHOWN = 200  # arms of each metric
LAUNCHES_SHOWN = 10
UNITS = {"relative": "Effects are changes relative to each test's mean.", "own": "Effects are in the table's units."}


def print_judged(found: JudgedTests, notes: Sequence[SavedNote] = ()) -> None:
    if not found.arms:
        output.say("No tests yet. Add some with `tuner tests import`.")
        return
    for metric in found.metrics:
        if arms := [arm for arm in found.arms if arm.metric == metric]:
            headers = [metric or "Test", "Arm", ">Raw ± se", ">Shrunk", ">Jointly", ">q", "Class"]
            output.table(headers, (_judged_row(arm, found.scale) for arm in arms[:MOST_SHOWN]))
            if arms[MOST_SHOWN:]:
                output.say(f"{len(arms) - MOST_SHOWN:,} older arms are not shown. Use --test or --json.", "dim")
            if whole := next((arm for arm in arms if not arm.reference_group), None):
                output.say(f"Of all arms, {whole.share_significant:.0%} are significant: keep {whole.kept:.0%}.")
            output.say()
    for note in notes:
        output.say(f"{note.subject}, {note.date}, {note.author}: {note.text}")
    output.lines((f"{UNITS[found.scale]} A star marks a 95% interval that leaves out zero.", *found.notes), "dim")


def print_replay(found: Replay) -> None:
    from tuner.abtests.models import RULE_TITLES

    def figure(value: float) -> str:
        return _figure(value, found.scale)

    rows = [
        [RULE_TITLES[r.rule], r.launches, figure(r.naive), figure(r.estimate), " to ".join(map(figure, r.interval))]
        for r in found.rules
    ]
    output.table([count(found.tests, "test"), ">Launches", ">Naive", ">Corrected", ">95% interval"], rows)
    if len(found.weights) > 1:
        output.say()
        output.table(
            ["Corrected, by metric", *(f">{name}, weight {weight:g}" for name, weight in found.weights.items())],
            ([RULE_TITLES[one.rule], *(figure(own.estimate) for own in one.metrics.values())] for one in found.rules),
        )
    output.say()
    varying = [one for one in found.rules if one.uses_threshold]
    output.table(
        ["Threshold", *(f">{RULE_TITLES[one.rule]}" for one in varying)],
        (
            [f"{row[0].alpha:g}", *(f"{figure(one.estimate)} from {one.launches}" for one in row)]
            for row in zip(*(one.thresholds for one in varying), strict=True)
        ),
    )
    output.say()
    output.lines((f"{UNITS[found.scale]} The threshold is {found.alpha:g}.", *found.notes), "dim")


def print_returns(found: TableReturns) -> None:
    rows = [_history_row(one.program or "(none)", one) for one in found.programs if len(found.programs) > 1]
    headers = [found.metric, ">Tests", ">Launches", ">Naive", ">Corrected", ">95% interval", "Trend"]
    output.table(headers, [*rows, _history_row("Total", found)])
    if found.launches and found.interval[0] <= 0 <= found.interval[1]:
        output.say("No detectable return: the interval includes zero.")
    if launched := sorted((arm for arm in found.arms if arm.launched), key=lambda arm: -abs(arm.estimate)):
        output.say()
        rows = [
            [arm.test, arm.arm, output.rounded(arm.effect), output.rounded(arm.estimate), output.between(arm.interval)]
            for arm in launched[:LAUNCHES_SHOWN]
        ]
        output.table(["Largest launches", "Arm", ">Measured", ">Corrected", ">95% interval"], rows)
    output.say()
    output.lines((f"In the metric's own units, under the {found.prior} prior.", *found.notes), "dim")


def _history_row(label: str, history: History) -> list[object]:
    gain = [output.rounded(history.naive), output.rounded(history.estimate), output.between(history.interval)]
    return [label, history.tests, history.launches, *gain, history.trend and history.trend.verdict]


def _judged_row(arm: JudgedArm, scale: Scale) -> list[object]:
    def starred(value: float, ends: tuple[float, float]) -> str:
        return _figure(value, scale) + ("\xa0" if ends[0] <= 0 <= ends[1] else "*")

    return [
        arm.test,
        arm.arm,
        f"{_figure(arm.effect.estimate, scale)} ±{_figure(arm.effect.se, scale).lstrip('+')}",
        starred(arm.effect.shrunk, arm.effect.interval),
        arm.joint and starred(arm.joint.estimate, arm.joint.interval),
        output.q_value(arm.q_value),
        f"{arm.reference_group or 'all'} ({arm.reference_size:,})",
    ]


def _figure(value: float, scale: Scale) -> str:
    return output.percent(value) if scale == "relative" else output.rounded(value)
