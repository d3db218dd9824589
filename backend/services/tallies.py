"""The tally rows: count, total and scatter of the rewards, by phase, arm and bin."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
from sqlalchemy import Connection, select

from backend.services.books import Book, Entry
from backend.services.models import reward_model
from backend.storage import bulk
from backend.storage.tables import tallies
from linbai.tally import Tally

_KEY = ("experiment_id", "phase", "arm", "bin")
_SUMS = ("count", "total", "scatter")


def add_observations(
    connection: Connection, observed: Mapping[Book, Sequence[tuple[Entry, float]]]
) -> None:
    grouped: defaultdict[tuple[int, ...], list[float]] = defaultdict(list)
    for book, observations in observed.items():
        bins = reward_model(book).bins(np.array([value for _, value in observations]))
        for (entry, value), value_bin in zip(observations, bins.tolist(), strict=True):
            grouped[book.id, entry.phase, entry.arm, value_bin].append(value)
    rows = bulk.fetch(connection, tallies, _KEY + _SUMS, _KEY, grouped)
    stored = {tuple(row[:4]): tuple(row[4:]) for row in rows}
    new: list[tuple[float, ...]] = []
    changed: list[tuple[float, ...]] = []
    for key, values in grouped.items():
        count, total, scatter = stored.get(key, (0, 0.0, 0.0))
        for value in values:
            # Welford's update: raw sums of squares lose the variance of rewards near 1e9.
            if count:
                scatter += (value - total / count) ** 2 * count / (count + 1)
            count, total = count + 1, total + value
        (changed if key in stored else new).append((count, total, scatter, *key))
    bulk.insert(connection, tallies, _SUMS + _KEY, new)
    bulk.assign(connection, tallies, _SUMS, _KEY, changed)


def read_tallies(
    connection: Connection, experiment_id: int, first: int, last: int
) -> dict[int, Tally]:
    """The tally of every phase from `first` to `last`, empty ones too."""
    rows = connection.execute(
        select(*(tallies.c[name] for name in _KEY[1:] + _SUMS))
        .where(tallies.c.experiment_id == experiment_id, tallies.c.phase.between(first, last))
        .order_by(tallies.c.phase, tallies.c.arm, tallies.c.bin)
    )
    table = np.array([tuple(row) for row in rows], dtype=np.float64).reshape(-1, 6)
    whole = table[:, :4].astype(np.int64)
    edges = np.searchsorted(whole[:, 0], np.arange(first, last + 2))
    return {
        first + index: Tally(
            arm=whole[start:stop, 1],
            bin=whole[start:stop, 2],
            count=whole[start:stop, 3],
            total=table[start:stop, 4],
            scatter=table[start:stop, 5],
        )
        for index, (start, stop) in enumerate(pairwise(edges))
    }
