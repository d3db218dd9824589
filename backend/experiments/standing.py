"""Stores where an experiment stands: who leads, who is left, and its close."""

from typing import Any

import numpy as np
from sqlalchemy import Connection, update

from backend.storage import bulk
from backend.storage.arms import read_statuses
from backend.storage.experiments import ExperimentRow
from backend.storage.tables import arms, experiments, phases
from linbai.algorithm import Standing
from linbai.arrays import BoolArray


def default_arm(control: int | None, leader: int | None, withdrawn: BoolArray) -> int:
    """The control, else the leader, else the first arm; never a withdrawn one."""
    for arm in (control, leader):
        if arm is not None and not withdrawn[arm]:
            return int(arm)
    return int(np.argmin(withdrawn))


def store_standing(
    connection: Connection,
    experiment: ExperimentRow,
    standing: Standing,
    now: float,
) -> dict[str, Any]:
    """Writes the arms' statuses, and returns the new values for the experiment's row."""
    before = np.array(read_statuses(connection, experiment.id))
    withdrawn = before == "withdrawn"
    after = np.where(withdrawn, "withdrawn", np.where(standing.active, "active", "eliminated"))
    changed = [(str(after[i]), experiment.id, int(i)) for i in np.flatnonzero(after != before)]
    bulk.assign(connection, arms, ("status",), ("experiment_id", "position"), changed)

    winner = standing.winner
    reason: str | None = standing.closed_reason
    if reason == "within_epsilon" and not experiment.rewarded:
        winner, reason = None, "no_rewards"  # a broken feed makes all arms look alike
    winner = None if winner is None else int(winner)
    leader = None if standing.leader is None else int(standing.leader)
    fallback = default_arm(experiment.control, leader, withdrawn)
    values: dict[str, Any] = {
        "winner": winner,
        "leader": leader if winner is None else winner,
        "default_arm": fallback if winner is None else winner,
        "model_in_use": standing.model_in_use,
        "arms_active": int(np.sum(after == "active")),
        "error_bound": float(standing.error_bound),
    }
    if reason:
        values |= closing(reason, now)
    return values


def closing(reason: str, now: float) -> dict[str, Any]:
    return {"status": "closed", "closed_reason": reason, "closed_at": now}


def end_open_phase(connection: Connection, experiment: ExperimentRow, now: float) -> None:
    """Cuts the phase that is issuing, if any, at the slots served. The experiment is locked."""
    if experiment.issued == experiment.phase_stop:
        return
    connection.execute(
        update(phases)
        .where(phases.c.experiment_id == experiment.id, phases.c.number == experiment.phase)
        .values(stop=experiment.issued, ended_at=now)
    )
    connection.execute(
        update(experiments)
        .where(experiments.c.id == experiment.id)
        .values(phase_stop=experiment.issued)
    )
