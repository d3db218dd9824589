"""Events on their way out: queued with their change, claimed, sent by a worker, then marked.

A claim is on the subscription, so a receiver gets one request at a time from all processes, and
it runs out, so an event whose sender died is sent again.
"""

import random
import secrets
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, delete, insert, select, update

from backend.access.rotation import valid_secrets
from backend.results.experiments import describe
from backend.schemas.base import as_time
from backend.service import Service
from backend.storage.webhook_tables import outbox, subscriptions
from backend.subscriptions.schemas import ClosedData, EventBody, EventType, WarningData
from backend.subscriptions.sending import DEADLINE_SECONDS, Attempt

_HOUR = 3600
RETRY_SECONDS = (5, 30, 300, 1800, 2 * _HOUR, 5 * _HOUR, 10 * _HOUR, 24 * _HOUR, 24 * _HOUR)
CLAIM_SECONDS = 3 * DEADLINE_SECONDS
KEPT = 100  # finished messages, for each subscription

_PENDING = outbox.c.status == "pending"


@dataclass(frozen=True)
class Claim:
    subscription_id: int
    until: float
    row_id: int
    attempts: int  # this one included
    url: str
    secrets: list[str]
    message_id: str
    body: str


def enqueue(
    connection: Connection, experiment_id: int, now: float, kind: EventType, data: dict[str, Any]
) -> None:
    """Call it under the experiment's lock, after the change."""
    # The lock keeps a subscription from being deleted before its message is inserted.
    listening = select(subscriptions.c.id, subscriptions.c.events).order_by(subscriptions.c.id)
    rows = connection.execute(listening.with_for_update(read=True, key_share=True))
    receivers = [row.id for row in rows if kind in row.events]
    if not receivers:
        return
    if kind == "experiment.closed":
        # A second close takes the winner back. A retry of the first must not arrive after it.
        connection.execute(
            update(outbox)
            .where(outbox.c.experiment_id == experiment_id, outbox.c.type == kind, _PENDING)
            .values(status="superseded", due_at=None)
        )
    experiment = describe(connection, experiment_id, now)
    model = ClosedData if kind == "experiment.closed" else WarningData
    facts = model.model_validate(dict(experiment) | data | {"experiment_id": experiment.id})
    message = {
        "experiment_id": experiment_id,
        "created_at": now,
        "type": kind,
        "body": EventBody(type=kind, timestamp=as_time(now), data=facts).model_dump_json(),
        "status": "pending",
        "due_at": now,
    }
    connection.execute(
        insert(outbox),
        [
            message | {"subscription_id": receiver, "public_id": f"msg_{secrets.token_hex(16)}"}
            for receiver in receivers
        ],
    )


def due_subscriptions(service: Service) -> list[int]:
    now = service.clock()
    due = select(outbox.c.subscription_id).where(outbox.c.due_at <= now)
    free = select(subscriptions.c.id).where(subscriptions.c.claimed_until <= now)
    with service.database.read() as connection:
        return list(connection.scalars(free.where(subscriptions.c.id.in_(due))))


def claim(service: Service, subscription_id: int) -> Claim | None:
    """The subscription's oldest due message, unless another process is sending to it."""
    this = subscriptions.c.id == subscription_id
    with service.database.write() as connection:
        locked = select(subscriptions).where(this).with_for_update(key_share=True)
        subscription, now = connection.execute(locked).first(), service.clock()
        if subscription is None or subscription.claimed_until > now:
            return None
        message = connection.execute(
            select(outbox)
            .where(outbox.c.subscription_id == subscription_id, outbox.c.due_at <= now)
            .order_by(outbox.c.id)
            .limit(1)
            .with_for_update(key_share=True)
        ).first()
        if message is None:
            return None
        until, attempts = now + CLAIM_SECONDS, message.attempts + 1
        connection.execute(update(subscriptions).where(this).values(claimed_until=until))
        connection.execute(
            update(outbox)
            .where(outbox.c.id == message.id)
            .values(attempts=attempts, attempted_at=now)
        )
    return Claim(
        subscription_id=subscription_id,
        until=until,
        row_id=message.id,
        attempts=attempts,
        url=subscription.url,
        secrets=valid_secrets(subscription, now),
        message_id=message.public_id,
        body=message.body,
    )


def mark(service: Service, claimed: Claim, attempt: Attempt) -> None:
    release = (
        update(subscriptions)
        .where(subscriptions.c.id == claimed.subscription_id)
        .where(subscriptions.c.claimed_until == claimed.until)
        .values(claimed_until=0)
    )
    message = update(outbox).where(outbox.c.id == claimed.row_id)
    with service.database.write() as connection:
        if not connection.execute(release).rowcount:
            return  # the claim ran out, and its next holder reports
        connection.execute(message.values(response_status=attempt.status, detail=attempt.failure))
        if attempt.failure is None:
            connection.execute(message.values(status="delivered", due_at=None))
        elif (pause := _pause(claimed.attempts, attempt)) is None:
            connection.execute(message.where(_PENDING).values(status="failed", due_at=None))
        else:
            connection.execute(message.where(_PENDING).values(due_at=service.clock() + pause))
        finished = select(outbox.c.id).where(
            outbox.c.subscription_id == claimed.subscription_id, ~_PENDING
        )
        too_old = finished.order_by(outbox.c.id.desc()).offset(KEPT).correlate(None)
        connection.execute(delete(outbox).where(outbox.c.id.in_(too_old)))


def _pause(attempts: int, attempt: Attempt) -> float | None:
    """Until the next attempt, or None to give up. 410 is how a receiver asks for no more."""
    if attempts > len(RETRY_SECONDS) or attempt.status == 410:
        return None
    asked = min(attempt.retry_after, RETRY_SECONDS[-1])
    return max(RETRY_SECONDS[attempts - 1], asked) * random.uniform(1, 1.1)
