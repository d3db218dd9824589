"""Limits the requests that one address makes with public keys, in each process."""

import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address

from limits import parse

from backend.errors import TooMany
from backend.settings import Settings


class PublicRate:
    """One window for all, since the storage of `limits` keeps walking every address."""

    def __init__(self, settings: Settings, clock: Callable[[], float]) -> None:
        self._stated, self._limit = settings.public_rate_limit, parse(settings.public_rate_limit)
        self._proxies = settings.trusted_proxies
        self._clock = clock
        self._window, self._counts = 0.0, Counter[bytes]()
        self._lock = threading.Lock()

    def count(self, peer: str, forwarded_for: str) -> None:
        visitor, window = (
            self._visitor(peer, forwarded_for),
            self._clock() // self._limit.get_expiry(),
        )
        with self._lock:
            if window > self._window:
                self._window, self._counts = window, Counter()
            self._counts[visitor] += 1
            if self._counts[visitor] > self._limit.amount:
                raise TooMany(f"This address is over a public key's limit of {self._stated}.")

    def _visitor(self, peer: str, forwarded_for: str) -> bytes:
        """The nearest address that is no trusted proxy. In IPv6 one household has a whole /64."""
        nearest = b""
        with suppress(ValueError):
            for hop in (peer, *reversed(forwarded_for.split(","))):
                address = _address(hop.strip())
                nearest = address.packed[:8]
                if not any(address in network for network in self._proxies):
                    break
        return nearest


def _address(text: str) -> IPv4Address | IPv6Address:
    address = ip_address(text)
    return (isinstance(address, IPv6Address) and address.ipv4_mapped) or address
