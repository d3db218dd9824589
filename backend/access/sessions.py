"""Dashboard sessions and one-time sign-in links. Each stands for a key, and ends with it."""

import secrets

from sqlalchemy import delete, insert, select

from backend.access.keys import KeyRing, digest_of
from backend.access.schemas import Role
from backend.errors import Forbidden, Unauthorized
from backend.storage.database import Database
from backend.storage.tables import sessions

SESSION_SECONDS = 7 * 86_400
LINK_SECONDS = 3600


def sign_in(keys: KeyRing, key: str) -> str:
    """Trades a key for a session's token."""
    return _open_session(keys, digest_of(key.strip()))


def sign_in_link(database: Database, key: str, url: str, now: float) -> str:
    """A link to the server at `url` that signs in once, as `key`."""
    return f"{url}/sign-in/{_issue(database, 'link', digest_of(key), now, LINK_SECONDS)}"


def redeem_link(keys: KeyRing, token: str) -> str:
    """Trades a link's token for a session's."""
    take = delete(sessions).where(
        sessions.c.digest == digest_of(token),
        sessions.c.kind == "link",
        sessions.c.expires_at > keys.clock(),
    )
    with keys.database.write() as connection:
        key_digest = connection.scalar(take.returning(sessions.c.key_digest))
    if key_digest is None:
        raise Unauthorized("That link was already used, or has expired. Sign in with a key.")
    return _open_session(keys, key_digest)


def role_of_session(keys: KeyRing, token: str) -> Role | None:
    """None once the session has ended or its key is revoked."""
    current = select(sessions.c.key_digest).where(
        sessions.c.digest == digest_of(token),
        sessions.c.kind == "cookie",
        sessions.c.expires_at > keys.clock(),
    )
    with keys.database.read() as connection:
        key_digest = connection.scalar(current)
    return None if key_digest is None else keys.role_of(key_digest)


def sign_out(keys: KeyRing, token: str) -> None:
    with keys.database.write() as connection:
        connection.execute(delete(sessions).where(sessions.c.digest == digest_of(token)))


def _open_session(keys: KeyRing, key_digest: str) -> str:
    role = keys.role_of(key_digest)
    if role is None:
        raise Unauthorized("That key is unknown or revoked.")
    if role not in ("admin", "read"):
        raise Forbidden(f"A {role} key only serves traffic. Sign in with an admin or a read key.")
    return _issue(keys.database, "cookie", key_digest, keys.clock(), SESSION_SECONDS)


def _issue(database: Database, kind: str, key_digest: str, now: float, lifetime: float) -> str:
    token = secrets.token_hex(20)
    with database.write() as connection:
        connection.execute(delete(sessions).where(sessions.c.expires_at <= now))
        connection.execute(
            insert(sessions).values(
                digest=digest_of(token), kind=kind, key_digest=key_digest, expires_at=now + lifetime
            )
        )
    return token
