"""Reads an experiment's timeline."""

from sqlalchemy import select

from backend.results.schemas import Event
from backend.schemas.base import Page, PageQuery, as_time
from backend.service import Service
from backend.storage.experiments import find
from backend.storage.paging import read_page, within_size
from backend.storage.segments import parts_of
from backend.storage.tables import events

_PAGE_BYTES = 2**20  # one change may name every arm


def list_events(service: Service, reference: str | int, query: PageQuery) -> Page[Event]:
    """Oldest first. Events are written under their experiment's lock, so their ids are in order."""
    with service.database.read() as connection:
        experiment = find(connection, reference)
        values = {
            row.id: row.settings.segment for row in (experiment, *parts_of(connection, experiment))
        }
        own = select(events).where(events.c.experiment_id.in_(values))
        query = within_size(connection, own, events.c.id, query, events.c.data, _PAGE_BYTES)
        rows, cursor = read_page(connection, own, events.c.id, query)
    items = [
        Event(at=as_time(row.at), type=row.type, segment=values[row.experiment_id], data=row.data)
        for row in rows
    ]
    return Page(items=items, next_cursor=cursor)
