"""Checks a request's signature, and keeps track of which secrets work and whether any fail."""

from contextlib import suppress

from sqlalchemy import Connection, select, update

from backend.access.rotation import Secrets
from backend.errors import Unauthorized
from backend.service import Service
from backend.sources.senders import SCHEMES
from backend.sources.senders.base import SignedRequest
from backend.storage.bulk import AnyRow
from backend.storage.webhook_tables import sources


def require_signature(service: Service, source: AnyRow, request: SignedRequest) -> None:
    check, secrets = SCHEMES[source.scheme].check, Secrets.of(source, request.received_at)
    check(request, secrets.valid)
    has_moved = False
    if secrets.are_held:
        with suppress(Unauthorized):
            check(request, [secrets.current])
            has_moved = True
    if has_moved or (source.signature_failures or {}).get("ongoing"):
        _record_success(service, source, has_moved)


def record_failure(service: Service, source_id: str, cause: Unauthorized) -> None:
    """Nothing of the request is stored: anyone who knows the URL can send one."""
    with service.database.write() as connection:
        if row := _lock(connection, source_id):
            now = service.clock()
            before = row.signature_failures or {"count": 0, "first_at": now}
            latest = {"count": before["count"] + 1, "last_at": now, "detail": cause.detail}
            failures = before | latest | {"ongoing": True}
            connection.execute(
                update(sources).where(sources.c.id == row.id).values(signature_failures=failures)
            )


def _record_success(service: Service, seen: AnyRow, has_moved: bool) -> None:
    with service.database.write() as connection:
        row = _lock(connection, seen.public_id)
        if row is None or row.secret != seen.secret:
            return
        failures = row.signature_failures and row.signature_failures | {"ongoing": False}
        values = Secrets.of(row, service.clock()).released().columns() if has_moved else {}
        this = update(sources).where(sources.c.id == row.id)
        connection.execute(this.values(signature_failures=failures, **values))


def _lock(connection: Connection, source_id: str) -> AnyRow | None:
    this = select(sources).where(sources.c.public_id == source_id)
    return connection.execute(this.with_for_update(key_share=True)).first()
