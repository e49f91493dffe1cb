"""Tokens, the audit log and the clock."""

from concurrent import futures
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request

from tuner import clock
from tuner.access import models as api
from tuner.access import sessions, tokens
from tuner.access.models import SignInLink
from tuner.programs import records
from tuner.programs.models import Audit
from tuner.web.calls import Administering, Before, Id, Reading, SignedIn, bearer

router = APIRouter(tags=["access"])


@router.post("/programs/{program}/tokens", status_code=201)
def issue_token(call: Administering, wanted: api.NewToken) -> api.IssuedToken:
    return tokens.issue(call.home, call.program, wanted, call.actor)


@router.get("/programs/{program}/tokens")
def list_tokens(call: Administering) -> api.Tokens:
    return tokens.listing(call.home, call.program)


@router.delete("/programs/{program}/tokens/{token_id}")
def revoke_token(call: Administering, token_id: Id) -> api.Token:
    return tokens.revoke(call.home, call.program, token_id, call.actor)


@router.get("/programs/{program}/audit")
def get_audit(call: Reading, limit: Annotated[int, Query(ge=1, le=10_000)] = 200, before: Before = None) -> Audit:
    """Who changed what, newest first."""
    return records.audit_log(call.home, call.program, limit, before)


@router.get("/clock")
def get_clock(call: SignedIn) -> api.Clock:
    """A rehearsal's date, or today in UTC."""
    with call.home.database.read() as session:
        return api.Clock(
            today=call.home.rehearsal_today(session) or clock.today_in("UTC"), rehearsal=call.home.rehearsal
        )


@router.post("/clock")
def set_clock(call: SignedIn, wanted: api.SetClock) -> api.Clock:
    """Move a rehearsal's clock forward. Returns when everything due has run."""
    call.caller.require(None, "admin")
    call.home.set_clock(wanted.today)
    futures.wait(call.ticker.request_all())
    return api.Clock(today=wanted.today, rehearsal=True)


@router.post("/sign-in-links", status_code=201)
def issue_sign_in_link(call: SignedIn, token_digest: Annotated[str, Depends(bearer)], request: Request) -> SignInLink:
    """It signs one browser in as the caller, within an hour."""
    path = sessions.link_path(call.home, token_digest)
    return SignInLink(path=path, url=str(request.base_url).rstrip("/") + path)
