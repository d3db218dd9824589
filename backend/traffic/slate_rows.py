"""The slates that sticky users keep, as one transaction reads and writes them."""

import json
from collections.abc import Collection, Iterator, Sequence

from sqlalchemy import Connection

from backend.storage import bulk
from backend.storage.batched_reads import Loader
from backend.storage.tables import slates
from backend.traffic.rows import Place

_KEY = ("experiment_id", "user_id")


class SlateRows:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.of = Loader(self._load)  # by (experiment, user)
        self._new: list[tuple[int, str, str]] = []

    def add(self, experiment_id: int, user_id: str, places: Sequence[Place]) -> None:
        self.of.remember((experiment_id, user_id), list(places))
        self._new.append((experiment_id, user_id, json.dumps(places)))

    def flush(self) -> None:
        bulk.insert(self._connection, slates, (*_KEY, "places"), self._new)

    def _load(
        self, keys: Collection[tuple[int, str]]
    ) -> Iterator[tuple[tuple[int, str], list[Place]]]:
        for row in bulk.fetch(self._connection, slates, (*_KEY, "places"), _KEY, keys):
            yield (row.experiment_id, row.user_id), [Place(*one) for one in json.loads(row.places)]
