"""Who may call what."""

from flask import current_app, request
from pydantic import Field

from backend.access.origins import is_allowed
from backend.access.schemas import Role
from backend.errors import Forbidden, Unauthorized
from backend.schemas.base import Input
from backend.service import Service
from backend.web.api import cors
from backend.web.api.throttle import peer, throttle

Roles = tuple[Role, ...]

ADMIN: Roles = ("admin",)
READ: Roles = ("admin", "read")
SITE: Roles = ("admin", "site")
VISITOR: Roles = (*SITE, "public")
PUBLIC: Roles = ()  # needs no key

_BY_PUBLIC_KEY = "linbai.by_public_key"


def service() -> Service:
    current: Service = current_app.extensions["linbai"]
    return current


class KeyQuery(Input):
    key: str | None = Field(
        default=None, description="A public key, for a request that can set no header"
    )


def require(roles: Roles) -> None:
    environ, takes_public = request.environ, "public" in roles
    scheme, _, key = environ.get("HTTP_AUTHORIZATION", "").partition(" ")
    key = key.strip() if scheme.lower() == "bearer" else ""
    if in_address := not key and takes_public:
        key = request.args.get("key", "")
    grant = throttle().grant_of(key) if key else None
    if grant is None:
        if takes_public and cors.is_known_origin(service()):
            cors.share_answer()
        raise Unauthorized(
            "The key is unknown or revoked."
            if key
            else "Send a key in the header `Authorization: Bearer KEY`."
        )
    if grant.role not in roles:
        raise Forbidden(f"This needs a key whose role is {' or '.join(roles)}, not {grant.role}.")
    if grant.role == "public":
        _admit_browser(grant.origins or [])
    elif in_address:
        raise Unauthorized("Only a public key may be in the address. Send this one in a header.")


def by_public_key() -> bool:
    return _BY_PUBLIC_KEY in request.environ


def _admit_browser(origins: list[str]) -> None:
    environ = request.environ
    if not request.origin:
        raise Forbidden("A public key needs an Origin header. On a server, use a site key.")
    if not is_allowed(request.origin, origins):
        raise Forbidden(f"{request.origin[:300]!r} is not one of this public key's origins.")
    cors.share_answer()
    service().public_rate.count(peer(), environ.get("HTTP_X_FORWARDED_FOR", ""))
    environ[_BY_PUBLIC_KEY] = True
