"""Accepting an alert: a person's word that what it found is real, or harmless."""

from collections.abc import Sequence

from tuner.alerts.models import Alert
from tuner.errors import NotFound
from tuner.programs.records import editing
from tuner.programs.state import Program
from tuner.store.home import Home


def alert_with(id: str, program: Program, alerts: Sequence[Alert]) -> Alert:
    for alert in alerts:
        if alert.id == id:
            return alert
    raise NotFound(f"{program.name} has no alert {id!r}. List its alerts to see their ids.")


def set_accepted(
    home: Home, program: Program, alerts: Sequence[Alert], id: str, accepted: bool, actor: str, note: str = ""
) -> None:
    alert = alert_with(id, program, alerts)
    with editing(home, program.name, actor) as edit:
        if accepted != (id in edit.program.accepted):
            edit.row.accepted = sorted(edit.program.accepted ^ {id})
            edit.log("accept alert" if accepted else "reopen alert", f"{id}: {alert.message} {note}".strip())
            edit.outdate_reviews(f"{actor} {'accepted' if accepted else 'reopened'} an alert after it opened")
