"""A form that is sent twice acts once, and gets the same answer.

What it makes, ids and secrets alike, is derived from its seed. So a repeat can show a key again
although only the key's digest is stored.
"""

import hmac
import secrets

from sqlalchemy import Connection, delete, text

from backend.errors import Conflict
from backend.storage.tables import submissions

_KEEP_SECONDS = 7 * 86_400  # as long as the session that a seed is tied to
# On PostgreSQL this waits for a twin that has not yet committed.
_RECORD = text("INSERT INTO submissions VALUES (:digest, :now) ON CONFLICT DO NOTHING")


class Submission:
    def __init__(self, seed: bytes | None = None) -> None:
        """`seed` is secret, and the same for a repeat. Without one, nothing is a repeat."""
        self._seed = seed

    def random(self, purpose: str, size: int) -> bytes:
        if self._seed is None:
            return secrets.token_bytes(size)
        return hmac.digest(self._seed, purpose.encode(), "sha256")[:size]

    def is_repeat(self, connection: Connection, now: float) -> bool:
        """Call it once, in the transaction that acts, before that takes any lock."""
        if self._seed is None:
            return False
        connection.execute(delete(submissions).where(submissions.c.at < now - _KEEP_SECONDS))
        receipt = {"digest": self.random("receipt", 32).hex(), "now": now}
        return not connection.execute(_RECORD, receipt).rowcount


UNREPEATED = Submission()


def outdated(what: str) -> Conflict:
    return Conflict(f"This form was sent before, and {what} since. Nothing was changed now.")
