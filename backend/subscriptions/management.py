"""Subscriptions: URLs that are sent every experiment's events."""

from sqlalchemy import Connection, delete, func, insert, select, update

from backend.access.rotation import Secrets
from backend.access.schemas import Rotation
from backend.access.signing import new_secret
from backend.access.submissions import UNREPEATED, Submission, outdated
from backend.errors import Conflict, NotFound
from backend.schemas.base import Page, PageQuery, as_time, optional_time
from backend.service import Service
from backend.storage.bulk import AnyRow
from backend.storage.experiments import is_reference
from backend.storage.paging import read_page
from backend.storage.webhook_tables import subscriptions
from backend.subscriptions.addresses import require_url
from backend.subscriptions.schemas import (
    NewSubscription,
    Subscription,
    SubscriptionWithSecret,
)

MAX_SUBSCRIPTIONS = 100  # each may hold a thread while its receiver is slow


def create_subscription(
    service: Service, new: NewSubscription, form: Submission = UNREPEATED
) -> SubscriptionWithSecret:
    require_url(new.url, allow_private=service.settings.allow_private_webhooks)
    values = {
        "public_id": f"sub_{form.random('id', 8).hex()}",
        "created_at": service.clock(),
        "url": new.url,
        "events": sorted(set(new.events)),
        "format": new.format,
        "secret": new_secret(form),
    }
    with service.database.write() as connection:
        if not form.is_repeat(connection, service.clock()):
            count = select(func.count()).select_from(subscriptions)
            if connection.execute(count).scalar_one() >= MAX_SUBSCRIPTIONS:
                raise Conflict(f"A server has at most {MAX_SUBSCRIPTIONS} subscriptions.")
            connection.execute(insert(subscriptions), values)
        made = select(subscriptions).where(subscriptions.c.public_id == values["public_id"])
        row = connection.execute(made).first()
    if row is None or row.secret != values["secret"]:
        raise outdated("its subscription has been changed or deleted")
    return SubscriptionWithSecret(**dict(_render(service, row)), secret=row.secret)


def list_subscriptions(service: Service, query: PageQuery) -> Page[Subscription]:
    with service.database.read() as connection:
        rows, cursor = read_page(connection, select(subscriptions), subscriptions.c.id, query)
    return Page(items=[_render(service, row) for row in rows], next_cursor=cursor)


def get_subscription(service: Service, subscription_id: str) -> Subscription:
    with service.database.read() as connection:
        return _render(service, find_subscription(connection, subscription_id))


def rotate_subscription(
    service: Service, subscription_id: str, rotation: Rotation, form: Submission = UNREPEATED
) -> SubscriptionWithSecret:
    secret = new_secret(form)
    with service.database.write() as connection:
        is_repeat = form.is_repeat(connection, service.clock())
        row = find_subscription(connection, subscription_id, lock=True)
        if not is_repeat:
            secrets = Secrets.of(row, service.clock()).rotated(secret, rotation)
            row = _update(connection, row, **secrets.columns())
        elif row.secret != secret:
            raise outdated("the secret has changed")
    return SubscriptionWithSecret(**dict(_render(service, row)), secret=secret)


def undo_rotation(
    service: Service, subscription_id: str, form: Submission = UNREPEATED
) -> Subscription:
    with service.database.write() as connection:
        is_repeat = form.is_repeat(connection, service.clock())
        row = find_subscription(connection, subscription_id, lock=True)
        if not is_repeat:
            row = _update(connection, row, **Secrets.of(row, service.clock()).undone().columns())
    return _render(service, row)


def enable_subscription(service: Service, subscription_id: str) -> Subscription:
    with service.database.write() as connection:
        row = find_subscription(connection, subscription_id, lock=True)
        return _render(service, _update(connection, row, disabled_at=None))


def delete_subscription(service: Service, subscription_id: str) -> None:
    with service.database.write() as connection:
        row = find_subscription(connection, subscription_id, lock=True)
        connection.execute(delete(subscriptions).where(subscriptions.c.id == row.id))


def find_subscription(
    connection: Connection, subscription_id: str, *, lock: bool = False
) -> AnyRow:
    this = select(subscriptions).where(subscriptions.c.public_id == subscription_id)
    if lock:
        this = this.with_for_update(key_share=True)
    if is_reference(subscription_id) and (row := connection.execute(this).first()):
        return row
    raise NotFound(f"No subscription has the id {subscription_id[:100]!r}.")


def _update(connection: Connection, row: AnyRow, **values: object) -> AnyRow:
    this = update(subscriptions).where(subscriptions.c.id == row.id)
    return connection.execute(this.values(values).returning(subscriptions)).one()


def _render(service: Service, row: AnyRow) -> Subscription:
    return Subscription(
        id=row.public_id,
        url=row.url,
        events=row.events,
        format=row.format,
        created_at=as_time(row.created_at),
        disabled_at=optional_time(row.disabled_at),
        **dict(Secrets.of(row, service.clock()).describe()),
    )
