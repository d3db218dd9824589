"""Subscriptions, their messages, and the bodies of events."""

from datetime import datetime
from typing import Annotated, Final, Literal

from pydantic import BaseModel, Field, StringConstraints

from backend.access.schemas import OldSecrets
from backend.results.schemas import Counts, Recommendation, Result, SegmentResult
from backend.schemas.base import Input
from backend.schemas.terms import ClosedReason, ModelInUse

EventType = Literal["experiment.closed", "experiment.reopened", "experiment.warning"]
MessageStatus = Literal["pending", "delivered", "failed", "superseded", "cancelled"]
MessageType = Literal[EventType, "subscription.test"]
Format = Literal["standard", "slack"]
TEST: Final = "subscription.test"


class NewSubscription(Input):
    url: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]
    events: list[EventType] = Field(
        default=["experiment.closed", "experiment.warning"], min_length=1, max_length=20
    )
    format: Format = Field(default="standard", description="`slack` for a Slack incoming webhook")


class Subscription(OldSecrets):
    id: str
    url: str
    events: list[EventType]
    created_at: datetime
    format: Format
    disabled_at: datetime | None = Field(
        description="Its receiver answered 410, and is sent nothing"
    )


class SubscriptionWithSecret(Subscription):
    secret: str = Field(description="Shown only here")


class LoggedAttempt(BaseModel):
    """With neither a status nor a detail, it is under way, or its sender died."""

    number: int
    at: datetime
    response_status: int | None = None
    detail: str | None = Field(default=None, description="Why it failed")


class Message(BaseModel):
    """One event on its way to one subscription."""

    id: str = Field(description="The `webhook-id` of every attempt")
    type: MessageType
    experiment_id: str | None = Field(description="Null for a test")
    experiment_name: str | None
    experiment_deleted: bool
    created_at: datetime
    status: MessageStatus
    attempts: int
    attempted_at: datetime | None
    next_attempt_at: datetime | None
    response_status: int | None
    detail: str | None = Field(description="Why the last attempt failed")
    history: list[LoggedAttempt] = Field(description="Each attempt, oldest first")


class _EventData(BaseModel):
    experiment_id: str
    slug: str
    name: str
    segment: str | None = Field(default=None, description="Set if it is about one segment only")


class WarningData(_EventData):
    code: str
    detail: str


class ClosedData(_EventData):
    result: Result
    recommendation: Recommendation | None
    closed_reason: ClosedReason
    certified: bool
    winner: str | None
    winners: list[str]
    condition: str | None
    model_in_use: ModelInUse
    error_bound: float
    epsilon: float
    leader: str | None
    default_arm_id: str
    counts: Counts
    by_segment: list[SegmentResult] = []


class ReopenedData(_EventData):
    supersedes: ClosedReason = Field(description="The reason of the close that no longer stands")
    certified: bool
    winner: str | None
    max_suggestions: int | None
    ends_at: datetime | None


class TestData(BaseModel):
    subscription_id: str
    detail: str


class EventBody(BaseModel):
    type: MessageType
    timestamp: datetime
    data: ClosedData | ReopenedData | WarningData | TestData
