"""`Idempotency-Key`: a retried request gets the first one's answer."""

import hashlib
import json
from collections.abc import Collection, Iterator
from typing import NamedTuple

from sqlalchemy import Connection, delete, select, tuple_

from backend.errors import Invalid
from backend.storage import bulk
from backend.storage.batched_reads import Loader
from backend.storage.database import Database
from backend.storage.tables import idempotency

CREATION = 0  # the scope of keys that create experiments
ERASED = ""  # the fingerprint of a request that named an erased user; any retry matches it
KEEP_SECONDS = 86_400
_PRUNE_ROWS = 5000


class Receipt(NamedTuple):
    scope: int
    key: str
    experiment_id: int
    fingerprint: str
    sequences: str | None
    created_at: float


def fingerprint_of(request: object) -> str:
    return hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()[:32]


class Receipts:
    """The receipts that one transaction reads and writes."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._loader = Loader(self._load)
        self._new: list[Receipt] = []

    def want(self, scope: int, key: str) -> None:
        self._loader.want((scope, key))

    def find(self, scope: int, key: str, fingerprint: str) -> Receipt | None:
        receipt = self._loader.get((scope, key))
        if receipt and receipt.fingerprint not in (fingerprint, ERASED):
            raise Invalid("was already used with a different body", "Idempotency-Key")
        return receipt

    def add(self, receipt: Receipt) -> None:
        self._new.append(self._loader.remember((receipt.scope, receipt.key), receipt))

    def flush(self) -> None:
        bulk.insert(self._connection, idempotency, Receipt._fields, list(map(tuple, self._new)))

    def _load(self, keys: Collection[tuple[int, str]]) -> Iterator[tuple[tuple[int, str], Receipt]]:
        by = ("scope", "key")
        for row in bulk.fetch(self._connection, idempotency, Receipt._fields, by, keys):
            yield (row.scope, row.key), Receipt(*row)


def prune(database: Database, now: float) -> None:
    """Forgets a bounded number of old receipts. The sweep calls it."""
    key = (idempotency.c.scope, idempotency.c.key)
    old = select(*key).where(idempotency.c.created_at < now - KEEP_SECONDS)
    with database.read() as connection:
        if connection.execute(old.limit(1)).first() is None:
            return
    with database.write() as connection:
        batch = old.limit(_PRUNE_ROWS).with_for_update(skip_locked=True)
        connection.execute(delete(idempotency).where(tuple_(*key).in_(batch)))
