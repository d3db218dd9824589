"""What became of a source's recent deliveries."""

from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, delete, insert, select

from backend.schemas.base import Page, as_time
from backend.service import Service
from backend.sources.management import find_source
from backend.sources.schemas import Delivery, DeliveryQuery, DeliveryResult
from backend.storage.experiments import find
from backend.storage.paging import read_page
from backend.storage.webhook_tables import deliveries, sources
from backend.traffic.schemas import Reward

KEPT = 100  # of each status, so that a stream of page views pushes out no rejected order


@dataclass
class Particulars:
    """What is noted of an event. The log keeps only the first five."""

    event_id: str | None = None
    event_type: str | None = None
    suggestion_id: str | None = None
    value: float | None = None
    counted_value: float | None = None
    is_reward: bool = False
    address: Reward | None = None  # names its suggestion, even where the value is unreadable


_WRITTEN = [column for column in deliveries.c if column.name not in ("id", "source_id")]
# Through a select, so that a source deleted a moment ago gets no row, and causes no error.
_INSERT = insert(deliveries).from_select(
    [deliveries.c.source_id, *_WRITTEN],
    select(sources.c.id, *(bindparam(f"new_{c.name}", type_=c.type) for c in _WRITTEN)).where(
        sources.c.id == bindparam("source")
    ),
)
_ALIKE = (
    deliveries.c.source_id == bindparam("source"),
    deliveries.c.status == bindparam("new_status"),
)
_TOO_OLD = select(deliveries.c.id).where(*_ALIKE).order_by(deliveries.c.id.desc()).offset(KEPT)
_PRUNE = delete(deliveries).where(deliveries.c.id.in_(_TOO_OLD.correlate(None)))


def log_delivery(
    connection: Connection, source_id: int, now: float, event: Particulars, result: DeliveryResult
) -> None:
    """Call it under the experiment's lock."""
    row = vars(event) | {"at": now, "status": result.status, "detail": result.detail}
    values = {"source": source_id} | {f"new_{column.name}": row[column.name] for column in _WRITTEN}
    connection.execute(_INSERT, values)
    connection.execute(_PRUNE, {"source": source_id, "new_status": result.status})


def list_deliveries(
    service: Service, reference: str, source_id: str, query: DeliveryQuery
) -> Page[Delivery]:
    """Newest first."""
    with service.database.read() as connection:
        source = find_source(connection, find(connection, reference), source_id)
        wanted = select(deliveries).where(deliveries.c.source_id == source.id)
        if query.status:
            wanted = wanted.where(deliveries.c.status == query.status)
        rows, cursor = read_page(connection, wanted, deliveries.c.id, query, newest_first=True)
    items = [Delivery(**row._asdict() | {"at": as_time(row.at)}) for row in rows]
    return Page(items=items, next_cursor=cursor)
