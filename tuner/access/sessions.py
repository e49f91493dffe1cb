"""Single-use sign-in links and browser sessions. Each acts as the token it came from, and ends with it."""

import secrets
from datetime import timedelta
from typing import Literal

from sqlmodel import Session, col, delete

from tuner import clock
from tuner.access.tables import PassRow
from tuner.access.tokens import digest, identify
from tuner.errors import Forbidden, Unauthenticated
from tuner.store.home import Home

Kind = Literal["link", "session"]
LIFETIME: dict[Kind, timedelta] = {"link": timedelta(hours=1), "session": timedelta(days=14)}


def issue(home: Home, kind: Kind, token_digest: str) -> str:
    """The secret of a new pass. Only its digest is stored."""
    with home.database.write() as session:
        return _add(home, session, kind, token_digest)


def link_path(home: Home, token_digest: str) -> str:
    return f"/signin/{issue(home, 'link', token_digest)}"


def redeem(home: Home, link: str) -> str:
    """A session in exchange for a link. Of two who race for it, one gets it."""
    with home.database.write() as session:
        row = session.get(PassRow, digest(link), with_for_update=True)
        if row is None or not _valid(row, "link"):
            raise Unauthenticated("This link was used already or has expired. `tuner open` makes another.")
        session.delete(row)
        return _add(home, session, "session", row.token_digest)


def token_behind(home: Home, secret: str) -> str:
    """The digest of the token that a session acts as."""
    with home.database.read() as session:
        row = session.get(PassRow, digest(secret))
    if row is None or not _valid(row, "session"):
        raise Unauthenticated("Sign in to see this page.")
    return row.token_digest


def end(home: Home, secret: str) -> None:
    with home.database.write() as session:
        session.exec(delete(PassRow).where(col(PassRow.digest) == digest(secret)))


def _valid(row: PassRow, kind: Kind) -> bool:
    return row.kind == kind and row.expires_at > clock.stamp()


def _add(home: Home, session: Session, kind: Kind, token_digest: str) -> str:
    caller = identify(home, session, token_digest)
    if caller.role == "serve":
        raise Forbidden(f"The token {caller.name!r} only serves values, and cannot sign in. Use a read token.")
    session.exec(delete(PassRow).where(col(PassRow.expires_at) < clock.stamp()))
    secret = secrets.token_urlsafe(32)
    expires_at = (clock.now() + LIFETIME[kind]).isoformat(timespec="milliseconds")
    session.add(PassRow(digest=digest(secret), kind=kind, token_digest=token_digest, expires_at=expires_at))
    return secret
