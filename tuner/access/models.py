"""Tokens, the audit log and the clock."""

import datetime
from typing import Literal

from pydantic import Field

from tuner.schemas import Day, Input, Note, Output

Role = Literal["serve", "ingest", "read", "approve", "admin"]


class NewToken(Input):
    name: Note = Field(min_length=1, max_length=100, description="Shown in the audit log.")
    role: Role


class Token(Output):
    id: int
    name: str
    role: Role
    created_at: str
    revoked_at: str | None


class IssuedToken(Token):
    token: str = Field(description="Shown only this once.")


class Tokens(Output):
    tokens: list[Token]


class SignInLink(Output):
    path: str
    url: str


class SetClock(Input):
    today: Day


class Clock(Output):
    today: datetime.date
    rehearsal: bool
