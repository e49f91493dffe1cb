"""Signing in, by token or single-use link, and out."""

import re
import secrets
from collections.abc import Callable

from fastapi import APIRouter, Request, Response

from tuner.access import sessions, tokens
from tuner.web.cookies import csrf_of, session_of, set_cookie
from tuner.web.forms import Form, attempt, go
from tuner.web.rendering import render

router = APIRouter()

SECONDS = int(sessions.LIFETIME["session"].total_seconds())
ON_THIS_SITE = re.compile(r"/(?!/)[\w/.%?&=+-]*", re.ASCII)


@router.get("/signin")
def ask_for_token(request: Request) -> Response:
    return _page(request, by_link=False)


@router.get("/signin/{link}")
def offer_link(request: Request) -> Response:
    """The page posts itself. A chat's preview only fetches it, and so does not use the link up."""
    return _page(request, by_link=True)


@router.post("/signin")
def use_token(request: Request, form: Form) -> Response:
    token_digest = tokens.digest(form.get("token", ""))
    return _enter(request, lambda: sessions.issue(request.app.state.home, "session", token_digest))


@router.post("/signin/{link}")
def use_link(request: Request, link: str) -> Response:
    return _enter(request, lambda: sessions.redeem(request.app.state.home, link))


@router.post("/signout")
def sign_out(request: Request) -> Response:
    sessions.end(request.app.state.home, session_of(request))
    response = go(request, "/signin", "You are signed out.")
    set_cookie(request, response, "session", "", 0)
    return response


def _page(request: Request, *, by_link: bool) -> Response:
    """A stranger gets a cookie that names no session, so that this form too has a CSRF token."""
    cookie = session_of(request) or secrets.token_urlsafe(32)
    response = render(request, "signin.html", by_link=by_link, csrf=csrf_of(cookie), next=_next(request))
    set_cookie(request, response, "session", cookie, SECONDS)
    return response


def _enter(request: Request, start_session: Callable[[], str]) -> Response:
    def enter() -> Response:
        response = go(request, _next(request))
        set_cookie(request, response, "session", start_session(), SECONDS)
        sessions.end(request.app.state.home, session_of(request))
        return response

    return attempt(request, enter, lambda: _page(request, by_link=False))


def _next(request: Request) -> str:
    wanted = request.query_params.get("next", "")
    return wanted if ON_THIS_SITE.fullmatch(wanted) else "/"
