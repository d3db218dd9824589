"""What became of a source's recent deliveries."""

from dataclasses import asdict, dataclass

from sqlalchemy import Connection, bindparam, delete, insert, select

from backend.schemas.base import Page, as_time
from backend.service import Service
from backend.sources.management import find_source
from backend.sources.schemas import Delivery, DeliveryQuery, DeliveryResult
from backend.storage.experiments import find
from backend.storage.paging import page_of
from backend.storage.webhook_tables import deliveries, sources

KEPT = 100  # of each status, so that a stream of page views pushes out no rejected order


@dataclass
class Particulars:
    """All that the log keeps of an event."""

    event_id: str | None = None
    event_type: str | None = None
    suggestion_id: str | None = None
    value: float | None = None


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
_LATEST_REFUSAL = (
    select(deliveries.c.detail)
    .join(sources)
    .where(sources.c.experiment_id == bindparam("experiment"))
    .where(deliveries.c.status == "rejected")
    # A value that was refused, or that could not even be read.
    .where(deliveries.c.value.is_not(None) | deliveries.c.detail.startswith("value:"))
    .order_by(deliveries.c.at.desc())
    .limit(1)
)


def log_delivery(
    connection: Connection, source_id: int, now: float, event: Particulars, result: DeliveryResult
) -> None:
    """Call it under the experiment's lock."""
    row = asdict(event) | {"at": now, "status": result.status, "detail": result.detail}
    values = {"source": source_id} | {f"new_{name}": value for name, value in row.items()}
    connection.execute(_INSERT, values)
    connection.execute(_PRUNE, {"source": source_id, "new_status": result.status})


def rejection_warnings(connection: Connection, experiment_id: int) -> list[dict[str, str]]:
    """A sender is told of no refusal, and losing just the large orders favours the wrong arm."""
    latest = connection.scalar(_LATEST_REFUSAL, {"experiment": experiment_id})
    if latest is None:
        return []
    detail = (
        f"A webhook source sent a reward that was refused ({latest}). Its suggestion counts as "
        "having none, which can favour the wrong arm. Check the source's deliveries and mapping; "
        "for large orders, create the experiment with clip: true."
    )
    return [{"code": "rewards_rejected", "detail": detail}]


def list_deliveries(
    service: Service, reference: str, source_id: str, query: DeliveryQuery
) -> Page[Delivery]:
    """Newest first."""
    with service.database.read() as connection:
        source = find_source(connection, find(connection, reference), source_id)
        wanted = select(deliveries).where(deliveries.c.source_id == source.id)
        if query.cursor is not None:
            wanted = wanted.where(deliveries.c.id < query.cursor)
        if query.status:
            wanted = wanted.where(deliveries.c.status == query.status)
        newest = wanted.order_by(deliveries.c.id.desc()).limit(query.limit + 1)
        rows = connection.execute(newest).all()
    return page_of(
        rows,
        query.limit,
        "id",
        lambda shown: [Delivery(**row._asdict() | {"at": as_time(row.at)}) for row in shown],
    )
