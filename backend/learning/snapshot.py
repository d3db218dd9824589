"""What a step reads, in one consistent view."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, bindparam, select

from backend.experiments.unsettled import Unsettled, read_phase, read_unsettled
from backend.results.forecast import PACE_PHASES
from backend.storage.arms import ArmCounts, read_arm_counts, read_statuses
from backend.storage.bulk import AnyRow
from backend.storage.methods import Method, MethodCache
from backend.storage.records import ExperimentRecord, Progress
from backend.storage.tables import checkpoints, experiments, phases

# Between settlements, a plan and its figures stand until a count has grown by this share.
_NEWS = 0.02

_OWN = checkpoints.c.experiment_id == bindparam("experiment")
_COMPLETE = select(phases.c.resolved == phases.c.stop - phases.c.start).where(
    phases.c.experiment_id == experiments.c.id, phases.c.number == experiments.c.settled_phases + 1
)
SUMMARY = select(
    checkpoints.c.stale,
    checkpoints.c.basis,
    checkpoints.c.notices,
    _COMPLETE.scalar_subquery().label("can_settle"),
).join_from(experiments, checkpoints)
_OWN_SUMMARY = SUMMARY.where(_OWN)
_STATE = select(checkpoints.c.state, checkpoints.c.design).where(_OWN)


@dataclass(frozen=True)
class Backlog:
    """The unsettled phases, and the state that they apply to."""

    state: bytes
    design: dict[str, Any]
    unsettled: Unsettled
    pace_since: tuple[float, int]
    statuses: NDArray[np.str_]  # of the arms
    other_segments: Sequence[bytes]  # their states, from which a plan may borrow


@dataclass(frozen=True)
class Snapshot:
    taken_at: float
    experiment: ExperimentRecord
    method: Method
    counts: ArmCounts
    notices: list[dict[str, Any]]
    backlog: Backlog | None  # None where the algorithm has nothing to do
    owes_refresh: bool  # its plan and figures are out of date, and are left for later


def take_snapshot(
    methods: MethodCache,
    connection: Connection,
    experiment: ExperimentRecord,
    now: float,
    *,
    hurried: bool,
) -> Snapshot:
    stored = connection.execute(_OWN_SUMMARY, {"experiment": experiment.id}).one()
    news = has_news(experiment, stored)
    # At a limit this step may close it, with the recommendation that is stored.
    can_wait = hurried and not experiment.limit_reached(now)
    plans = must_plan(experiment, stored) or (news and not can_wait)
    return Snapshot(
        taken_at=now,
        experiment=experiment,
        method=methods.get(connection, experiment),
        counts=read_arm_counts(connection, experiment),
        notices=stored.notices,
        backlog=_backlog(connection, experiment, now) if plans else None,
        owes_refresh=news and not plans,
    )


def must_plan(experiment: ExperimentRecord, summary: AnyRow) -> bool:
    return bool(summary.stale or (experiment.result is None and summary.can_settle))


def has_news(experiment: ExperimentRecord, summary: AnyRow) -> bool:
    """Whether the open phases have enough that is new to refresh the plan and its figures."""
    counts = zip(basis_of(experiment.progress), summary.basis, strict=True)
    return experiment.result is None and any(now > (1 + _NEWS) * then for now, then in counts)


def basis_of(progress: Progress) -> list[int]:
    return [progress.issued, progress.rewarded + progress.revisions, progress.expired]


def _backlog(connection: Connection, experiment: ExperimentRecord, now: float) -> Backlog:
    state, design = connection.execute(_STATE, {"experiment": experiment.id}).one()
    pace = read_phase(connection, experiment.id, max(1, experiment.progress.phase - PACE_PHASES))
    return Backlog(
        state=state,
        design=design,
        unsettled=read_unsettled(connection, experiment, now),
        pace_since=(pace.opened_at, pace.start) if pace else (experiment.created_at, 0),
        statuses=np.array(read_statuses(connection, experiment.id)),
        other_segments=_other_segments(connection, experiment),
    )


def _other_segments(connection: Connection, experiment: ExperimentRecord) -> Sequence[bytes]:
    if (parent_id := experiment.settings.parent_id) is None:
        return ()
    others = (experiments.c.parent_id == parent_id, experiments.c.id != experiment.id)
    states = (
        select(checkpoints.c.state)
        .join(experiments)
        .where(*others, experiments.c.settled_phases > 0)
    )
    return connection.scalars(states.order_by(experiments.c.id)).all()
