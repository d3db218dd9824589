"""Who may call what."""

from flask import current_app, request

from backend.access.schemas import Role
from backend.errors import Forbidden, Unauthorized
from backend.service import Service
from backend.web.api.throttle import throttle

Roles = tuple[Role, ...]

ADMIN: Roles = ("admin",)
READ: Roles = ("admin", "read")
SITE: Roles = ("admin", "site")
PUBLIC: Roles = ()


def service() -> Service:
    current: Service = current_app.extensions["linbai"]
    return current


def require(roles: Roles) -> None:
    scheme, _, key = request.environ.get("HTTP_AUTHORIZATION", "").partition(" ")
    if scheme.lower() != "bearer" or not key.strip():
        raise Unauthorized("Send a key in the header `Authorization: Bearer KEY`.")
    role = throttle().role_of(key.strip())
    if role is None:
        raise Unauthorized("The key is unknown or revoked.")
    if role not in roles:
        raise Forbidden(f"This needs a key whose role is {' or '.join(roles)}, not {role}.")
