"""Erasing units and pruning old rows."""

from pathlib import Path
from typing import Annotated

import typer

from tuner.errors import InvalidInput
from tuner.terminal import output
from tuner.terminal.options import Json, Program, Yes, connect
from tuner.terminal.output import unless_json

commands = typer.Typer()


@commands.command()
def erase(
    program: Program,
    unit_ids: Annotated[
        list[str] | None, typer.Argument(metavar="[UNIT_ID]...", help="As the rows spell them.")
    ] = None,
    file: Annotated[Path | None, typer.Option("--file", metavar="FILE", help="A table with a unit_id column.")] = None,
    yes: Yes = False,
    json: Json = False,
) -> None:
    """Remove units' rows for good, and leave them out of later uploads."""
    if bool(unit_ids) == bool(file):
        raise InvalidInput("Give either unit ids or --file.")
    if named := next((one for one in unit_ids or () if "." in one and Path(one).is_file()), None):
        raise InvalidInput(f"{named} is a file, and would be taken for an id. Use --file {named}.")
    client = connect()
    output.confirm("Erase these units for good?", yes)
    done = unless_json(client.erase_file(program, file) if file else client.erase(program, unit_ids or ()), json)
    hint = "" if done.rows else " If you expected some, check how the ids are spelled."
    output.say(f"Erased {done.units:,} units, which had {done.rows:,} stored rows.{hint}")


@commands.command()
def prune(
    program: Program,
    before: Annotated[str, typer.Option(metavar="DATE", help="The first day to keep, as YYYY-MM-DD.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    yes: Yes = False,
    json: Json = False,
) -> None:
    """Delete old unit rows for good. Results stay as they are."""
    client = connect()
    found = client.prune(program, before, dry_run=dry_run or not yes)
    periods = f" Sealed periods: {', '.join(map(str, found.sealed))}." if found.sealed else ""
    what = f"{found.rows:,} rows of {found.days:,} days ({found.bytes / 1e6:,.1f} MB).{periods}"
    if not (dry_run or yes):
        output.confirm(f"This prunes {what} Go on?", yes)
        found = client.prune(program, before)
    unless_json(found, json)
    output.say(f"{'This would prune' if dry_run else 'Pruned'} {what}")
