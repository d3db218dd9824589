"""API keys: made from 192 random bits, stored as digests, and checked on every request."""

import hashlib
import hmac
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from cachetools import TTLCache, cached
from pydantic import SecretStr
from sqlalchemy import func, insert, select, update

from backend.access.schemas import CreatedKey, Key, NewKey, Role
from backend.access.submissions import UNREPEATED, Submission, outdated
from backend.errors import Conflict, NotFound
from backend.schemas.base import Page, PageQuery, as_time, optional_time
from backend.storage.bulk import AnyRow
from backend.storage.database import Database
from backend.storage.experiments import is_reference
from backend.storage.paging import read_page
from backend.storage.tables import keys

_REMEMBER_SECONDS = 1  # how long another process may go on taking a revoked key
_GRANTS = select(keys.c.role, keys.c.origins).where(keys.c.revoked_at.is_(None))
_ADMINS = (
    select(keys.c.public_id)
    .where(keys.c.role == "admin", keys.c.revoked_at.is_(None))
    .order_by(keys.c.id)
)


class Grant(NamedTuple):
    role: Role
    origins: list[str] | None = None


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class KeyRing:
    def __init__(
        self, database: Database, admin_key: SecretStr | None, clock: Callable[[], float]
    ) -> None:
        self.database = database
        self.clock = clock
        chosen = admin_key.get_secret_value() if admin_key else ""
        self._admin_digest = digest_of(chosen) if chosen else None
        self.admin_key_is_weak = bool(chosen) and (len(chosen) < 32 or len(set(chosen)) < 10)
        self._recent: TTLCache[str, Grant] = TTLCache(1024, _REMEMBER_SECONDS)
        self._lock = threading.Lock()
        self.public_origins = cached(TTLCache(1, _REMEMBER_SECONDS), lock=self._lock)(
            self._read_origins
        )

    def is_configured(self, digest: str) -> bool:
        """Whether this is LINBAI_ADMIN_KEY, which is not stored."""
        return self._admin_digest is not None and hmac.compare_digest(digest, self._admin_digest)

    def role_of(self, digest: str) -> Role | None:
        """The role of the key with this digest, unless it is unknown or revoked."""
        if self.is_configured(digest):
            return "admin"
        return grant.role if (grant := self.stored_grant(digest)) else None

    def stored_grant(self, digest: str) -> Grant | None:
        with self._lock:
            grant = self._recent.get(digest)
        if grant is None:
            with self.database.read() as connection:
                row = connection.execute(_GRANTS.where(keys.c.digest == digest)).first()
            if row is not None:
                with self._lock:
                    grant = self._recent[digest] = Grant(*row)
        return grant

    def create(self, new: NewKey, form: Submission = UNREPEATED) -> CreatedKey:
        secret, values = self._generate(new, form)
        with self.database.write() as connection:
            if not form.is_repeat(connection, self.clock()):
                connection.execute(insert(keys).values(values))
            row = connection.execute(select(keys).where(keys.c.digest == values["digest"])).one()
        if row.revoked_at is not None:
            raise outdated("its key has been revoked")
        self.public_origins.cache_clear()
        return CreatedKey(**_render(row).model_dump(), key=secret)

    def create_first_admin(self) -> str | None:
        """A new admin key, if nobody could otherwise get in."""
        if self._admin_digest:
            return None
        secret, values = self._generate(NewKey(name="First admin key", role="admin"))
        with self.database.write() as connection:
            if connection.execute(_ADMINS.limit(1)).first():
                return None
            connection.execute(insert(keys).values(values))
        return secret

    def page(self, query: PageQuery) -> Page[Key]:
        with self.database.read() as connection:
            rows, cursor = read_page(connection, select(keys), keys.c.id, query)
        return Page(items=[_render(row) for row in rows], next_cursor=cursor)

    def require_revocable(self, key_id: str) -> None:
        with self.database.read() as connection:
            self._require_another_admin(key_id, connection.scalars(_ADMINS).all())

    def revoke(self, key_id: str) -> None:
        revoke = (
            update(keys)
            .where(keys.c.public_id == key_id)
            .values(revoked_at=func.coalesce(keys.c.revoked_at, self.clock()))
        )
        with self.database.write() as connection:
            # Locked, so that two admins cannot revoke each other at once.
            self._require_another_admin(key_id, connection.scalars(_ADMINS.with_for_update()).all())
            if not is_reference(key_id) or not connection.execute(revoke).rowcount:
                raise NotFound(f"No key has the id {key_id[:100]!r}.")
        with self._lock:
            self._recent.clear()
        self.public_origins.cache_clear()

    def _read_origins(self) -> set[str]:
        with self.database.read() as connection:
            rows = connection.execute(_GRANTS.where(keys.c.role == "public"))
            return {origin for row in rows for origin in row.origins}

    def _require_another_admin(self, key_id: str, admins: Sequence[str]) -> None:
        if list(admins) == [key_id] and self._admin_digest is None:
            raise Conflict(
                "This is the last admin key, and without it nobody could manage this server. "
                "Create another admin key first."
            )

    def _generate(self, new: NewKey, form: Submission = UNREPEATED) -> tuple[str, dict[str, Any]]:
        secret = f"lb_{new.role}_{form.random('secret', 24).hex()}"
        return secret, {
            "public_id": f"key_{form.random('id', 8).hex()}",
            "name": new.name,
            "role": new.role,
            "origins": list(dict.fromkeys(new.origins or ())) or None,
            "digest": digest_of(secret),
            "created_at": self.clock(),
        }


def _render(row: AnyRow) -> Key:
    return Key(
        id=row.public_id,
        name=row.name,
        role=row.role,
        origins=row.origins,
        created_at=as_time(row.created_at),
        revoked_at=optional_time(row.revoked_at),
    )
