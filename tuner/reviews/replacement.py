"""Putting a fresh review in the place of one that is out of date."""

from tuner.programs.records import SERVICE, load
from tuner.programs.state import Program
from tuner.reviews.propose import open_unless_changed
from tuner.reviews.records import pending_row
from tuner.reviews.validity import why_outdated
from tuner.store.home import Home


def replace_outdated(home: Home, name: str) -> None:
    program = load(home, name)
    if reason := why_replace(home, program):
        open_unless_changed(home, program, SERVICE, outdated=reason)


def replace_outdated_daily(home: Home, name: str) -> None:
    """A review from today is left until somebody asks for it, so a run of uploads or edits opens no run of reviews."""
    program = load(home, name)
    with home.database.read() as session:
        row = pending_row(session, program)
    if row and row.opened_on < program.today:
        replace_outdated(home, name)


def why_replace(home: Home, program: Program) -> str | None:
    """None while results are stale, since a fresh review waits for them."""
    with home.database.read() as session:
        row = pending_row(session, program)
    return why_outdated(home, program, row) if row and not program.stale else None
