"""How the algorithm's state, and the decisions that follow from it, are stored."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sqlalchemy import Connection, update

from backend.storage.arms import arm_labels, distinct_names
from backend.storage.arrays import pack
from backend.storage.records import Advice
from backend.storage.tables import checkpoints
from linbai.algorithm import Algorithm, Outlook, Recommendation, Standing
from linbai.phase import Design
from linbai.situation import Situation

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
    advice: Advice | None
    outlook: Outlook
    columns: dict[str, Any]  # of the `checkpoints` table


def checkpoint_of(
    algorithm: Algorithm[Any], state: Any, situation: Situation, last_design: Design | None
) -> Checkpoint:
    """Runs the solver, so call it outside any transaction."""
    standing = algorithm.standing(state, situation)
    closed = standing.closed_reason is not None
    state = algorithm.conclude(state) if closed else state
    report = algorithm.report(state, situation)
    if closed:
        # A result's figures are those of the phases that it rests on. Its warnings are of all.
        report, situation = replace(algorithm.report(state), notices=report.notices), Situation()
    design = last_design if closed and last_design else algorithm.plan(state, situation)
    advice = algorithm.recommend(state, situation)
    count = algorithm.problem.arm_count
    columns = {
        "stale": False,
        "state": algorithm.dump(state),
        "design": design.to_dict(),
        "report": pack(
            planned_share=design.shares(count),
            chance_best=advice.chances if advice else np.full(count, np.nan),
            **{name: getattr(report, name) for name in _REPORT_FIELDS},
        ),
        "notices": [
            {"code": notice.code, "detail": notice.detail, "arms": list(map(int, notice.arms))}
            for notice in report.notices
        ],
    }
    outlook = Outlook() if closed else algorithm.outlook(state, situation)
    return Checkpoint(standing, _stored(advice) if advice else None, outlook, columns)


def require_new_plan(connection: Connection, experiment_id: int) -> None:
    own = checkpoints.c.experiment_id == experiment_id
    connection.execute(update(checkpoints).where(own).values(stale=True))


def _stored(advice: Recommendation) -> Advice:
    stored = Advice(
        arm=int(advice.arm),
        chance_best=advice.chance_best,
        expected_shortfall=advice.expected_shortfall,
        shortfall_bound=None if advice.shortfall_bound is None else float(advice.shortfall_bound),
        provisional=advice.provisional,
    )
    if len(advice.arms) > 1:
        stored["arms"] = list(map(int, advice.arms))
    return stored


def worded_notices(
    connection: Connection, experiment_id: int, notices: list[dict[str, Any]]
) -> list[dict[str, str]]:
    """Notices as warnings, with their arms' names filled in."""
    named = {(experiment_id, arm) for notice in notices for arm in notice["arms"]}
    names = distinct_names(connection, arm_labels(connection, named))
    return [
        {
            "code": notice["code"],
            "detail": notice["detail"].format(
                *(names[experiment_id, arm] for arm in notice["arms"])
            ),
        }
        for notice in notices
    ]
