"""Ends what has run out of time: suggestions past their window, and phases past a limit."""

import time
from collections.abc import Callable, Sequence

from sqlalchemy import Connection, bindparam, func, select, text

from backend.experiments.checkpoints import require_new_plan
from backend.experiments.closing import end_open_phase, limits_moved
from backend.service import Service
from backend.storage.experiments import decide, find
from backend.storage.records import ExperimentRecord
from backend.storage.tables import IS_PENDING, experiments, suggestions
from backend.traffic.rows import ENTRY_COLUMNS, Entry
from backend.traffic.transaction import Transaction

_PIECE_ROWS = 100  # a transaction's worth, so that traffic is not kept waiting
_PIECES = 100  # a step's worth, so that other experiments are not
_LEAST_SHARE = 4  # of a piece, for each experiment in it

_EARLIEST = select(func.min(suggestions.c.expires_at)).where(text(IS_PENDING))
_NEXT_EXPIRY = _EARLIEST.where(suggestions.c.experiment_id == bindparam("experiment"))
# A column for a query of `experiments`.
NEXT_EXPIRY = (
    _EARLIEST.where(suggestions.c.experiment_id == experiments.c.id)
    .scalar_subquery()
    .label("next_expiry")
)
_OVERDUE = (
    select(*(suggestions.c[name] for name in ENTRY_COLUMNS))
    .where(
        suggestions.c.experiment_id == bindparam("experiment"),
        text(IS_PENDING),
        suggestions.c.expires_at < bindparam("now"),
    )
    .order_by(suggestions.c.expires_at)
    .limit(bindparam("most"))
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
        with service.database.write() as connection:
            began = time.monotonic()
            if expire_piece(connection, service.clock, [experiment_id]) < _PIECE_ROWS:
                break
        time.sleep(time.monotonic() - began)  # traffic's turn
    with service.database.write() as connection:
        experiment, now = find(connection, experiment_id, lock=True), service.clock()
        if must_cut_phase(experiment, now):
            by_hand = limits_moved(connection, experiment)
            experiment = end_open_phase(connection, experiment, now, by_hand=by_hand)
            require_new_plan(connection, experiment.id)
            decide(connection, experiment, experiment.due_now(now))


def expire_piece(connection: Connection, clock: Callable[[], float], ids: Sequence[int]) -> int:
    """Expires an equal share of a piece for each of these experiments, and returns how many."""
    transaction, expired = Transaction(connection, clock, ids), 0
    wanted = {"now": transaction.now, "most": max(_PIECE_ROWS // len(ids), _LEAST_SHARE)}
    for experiment_id in transaction.experiments.keys() & ids:
        experiment = transaction.experiment(experiment_id)
        for row in connection.execute(_OVERDUE, wanted | {"experiment": experiment_id}).all():
            transaction.expire(experiment, Entry(*row))
            expired += 1
    transaction.flush()
    return expired
