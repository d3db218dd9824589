"""Deletes an experiment: hidden at once, then removed in pieces so that traffic is not blocked."""

import time
from functools import partial

from sqlalchemy import Connection, Exists, Table, delete, exists, select, update

from backend.experiments.staleness import STATE, require_unchanged
from backend.service import Service
from backend.storage import space, tables
from backend.storage.event_tables import early_events, reward_events, running_tallies
from backend.storage.experiments import DELETING, find
from backend.storage.pieces import delete_some, in_pieces
from backend.storage.segments import read_segments
from backend.storage.tables import experiments
from backend.subscriptions import outbox

# Those that grow with traffic or with the arms. The rest go with the experiment's own row.
_OWN_TABLES = (
    *(tables.slates, tables.idempotency, reward_events, early_events, tables.suggestions),
    *(tables.rejections, tables.tallies, running_tallies, tables.skips, tables.phases),
    *(tables.events, tables.arms),
)
_REQUEST_SECONDS = 3  # a worker removes what the request has not by then
_STEP_SECONDS = 0.25  # so that other experiments get their steps
_HAND_OVER_SECONDS = 60  # if the request dies, a worker finishes the removal after this long


def delete_experiment(service: Service, reference: str, seen: int | None = None) -> None:
    with service.database.write() as connection:
        named = find(connection, reference, lock=True)
        rows = [*read_segments(connection, [named.id], lock=True), named]
        due_at = service.clock() + _HAND_OVER_SECONDS
        for experiment in rows:
            require_unchanged(connection, experiment.id, seen, {STATE})
            hide = update(experiments).where(experiments.c.id == experiment.id)
            # The slug is free for a new experiment at once.
            connection.execute(
                hide.values(status=DELETING, slug=experiment.public_id, due_at=due_at)
            )
            outbox.cancel(connection, experiment.id)
    until = time.monotonic() + _REQUEST_SECONDS
    left = [row.id for row in rows if time.monotonic() > until or not purge(service, row.id, until)]
    if left:
        with service.database.write() as connection:
            for experiment_id in sorted(left):
                _make_due(connection, experiment_id, service.clock())
        for experiment_id in left:
            service.nudge(experiment_id)


def purge(service: Service, experiment_id: int, until: float | None = None) -> bool:
    """False if rows are left when `time.monotonic()` passes `until`: by default, in a step's time.

    The experiment then stays due, and its next step goes on.
    """
    database, until = service.database, until or time.monotonic() + _STEP_SECONDS
    with database.read() as connection:
        in_use = [t for t in _OWN_TABLES if connection.scalar(select(_any_in(t, experiment_id)))]
    for table in in_use:
        if not in_pieces(database, partial(_remove, service, table, experiment_id), until):
            return False
    if not space.give_back(database, until):
        with database.write() as connection:
            _make_due(connection, experiment_id, service.clock())
        return False
    with database.write() as connection:
        connection.execute(delete(experiments).where(experiments.c.id == experiment_id))
    space.empty_log(database)
    return True


def is_deleting(service: Service) -> bool:
    with service.database.read() as connection:
        return bool(connection.scalar(select(exists().where(experiments.c.status == DELETING))))


def _any_in(table: Table, experiment_id: int) -> Exists:
    return exists().where(table.c.experiment_id == experiment_id)


def _remove(
    service: Service, table: Table, experiment_id: int, connection: Connection, rows: int
) -> int:
    _make_due(connection, experiment_id, service.clock())
    own = table.c.experiment_id == experiment_id
    return connection.execute(delete_some(table, rows, own)).rowcount


def _make_due(connection: Connection, experiment_id: int, now: float) -> None:
    """It also takes the lock. Renewed, so that a long removal does not pass for a late worker."""
    this = update(experiments).where(experiments.c.id == experiment_id)
    connection.execute(this.values(due_at=now))
