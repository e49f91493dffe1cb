"""Evidence to judge a result by: its reference class, its segments and people's notes."""

import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from tuner.schemas.base import Input, Note, Output

NoteKind = Literal["parameter", "test"]


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("a note cannot be blank. Say what is particular to this result")
    return text.strip()


class NewNote(Input):
    text: Annotated[Note, AfterValidator(_not_blank)]


class SavedNote(Output):
    id: int
    kind: NoteKind
    subject: str = Field(description="The name of the parameter or test.")
    text: str
    author: str
    date: datetime.date


class Notes(Output):
    notes: list[SavedNote] = Field(description="Newest first.")
