"""How the algorithm's state, and the decisions that follow from it, are stored."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import Connection, select

from backend.services.lookup import ExperimentRow, arm_labels
from backend.storage import bulk
from backend.storage.arrays import pack, unpack
from backend.storage.tables import arms, checkpoints
from linbai.algorithm import Algorithm, Standing
from linbai.arrays import BoolArray, FloatArray
from linbai.phase import Design

_REPORT_FIELDS = (
    "estimate",
    "low",
    "high",
    "lift",
    "lift_low",
    "lift_high",
    "level",
    "evidence",
    "progress",
    "predicted",
)


@dataclass(frozen=True)
class Checkpoint:
    standing: Standing
    forecast: tuple[int, int] | None
    columns: dict[str, Any]  # of the `checkpoints` table


def checkpoint_of(algorithm: Algorithm[Any], state: Any, last_design: Design | None) -> Checkpoint:
    """Runs the solver, so call it outside any transaction."""
    standing, report = algorithm.standing(state), algorithm.report(state)
    closed = standing.closed_reason is not None
    design = last_design if closed and last_design else algorithm.plan(state)
    columns = {
        "stale": False,
        "state": algorithm.dump(state),
        "design": design.to_dict(),
        "report": pack(
            planned_share=design.shares(algorithm.problem.arm_count),
            **{name: getattr(report, name) for name in _REPORT_FIELDS},
        ),
        "notices": [
            {"code": notice.code, "detail": notice.detail, "arms": list(map(int, notice.arms))}
            for notice in report.notices
        ],
    }
    return Checkpoint(standing, None if closed else algorithm.forecast(state), columns)


def read_report(connection: Connection, experiment_id: int) -> dict[str, FloatArray]:
    """Arrays by arm position, with NaN for what is unknown, and the intervals' `level`."""
    stored = select(checkpoints.c.report).where(checkpoints.c.experiment_id == experiment_id)
    return unpack(connection.execute(stored).scalar_one())


def worded_notices(
    connection: Connection, experiment_id: int, notices: list[dict[str, Any]]
) -> list[dict[str, str]]:
    """Notices as warnings, with their arms' names filled in."""
    named = {(experiment_id, arm) for notice in notices for arm in notice["arms"]}
    labels = arm_labels(connection, named)
    return [
        {
            "code": notice["code"],
            "detail": notice["detail"].format(
                *(labels[experiment_id, arm].name for arm in notice["arms"])
            ),
        }
        for notice in notices
    ]


def read_statuses(connection: Connection, experiment_id: int) -> list[str]:
    query = select(arms.c.status).where(arms.c.experiment_id == experiment_id)
    return list(connection.scalars(query.order_by(arms.c.position)))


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
