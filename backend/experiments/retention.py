"""`retention_days`: some time after the close, the rows about visitors go, and the sums stay.

`forgotten_at` is set first, and from then on nothing reads those rows. Any process may remove
them, and whatever is left is found again by the next call.
"""

from dataclasses import replace
from functools import partial

from sqlalchemy import ColumnElement, Connection, Table, and_, delete, exists, or_, select, text

from backend.service import Service
from backend.storage import space, tables
from backend.storage.aliases import lock_aliases, read_people
from backend.storage.event_tables import early_events, reward_events
from backend.storage.experiments import DELETING, decide, lock_rows
from backend.storage.pieces import delete_some, in_pieces
from backend.storage.records import ExperimentRecord
from backend.storage.tables import IS_STICKY, aliases, experiments, slates, suggestions
from backend.storage.webhook_tables import deliveries, sources

_DAY = 86_400
# A receipt and a slate name suggestions, and so go before them.
_VISITOR_TABLES = (
    *(tables.idempotency, slates, early_events, deliveries, tables.rejections),
    *(reward_events, suggestions),
)
_ROW = experiments.c


def forget_due(service: Service, until: float) -> bool:
    """False if rows are left when `time.monotonic()` passes `until`."""
    database = service.database
    ripe = select(_ROW.id).where(_ROW.parent_id.is_(None), _is_ripe(service.clock()))
    with database.read() as connection:
        ripe_ids = connection.scalars(ripe).all()
    for experiment_id in ripe_ids:
        with database.write() as connection:
            _mark(connection, experiment_id, service.clock())
    for table in _VISITOR_TABLES:
        unfinished = select(_ROW.id).where(
            _ROW.forgotten_at.is_not(None), exists().where(_own(table, _ROW.id))
        )
        with database.read() as connection:
            unfinished_ids = connection.scalars(unfinished).all()
        for experiment_id in unfinished_ids:
            if not in_pieces(database, partial(_remove, table, experiment_id), until):
                return False
        if unfinished_ids:
            space.empty_log(database)
    return True


def _is_ripe(now: float) -> ColumnElement[bool]:
    closed_at = _ROW.result["closed_at"].as_float()
    return and_(
        _ROW.status == "closed",
        _ROW.forgotten_at.is_(None),
        closed_at + _DAY * _ROW.retention_days <= now,
    )


def _mark(connection: Connection, experiment_id: int, now: float) -> None:
    """Under the lock, since it may have been reopened or given more days meanwhile."""
    family = select(experiments).where(
        or_(_ROW.id == experiment_id, _ROW.parent_id == experiment_id)
    )
    rows = connection.execute(family.order_by(_ROW.id).with_for_update(key_share=True)).all()
    parts = list(map(ExperimentRecord.of, rows))
    is_ripe = connection.scalar(select(exists().where(_ROW.id == experiment_id, _is_ripe(now))))
    if is_ripe and all(_is_at_rest(part, now) for part in parts):
        for part in parts:
            decide(connection, part, replace(part.work, forgotten_at=now))


def _is_at_rest(experiment: ExperimentRecord, now: float) -> bool:
    """Every reward window has ended, and the worker has taken in all that came."""
    progress, last = experiment.progress, experiment.progress.last_issued_at
    return (
        (last is None or now > last + experiment.settings.window_seconds)
        and progress.served == progress.resolved == experiment.work.stepped
        and experiment.work.due_at is None
    )


def _own(table: Table, experiment_id: int | ColumnElement[int]) -> ColumnElement[bool]:
    if table is deliveries:
        theirs = select(sources.c.id).where(sources.c.experiment_id == experiment_id)
        return deliveries.c.source_id.in_(theirs.correlate(experiments))
    return table.c.experiment_id == experiment_id


def _remove(table: Table, experiment_id: int, connection: Connection, rows: int) -> int:
    lock_rows(connection, [experiment_id])
    piece = delete_some(table, rows, _own(table, experiment_id))
    if "user_id" not in table.c:
        return connection.execute(piece).rowcount
    user_ids = connection.scalars(piece.returning(table.c.user_id)).all()
    _release_aliases(connection, set(filter(None, user_ids)))
    return len(user_ids)


def _release_aliases(connection: Connection, user_ids: set[str]) -> None:
    """A person's ids stay joined while another experiment keeps an arm for one of them."""
    if not read_people(connection, user_ids):
        return
    lock_aliases(connection)
    people = read_people(connection, user_ids)
    others = select(_ROW.id).where(
        _ROW.sticky, _ROW.forgotten_at.is_(None), _ROW.status != DELETING
    )
    needed = set()
    for table, indexed in ((suggestions, [text(IS_STICKY)]), (slates, [])):
        kept = select(table.c.user_id).where(
            table.c.experiment_id.in_(others), table.c.user_id.in_(list(people)), *indexed
        )
        needed |= {people[user_id].id for user_id in connection.scalars(kept)}
    unneeded = {person.id for person in people.values()} - needed
    connection.execute(delete(aliases).where(aliases.c.person.in_(unneeded)))
