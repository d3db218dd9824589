"""Reads experiments."""

from collections.abc import Sequence

from sqlalchemy import Connection, or_, select

from backend.results.conditions import condition_of
from backend.results.forecast import current_forecast
from backend.results.schemas import Counts, Experiment, ExperimentQuery, WaitingOn
from backend.results.warnings import current_warnings
from backend.schemas.base import Page, as_time, optional_time
from backend.schemas.terms import RewardSettings
from backend.service import Service
from backend.storage import bulk
from backend.storage.arms import arm_labels
from backend.storage.bulk import AnyRow
from backend.storage.experiments import DELETING, ExperimentRow, find
from backend.storage.paging import page_of
from backend.storage.tables import experiments, phases


def get_experiment(service: Service, reference: str | int) -> Experiment:
    with service.database.read() as connection:
        return describe(connection, reference, service.clock())


def describe(connection: Connection, reference: str | int, now: float) -> Experiment:
    return _describe_all(connection, [find(connection, reference)], now)[0]


def list_experiments(service: Service, query: ExperimentQuery) -> Page[Experiment]:
    """Newest first."""
    columns = experiments.c
    wanted = select(experiments).where(columns.status != DELETING).order_by(columns.id.desc())
    if query.cursor is not None:
        wanted = wanted.where(columns.id < query.cursor)
    if query.status:
        wanted = wanted.where(columns.status == query.status)
    if query.search:
        labels = (columns.name, columns.slug)
        wanted = wanted.where(or_(*(c.icontains(query.search, autoescape=True) for c in labels)))
    with service.database.read() as connection:
        rows = connection.execute(wanted.limit(query.limit + 1)).all()
        now = service.clock()
        return page_of(rows, query.limit, "id", lambda shown: _describe_all(connection, shown, now))


def _describe_all(
    connection: Connection, rows: Sequence[ExperimentRow], now: float
) -> list[Experiment]:
    named = {
        (row.id, arm)
        for row in rows
        for arm in (row.leader, row.winner, row.control, row.default_arm)
        if arm is not None
    }
    labels = arm_labels(connection, named)
    by = ("experiment_id", "number")
    oldest_unsettled = [(row.id, row.settled_phases + 1) for row in rows if row.status != "closed"]
    columns = (*by, "start", "stop", "resolved", "ended_at")
    waiting = {
        phase.experiment_id: phase
        for phase in bulk.fetch(connection, phases, columns, by, oldest_unsettled)
        if phase.ended_at is not None
    }
    return [_describe(row, labels, waiting.get(row.id), now) for row in rows]


def _describe(
    row: ExperimentRow,
    labels: dict[tuple[int, int], AnyRow],
    waiting: AnyRow | None,
    now: float,
) -> Experiment:
    def arm_id(position: int | None) -> str | None:
        return None if position is None else labels[row.id, position].arm_id

    return Experiment(
        id=row.public_id,
        slug=row.slug,
        name=row.name,
        reward=RewardSettings(
            type=row.reward_type,
            min=row.reward_min,
            max=row.reward_max,
            sigma=row.sigma,
            clip=row.clip,
            missing=row.missing,
            window_seconds=row.window_seconds,
        ),
        delta=row.delta,
        epsilon=row.epsilon,
        algorithm=row.algorithm,
        model=row.model,
        alpha=row.alpha,
        sticky=row.sticky,
        control_arm_id=arm_id(row.control),
        max_suggestions=row.max_suggestions,
        ends_at=optional_time(row.ends_at),
        seed=row.seed,
        created_at=as_time(row.created_at),
        status=row.status,
        leader=arm_id(row.leader),
        leader_name=None if row.leader is None else labels[row.id, row.leader].name,
        winner=arm_id(row.winner),
        default_arm_id=labels[row.id, row.default_arm].arm_id,
        closed_reason=row.closed_reason,
        closed_at=optional_time(row.closed_at),
        certified=row.winner is not None,
        condition=condition_of(row),
        error_bound=row.error_bound,
        model_in_use=row.model_in_use,
        arms_total=row.arms_total,
        arms_active=row.arms_active,
        arms_withdrawn=row.arms_withdrawn,
        dimension=row.dimension,
        phase=row.phase,
        counts=Counts(
            issued=row.issued,
            pending=row.issued - row.rewarded - row.expired,
            rewarded=row.rewarded,
            expired=row.expired,
            late=row.late,
            unmatched=row.unmatched,
        ),
        waiting_on=None
        if waiting is None
        else WaitingOn(
            phase=waiting.number,
            pending=waiting.stop - waiting.start - waiting.resolved,
            until=as_time(waiting.ended_at + row.window_seconds),
        ),
        forecast=current_forecast(row, now),
        warnings=current_warnings(row, now),
    )
