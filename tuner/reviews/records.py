"""Stored reviews."""

from typing import Any

from sqlalchemy.orm import defer
from sqlmodel import Session, col, select

from tuner.errors import NotFound
from tuner.programs.state import Program
from tuner.schemas.reviews import Outlook, Review, Reviews
from tuner.store.home import Home
from tuner.store.tables import ReviewRow

GROUNDS = {"curve", "evidence"}  # the bulky fields of a move


def listing(home: Home, program: Program, limit: int, before: int | None = None, *, grounds: bool = True) -> Reviews:
    """Newest first. Only a pending review comes with its curves and readings; `get` has them for any."""
    query = select(ReviewRow).where(ReviewRow.program_id == program.id).order_by(col(ReviewRow.id).desc())
    query = query.options(defer(ReviewRow.grounds))  # type: ignore[arg-type]
    with home.database.read() as session:
        rows = session.exec((query if before is None else query.where(ReviewRow.id < before)).limit(limit))
        return Reviews(reviews=[as_review(row, in_full=grounds and row.status == "pending") for row in rows])


def get(home: Home, program: Program, review_id: int) -> Review:
    with home.database.read() as session:
        return as_review(find(session, program, review_id))


def find(session: Session, program: Program, review_id: int) -> ReviewRow:
    row = session.get(ReviewRow, review_id)
    if row is None or row.program_id != program.id:
        raise NotFound(f"{program.name} has no review {review_id}. List its reviews to find the id.")
    return row


def as_review(row: ReviewRow, *, in_full: bool = True) -> Review:
    grounds = row.grounds if in_full else {}
    moves = [move | grounds.get(move["parameter"], {}) for move in row.outlook["moves"]]
    facts = {name: getattr(row, name) for name in Review.model_fields.keys() - Outlook.model_fields.keys()}
    return Review.model_validate(facts | row.outlook | {"moves": moves})


def without_grounds(outlook: Outlook) -> dict[str, Any]:
    return outlook.model_dump(mode="json", exclude={"moves": {"__all__": GROUNDS}})
