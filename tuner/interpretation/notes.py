"""What people know about a parameter or a test that its reference class does not. Notes change no number."""

from sqlalchemy import func
from sqlmodel import col, select

from tuner import clock
from tuner.errors import InvalidInput
from tuner.interpretation.models import NewNote, NoteKind, Notes, SavedNote
from tuner.interpretation.tables import NoteRow
from tuner.programs.records import Edit
from tuner.programs.state import Program
from tuner.store.home import Home

MOST_NOTES = 1000  # on one subject


def add_note(edit: Edit, kind: NoteKind, subject: str, note: NewNote) -> SavedNote:
    program = edit.program
    held = select(func.count()).where(
        NoteRow.program_id == program.id, NoteRow.kind == kind, NoteRow.subject == subject
    )
    if edit.session.exec(held).one() >= MOST_NOTES:
        raise InvalidInput(f"{subject} has {MOST_NOTES} notes, which is the most. Keep a running log elsewhere.")
    row = NoteRow(
        program_id=program.id,
        kind=kind,
        subject=subject,
        author=edit.actor,
        at=clock.stamp(),
        date=program.today,
        body={"text": note.text},
    )
    edit.session.add(row)
    edit.session.flush()
    edit.log("note", f"{subject}: {note.text[:200]}")
    return _saved(row)


def list_notes(home: Home, program: Program, kind: NoteKind, subject: str | None = None) -> Notes:
    """On one subject, or on all of that kind."""
    query = select(NoteRow).where(NoteRow.program_id == program.id, NoteRow.kind == kind)
    if subject is not None:
        query = query.where(NoteRow.subject == subject)
    with home.database.read() as session:
        return Notes(notes=[_saved(row) for row in session.exec(query.order_by(col(NoteRow.id).desc()))])


def _saved(row: NoteRow) -> SavedNote:
    return SavedNote.model_validate(row.model_dump() | row.body)
