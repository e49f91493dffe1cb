"""The returns of a table of A/B tests, with no server."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from tuner.cli import output
from tuner.cli.options import Json
from tuner.errors import InvalidInput

if TYPE_CHECKING:
    import pandas as pd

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
    lower_is_better: Annotated[
        bool, typer.Option("--lower-is-better", help="Count falls as gains, in metrics that have no weight.")
    ] = False,
    weight: Annotated[
        list[str] | None,
        typer.Option(
            metavar="METRIC=W", help="The heaviest decides launches; negative if lower is better. Repeatable."
        ),
    ] = None,
    json: Json = False,
) -> None:
    """Add up what a file of A/B tests really gained, without the winner's curse."""
    from tuner.abtests.aims import by_metric
    from tuner.abtests.returns import report

    table = read_table(file, "`tuner earned` or `tuner tests returns`")
    present = table["metric"].unique().tolist()
    found = report(table, prior, metric, by_metric(weight or (), present), present if lower_is_better else ())
    return output.as_json(found) if json else print_returns(found)


def read_table(file: Path, for_a_program: str) -> "pd.DataFrame":
    """Most commands take a program's name in this place, so one is easily given here."""
    from tuner.abtests.table import read_tests
    from tuner.tabular import Format

    if not file.suffix and not file.exists():
        raise InvalidInput(f"There is no file {file}. If that is a program, use {for_a_program}.")
    return read_tests(file, Format.of_path(file))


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
                [
                    arm.test,
                    arm.arm,
                    output.rounded(arm.effect),
                    output.rounded(arm.estimate),
                    output.between(arm.interval),
                ]
                for arm in launched[:LAUNCHES_SHOWN]
            ),
        )
    output.say()
    for note in (f"In the metric's own units, under the {found.prior} prior.", *found.notes):
        output.say(note, "dim")


def _history_row(label: str, history: "History") -> list[object]:
    gain = [output.rounded(history.naive), output.rounded(history.estimate), output.between(history.interval)]
    return [label, history.tests, history.launches, *gain, history.trend and history.trend.verdict]
