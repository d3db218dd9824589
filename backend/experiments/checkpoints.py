"""How the algorithm's state, and the decisions that follow from it, are stored."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection

from backend.storage.arms import arm_labels
from backend.storage.arrays import pack
from linbai.algorithm import Algorithm, Standing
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
