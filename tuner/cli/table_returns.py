"""The returns of a table of A/B tests, with no server."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from tuner.cli import output
from tuner.cli.options import Json

if TYPE_CHECKING:
    from tuner.schemas.table_returns import History, TableReturns

commands = typer.Typer()
LAUNCHES_SHOWN = 10


@commands.command()
def returns(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="One row per arm: CSV, Parquet or JSON Lines.")],
    prior: Annotated[
        Literal["learned", "gaussian", "student"], typer.Option(help="The shape of the true effects.")
    ] = "learned",
    metric: Annotated[str | None, typer.Option(metavar="NAME", help="Which metric, if there are several.")] = None,
    json: Json = False,
) -> None:
    """Add up what a file of A/B tests really gained, without the winner's curse."""
    from tuner.abtests.returns import report
    from tuner.abtests.table import read_tests
    from tuner.tabular import Format

    found = report(read_tests(file, Format.of_path(file)), prior, metric)
    return output.as_json(found) if json else print_returns(found)


def print_returns(found: "TableReturns") -> None:
    rows = [_history_row(one.program or "(none)", one) for one in found.programs if len(found.programs) > 1]
    headers = [found.metric, ">Tests", ">Launches", ">Naive", ">Corrected", ">95% interval", "Trend"]
    output.table(headers, [*rows, _history_row("Total", found)])
    if found.launches and found.interval[0] <= 0 <= found.interval[1]:
        output.say("No detectable return: the interval includes zero.")
    if launched := sorted((arm for arm in found.arms if arm.launched), key=lambda arm: -abs(arm.estimate)):
        output.say()
        output.table(
            ["Largest launches", "Arm", ">Measured", ">Corrected", ">95% interval"],
            (
                [arm.test, arm.arm, _short(arm.effect), _short(arm.estimate), _between(arm.interval)]
                for arm in launched[:LAUNCHES_SHOWN]
            ),
        )
    output.say()
    for note in (f"In the metric's own units, under the {found.prior} prior.", *found.notes):
        output.say(note, "dim")


def _history_row(label: str, history: "History") -> list[object]:
    gain = [_short(history.naive), _short(history.estimate), _between(history.interval)]
    return [label, history.tests, history.launches, *gain, history.trend and history.trend.verdict]


def _between(ends: tuple[float, float]) -> str:
    return f"{_short(ends[0])} to {_short(ends[1])}"


def _short(value: float) -> str:
    return output.number(float(f"{value:.4g}"))
