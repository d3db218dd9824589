"""An experiment's timeline."""

from typing import Any

from sqlalchemy import Connection, insert, select

from backend.schemas.base import Page, PageQuery, as_time
from backend.schemas.results import Event
from backend.services.context import Service
from backend.services.experiments import describe
from backend.services.lookup import find, page_of
from backend.services.outbox import enqueue
from backend.storage.tables import events


def record_event(
    connection: Connection, experiment_id: int, now: float, kind: str, **data: Any
) -> None:
    """Call it in the transaction that makes the change, after the change."""
    if kind == "closed":
        result = {"winner", "certified", "condition"}
        data |= describe(connection, experiment_id, now).model_dump(include=result)
        enqueue(connection, experiment_id, now, "experiment.closed", data)
    elif kind == "warning":
        enqueue(connection, experiment_id, now, "experiment.warning", data)
    connection.execute(
        insert(events), {"experiment_id": experiment_id, "at": now, "type": kind, "data": data}
    )


def list_events(service: Service, reference: str, query: PageQuery) -> Page[Event]:
    """Oldest first. Events are written under their experiment's lock, so their ids are in order."""
    with service.database.read() as connection:
        experiment = find(connection, reference)
        rows = connection.execute(
            select(events)
            .where(events.c.experiment_id == experiment.id, events.c.id > (query.cursor or 0))
            .order_by(events.c.id)
            .limit(query.limit + 1)
        ).all()
    return page_of(
        rows,
        query.limit,
        "id",
        lambda shown: [Event(at=as_time(row.at), type=row.type, data=row.data) for row in shown],
    )
