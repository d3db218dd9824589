"""The arms that may be shown, best-looking first: what uncounted suggestions are filled from."""

import numpy as np
from sqlalchemy import Connection

from backend.results.arms import read_report
from backend.storage.arms import read_statuses
from backend.storage.records import Decisions
from linbai.arrays import IntArray


def read_lineup(connection: Connection, experiment_id: int, decisions: Decisions) -> IntArray:
    """The leaders; then active arms, discarded ones and those that seem to break a guardrail."""
    statuses = np.array(read_statuses(connection, experiment_id))
    estimates = np.nan_to_num(read_report(connection, experiment_id)["estimate"], nan=-np.inf)
    group = np.where(statuses == "active", 1, 2)
    group[estimates == -np.inf] = 3
    group[decisions.leading] = 0
    group[decisions.suspects or []] = 4
    order = np.lexsort((-estimates, group))
    return order[np.isin(statuses[order], ("active", "eliminated"))]
