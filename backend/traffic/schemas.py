"""Suggestions and rewards."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, JsonValue, SkipValidation, StrictBool, model_validator

from backend.schemas.base import MAX_BATCH, Id, Input, Number, Time
from backend.schemas.terms import Currency, Status

RewardStatus = Literal["accepted", "duplicate", "late", "mismatch", "ignored"]
Context = Annotated[
    dict[str, JsonValue],
    Field(
        max_length=100,
        description="About the visitor. The key of `segments` picks the segment, and `user_agent` "
        "shows a crawler",
    ),
]
MAX_SLATE = 100
Excluded = Annotated[
    list[Id],
    Field(
        max_length=MAX_BATCH,
        fail_fast=True,
        description="Arms that this visitor may not be shown. An unknown id is passed over",
    ),
]


class Asking(Input):
    context: Context | None = None
    exclude_arm_ids: Excluded = Field(default_factory=list)
    force_arm_id: Id | None = Field(
        default=None, description="Show this arm as a preview, which is neither counted nor stored"
    )
    peek: StrictBool = Field(
        default=False, description="The user's arm if they have one. It enters nobody"
    )


class SuggestionRequest(Asking):
    user_id: Id | None = None


class SuggestionBatchRequest(Asking):
    count: Annotated[int, Field(strict=True, ge=1, le=MAX_BATCH)] | None = None
    user_ids: (
        Annotated[list[Id], Field(min_length=1, max_length=MAX_BATCH, fail_fast=True)] | None
    ) = None

    @model_validator(mode="after")
    def _one_of_the_two(self) -> Self:
        if (self.count is None) == (self.user_ids is None):
            raise ValueError("send either count or user_ids")
        return self

    def visitors(self) -> list[str | None]:
        return list(self.user_ids) if self.user_ids else [None] * (self.count or 0)


class SlateRequest(Asking):
    count: Annotated[int, Field(strict=True, ge=1, le=MAX_SLATE)]
    user_id: Id | None = None


class NewAlias(Input):
    user_id: Id
    alias: Id = Field(description="Another id of the same person, such as their anonymous one")


class Aliases(BaseModel):
    user_ids: list[str] = Field(description="Every id of the person")


class ShownArm(BaseModel):
    id: str
    name: str
    payload: SkipValidation[JsonValue]  # it was checked when it was stored


class Suggestion(BaseModel):
    id: str | None
    experiment_id: str
    experiment_status: Status = Field(description="With segments, the visitor's segment's")
    segment: str | None = None
    arm: ShownArm
    counted: bool
    expires_at: datetime | None


class SuggestionBatch(BaseModel):
    suggestions: list[Suggestion]


class Reward(Input):
    suggestion_id: Id | None = None
    experiment: Id | None = None
    user_id: Id | None = None
    value: Number
    arm_id: Id | None = None
    suggest_next: StrictBool = False
    context: Context | None = Field(
        default=None, description="For `suggest_next` after a suggestion that was not counted"
    )
    metric: Id | None = Field(default=None, description="A metric's key; absent for the reward")
    currency: Currency | None = None
    event_id: Id | None = Field(default=None, description="A repeat is a duplicate. `sum` needs it")
    order_id: Id | None = Field(
        default=None, description="Later events may name the order, in place of the suggestion"
    )
    refund: Literal["so_far", "full"] | None = Field(
        default=None,
        description="The value is all that the order has had back; or it all goes back",
    )
    occurred_at: Time | None = Field(default=None, description="Orders the events under `last`")

    @property
    def follows_an_order(self) -> bool:
        """Whether its order says whose it is: it is a refund, or it names nothing else."""
        unaddressed = self.user_id is None and "suggestion_id" not in self.model_fields_set
        return self.order_id is not None and (unaddressed or self.value < 0 or bool(self.refund))

    @model_validator(mode="after")
    def _names_one_suggestion(self) -> Self:
        if self.refund and (self.order_id is None or self.value > 0):
            raise ValueError("a refund needs its order_id, and a value of 0 or less")
        if self.user_id is None:
            by_order = self.experiment is not None and self.order_id is not None
            if "suggestion_id" not in self.model_fields_set and not by_order:
                raise ValueError("send suggestion_id, or experiment and user_id")
        elif self.suggestion_id is not None:
            raise ValueError("send suggestion_id or user_id, not both")
        elif self.experiment is None:
            raise ValueError("a reward by user_id also needs experiment")
        return self


class RewardBatch(Input):
    # Items are checked one by one, so that a bad one does not refuse the rest.
    rewards: list[SkipValidation[Reward]] = Field(max_length=MAX_BATCH)


class WaitQuery(Input):
    wait: bool = Field(
        default=False, description="Answer after the worker's update, or after five seconds"
    )


class RewardResult(BaseModel):
    status: RewardStatus
    experiment_status: Status | None = None
    arms_active: int | None = None
    winner: str | None = None
    condition: str | None = Field(default=None, description="What the winner rests on, if anything")
    next_suggestion: Suggestion | None = None


class RewardItemResult(BaseModel):
    status: Literal[RewardStatus, "rejected"]
    detail: str | None = None
    next_suggestion: Suggestion | None = None


class RewardBatchResult(BaseModel):
    results: list[RewardItemResult]
