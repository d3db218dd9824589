"""One transaction's reward events and running sums, read together and written once."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from operator import attrgetter

import numpy as np
from sqlalchemy import Connection

from backend.storage import bulk
from backend.storage.batched_reads import Loader
from backend.storage.event_tables import reward_events, running_tallies
from backend.storage.reward_events import (
    EVENT_COLUMNS,
    RUNNING_KEY,
    RUNNING_SUMS,
    RewardEvent,
    origin_of,
)
from backend.traffic.rows import Entry
from linbai.rewards import RewardModel

_IS_ORDER = "t.value >= 0 AND t.refund IS NULL"


class EventRows:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.of = Loader(self._load_events)  # by (experiment, sequence)
        self.orders = Loader(self._load_orders)  # the sequences, by (experiment, order id)
        self._new: list[RewardEvent] = []
        self._sums: defaultdict[tuple[int, ...], list[float]] = defaultdict(lambda: [0, 0.0, 0.0])

    def add(self, event: RewardEvent) -> None:
        self.of[event.experiment_id, event.sequence].append(event)
        self._new.append(event)
        if event.order_id is not None and event.value >= 0 and not event.refund:
            self.orders[event.experiment_id, event.order_id].add(event.sequence)

    def revise(
        self, entry: Entry, measure: int, reward: RewardModel, old: float | None, new: float | None
    ) -> None:
        """Replaces a suggestion's value in the running sums."""
        for value, sign in ((old, -1), (new, 1)):
            if value is not None:
                row, offset = int(reward.bins(np.array([value]))[0]), value - origin_of(reward)
                sums = self._sums[entry.experiment_id, entry.phase, measure, entry.arm, row]
                for power in range(3):
                    sums[power] += sign * offset**power if power else sign

    def flush(self) -> None:
        connection, table = self._connection, running_tallies
        new = list(map(attrgetter(*EVENT_COLUMNS), self._new))
        bulk.insert(connection, reward_events, EVENT_COLUMNS, new)
        stored = set(
            map(tuple, bulk.fetch(connection, table, RUNNING_KEY, RUNNING_KEY, self._sums))
        )
        rows = {key: (*sums, *key) for key, sums in self._sums.items()}
        bulk.increase(
            connection, table, RUNNING_SUMS, RUNNING_KEY, [rows.pop(key) for key in stored]
        )
        bulk.insert(connection, table, RUNNING_SUMS + RUNNING_KEY, rows.values())

    def _load_events(
        self, keys: Collection[tuple[int, int]]
    ) -> Iterator[tuple[tuple[int, int], list[RewardEvent]]]:
        found: dict[tuple[int, int], list[RewardEvent]] = {key: [] for key in keys}
        rows = bulk.fetch(self._connection, reward_events, EVENT_COLUMNS, EVENT_COLUMNS[:2], keys)
        for row in sorted(rows, key=attrgetter("number")):
            found[row.experiment_id, row.sequence].append(RewardEvent(*row))
        yield from found.items()

    def _load_orders(
        self, keys: Collection[tuple[int, str]]
    ) -> Iterator[tuple[tuple[int, str], set[int]]]:
        found: dict[tuple[int, str], set[int]] = {key: set() for key in keys}
        by = ("experiment_id", "order_id")
        for row in bulk.fetch(
            self._connection, reward_events, (*by, "sequence"), by, keys, _IS_ORDER
        ):
            found[row.experiment_id, row.order_id].add(row.sequence)
        yield from found.items()
