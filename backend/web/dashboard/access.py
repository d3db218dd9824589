"""Who is signed in, what they may do, and the token that ties their forms to their session."""

import hmac
from dataclasses import dataclass

from flask import Flask, Request, Response, g, request, session, url_for
from flask.sessions import SecureCookieSession, SessionInterface, SessionMixin
from flask_wtf.csrf import validate_csrf
from wtforms import ValidationError

from backend.access import sessions
from backend.catalog import MAX_CATALOG_BYTES
from backend.errors import Forbidden
from backend.web.api.access import service

MAX_FORM_BYTES = 2**16
_STALE_FORM = "That form is out of date, or came from another site. Reload it and retry."
_MAX_UPLOAD_BYTES = MAX_CATALOG_BYTES + 2**20
_MAX_FORM_FIELDS = 10_000  # a catalog's form has three for each column


@dataclass(frozen=True)
class Viewer:
    is_admin: bool


class FormSession(SessionInterface):
    """What Flask-WTF checks a form's token against. It comes from a random cookie: the session's,
    or for signing in one of its own. So processes share no secret, and a restart changes nothing.
    """

    def open_session(self, app: Flask, request: Request) -> SessionMixin | None:
        if request.path.startswith("/api/"):
            return None
        if request.path.startswith("/sign-in"):
            value = read_cookie("form")
        else:
            token = read_cookie("session")
            value = token and hmac.new(token.encode(), b"csrf", "sha256").hexdigest()
        return SecureCookieSession({"csrf_token": value} if value else {})

    def save_session(self, app: Flask, session: SessionMixin, response: Response) -> None:
        if session.modified:
            set_cookie(response, "form", session["csrf_token"], None)


def current_viewer() -> Viewer | None:
    if "viewer" not in g:
        g.viewer = None  # so that the page which reports a failed look-up does not try again
        token = read_cookie("session")
        if token and (role := sessions.role_of_session(service().keys, token)):
            g.viewer = Viewer(is_admin=role == "admin")
    viewer: Viewer | None = g.viewer
    return viewer


def require_session() -> Response | None:
    """Every page needs a session, and every change needs an admin's, with its token."""
    if request.blueprint in ("dashboard", "dashboard.sign_in"):  # the first has only the assets
        return None
    if current_viewer() is None:
        wanted = request.path if request.method == "GET" and request.path != "/" else None
        return see_other(url_for("dashboard.sign_in.form", next=wanted))
    if request.method == "POST":
        require_admin()
        request.max_content_length = request.max_form_memory_size = _MAX_UPLOAD_BYTES
        request.max_form_parts = _MAX_FORM_FIELDS
        require_csrf_token()
    return None


def require_admin() -> None:
    viewer = current_viewer()
    if viewer is None or not viewer.is_admin:
        raise Forbidden("You are signed in with a read key, which can look but not change things.")


def require_csrf_token() -> None:
    sent = request.form.get("csrf_token", "")
    try:
        # A page that version 0.1.0 drew, and that is still open, holds the value unsigned.
        if not (sent and hmac.compare_digest(sent, session.get("csrf_token", ""))):
            validate_csrf(sent)
    except (ValidationError, TypeError):  # the second, for a token or cookie that is not ASCII
        raise Forbidden(_STALE_FORM) from None


def read_cookie(kind: str) -> str | None:
    return request.cookies.get(_cookie_name(kind))


def set_cookie(response: Response, kind: str, value: str, seconds: int | None) -> None:
    response.set_cookie(
        _cookie_name(kind),
        value,
        max_age=seconds,
        httponly=True,
        samesite="Lax",
        secure=request.is_secure,
    )


def server_url() -> str:
    """This server, as others reach it."""
    return str(service().settings.public_url or request.url_root).rstrip("/")


def see_other(path: str) -> Response:
    return Response(status=303, headers={"Location": path})


def _cookie_name(kind: str) -> str:
    """Browsers share cookies between a host's ports, and a demo must not sign out a server."""
    port = (request.environ["werkzeug.proxy_fix.orig"]["HTTP_HOST"] or "").rpartition(":")[2]
    return f"linbai_{kind}_{port}" if port.isdecimal() else f"linbai_{kind}"
