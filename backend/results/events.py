"""Reads an experiment's timeline."""

from sqlalchemy import select

from backend.results.schemas import Event
from backend.schemas.base import Page, PageQuery, as_time
from backend.service import Service
from backend.storage.experiments import find
from backend.storage.paging import page_of
from backend.storage.tables import events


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
