"""A subscription's log, and sending by hand: a test, or a failed event again."""

import json

from sqlalchemy import Connection, insert, select, update

from backend.access.submissions import UNREPEATED, Submission
from backend.errors import Conflict, NotFound
from backend.schemas.base import Page, PageQuery, as_time, optional_time
from backend.service import Service
from backend.storage.bulk import AnyRow
from backend.storage.experiments import is_reference
from backend.storage.paging import read_page
from backend.storage.webhook_tables import outbox
from backend.subscriptions.management import find_subscription
from backend.subscriptions.schemas import TEST, EventBody, Message, TestData

_NOT_AGAIN = {
    "delivered": "This event has been delivered.",
    "superseded": "A later close has replaced this one, so it is not sent again.",
}


def list_messages(service: Service, subscription_id: str, query: PageQuery) -> Page[Message]:
    """Newest first."""
    with service.database.read() as connection:
        own = outbox.c.subscription_id == find_subscription(connection, subscription_id).id
        wanted = select(outbox).where(own)
        rows, cursor = read_page(connection, wanted, outbox.c.id, query, newest_first=True)
    return Page(items=[_render(row) for row in rows], next_cursor=cursor)


def send_test(service: Service, subscription_id: str, form: Submission = UNREPEATED) -> Message:
    """It takes the way of any event, so it tests the process that sends them too."""
    message_id, now = f"msg_{form.random('id', 16).hex()}", service.clock()
    data = TestData(subscription_id=subscription_id, detail="This is a test event from LinBAI.")
    with service.database.write() as connection:
        is_repeat = form.is_repeat(connection, now)
        subscription = find_subscription(connection, subscription_id, lock=True)
        if not is_repeat:
            _require_enabled(subscription)
            connection.execute(
                insert(outbox).values(
                    public_id=message_id,
                    subscription_id=subscription.id,
                    created_at=now,
                    type=TEST,
                    body=EventBody(type=TEST, timestamp=as_time(now), data=data).model_dump_json(),
                    status="pending",
                    due_at=now,
                )
            )
        return _render(_lock(connection, subscription, message_id))


def send_again(
    service: Service, subscription_id: str, message_id: str, form: Submission = UNREPEATED
) -> Message:
    """Makes a failed event due now, or one that waits for its next attempt."""
    with service.database.write() as connection:
        is_repeat = form.is_repeat(connection, service.clock())
        subscription = find_subscription(connection, subscription_id, lock=True)
        row = _lock(connection, subscription, message_id)
        if not is_repeat:
            _require_enabled(subscription)
            if row.status in _NOT_AGAIN:
                raise Conflict(_NOT_AGAIN[row.status])
            if _render(row).experiment_deleted:
                raise Conflict("This event's experiment has been deleted, so it is not sent again.")
            due = update(outbox).values(status="pending", due_at=service.clock())
            row = connection.execute(due.where(outbox.c.id == row.id).returning(outbox)).one()
    return _render(row)


def _require_enabled(subscription: AnyRow) -> None:
    if subscription.disabled_at is not None:
        raise Conflict(
            "The subscription is disabled, as its receiver answered 410. Enable it first."
        )


def _lock(connection: Connection, subscription: AnyRow, message_id: str) -> AnyRow:
    this = select(outbox).where(
        outbox.c.subscription_id == subscription.id, outbox.c.public_id == message_id
    )
    if is_reference(message_id) and (
        row := connection.execute(this.with_for_update(key_share=True)).first()
    ):
        return row
    raise NotFound(f"The subscription has no delivery with the id {message_id[:100]!r}.")


def _render(row: AnyRow) -> Message:
    data = json.loads(row.body)["data"]
    return Message(
        id=row.public_id,
        type=row.type,
        experiment_id=data.get("experiment_id"),
        experiment_name=data.get("name"),
        experiment_deleted=row.type != TEST and row.experiment_id is None,
        created_at=as_time(row.created_at),
        status=row.status,
        attempts=row.attempts,
        attempted_at=optional_time(row.attempted_at),
        next_attempt_at=optional_time(row.due_at),
        response_status=row.response_status,
        detail=row.detail,
        history=row.history,
    )
