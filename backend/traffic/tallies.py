"""Adds observations to the tally rows."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from sqlalchemy import Connection

from backend.storage import bulk
from backend.storage.tables import tallies
from backend.storage.tallies import TALLY_KEY, TALLY_SUMS
from backend.traffic.rows import Entry, LockedExperiment


def add_observations(
    connection: Connection, observed: Mapping[LockedExperiment, Sequence[tuple[Entry, float]]]
) -> None:
    grouped: defaultdict[tuple[int, ...], list[float]] = defaultdict(list)
    for experiment, observations in observed.items():
        bins = experiment.settings.reward.bins(np.array([value for _, value in observations]))
        for (entry, value), value_bin in zip(observations, bins.tolist(), strict=True):
            grouped[experiment.id, entry.phase, entry.arm, value_bin].append(value)
    rows = bulk.fetch(connection, tallies, TALLY_KEY + TALLY_SUMS, TALLY_KEY, grouped)
    stored = {tuple(row[:4]): tuple(row[4:]) for row in rows}
    changed = []
    for key, values in grouped.items():
        count, total, scatter = stored.get(key, (0, 0.0, 0.0))
        for value in values:
            # Welford's update: raw sums of squares lose the variance of rewards near 1e9.
            if count:
                scatter += (value - total / count) ** 2 * count / (count + 1)
            count, total = count + 1, total + value
        changed.append((count, total, scatter, *key))
    bulk.put(connection, tallies, TALLY_SUMS, TALLY_KEY, changed)
