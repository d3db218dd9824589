"""Who is signed in, what they may do, and the token that ties their forms to their session."""

import hmac
from dataclasses import dataclass
from urllib.parse import quote, urlencode

from flask import Response, g, request

from backend.access import sessions
from backend.access.schemas import Role
from backend.catalog import MAX_CATALOG_BYTES
from backend.errors import Forbidden
from backend.web.api.access import service

MAX_FORM_BYTES = 2**16
_MAX_UPLOAD_BYTES = MAX_CATALOG_BYTES + 2**20
_MAX_FORM_FIELDS = 10_000  # a catalog's form has two for each column


@dataclass(frozen=True)
class Viewer:
    role: Role
    token: str

    @property
    def is_admin(self) -> bool:
        return self.role == "admin"

    @property
    def csrf_token(self) -> str:
        return csrf_token_of(self.token)


def current_viewer() -> Viewer | None:
    if "viewer" not in g:
        g.viewer = None  # so that the page which reports a failed look-up does not try again
        token = read_cookie("session")
        if token and (role := sessions.role_of_session(service().keys, token)):
            g.viewer = Viewer(role, token)
    viewer: Viewer | None = g.viewer
    return viewer


def require_session() -> Response | None:
    """Every page needs a session, and every change needs an admin's, with its token."""
    viewer = current_viewer()
    if viewer is None:
        wanted = quote(request.path) if request.method == "GET" else "/"
        return see_other("/sign-in" if wanted == "/" else f"/sign-in?{urlencode({'next': wanted})}")
    if request.method == "POST":
        require_admin()
        request.max_content_length = _MAX_UPLOAD_BYTES
        request.max_form_parts = _MAX_FORM_FIELDS
        require_csrf_token(viewer.token)
    return None


def require_admin() -> None:
    viewer = current_viewer()
    if viewer is None or not viewer.is_admin:
        raise Forbidden("You are signed in with a read key, which can look but not change things.")


def csrf_token_of(cookie: str) -> str:
    return hmac.new(cookie.encode(errors="replace"), b"csrf", "sha256").hexdigest()


def require_csrf_token(cookie: str | None) -> None:
    sent = request.form.get("csrf_token", "").encode(errors="replace")
    if not cookie or not hmac.compare_digest(sent, csrf_token_of(cookie).encode()):
        raise Forbidden("That form is out of date, or came from another site. Reload it and retry.")


def read_cookie(kind: str) -> str | None:
    return request.cookies.get(_cookie_name(kind))


def set_cookie(response: Response, kind: str, value: str, seconds: int | None) -> None:
    response.set_cookie(
        _cookie_name(kind),
        value,
        max_age=seconds,
        httponly=True,
        samesite="Lax",
        secure=_is_https(),
    )


def server_url() -> str:
    """This server, as others reach it."""
    if public_url := service().settings.public_url:
        return str(public_url).rstrip("/")
    return f"{'https' if _is_https() else 'http'}://{request.host}"


def see_other(path: str) -> Response:
    return Response(status=303, headers={"Location": path})


def _is_https() -> bool:
    return request.is_secure or request.headers.get("X-Forwarded-Proto") == "https"


def _cookie_name(kind: str) -> str:
    """Browsers share cookies between a host's ports, and a demo must not sign out a server."""
    port = request.host.rpartition(":")[2]
    return f"linbai_{kind}_{port}" if port.isdecimal() else f"linbai_{kind}"
