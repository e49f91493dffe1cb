"""Accepting alerts and excluding units."""

from typing import TYPE_CHECKING, Annotated

import typer

from tuner.terminal import output
from tuner.terminal.options import Json, Note, Program, connect, group
from tuner.terminal.output import unless_json, warn_if_stale

if TYPE_CHECKING:
    from tuner.ingest.models import ExcludedUnits

commands = typer.Typer()
units = group(commands, "units", "List, exclude and include units, such as bots.")
AlertId = Annotated[str, typer.Argument(metavar="ALERT_ID", help="As `tuner alerts` shows it.")]
UnitIds = Annotated[list[str], typer.Argument(metavar="UNIT_ID...", help="As the rows spell them.")]


@commands.command()
def accept(program: Program, alert_id: AlertId, note: Note = "", json: Json = False) -> None:
    """Accept what an alert found, so that it no longer blocks reviews."""
    unless_json(connect().accept_alert(program, alert_id, note), json)
    output.say(f"Alert {alert_id} is accepted.")


@commands.command()
def reopen(program: Program, alert_id: AlertId, json: Json = False) -> None:
    """Take back the acceptance of an alert."""
    unless_json(connect().reopen_alert(program, alert_id), json)
    output.say(f"Alert {alert_id} is open again.")


@units.command("list")
def list_(program: Program, json: Json = False) -> None:
    """List the excluded units."""
    _show(connect().excluded_units(program), json)


@units.command()
def exclude(program: Program, unit_ids: UnitIds, json: Json = False) -> None:
    """Keep units' rows, but leave them out of every result."""
    _show(connect().exclude_units(program, unit_ids), json)


@units.command()
def include(program: Program, unit_ids: UnitIds, json: Json = False) -> None:
    """Let excluded units count again."""
    _show(connect().include_units(program, unit_ids), json)


def _show(found: "ExcludedUnits", json: bool) -> None:
    output.table(["Excluded unit"], [(one,) for one in unless_json(found, json).unit_ids], "No unit is excluded.")


@commands.command()
def alerts(program: Program, json: Json = False) -> None:
    """Show what needs attention."""
    from tuner.alerts.models import Alerts

    found = unless_json(connect().read(Alerts, program, "alerts"), json)
    rows = [
        (
            one.kind,
            one.id or "",
            output.Styled("yes", "red") if one.blocks else "accepted" if one.accepted else "no",
            one.message,
        )
        for one in found.alerts
    ]
    output.table(["Kind", "Id", "Blocks", "Message"], rows, "No alerts.")
    warn_if_stale(found)
