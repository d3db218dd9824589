"""Ends what has run out of time: suggestions past their window, and phases past a limit."""

from sqlalchemy import Connection, bindparam, func, select, text

from backend.experiments.checkpoints import require_new_plan
from backend.experiments.closing import end_open_phase, limits_moved
from backend.service import Service
from backend.storage.experiments import decide, find
from backend.storage.records import ExperimentRecord
from backend.storage.tables import IS_PENDING, suggestions
from backend.traffic.transaction import Transaction

_PIECE_ROWS = 1000  # a transaction's worth, so that traffic is not kept waiting
_PIECES = 50  # a step's worth, so that other experiments are not

_NEXT_EXPIRY = select(func.min(suggestions.c.expires_at)).where(
    suggestions.c.experiment_id == bindparam("experiment"), text(IS_PENDING)
)


def next_expiry(connection: Connection, experiment_id: int) -> float | None:
    earliest: float | None = connection.scalar(_NEXT_EXPIRY, {"experiment": experiment_id})
    return earliest


def must_cut_phase(experiment: ExperimentRecord, now: float) -> bool:
    progress = experiment.progress
    return progress.issued < progress.phase_stop and experiment.limit_reached(now) is not None


def has_overdue(connection: Connection, experiment: ExperimentRecord, now: float) -> bool:
    if must_cut_phase(experiment, now):
        return True
    earliest = next_expiry(connection, experiment.id)
    return earliest is not None and earliest < now


def end_overdue(service: Service, experiment_id: int) -> None:
    for _ in range(_PIECES):
        if _expire_piece(service, experiment_id) < _PIECE_ROWS:
            break
    with service.database.write() as connection:
        experiment, now = find(connection, experiment_id, lock=True), service.clock()
        if must_cut_phase(experiment, now):
            by_hand = limits_moved(connection, experiment)
            experiment = end_open_phase(connection, experiment, now, by_hand=by_hand)
            require_new_plan(connection, experiment.id)
            decide(connection, experiment, experiment.due_now(now))


def _expire_piece(service: Service, experiment_id: int) -> int:
    with service.database.write() as connection:
        transaction = Transaction(connection, service.clock, [experiment_id])
        experiment = transaction.experiment(experiment_id)
        overdue = connection.scalars(
            select(suggestions.c.sequence)
            .where(
                suggestions.c.experiment_id == experiment_id,
                text(IS_PENDING),
                suggestions.c.expires_at < transaction.now,
            )
            .order_by(suggestions.c.expires_at)
            .limit(_PIECE_ROWS)
        ).all()
        for sequence in overdue:
            transaction.entries.want((experiment_id, sequence))
        for sequence in overdue:
            transaction.expire(experiment, transaction.entries[experiment_id, sequence])
        transaction.flush()
    return len(overdue)
