"""What is sent to create or change an experiment, and what is said about one."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    Field,
    JsonValue,
    PlainValidator,
    StrictBool,
    StringConstraints,
    model_validator,
)

from backend.errors import Conflict, Invalid
from backend.limits import MAX_MAGNITUDE, MAX_TEXT
from backend.schemas.base import (
    MAX_INTEGER,
    Count,
    Id,
    Input,
    Label,
    Number,
    PageQuery,
    Payload,
    Time,
)
from linbai.limits import MAX_ARMS

Status = Literal["running", "paused", "closed"]
Missing = Literal["zero", "drop"]
AlgorithmName = Literal["xy-adaptive", "xy-adaptive-2014", "xy-static", "g-optimal", "even"]
ModelName = Literal["auto", "linear", "direct"]
ModelInUse = Literal["linear", "direct"]
ClosedReason = Literal[
    "single_survivor",
    "within_epsilon",
    "identical_features",
    "budget",
    "deadline",
    "stopped",
    "withdrawn",
    "no_rewards",
]
Slug = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$", max_length=100)]
Features = list[float] | dict[str, float | str | bool | list[str] | None] | None

MAX_WINDOW_SECONDS = 366 * 86_400


def _is_number(value: object) -> bool:
    return type(value) in (int, float) and abs(value) <= MAX_MAGNITUDE  # type: ignore[arg-type]


def _is_text(value: object) -> bool:
    return isinstance(value, str) and len(value) <= MAX_TEXT


def _checked_features(value: object) -> object:
    """By hand, because a union's errors would list every branch instead of the one bad value."""
    number = f"a finite number within ±{MAX_MAGNITUDE:g}"
    if isinstance(value, list):
        for index, item in enumerate(value):
            if not _is_number(item):
                raise ValueError(f"item {index} must be {number}")
    elif isinstance(value, dict):
        for name, item in value.items():
            tags = isinstance(item, list) and all(map(_is_text, item))
            plain = item is None or isinstance(item, bool) or _is_number(item) or _is_text(item)
            if not (_is_text(name) and (plain or tags)):
                raise ValueError(
                    f"{name[:100]!r} must be {number}, a string or a list of strings; "
                    f"names and strings hold at most {MAX_TEXT:,} characters"
                )
    elif value is not None:
        raise ValueError("must be a list of numbers, or an object of named features")
    return value


class NewArm(Input):
    id: Id
    name: Label | None = None
    features: Annotated[Any, PlainValidator(_checked_features, json_schema_input_type=Features)] = (
        None
    )
    payload: Payload = None


class RewardSettings(Input):
    type: Literal["binary", "bounded", "gaussian"]
    min: Number | None = None
    max: Number | None = None
    sigma: Annotated[Number, Field(gt=0)] | None = None
    clip: StrictBool = False
    missing: Missing | None = None
    window_seconds: Annotated[Number, Field(ge=1, le=MAX_WINDOW_SECONDS)] = 3600

    def completed(self) -> "RewardSettings":
        """These settings with their defaults, or the reason why they do not fit together."""
        needed = {"binary": (), "bounded": ("min", "max"), "gaussian": ("sigma",)}[self.type]
        for name in ("min", "max", "sigma"):
            if (getattr(self, name) is None) == (name in needed):
                verdict = "is required for" if name in needed else "does not apply to"
                raise Invalid(f"{verdict} a {self.type} reward", f"reward.{name}")
        if self.min is None or self.max is None:
            if self.clip:
                raise Invalid(f"does not apply to a {self.type} reward", "reward.clip")
            default = "zero" if self.type == "binary" else "drop"
            return self.model_copy(update={"missing": self.missing or default})
        if self.min >= self.max:
            raise Invalid("must be greater than min", "reward.max")
        if self.missing is None:
            raise Invalid(
                'say what a suggestion with no reward means. "zero" counts it as 0, which suits '
                'revenue; "drop" leaves it out, which suits ratings. "drop" on revenue would rank '
                "order size, not revenue per visitor",
                "reward.missing",
            )
        if self.missing == "zero" and not self.min <= 0 <= self.max:
            raise Invalid('"zero" needs 0 to lie between min and max', "reward.missing")
        return self


class NewExperiment(Input):
    name: Label
    slug: Slug | None = Field(default=None, description="Made from the name when absent")
    arms: list[NewArm] = Field(min_length=2, max_length=MAX_ARMS, fail_fast=True)
    reward: RewardSettings
    delta: Annotated[Number, Field(ge=1e-12, lt=1)] = 0.05
    epsilon: Annotated[Number, Field(ge=0)] = 0
    algorithm: AlgorithmName = "xy-adaptive"
    model: ModelName = "auto"
    alpha: Annotated[Number, Field(gt=0, lt=1)] | None = Field(
        default=None, description="For xy-adaptive-2014 only; 0.1 when absent"
    )
    sticky: StrictBool = True
    control_arm_id: Id | None = None
    max_suggestions: Count | None = None
    ends_at: Time | None = None
    seed: Annotated[int, Field(strict=True, ge=0, le=MAX_INTEGER)] | None = None


class ArmChange(Input):
    id: Id
    name: Label | None = None
    payload: Payload = None
    features: JsonValue = Field(default=None, description="Fixed: sending it is a 409")


FIXED_SETTINGS = (
    "reward",
    "delta",
    "epsilon",
    "algorithm",
    "model",
    "alpha",
    "sticky",
    "control_arm_id",
    "seed",
)


class ExperimentChange(Input):
    """Only the fields sent change. Statistical settings are fixed: sending one is a 409."""

    name: Label | None = None
    slug: Slug | None = None
    arms: list[ArmChange] = Field(default=[], max_length=MAX_ARMS, fail_fast=True)
    max_suggestions: Count | None = None
    ends_at: Time | None = None

    @model_validator(mode="before")
    @classmethod
    def _refuse_fixed_settings(cls, data: object) -> object:
        for name in FIXED_SETTINGS:
            if isinstance(data, dict) and name in data:
                raise fixed(name)
        return data

    @model_validator(mode="after")
    def _refuse_features(self) -> Self:
        for index, arm in enumerate(self.arms):
            if "features" in arm.model_fields_set:
                raise fixed(f"arms.{index}.features")
        return self


def fixed(field: str) -> Conflict:
    return Conflict(
        "is fixed, because the evidence so far depends on it. Create a new experiment instead",
        field,
    )


class StopRequest(Input):
    serve_arm_id: Id | None = None


class WithdrawalRequest(Input):
    arm_id: Id


class ExperimentQuery(PageQuery):
    status: Status | None = None
    search: Label | None = Field(default=None, description="Part of a name or a slug")


class Counts(BaseModel):
    issued: int
    pending: int
    rewarded: int
    expired: int
    late: int
    unmatched: int


class WaitingOn(BaseModel):
    phase: int
    pending: int
    until: datetime


class CountRange(BaseModel):
    low: int
    high: int


class TimeRange(BaseModel):
    low: datetime
    high: datetime


class Forecast(BaseModel):
    suggestions_remaining: CountRange
    closes_at: TimeRange | None


class ExperimentWarning(BaseModel):
    code: str
    detail: str


class Experiment(BaseModel):
    id: str
    slug: str
    name: str
    reward: RewardSettings
    delta: float
    epsilon: float
    algorithm: AlgorithmName
    model: ModelName
    alpha: float | None
    sticky: bool
    control_arm_id: str | None
    max_suggestions: int | None
    ends_at: datetime | None
    seed: int
    created_at: datetime
    status: Status
    leader: str | None
    leader_name: str | None
    winner: str | None
    default_arm_id: str = Field(description="What an uncounted suggestion shows")
    closed_reason: ClosedReason | None
    closed_at: datetime | None
    certified: bool
    condition: str | None = Field(description="What a certified result rests on, if anything")
    error_bound: float = Field(description="delta, or more once a withdrawal restarts the evidence")
    model_in_use: ModelInUse
    arms_total: int
    arms_active: int
    arms_withdrawn: int = Field(description="A result covers only the other arms")
    dimension: int
    phase: int
    counts: Counts
    waiting_on: WaitingOn | None
    forecast: Forecast | None
    warnings: list[ExperimentWarning]
