"""Slots that were passed over: the visitor may not see the arm, or their slate already has it."""

from collections import Counter, defaultdict

import numpy as np
from sqlalchemy import Connection, select

from backend.storage import bulk
from backend.storage.records import ExperimentRecord
from backend.storage.tables import skips
from linbai.arrays import IntArray

_KEY = ("experiment_id", "phase", "arm")


def add_skips(connection: Connection, counts: Counter[tuple[int, int, int]]) -> None:
    """By (experiment, phase, arm)."""
    bulk.accumulate(connection, skips, ("count",), _KEY, [(n, *key) for key, n in counts.items()])


def read_skips(
    connection: Connection, experiment: ExperimentRecord, after: int, phases: int
) -> defaultdict[int, IntArray]:
    """By phase and arm, for so many phases after the one numbered `after`."""
    found = defaultdict[int, IntArray](lambda: np.zeros(experiment.settings.arms_total, np.int64))
    if experiment.progress.skipped:
        wanted = select(skips.c.phase, skips.c.arm, skips.c["count"]).where(
            skips.c.experiment_id == experiment.id, skips.c.phase.between(after + 1, after + phases)
        )
        for phase, arm, count in connection.execute(wanted):
            found[phase][arm] = count
    return found
