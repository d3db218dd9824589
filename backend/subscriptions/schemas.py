"""Subscriptions, their messages, and the bodies of events."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field, StringConstraints

from backend.results.schemas import Counts, Result
from backend.schemas.base import Input
from backend.schemas.terms import ClosedReason, ModelInUse

EventType = Literal["experiment.closed", "experiment.warning"]
MessageStatus = Literal["pending", "delivered", "failed", "superseded"]


class NewSubscription(Input):
    url: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]
    events: list[EventType] = Field(
        default=["experiment.closed", "experiment.warning"], min_length=1, max_length=20
    )


class Subscription(BaseModel):
    id: str
    url: str
    events: list[EventType]
    created_at: datetime
    old_secret_expires_at: datetime | None


class SubscriptionWithSecret(Subscription):
    secret: str = Field(description="Shown only here")


class Message(BaseModel):
    """One event on its way to one subscription."""

    id: str = Field(description="The `webhook-id` of every attempt")
    type: EventType
    experiment_id: str
    created_at: datetime
    status: MessageStatus
    attempts: int
    attempted_at: datetime | None
    next_attempt_at: datetime | None
    response_status: int | None
    detail: str | None = Field(description="Why the last attempt failed")


class _EventData(BaseModel):
    experiment_id: str
    slug: str
    name: str


class WarningData(_EventData):
    code: str
    detail: str


class ClosedData(_EventData):
    result: Result
    closed_reason: ClosedReason
    certified: bool
    winner: str | None
    condition: str | None
    model_in_use: ModelInUse
    error_bound: float
    epsilon: float
    leader: str | None
    default_arm_id: str
    counts: Counts


class EventBody(BaseModel):
    type: EventType
    timestamp: datetime
    data: ClosedData | WarningData
