"""What an experiment has learned: its arms, its stored state, its phases and its events."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field, JsonValue

from backend.schemas.base import Input
from backend.schemas.experiments import ModelInUse


class Interval(BaseModel):
    low: float
    high: float
    level: float


class Lift(Interval):
    estimate: float | None


class Arm(BaseModel):
    id: str
    name: str
    payload: JsonValue
    status: Literal["active", "eliminated", "withdrawn"]
    served: int
    observations: int
    response_rate: float | None = Field(description="Rewarded, out of rewarded and expired")
    estimate: float | None
    interval: Interval | None
    lift: Lift | None = Field(description="This arm's mean less the control's")
    observed_mean: float | None
    predicted: float | None = Field(description="The mean that the features predict")
    evidence: float | None = Field(description="Against this arm being the best")
    progress: float | None = Field(description="From 0 to 1, where the arm is eliminated")
    planned_share: float
    served_share: float


class StateQuery(Input):
    phase: int | None = Field(default=None, ge=1, lt=2**31)


class State(BaseModel):
    A: list[list[float]] | None = Field(
        description="The sum of x xᵀ. Null for more than 1,024 arms without features"
    )
    b: list[float] = Field(description="The sum of x r")
    theta: list[float] = Field(description="A least-squares solution of A theta = b")
    columns: list[str] = Field(description="What each coordinate stands for")
    observations: int
    active_arms: list[str]
    phase: int | None
    updated_at: datetime | None


class ArmTally(BaseModel):
    count: int
    sum: float
    sum_of_squares: float


class Phase(BaseModel):
    number: int
    status: Literal["issuing", "waiting", "settled", "unused"] = Field(
        description="A phase is unused if the experiment closed before it settled"
    )
    issued: int
    pending: int
    opened_at: datetime
    ended_at: datetime | None
    settled_at: datetime | None
    allocation: dict[str, int] = Field(description="Planned slots by arm id")
    tally: dict[str, ArmTally]
    eliminated: list[str]
    restored: list[str]
    arms_active: int | None
    leader: str | None
    model_in_use: ModelInUse | None


class Event(BaseModel):
    at: datetime
    type: str
    data: dict[str, JsonValue]
