"""Subscriptions: URLs that are sent every experiment's events."""

import secrets

from sqlalchemy import Connection, delete, func, insert, select, update

from backend.access.rotation import overlap_end, rotated
from backend.access.schemas import Rotation
from backend.access.signing import new_secret
from backend.errors import Conflict, NotFound
from backend.schemas.base import Page, PageQuery, as_time, optional_time
from backend.service import Service
from backend.storage.bulk import AnyRow
from backend.storage.experiments import is_reference
from backend.storage.paging import read_page
from backend.storage.tables import experiments
from backend.storage.webhook_tables import outbox, subscriptions
from backend.subscriptions.addresses import require_url
from backend.subscriptions.schemas import (
    Message,
    NewSubscription,
    Subscription,
    SubscriptionWithSecret,
)

MAX_SUBSCRIPTIONS = 100  # each may hold a thread while its receiver is slow


def create_subscription(service: Service, new: NewSubscription) -> SubscriptionWithSecret:
    require_url(new.url, allow_private=service.settings.allow_private_webhooks)
    values = {
        "public_id": f"sub_{secrets.token_hex(8)}",
        "created_at": service.clock(),
        "url": new.url,
        "events": sorted(set(new.events)),
        "secret": new_secret(),
    }
    with service.database.write() as connection:
        count = select(func.count()).select_from(subscriptions)
        if connection.execute(count).scalar_one() >= MAX_SUBSCRIPTIONS:
            raise Conflict(f"A server has at most {MAX_SUBSCRIPTIONS} subscriptions.")
        row = connection.execute(insert(subscriptions).returning(subscriptions), values).one()
    return SubscriptionWithSecret(**dict(_render(service, row)), secret=row.secret)


def list_subscriptions(service: Service, query: PageQuery) -> Page[Subscription]:
    with service.database.read() as connection:
        rows, cursor = read_page(connection, select(subscriptions), subscriptions.c.id, query)
    return Page(items=[_render(service, row) for row in rows], next_cursor=cursor)


def get_subscription(service: Service, subscription_id: str) -> Subscription:
    with service.database.read() as connection:
        return _render(service, _find(connection, subscription_id))


def rotate_subscription(
    service: Service, subscription_id: str, rotation: Rotation
) -> SubscriptionWithSecret:
    with service.database.write() as connection:
        row = _find(connection, subscription_id, lock=True)
        values = rotated(row, new_secret(), rotation.overlap_seconds, service.clock())
        this = update(subscriptions).where(subscriptions.c.id == row.id)
        row = connection.execute(this.values(values).returning(subscriptions)).one()
    return SubscriptionWithSecret(**dict(_render(service, row)), secret=row.secret)


def delete_subscription(service: Service, subscription_id: str) -> None:
    with service.database.write() as connection:
        row = _find(connection, subscription_id, lock=True)
        connection.execute(delete(subscriptions).where(subscriptions.c.id == row.id))


def list_messages(service: Service, subscription_id: str, query: PageQuery) -> Page[Message]:
    """Newest first."""
    with service.database.read() as connection:
        wanted = (
            select(outbox, experiments.c.public_id.label("experiment"))
            .join(experiments)
            .where(outbox.c.subscription_id == _find(connection, subscription_id).id)
        )
        rows, cursor = read_page(connection, wanted, outbox.c.id, query, newest_first=True)
    return Page(items=[_render_message(row) for row in rows], next_cursor=cursor)


def _find(connection: Connection, subscription_id: str, *, lock: bool = False) -> AnyRow:
    this = select(subscriptions).where(subscriptions.c.public_id == subscription_id)
    if lock:
        this = this.with_for_update(key_share=True)
    if is_reference(subscription_id) and (row := connection.execute(this).first()):
        return row
    raise NotFound(f"No subscription has the id {subscription_id[:100]!r}.")


def _render(service: Service, row: AnyRow) -> Subscription:
    return Subscription(
        id=row.public_id,
        url=row.url,
        events=row.events,
        created_at=as_time(row.created_at),
        old_secret_expires_at=overlap_end(row, service.clock()),
    )


def _render_message(row: AnyRow) -> Message:
    return Message(
        id=row.public_id,
        type=row.type,
        experiment_id=row.experiment,
        created_at=as_time(row.created_at),
        status=row.status,
        attempts=row.attempts,
        attempted_at=optional_time(row.attempted_at),
        next_attempt_at=optional_time(row.due_at),
        response_status=row.response_status,
        detail=row.detail,
    )
