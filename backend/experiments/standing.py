"""Stores where an experiment stands: who leads, and who is left."""

from dataclasses import replace

import numpy as np
from sqlalchemy import Connection

from backend.storage import bulk
from backend.storage.arms import read_statuses
from backend.storage.records import Decisions, ExperimentRecord
from backend.storage.tables import arms
from linbai.algorithm import Standing
from linbai.arrays import BoolArray


def default_arm(control: int | None, leader: int | None, withdrawn: BoolArray) -> int:
    """The control, else the leader, else the first arm; never a withdrawn one."""
    for arm in (control, leader):
        if arm is not None and not withdrawn[arm]:
            return int(arm)
    return int(np.argmin(withdrawn))


def store_standing(
    connection: Connection, experiment: ExperimentRecord, standing: Standing
) -> Decisions:
    """Writes the arms' statuses, and returns what follows for the experiment's row."""
    before = np.array(read_statuses(connection, experiment.id))
    withdrawn = before == "withdrawn"
    after = np.where(withdrawn, "withdrawn", np.where(standing.active, "active", "eliminated"))
    changed = [(str(after[i]), experiment.id, int(i)) for i in np.flatnonzero(after != before)]
    bulk.assign(connection, arms, ("status",), ("experiment_id", "position"), changed)
    leader = None if standing.leader is None else int(standing.leader)
    return replace(
        experiment.decisions,
        leader=leader,
        default_arm=default_arm(experiment.settings.control, leader, withdrawn),
        model_in_use=standing.model_in_use,
        arms_active=int(np.sum(after == "active")),
        arms_withdrawn=int(withdrawn.sum()),
        error_bound=float(standing.error_bound),
    )
