"""Events on their way out: queued with their change, claimed, sent by a worker, then marked.

A claim is on the subscription, so a receiver gets one request at a time from all processes, and
it runs out, so an event whose sender died is sent again.
"""

import json
import random
import secrets
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from sqlalchemy import Connection, delete, func, insert, select, update

from backend.access.rotation import Secrets
from backend.results.experiments import describe
from backend.schemas.base import as_time
from backend.service import Service
from backend.storage.webhook_tables import outbox, subscriptions
from backend.subscriptions.schemas import (
    TEST,
    ClosedData,
    EventBody,
    EventType,
    ReopenedData,
    WarningData,
)
from backend.subscriptions.sending import DEADLINE_SECONDS, Attempt
from backend.subscriptions.slack import slack_body

_HOUR = 3600
RETRY_SECONDS = (5, 30, 300, 1800, 2 * _HOUR, 5 * _HOUR, 10 * _HOUR, 24 * _HOUR, 24 * _HOUR)
CLAIM_SECONDS = 3 * DEADLINE_SECONDS
KEPT = 100  # a subscription's finished messages of each status, and a message's attempts

_OUTCOMES: dict[str, type[ClosedData | ReopenedData | WarningData]] = {
    "experiment.closed": ClosedData,
    "experiment.reopened": ReopenedData,
}
_PENDING = outbox.c.status == "pending"
_UNDELIVERED = outbox.c.status.in_(("pending", "failed"))  # what may yet be sent
_DISABLED = {
    "status": "failed",
    "due_at": None,
    "detail": "Not sent: the subscription was disabled, as its receiver had answered 410.",
}


@dataclass(frozen=True)
class Claim:
    subscription_id: int
    until: float
    row_id: int
    attempts: int  # this one included
    history: list[dict[str, Any]]  # likewise
    is_test: bool
    url: str
    secrets: list[str]
    message_id: str
    body: str


def enqueue(
    connection: Connection, experiment_id: int, now: float, kind: EventType, data: dict[str, Any]
) -> None:
    """Call it under the experiment's lock, after the change."""
    # The lock keeps a subscription from being deleted before its message is inserted.
    listening = select(subscriptions).order_by(subscriptions.c.id)
    rows = connection.execute(listening.with_for_update(read=True, key_share=True))
    # Whoever heard of a close must hear that it no longer stands.
    topics = {kind, "experiment.closed"} if kind == "experiment.reopened" else {kind}
    receivers = [row for row in rows if topics & set(row.events)]
    if not receivers:
        return
    if kind in _OUTCOMES:
        # Each of these replaces the one before, whose retry must not arrive after it.
        earlier = (outbox.c.experiment_id == experiment_id, outbox.c.type.in_(_OUTCOMES))
        connection.execute(
            update(outbox).where(*earlier, _UNDELIVERED).values(status="superseded", due_at=None)
        )
    experiment = describe(connection, experiment_id, now)
    model = _OUTCOMES.get(kind, WarningData)
    facts = model.model_validate(dict(experiment) | data | {"experiment_id": experiment.id})
    message = {
        "experiment_id": experiment_id,
        "created_at": now,
        "type": kind,
        "body": EventBody(type=kind, timestamp=as_time(now), data=facts).model_dump_json(),
        "status": "pending",
        "due_at": now,
        "detail": None,
    }
    connection.execute(
        insert(outbox),
        [
            message
            | {"subscription_id": receiver.id, "public_id": f"msg_{secrets.token_hex(16)}"}
            | ({} if receiver.disabled_at is None else _DISABLED)
            for receiver in receivers
        ],
    )


def cancel(connection: Connection, experiment_id: int) -> None:
    """For an experiment that is being deleted: its events stay in the logs, and none is sent."""
    own = update(outbox).where(outbox.c.experiment_id == experiment_id)
    connection.execute(own.where(_PENDING).values(status="cancelled", due_at=None))
    connection.execute(own.values(experiment_id=None))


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
        if subscription.disabled_at is not None:  # while this one was being queued
            _fail_pending(connection, subscription_id)
            return None
        until, attempts = now + CLAIM_SECONDS, message.attempts + 1
        history = [*message.history, {"number": attempts, "at": now}][-KEPT:]
        connection.execute(update(subscriptions).where(this).values(claimed_until=until))
        connection.execute(
            update(outbox)
            .where(outbox.c.id == message.id)
            .values(attempts=attempts, attempted_at=now, history=history)
        )
    body, public_url = message.body, service.settings.public_url
    if subscription.format == "slack":
        body = slack_body(json.loads(body), str(public_url) if public_url else None)
    return Claim(
        subscription_id=subscription_id,
        until=until,
        row_id=message.id,
        attempts=attempts,
        history=history,
        is_test=message.type == TEST,
        url=subscription.url,
        secrets=Secrets.of(subscription, now).valid,
        message_id=message.public_id,
        body=body,
    )


def mark(service: Service, claimed: Claim, attempt: Attempt) -> None:
    subscription = update(subscriptions).where(subscriptions.c.id == claimed.subscription_id)
    release = subscription.where(subscriptions.c.claimed_until == claimed.until)
    message = update(outbox).where(outbox.c.id == claimed.row_id)
    outcome = {"response_status": attempt.status, "detail": attempt.failure}
    history = [*claimed.history[:-1], claimed.history[-1] | outcome]
    with service.database.write() as connection:
        if not connection.execute(release.values(claimed_until=0)).rowcount:
            return  # the claim ran out, and its next holder reports
        connection.execute(message.values(history=history, **outcome))
        if attempt.failure is None:
            connection.execute(message.values(status="delivered", due_at=None))
        elif (pause := _pause(claimed, attempt)) is None:
            connection.execute(message.where(_PENDING).values(status="failed", due_at=None))
        else:
            connection.execute(message.where(_PENDING).values(due_at=service.clock() + pause))
        if attempt.status == HTTPStatus.GONE:
            connection.execute(subscription.values(disabled_at=service.clock()))
            _fail_pending(connection, claimed.subscription_id)
        _prune(connection, claimed.subscription_id)


def _fail_pending(connection: Connection, subscription_id: int) -> None:
    waiting = update(outbox).where(outbox.c.subscription_id == subscription_id, _PENDING)
    connection.execute(waiting.values(_DISABLED))


def _prune(connection: Connection, subscription_id: int) -> None:
    """By status, so that deliveries push out no failure that could be sent again."""
    age = func.row_number().over(partition_by=outbox.c.status, order_by=outbox.c.id.desc())
    finished = (
        select(outbox.c.id, age.label("age"))
        .where(outbox.c.subscription_id == subscription_id, ~_PENDING)
        .subquery()
    )
    too_old = select(finished.c.id).where(finished.c.age > KEPT)
    connection.execute(delete(outbox).where(outbox.c.id.in_(too_old)))


def _pause(claimed: Claim, attempt: Attempt) -> float | None:
    """Until the next attempt, or None to give up. 410 is how a receiver asks for no more."""
    if (
        claimed.is_test
        or claimed.attempts > len(RETRY_SECONDS)
        or attempt.status == HTTPStatus.GONE
    ):
        return None
    asked = min(attempt.retry_after, RETRY_SECONDS[-1])
    return max(RETRY_SECONDS[claimed.attempts - 1], asked) * random.uniform(1, 1.1)
