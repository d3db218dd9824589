"""Limits guessing at a weak LINBAI_ADMIN_KEY, in each process. Every other valid key always passes.
Bad signatures are limited too, and a right one always passes.

A caller is the peer that connected, with the address that it forwards for. That address may be
forged, so the peer has a limit too, which spares only the callers that have given the key before.
"""

import threading

from cachetools import LRUCache
from flask import current_app, request
from limits import parse
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter

from backend.access.keys import Grant, KeyRing, digest_of
from backend.errors import TooMany

FAILURES = parse("20/minute")
PEER_FAILURES = parse("30/minute")  # more than one caller can use up
BAD_SIGNATURES = parse("60/minute")  # for each source: every one costs a write


class Throttle:
    def __init__(self, keys: KeyRing) -> None:
        self._keys = keys
        self._failures = FixedWindowRateLimiter(MemoryStorage())
        self._admins: LRUCache[tuple[str, str], bool] = LRUCache(1024)
        self._lock = threading.Lock()

    def grant_of(self, key: str) -> Grant | None:
        """None for a bad key. Over the limit, a right guess gets a wrong one's TooMany."""
        digest = digest_of(key)
        if self._keys.is_configured(digest):
            if not self._keys.admin_key_is_weak:
                return Grant("admin")
            with self._lock:
                if self._has_tries(caller := _caller()):
                    self._admins[caller] = True
                    return Grant("admin")
        if (grant := self._keys.stored_grant(digest)) is None:
            self.count_failure()
        return grant

    def count_failure(self) -> None:
        with self._lock:
            if not self._has_tries(caller := _caller()):
                raise TooMany("Too many bad keys came from this address. Try again in a minute.")
            self._failures.hit(FAILURES, *caller)
            self._failures.hit(PEER_FAILURES, caller[0])

    def count_bad_signature(self, source_id: str) -> None:
        if not self._failures.hit(BAD_SIGNATURES, "source", source_id):
            raise TooMany(
                "Too many requests to this source had a wrong signature. Check its secret."
            )

    def _has_tries(self, caller: tuple[str, str]) -> bool:
        peer_has_tries = caller in self._admins or self._failures.test(PEER_FAILURES, caller[0])
        return peer_has_tries and self._failures.test(FAILURES, *caller)


def peer() -> str:
    """The address that connected."""
    return request.environ["werkzeug.proxy_fix.orig"]["REMOTE_ADDR"] or ""


def _caller() -> tuple[str, str]:
    return peer(), request.remote_addr or ""


def throttle() -> Throttle:
    current: Throttle = current_app.extensions["throttle"]
    return current
