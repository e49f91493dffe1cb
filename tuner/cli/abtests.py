"""A team's ordinary A/B tests, in a program or straight from a file."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from tuner.cli import abtests_output, output
from tuner.cli.options import Json, Program, Yes, connect, group
from tuner.cli.table_returns import print_returns, read_table
from tuner.errors import InvalidInput, explain

commands = typer.Typer()
tests = group(commands, "tests", "Import a team's A/B tests, judge them and replay launch rules.")

File = Annotated[Path, typer.Argument(metavar="FILE", help="One row per arm: CSV, Parquet or JSON Lines.")]
Test = Annotated[str, typer.Argument(metavar="TEST", help="The test's name.")]
OneTest = Annotated[str | None, typer.Option(metavar="NAME", help="Only this test.")]
Metric = Annotated[str | None, typer.Option(metavar="NAME", help="Only this metric.")]
By = Annotated[Literal["group", "program", "none"], typer.Option(help="The column that makes reference classes.")]
Correlation = Annotated[
    list[str] | None, typer.Option(metavar="A,B=R", help="Of two metrics' noise, or one number for all. Repeatable.")
]
Weight = Annotated[list[str] | None, typer.Option(metavar="METRIC=W", help="On its relative change. Repeatable.")]
Limit = Annotated[list[str] | None, typer.Option(metavar="METRIC=F", help="A guardrail; 0.01 is 1%. Repeatable.")]
Goal = Annotated[str | None, typer.Option(metavar="METRIC", help="For the guardrail rule. Default: the heaviest.")]
Alpha = Annotated[float, typer.Option(help="The two-sided significance threshold.")]
AsGiven = Annotated[bool, typer.Option("--as-given", help="Weigh the table's effects as they stand.")]


@commands.command()
def judge(
    file: File,
    test: OneTest = None,
    metric: Metric = None,
    by: By = "group",
    correlation: Correlation = None,
    json: Json = False,
) -> None:
    """Set each arm in a file of A/B tests beside its reference class."""
    from tuner.abtests import judge as judging

    found = judging.narrowed(judging.judge(read_table(file, "`tuner tests list`"), by, correlation or ()), test, metric)
    return output.as_json(found) if json else abtests_output.print_judged(found)


@commands.command()
def rules(
    file: File,
    weight: Weight = None,
    max_drop: Limit = None,
    max_rise: Limit = None,
    goal: Goal = None,
    alpha: Alpha = 0.05,
    correlation: Correlation = None,
    as_given: AsGiven = False,
    json: Json = False,
) -> None:
    """Replay a file of A/B tests under five launch rules."""
    from pydantic import ValidationError

    from tuner.abtests.rules import replay_table
    from tuner.schemas.abtests import RuleOptions

    lists = {"weight": weight, "max_drop": max_drop, "max_rise": max_rise, "correlation": correlation}
    try:
        options = RuleOptions.model_validate(
            {name: said or [] for name, said in lists.items()} | {"goal": goal, "alpha": alpha, "as_given": as_given}
        )
    except ValidationError as error:
        raise InvalidInput(explain(error.errors())) from None
    found = replay_table(read_table(file, "`tuner tests rules`"), options)
    return output.as_json(found) if json else abtests_output.print_replay(found)


@tests.command("import")
def import_(
    program: Program,
    file: File,
    replace: Annotated[bool, typer.Option("--replace", help="Restate tests that are already held.")] = False,
    json: Json = False,
) -> None:
    """Store a file of tests, all or nothing."""
    done = connect().import_tests(program, file, mode="replace" if replace else "new")
    return output.as_json(done) if json else output.say(done.summary)


@tests.command("list")
def list_(
    program: Program,
    test: OneTest = None,
    metric: Metric = None,
    by: By = "group",
    correlation: Correlation = None,
    json: Json = False,
) -> None:
    """List each arm's raw and shrunk estimates, and the notes on its test."""
    client = connect()
    found = client.judged_tests(program, test=test, metric=metric, by=by, correlation=correlation)
    return output.as_json(found) if json else abtests_output.print_judged(found, client.test_notes(program, test))


@tests.command("returns")
def returns(
    program: Program,
    prior: Annotated[Literal["learned", "gaussian", "student"], typer.Option(help="The effects' shape.")] = "learned",
    metric: Metric = None,
    json: Json = False,
) -> None:
    """Add up what the launched tests really gained."""
    found = connect().test_returns(program, metric, prior)
    return output.as_json(found) if json else print_returns(found)


@tests.command("rules")
def program_rules(
    program: Program,
    stations: Annotated[bool, typer.Option("--stations", help="Replay the stations instead of the tests.")] = False,
    weight: Weight = None,
    max_drop: Limit = None,
    max_rise: Limit = None,
    goal: Goal = None,
    alpha: Alpha = 0.05,
    correlation: Correlation = None,
    as_given: AsGiven = False,
    json: Json = False,
) -> None:
    """Replay a program's history under five launch rules, by default with its weights and guardrails."""
    found = connect().launch_rules(
        program,
        source="stations" if stations else None,
        weight=weight,
        max_drop=max_drop,
        max_rise=max_rise,
        goal=goal,
        alpha=alpha,
        correlation=correlation,
        as_given=as_given,
    )
    return output.as_json(found) if json else abtests_output.print_replay(found)


@tests.command()
def note(
    program: Program, test: Test, text: Annotated[str, typer.Argument(metavar="TEXT")], json: Json = False
) -> None:
    """Record what is particular to a test."""
    saved = connect().note_test(program, test, text)
    return output.as_json(saved) if json else output.say(f"Noted on {test}.")


@tests.command()
def delete(program: Program, test: Test, yes: Yes = False, json: Json = False) -> None:
    """Delete a test for good."""
    client = connect()
    if not yes:
        typer.confirm(f"Delete {output.printable(test)} for good? (--yes skips this question)", abort=True, err=True)
    done = client.delete_test(program, test)
    return output.as_json(done) if json else output.say(f"{test} is deleted. Tests held: {done.held:,}.")
