"""The webhook sources of all experiments, in one list."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select

from backend.schemas.base import Page, PageQuery, as_time
from backend.service import Service
from backend.sources.schemas import SignatureFailures
from backend.storage.experiments import DELETING
from backend.storage.paging import read_page
from backend.storage.tables import experiments
from backend.storage.webhook_tables import sources


@dataclass(frozen=True)
class ListedSource:
    id: str
    scheme: str
    needs_secret: bool
    signature_failures: SignatureFailures | None
    created_at: datetime
    experiment_slug: str
    experiment_name: str


def list_all_sources(service: Service, query: PageQuery) -> Page[ListedSource]:
    """Newest first."""
    own = sources.c
    wanted = (
        select(own.id, own.public_id, own.scheme, own.needs_secret, own.created_at)
        .add_columns(own.signature_failures, experiments.c.slug, experiments.c.name)
        .join(experiments)
        .where(experiments.c.status != DELETING)
    )
    with service.database.read() as connection:
        rows, cursor = read_page(connection, wanted, own.id, query, newest_first=True)
    items = [
        ListedSource(
            row.public_id,
            row.scheme,
            row.needs_secret,
            row.signature_failures and SignatureFailures(**row.signature_failures),
            as_time(row.created_at),
            row.slug,
            row.name,
        )
        for row in rows
    ]
    return Page(items=items, next_cursor=cursor)
