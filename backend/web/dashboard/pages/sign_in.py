"""Signing in, with a key or a one-time link, and out."""

import re

from flask import Blueprint, Response, request, url_for

from backend.access import sessions
from backend.errors import Forbidden, TooMany, Unauthorized
from backend.web.api.access import service
from backend.web.api.throttle import throttle
from backend.web.dashboard import access
from backend.web.dashboard.rendering import render_page

pages = Blueprint("sign_in", __name__)

_OWN_PATH = re.compile(r"(/[\w-]+)+", re.ASCII)


@pages.get("/sign-in")
def form() -> Response:
    return access.see_other(_destination()) if access.current_viewer() else _form()


@pages.post("/sign-in")
def with_key() -> Response:
    request.max_content_length = access.MAX_FORM_BYTES
    key = request.form.get("key", "").strip()
    try:
        access.require_csrf_token()
        if throttle().grant_of(key) is None:
            raise Unauthorized("That key is unknown or revoked.")
        return _enter(sessions.sign_in(service().keys, key))
    except (Unauthorized, Forbidden, TooMany) as error:
        return _form(error.detail, error.status)


@pages.get("/sign-in/<token>")
def with_link(token: str) -> Response:
    if request.method == "HEAD":
        return _form()  # a link checker must not use the link up
    try:
        return _enter(sessions.redeem_link(service().keys, token))
    except Unauthorized as error:
        if access.current_viewer():
            return access.see_other(_destination())
        throttle().count_failure()
        return _form(error.detail, error.status)


@pages.post("/sign-out")
def sign_out() -> Response:
    """It asks for no token: a page from an earlier session has the wrong one."""
    if request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site"):
        raise Forbidden("Another site cannot sign you out.")
    if token := access.read_cookie("session"):
        sessions.sign_out(service().keys, token)
    response = access.see_other(url_for(".form"))
    access.set_cookie(response, "session", "", 0)
    return response


def _form(error: str | None = None, status: int = 200) -> Response:
    return render_page("sign_in.html", status, error=error, next=_destination())


def _enter(token: str) -> Response:
    response = access.see_other(_destination())
    access.set_cookie(response, "session", token, sessions.SESSION_SECONDS)
    return response


def _destination() -> str:
    wanted = request.values.get("next", "")
    return wanted if _OWN_PATH.fullmatch(wanted) else url_for("dashboard.experiments.index")
