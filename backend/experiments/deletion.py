"""Deletes an experiment: hidden at once, then removed in pieces so that traffic is not blocked."""

import time

from sqlalchemy import delete, func, select, update

from backend.experiments.staleness import STATE, require_unchanged
from backend.service import Service
from backend.storage.event_tables import reward_events
from backend.storage.experiments import DELETING, find
from backend.storage.segments import read_segments
from backend.storage.tables import experiments, idempotency, slates, suggestions
from backend.subscriptions import outbox

_PIECE_ROWS = 5000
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
    for experiment in rows:
        purge(service, experiment.id)


def purge(service: Service, experiment_id: int) -> None:
    own_receipts = idempotency.c.experiment_id == experiment_id
    receipts = select(idempotency.c.key).where(own_receipts).limit(_PIECE_ROWS)
    own = suggestions.c.experiment_id == experiment_id
    first = select(func.min(suggestions.c.sequence)).where(own).scalar_subquery()
    own_events = reward_events.c.experiment_id == experiment_id
    first_event = select(func.min(reward_events.c.sequence)).where(own_events).scalar_subquery()
    own_slates = slates.c.experiment_id == experiment_id
    users = select(slates.c.user_id).where(own_slates).limit(_PIECE_ROWS)
    for piece in (
        delete(slates).where(own_slates, slates.c.user_id.in_(users)),
        delete(idempotency).where(
            idempotency.c.scope == experiment_id, idempotency.c.key.in_(receipts)
        ),
        delete(reward_events).where(
            own_events, reward_events.c.sequence < first_event + _PIECE_ROWS
        ),
        delete(suggestions).where(own, suggestions.c.sequence < first + _PIECE_ROWS),
    ):
        while True:
            with service.database.write() as connection:
                if not connection.execute(piece).rowcount:
                    break
            time.sleep(0.002)  # lets a waiting writer in
    with service.database.write() as connection:
        connection.execute(delete(experiments).where(experiments.c.id == experiment_id))
