"""What a step reads, in one consistent view."""

from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from sqlalchemy import Connection, bindparam, select

from backend.results.forecast import PACE_PHASES
from backend.service import Service
from backend.storage.arms import ArmCounts, read_arm_counts
from backend.storage.bulk import AnyRow
from backend.storage.methods import Method
from backend.storage.records import ExperimentRecord
from backend.storage.tables import checkpoints, phases
from backend.storage.tallies import read_tallies
from linbai.phase import Phase
from linbai.tally import Tally

_MAX_PHASES = 50  # settled in one step, which bounds its memory after a long outage

_NOTICES = select(checkpoints.c.stale, checkpoints.c.notices).where(
    checkpoints.c.experiment_id == bindparam("experiment")
)
_UNSETTLED = (
    select(phases.c.start, phases.c.stop, phases.c.resolved)
    .where(
        phases.c.experiment_id == bindparam("experiment"), phases.c.number > bindparam("settled")
    )
    .order_by(phases.c.number)
    .limit(_MAX_PHASES)
)


@dataclass(frozen=True)
class Backlog:
    """The complete phases that are next in order, and the state that they apply to."""

    state: bytes
    design: dict[str, Any]
    phases: list[tuple[Phase, Tally]]
    settled_suggestions: int  # once these have settled
    pace_since: tuple[float, int]


@dataclass(frozen=True)
class Snapshot:
    taken_at: float
    experiment: ExperimentRecord
    method: Method
    counts: ArmCounts
    notices: list[dict[str, Any]]
    backlog: Backlog | None  # None where the algorithm has nothing to do
    more_phases: bool


def take_snapshot(
    service: Service, connection: Connection, experiment: ExperimentRecord, now: float
) -> Snapshot:
    stale, notices = connection.execute(_NOTICES, {"experiment": experiment.id}).one()
    complete = (
        [] if experiment.decisions.status == "closed" else _complete_phases(connection, experiment)
    )
    return Snapshot(
        taken_at=now,
        experiment=experiment,
        method=service.methods.get(connection, experiment),
        counts=read_arm_counts(connection, experiment),
        notices=notices,
        backlog=_backlog(connection, experiment, len(complete)) if complete or stale else None,
        more_phases=len(complete) == _MAX_PHASES,
    )


def _complete_phases(connection: Connection, experiment: ExperimentRecord) -> list[AnyRow]:
    after = {"experiment": experiment.id, "settled": experiment.decisions.settled_phases}
    unsettled = connection.execute(_UNSETTLED, after).all()
    return list(takewhile(lambda phase: phase.resolved == phase.stop - phase.start, unsettled))


def _backlog(connection: Connection, experiment: ExperimentRecord, complete: int) -> Backlog:
    first, last = (
        experiment.decisions.settled_phases + 1,
        experiment.decisions.settled_phases + complete,
    )
    own = phases.c.experiment_id == experiment.id
    plans = connection.scalars(
        select(phases.c.plan)
        .where(own, phases.c.number.between(first, last))
        .order_by(phases.c.number)
    ).all()
    tallies = read_tallies(connection, experiment.id, first, last).values()
    state, design = connection.execute(
        select(checkpoints.c.state, checkpoints.c.design).where(
            checkpoints.c.experiment_id == experiment.id
        )
    ).one()
    settled = connection.scalar(select(phases.c.stop).where(own, phases.c.number == last))
    pace = connection.execute(
        select(phases.c.opened_at, phases.c.start).where(
            own, phases.c.number == max(1, experiment.progress.phase - PACE_PHASES)
        )
    ).first()
    return Backlog(
        state=state,
        design=design,
        phases=[(Phase.from_dict(plan), tally) for plan, tally in zip(plans, tallies, strict=True)],
        settled_suggestions=settled or 0,
        pace_since=(pace.opened_at, pace.start) if pace else (experiment.created_at, 0),
    )
