"""Sources, their mappings and their deliveries."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, StrictBool, StringConstraints

from backend.access.schemas import OldSecrets, Rotation
from backend.schemas.base import MAX_INTEGER, Input, Label, PageQuery
from backend.schemas.terms import Status
from backend.traffic.schemas import RewardStatus, Suggestion

SchemeName = Literal["standard", "stripe", "shopify", "segment"]
DeliveryStatus = Literal[RewardStatus, "skipped", "unmatched", "rejected"]
Secret = Annotated[str, StringConstraints(strip_whitespace=True, min_length=16, max_length=256)]
_TRIALS = "Stripe only: whether a subscription that starts with a free trial is a reward"


class FieldMapping(Input):
    """JMESPath expressions over an event's body. Absent leaves one as it is; null turns it off."""

    when: Label | None = Field(default=None, description="Is this event a reward?")
    suggestion_id: Label | None = None
    user_id: Label | None = Field(default=None, description="Used without a suggestion id")
    arm_id: Label | None = None
    value: Label | None = None
    experiment: Label | None = Field(default=None, description="Another one's event is skipped")
    suggest_next: Label | None = None
    metric: Label | None = Field(default=None, description="The metric's key, as in 'returns'")
    currency: Label | None = None
    event_id: Label | None = Field(default=None, description="With none, the delivery's own id")
    order_id: Label | None = Field(default=None, description="Used where there is no other id")
    occurred_at: Label | None = None


class NewSource(Input):
    scheme: SchemeName
    secret: Secret | None = Field(default=None, description="Made for you when absent")
    mapping: FieldMapping | None = None
    count_trials: StrictBool = Field(default=True, description=_TRIALS)


class SourceChange(Input):
    mapping: FieldMapping | None = None
    reset_mapping: StrictBool = Field(
        default=False, description="Go back to the sender's defaults, before `mapping` applies"
    )
    count_trials: StrictBool | None = Field(default=None, description=_TRIALS)


class SourceRotation(Rotation):
    secret: Secret | None = Field(default=None, description="Made for you when absent")


class SignatureFailures(BaseModel):
    """Requests that were refused, since the secret last changed."""

    count: int = Field(description="Without those that were over the rate limit")
    first_at: datetime
    last_at: datetime
    detail: str = Field(description="Why the last one was refused")
    ongoing: bool = Field(description="No rightly signed request has come since the last one")


class Source(OldSecrets):
    id: str
    experiment_id: str
    scheme: SchemeName
    url: str
    mapping: FieldMapping
    needs_secret: bool = Field(
        description="The sender chooses the secret, and it has not been given yet: rotate to it"
    )
    created_at: datetime
    count_trials: bool
    new_secret_unused: bool = Field(
        description="The sender has not signed with the new secret yet, so old ones do not expire"
    )
    signature_failures: SignatureFailures | None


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
    value: float | None = Field(description="As the event gave it")
    counted_value: float | None = Field(description="Of an accepted reward, after any capping")


class MappingTrial(Input):
    event: dict[str, Any]
    mapping: FieldMapping | None = Field(default=None, description="Changes, for this trial only")
    count_trials: StrictBool | None = Field(default=None, description=_TRIALS)


class TrialResult(BaseModel):
    status: Literal["readable", "skipped", "ignored", "unmatched", "rejected"] = Field(
        description="A `readable` event counts if its suggestion is waiting for a reward"
    )
    detail: str | None = None
    suggestion_id: str | None = None
    user_id: str | None = None
    value: float | None = None
    counted_value: float | None = None
    metric: str | None = None
    currency: str | None = None
    event_id: str | None = Field(default=None, description="Null: the delivery's own id is used")
    order_id: str | None = None
    refund: Literal["so_far", "full"] | None = None
    occurred_at: datetime | None = None


class DeliveryResult(BaseModel):
    """The answer of `POST /rewards`, with more statuses, since a sender would retry an error."""

    status: DeliveryStatus
    detail: str | None = Field(default=None, description="Why the event was not counted")
    experiment_status: Status | None = None
    arms_active: int | None = None
    winner: str | None = None
    condition: str | None = Field(default=None, description="What the winner rests on, if anything")
    next_suggestion: Suggestion | None = None
