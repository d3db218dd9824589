"""Limits how often one address may present a bad key, in each process."""

import threading

from cachetools import LRUCache
from flask import current_app, request
from limits import parse
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter

from backend.access.keys import KeyRing, digest_of
from backend.access.schemas import Role
from backend.errors import TooMany

FAILURES = parse("20/minute")


class Throttle:
    def __init__(self, keys: KeyRing) -> None:
        self._keys = keys
        self._failures = FixedWindowRateLimiter(MemoryStorage())
        self._admin_addresses: LRUCache[str, bool] = LRUCache(1024)
        self._lock = threading.Lock()

    def role_of(self, key: str, address: str) -> Role | None:
        """A generated key cannot be guessed, so it always passes: bad traffic from behind the
        same proxy must not cost a site its rewards. LINBAI_ADMIN_KEY is a person's choice, so an
        address over the limit is not told that it guessed it.
        """
        digest = digest_of(key)
        role = self._keys.role_of(digest)
        if role and (not self._keys.is_configured(digest) or self._may_use_admin_key(address)):
            return role
        self.count_failure(address)
        return None

    def count_failure(self, address: str) -> None:
        if not self._failures.hit(FAILURES, address):
            raise TooMany("Too many bad keys came from this address. Try again in a minute.")

    def _may_use_admin_key(self, address: str) -> bool:
        with self._lock:
            if self._admin_addresses.get(address) or self._failures.test(FAILURES, address):
                self._admin_addresses[address] = True
                return True
            return False


def authenticate(key: str) -> Role | None:
    """The key's role, or None for a bad key. Raises TooMany after too many of those."""
    throttle: Throttle = current_app.extensions["throttle"]
    return throttle.role_of(key, request.remote_addr or "")


def refuse_failure() -> None:
    """Counts a failed sign-in that involved no key, such as a spent link."""
    throttle: Throttle = current_app.extensions["throttle"]
    throttle.count_failure(request.remote_addr or "")
