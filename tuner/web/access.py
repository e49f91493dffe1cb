"""What a route is handed: the home, the ticker, and the program and caller once the token is checked."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Path, Query, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from tuner.errors import Unauthenticated
from tuner.programs import tokens
from tuner.programs.records import load_within
from tuner.programs.state import Program
from tuner.programs.tokens import Caller
from tuner.schemas.access import Role
from tuner.schemas.base import NAME_PATTERN
from tuner.store.home import Home
from tuner.tick import Ticker

LARGEST_ID = 2**31 - 1
Named = Annotated[str, Path(pattern=NAME_PATTERN)]
Id = Annotated[int, Path(ge=0, le=LARGEST_ID)]
Before = Annotated[int | None, Query(ge=0, le=LARGEST_ID, description="Only entries with a smaller id.")]


@dataclass(frozen=True)
class Call:
    """An authenticated request."""

    home: Home
    ticker: Ticker
    caller: Caller

    @property
    def actor(self) -> str:
        return self.caller.name


@dataclass(frozen=True)
class ProgramCall(Call):
    program: Program

    @property
    def name(self) -> str:
        return self.program.name


async def bearer(
    sent: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
) -> str:
    """The digest of the request's token."""
    if sent is None:
        raise Unauthenticated("The request has no token. Send the header 'Authorization: Bearer TOKEN'.")
    return tokens.digest(sent.credentials)


def signed_in(request: Request, secret: Annotated[str, Depends(bearer)]) -> Call:
    home: Home = request.app.state.home
    with home.database.read() as session:
        return Call(home, request.app.state.ticker, tokens.identify(home, session, secret))


def program_call(request: Request, secret: str, program: str, *roles: Role) -> ProgramCall:
    home: Home = request.app.state.home
    with home.database.read() as session:
        caller = tokens.identify(home, session, secret)
        caller.require(program, *roles)
        return ProgramCall(home, request.app.state.ticker, caller, load_within(home, session, program))


def needing(*roles: Role) -> Any:
    def check(request: Request, program: Named, secret: Annotated[str, Depends(bearer)]) -> ProgramCall:
        return program_call(request, secret, program, *roles)

    return Depends(check)


SignedIn = Annotated[Call, Depends(signed_in)]
Reading = Annotated[ProgramCall, needing("read")]
Preparing = Annotated[ProgramCall, needing("read", "ingest")]
Ingesting = Annotated[ProgramCall, needing("ingest")]
Approving = Annotated[ProgramCall, needing("approve")]
Excluding = Annotated[ProgramCall, needing("approve", "ingest")]
Administering = Annotated[ProgramCall, needing("admin")]
