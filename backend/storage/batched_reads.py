"""Reads that many requests need, gathered into one query."""

from collections.abc import Callable, Collection, Hashable, Iterable
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


class Loader(Generic[Key, Value]):
    """`want` notes a key; the first `get` that misses loads every key noted so far."""

    def __init__(self, load: Callable[[Collection[Key]], Iterable[tuple[Key, Value]]]) -> None:
        self._load = load
        self._wanted: set[Key] = set()
        self._known: dict[Key, Value | None] = {}

    def want(self, key: Key) -> None:
        if key not in self._known:
            self._wanted.add(key)

    def get(self, key: Key) -> Value | None:
        if key not in self._known:
            wanted, self._wanted = self._wanted | {key}, set()
            self._known.update(dict.fromkeys(wanted))
            self._known.update(self._load(wanted))
        return self._known[key]

    def __getitem__(self, key: Key) -> Value:
        value = self._known[key] if key in self._known else self.get(key)
        if value is None:
            raise KeyError(key)
        return value

    def remember(self, key: Key, value: Value) -> Value:
        """Keeps `value`, unless the key has one already, which may hold unsaved changes."""
        self._wanted.discard(key)
        known = self._known.get(key)
        if known is not None:
            return known
        self._known[key] = value
        return value
