"""Every error leaves as an RFC 9457 problem document."""

import errno
import logging
from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from sqlalchemy.exc import InterfaceError, OperationalError
from starlette.exceptions import HTTPException

from tuner.errors import InvalidInput, TunerError, Unavailable, explain
from tuner.schemas.base import Problem

MEDIA_TYPE = "application/problem+json"
HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "60"}, 503: {"Retry-After": "5"}}
log = logging.getLogger(__name__)


def install(app: FastAPI) -> None:
    for kind in (
        TunerError,
        RequestValidationError,
        HTTPException,
        OperationalError,
        InterfaceError,
        OSError,
        Exception,
    ):
        app.add_exception_handler(kind, _respond)


def problem_of(request: Request, error: Exception) -> Problem:
    if isinstance(error, HTTPException):
        hint = f"{request.method} is not served at this path. /openapi.json lists what is."
        detail = hint if error.status_code in (404, 405) else str(error.detail)
        return Problem(title=HTTPStatus(error.status_code).phrase, status=error.status_code, detail=detail)
    return _described(_as_ours(error))


def _as_ours(error: Exception) -> TunerError:
    if isinstance(error, TunerError):
        return error
    if isinstance(error, RequestValidationError):
        return InvalidInput(explain(error.errors()))
    log.error("request failed", exc_info=error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return Unavailable("The server's disk is full, and nothing was changed. Free some space and send it again.")
    if isinstance(error, OperationalError | InterfaceError):
        cause = str(error.orig).partition("\n")[0] if "disk" in str(error.orig) else "it cannot be reached or is busy"
        return Unavailable(f"The database failed: {cause}. Try again; repeating a request is safe.")
    return TunerError("The server failed unexpectedly. Its log has the cause.")


def as_response(error: TunerError) -> Response:
    return _document(_described(error), {})


def _described(error: TunerError) -> Problem:
    return Problem(title=error.title, status=error.status, detail=str(error).encode(errors="replace").decode())


def _document(problem: Problem, headers: Mapping[str, str]) -> Response:
    return Response(
        problem.model_dump_json(), problem.status, {**headers, **HEADERS.get(problem.status, {})}, MEDIA_TYPE
    )


async def _respond(request: Request, error: Exception) -> Response:
    return _document(problem_of(request, error), getattr(error, "headers", None) or {})
