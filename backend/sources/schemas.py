"""Sources, their mappings and their deliveries."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field, StringConstraints

from backend.access.schemas import Rotation
from backend.schemas.base import MAX_INTEGER, Input, Label, PageQuery
from backend.schemas.terms import Status
from backend.traffic.schemas import RewardStatus, Suggestion

SchemeName = Literal["standard", "stripe", "shopify", "segment"]
DeliveryStatus = Literal[RewardStatus, "skipped", "unmatched", "rejected"]
Secret = Annotated[str, StringConstraints(strip_whitespace=True, min_length=16, max_length=256)]


class FieldMapping(Input):
    """JMESPath expressions over an event's body. Absent leaves one as it is; null turns it off."""

    when: Label | None = Field(default=None, description="Is this event a reward?")
    suggestion_id: Label | None = None
    user_id: Label | None = Field(default=None, description="Used without a suggestion id")
    arm_id: Label | None = None
    value: Label | None = None
    experiment: Label | None = Field(default=None, description="Another one's event is skipped")
    suggest_next: Label | None = None


class NewSource(Input):
    scheme: SchemeName
    secret: Secret | None = Field(default=None, description="Made for you when absent")
    mapping: FieldMapping | None = None


class SourceChange(Input):
    mapping: FieldMapping


class SourceRotation(Rotation):
    secret: Secret | None = Field(default=None, description="Made for you when absent")


class Source(BaseModel):
    id: str
    experiment_id: str
    scheme: SchemeName
    url: str
    mapping: FieldMapping
    needs_secret: bool = Field(
        description="The sender chooses the secret, and it has not been given yet: rotate to it"
    )
    created_at: datetime
    old_secret_expires_at: datetime | None


class SourceWithSecret(Source):
    secret: str = Field(description="Shown only here")


class DeliveryQuery(PageQuery):
    cursor: int | None = Field(
        default=None, ge=0, le=MAX_INTEGER, description="The `next_cursor` of the page before"
    )
    status: DeliveryStatus | None = None


class Delivery(BaseModel):
    at: datetime
    status: DeliveryStatus
    detail: str | None = Field(description="Why the event was not counted")
    event_id: str | None
    event_type: str | None
    suggestion_id: str | None
    value: float | None


class DeliveryResult(BaseModel):
    """The answer of `POST /rewards`, with more statuses, since a sender would retry an error."""

    status: DeliveryStatus
    detail: str | None = Field(default=None, description="Why the event was not counted")
    experiment_status: Status | None = None
    arms_active: int | None = None
    winner: str | None = None
    condition: str | None = Field(default=None, description="What the winner rests on, if anything")
    next_suggestion: Suggestion | None = None
