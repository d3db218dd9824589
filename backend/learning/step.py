"""`advance`, the step that does all an experiment needs, and `sweep`, which finds what is due.

A step may be lost, repeated, late or run twice at once: it stores its update only if the
experiment's version is the one that it read.
"""

import logging
from collections.abc import Callable
from contextlib import suppress

from sqlalchemy import Connection, bindparam, or_, select, update

from backend.errors import NotFound, Unavailable
from backend.experiments.deletion import purge
from backend.experiments.events import announce_warnings
from backend.experiments.segments import follow_segments
from backend.learning.expiry import end_overdue, has_overdue
from backend.learning.metrics import read_watch, watch_metrics
from backend.learning.storing import store_update
from backend.learning.studying import Question, study
from backend.learning.update import Update
from backend.results.warnings import STEP_FAILING
from backend.service import Service
from backend.sources.warnings import refresh_warnings
from backend.storage import idempotency
from backend.storage.experiments import DELETING, find
from backend.storage.records import ExperimentRecord
from backend.storage.segments import lock_with_parent
from backend.storage.tables import experiments

logger = logging.getLogger(__name__)

_MAX_BACKOFF_SECONDS = 60

_EXPERIMENT = select(experiments).where(experiments.c.id == bindparam("id"))
_DUE = (
    select(experiments.c.id)
    .where(
        experiments.c.due_at <= bindparam("now"),
        or_(experiments.c.retry_at.is_(None), experiments.c.retry_at <= bindparam("now")),
    )
    .order_by(experiments.c.due_at)
)


def sweep(service: Service) -> list[int]:
    """The experiments that need a step, longest waiting first."""
    now = service.clock()
    idempotency.prune(service.database, now)
    with service.database.read() as connection:
        return list(connection.scalars(_DUE, {"now": now}))


def advance(
    service: Service,
    experiment_id: int,
    *,
    hurried: bool = False,
    early: bool = False,
    solver: Callable[[Question], Update] | None = None,
) -> bool:
    """Raises only Unavailable. Any other failure flags this experiment, and it is retried.

    A `hurried` step settles what it can, but leaves a mere refresh of the plan and its figures,
    and then returns True. An `early` step makes up for that before it is due.
    """
    try:
        experiment = _prepare(service, experiment_id, early)
        if experiment is None:
            return False
        watched = experiment.progress.revisions if experiment.settings.metrics else None
        question = Question(experiment_id, service.clock(), hurried, watched)
        new = solver(question) if solver else study(service.database, service.methods, question)
        with service.database.write() as connection:
            experiment = lock_with_parent(connection, new.seen)
            now, is_current = service.clock(), experiment.version == new.seen.version
            if is_current and not _winner_became_suspect(connection, experiment, new, now):
                store_update(connection, experiment, new, now)
                if parent_id := experiment.settings.parent_id:
                    refresh_warnings(connection, follow_segments(connection, parent_id, now), now)
    except NotFound:
        return False  # deleted meanwhile
    except Unavailable:
        raise
    except Exception:
        logger.exception("A step failed", extra={"experiment": experiment_id})
        _flag_failure(service, experiment_id)
        return False
    return new.owes_refresh


def _prepare(service: Service, experiment_id: int, early: bool) -> ExperimentRecord | None:
    """Does what must come before the snapshot. None if there is nothing to study."""
    now = service.clock()
    with service.database.read() as connection:
        row = connection.execute(_EXPERIMENT, {"id": experiment_id}).first()
        if row is None or row.due_at is None or (row.retry_at or 0) > now:
            return None
        if row.due_at > now and (row.status == DELETING or not early):
            return None
        experiment = ExperimentRecord.of(row)
        overdue = row.status != DELETING and has_overdue(connection, experiment, now)
    if row.status == DELETING:
        purge(service, experiment_id)
        return None
    if overdue:
        end_overdue(service, experiment_id)
    if experiment.settings.metrics:
        watch_metrics(service, experiment)
    return experiment


def _winner_became_suspect(
    connection: Connection, experiment: ExperimentRecord, new: Update, now: float
) -> bool:
    """By values stored since the snapshot. The step is then dropped, and the next one sees them."""
    winners = new.plan.checkpoint.standing.winners if new.plan else ()
    if not winners or experiment.result or not experiment.settings.metrics:
        return False
    return not set(winners).isdisjoint(read_watch(connection, experiment, now).suspects)


def _flag_failure(service: Service, experiment_id: int) -> None:
    with suppress(NotFound), service.database.write() as connection:
        experiment, now = find(connection, experiment_id, lock=True), service.clock()
        backoff = min(2 ** min(experiment.work.failures, 10), _MAX_BACKOFF_SECONDS)
        connection.execute(
            update(experiments)
            .where(experiments.c.id == experiment_id)
            .values(failures=experiment.work.failures + 1, retry_at=now + backoff)
        )
        announce_warnings(connection, experiment_id, [STEP_FAILING], now)
