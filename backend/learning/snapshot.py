"""What a step reads, in one consistent view."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, and_, bindparam, select

from backend.experiments.unsettled import Unsettled, read_phase, read_unsettled
from backend.results.forecast import PACE_PHASES
from backend.service import Service
from backend.storage.arms import ArmCounts, read_arm_counts
from backend.storage.methods import Method
from backend.storage.records import ExperimentRecord, Progress
from backend.storage.tables import checkpoints, experiments, phases

# Between settlements, a plan and its figures stand until a count has grown by this share.
_NEWS = 0.02

_OWN = checkpoints.c.experiment_id == bindparam("experiment")
_NEXT_PHASE = and_(
    phases.c.experiment_id == checkpoints.c.experiment_id, phases.c.number == bindparam("next")
)
_SUMMARY = (
    select(
        checkpoints.c.stale,
        checkpoints.c.basis,
        checkpoints.c.notices,
        (phases.c.resolved == phases.c.stop - phases.c.start).label("can_settle"),
    )
    .outerjoin(phases, _NEXT_PHASE)
    .where(_OWN)
)
_STATE = select(checkpoints.c.state, checkpoints.c.design).where(_OWN)


@dataclass(frozen=True)
class Backlog:
    """The unsettled phases, and the state that they apply to."""

    state: bytes
    design: dict[str, Any]
    unsettled: Unsettled
    pace_since: tuple[float, int]
    other_segments: Sequence[bytes]  # their states, from which a plan may borrow


@dataclass(frozen=True)
class Snapshot:
    taken_at: float
    experiment: ExperimentRecord
    method: Method
    counts: ArmCounts
    notices: list[dict[str, Any]]
    backlog: Backlog | None  # None where the algorithm has nothing to do


def take_snapshot(
    service: Service, connection: Connection, experiment: ExperimentRecord, now: float
) -> Snapshot:
    wanted = {"experiment": experiment.id, "next": experiment.decisions.settled_phases + 1}
    stored = connection.execute(_SUMMARY, wanted).one()
    has_news = experiment.result is None and (
        stored.can_settle
        or any(
            count > (1 + _NEWS) * before
            for count, before in zip(basis_of(experiment.progress), stored.basis, strict=True)
        )
    )
    return Snapshot(
        taken_at=now,
        experiment=experiment,
        method=service.methods.get(connection, experiment),
        counts=read_arm_counts(connection, experiment),
        notices=stored.notices,
        backlog=_backlog(connection, experiment, now) if has_news or stored.stale else None,
    )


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
