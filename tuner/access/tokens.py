"""Named, revocable tokens. Only a digest is stored, so a copy of the database signs nobody in."""

import hashlib
import secrets
from dataclasses import dataclass

from sqlmodel import Session, col, select

from tuner import clock
from tuner.access.models import IssuedToken, NewToken, Role, Token, Tokens
from tuner.errors import Forbidden, NotFound, Unauthenticated
from tuner.programs.records import editing
from tuner.programs.state import Program
from tuner.store.home import Home
from tuner.store.tables import ProgramRow, TokenRow

GRANTS: dict[str, set[Role]] = {
    "serve": {"serve"},
    "ingest": {"ingest"},
    "read": {"read"},
    "approve": {"read", "approve"},
    "admin": {"serve", "ingest", "read", "approve", "admin"},
}


@dataclass(frozen=True)
class Caller:
    name: str
    role: str
    program: str | None
    """None if it reaches every program."""

    def may(self, program: str | None, *roles: Role) -> bool:
        """Whether it has one of the roles for a program, or for the whole server if that is None."""
        return self.program in (None, program) and not GRANTS[self.role].isdisjoint(roles)

    def require(self, program: str | None, *roles: Role) -> None:
        if self.program not in (None, program):
            raise Forbidden(f"The token {self.name!r} reaches only the program {self.program}. Use another.")
        if not self.may(program, *roles):
            raise Forbidden(f"The token {self.name!r} has the role {self.role}. This needs {' or '.join(roles)}.")


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def identify(home: Home, session: Session, secret_digest: str) -> Caller:
    admin = home.settings.admin_token
    if admin and secrets.compare_digest(secret_digest, digest(admin.get_secret_value())):
        return Caller("admin", "admin", None)
    query = select(TokenRow.name, TokenRow.role, ProgramRow.name).outerjoin(ProgramRow)
    if found := session.exec(query.where(TokenRow.digest == secret_digest, col(TokenRow.revoked_at).is_(None))).first():
        return Caller(*found)
    raise Unauthenticated("The token is unknown or revoked. Ask an admin for a new one.")


def issue(home: Home, program: Program, wanted: NewToken, actor: str) -> IssuedToken:
    with editing(home, program.name, actor) as edit:
        edit.log("issue token", f"{wanted.name} ({wanted.role})")
        return _add(edit.session, program.id, wanted)


def issue_admin(home: Home, *, only_if_none: bool) -> str | None:
    """A token for every program, in place of any made this way before."""
    with home.database.write() as session:
        earlier = session.exec(select(TokenRow).where(col(TokenRow.program_id).is_(None))).all()
        if only_if_none and (earlier or home.settings.admin_token):
            return None
        for row in earlier:
            row.revoked_at = row.revoked_at or clock.stamp()
        return _add(session, None, NewToken(name="admin", role="admin")).token


def revoke(home: Home, program: Program, token_id: int, actor: str) -> Token:
    with editing(home, program.name, actor) as edit:
        row = edit.session.get(TokenRow, token_id)
        if row is None or row.program_id != program.id:
            raise NotFound(f"{program.name} has no token {token_id}. List its tokens to find the id.")
        row.revoked_at = row.revoked_at or clock.stamp()
        edit.log("revoke token", f"{row.name} ({row.role})")
        return Token.model_validate(row, from_attributes=True)


def listing(home: Home, program: Program) -> Tokens:
    with home.database.read() as session:
        rows = session.exec(select(TokenRow).where(TokenRow.program_id == program.id).order_by(col(TokenRow.id)))
        return Tokens(tokens=[Token.model_validate(row, from_attributes=True) for row in rows])


def _add(session: Session, program_id: int | None, wanted: NewToken) -> IssuedToken:
    secret = f"ws_{secrets.token_hex(24)}"
    row = TokenRow(program_id=program_id, digest=digest(secret), created_at=clock.stamp(), **dict(wanted))
    session.add(row)
    session.flush()
    return IssuedToken(token=secret, **row.model_dump())
