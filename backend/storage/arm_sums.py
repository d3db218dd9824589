"""An experiment's counts by arm as one value, so that many experiments are read with a row each.

SQLite's driver gives up the interpreter at every row, and in a busy process waits to get it back.
"""

import numpy as np
from sqlalchemy import ScalarSelect, Text, cast, func, select

from backend.storage.arms import ArmCounts
from backend.storage.records import ExperimentSettings
from backend.storage.tables import arms, experiments


def arm_sums(*, sqlite: bool) -> ScalarSelect[str]:
    """A column for a query of `experiments`, which `counts_of` reads."""
    total = func.quote(arms.c.total) if sqlite else arms.c.total  # SQLite's cast would round it
    row = cast(arms.c.position, Text)
    for column in (arms.c.rewarded, arms.c.expired, total):
        row = row.concat(" ").concat(cast(column, Text))  # type: ignore[assignment]
    own = arms.c.experiment_id == experiments.c.id
    observed = arms.c.rewarded + arms.c.expired > 0
    return select(func.aggregate_strings(row, " ")).where(own, observed).scalar_subquery()


def counts_of(sums: str | None, settings: ExperimentSettings) -> ArmCounts:
    rows = np.array((sums or "").split(), dtype=np.float64).reshape(-1, 4)
    table = np.zeros((3, settings.arms_total))
    table[:, rows[:, 0].astype(np.int64)] = rows[:, 1:].T
    rewarded, expired = table[:2].astype(np.int64)
    return ArmCounts(rewarded, expired, settings.observations(rewarded, expired), table[2])
