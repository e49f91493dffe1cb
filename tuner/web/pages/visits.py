"""Who is at the browser. Pages get the same `Call` as the API's routes, from a cookie instead of a token."""

from typing import Annotated, Any

from fastapi import Depends, Request, Response

from tuner.programs import passes, tokens
from tuner.schemas.access import Role
from tuner.web.access import Call, Named, ProgramCall, program_call, signed_in


def cookie_name(request: Request, kind: str) -> str:
    """Browsers share cookies between ports, and two servers on one machine must not sign each other out."""
    return f"tuner_{kind}_{request.url.port or ''}"


def set_cookie(request: Request, response: Response, kind: str, value: str, seconds: int) -> None:
    secure = request.url.scheme == "https"
    response.set_cookie(cookie_name(request, kind), value, seconds, secure=secure, httponly=True, samesite="lax")


def session_of(request: Request) -> str:
    return request.cookies.get(cookie_name(request, "session"), "")


def csrf_of(session: str) -> str:
    """Another site can neither read the cookie nor work this out from anything stored."""
    return tokens.digest(f"csrf:{session}")


def _token(request: Request) -> str:
    return passes.token_behind(request.app.state.home, session_of(request))


def _visiting(request: Request, token: Annotated[str, Depends(_token)]) -> Call:
    call = request.state.call = signed_in(request, token)
    return call


def needing(*roles: Role) -> Any:
    def check(request: Request, program: Named, token: Annotated[str, Depends(_token)], _: SignedIn) -> ProgramCall:
        call = request.state.call = program_call(request, token, program, *roles)
        return call

    return Depends(check)


SignedIn = Annotated[Call, Depends(_visiting)]
Reading = Annotated[ProgramCall, needing("read")]
Preparing = Annotated[ProgramCall, needing("read", "ingest")]
Ingesting = Annotated[ProgramCall, needing("ingest")]
Approving = Annotated[ProgramCall, needing("approve")]
Excluding = Annotated[ProgramCall, needing("approve", "ingest")]
Administering = Annotated[ProgramCall, needing("admin")]
