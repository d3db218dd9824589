"""What is sent to create or change an experiment."""

from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    Field,
    PlainValidator,
    SkipValidation,
    StrictBool,
    StringConstraints,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from backend.errors import Conflict, Invalid
from backend.experiments.factors import Factors, arms_of
from backend.limits import MAX_MAGNITUDE, MAX_TEXT
from backend.results.schemas import Experiment
from backend.schemas.base import (
    MAX_INTEGER,
    Count,
    Id,
    Input,
    Label,
    Number,
    Payload,
    Time,
)
from backend.schemas.terms import (
    MAX_METRICS,
    MAX_WINDOW_SECONDS,
    AlgorithmName,
    Goal,
    MetricSettings,
    ModelName,
    Prior,
    PublicUse,
    RewardSettings,
    Segments,
    ServeAfter,
)
from linbai.limits import MAX_ARMS

MAX_RETENTION_DAYS = 36_600
Slug = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$", max_length=100)]
TrafficShare = Annotated[
    Number, Field(ge=0, le=1, description="The share of visitors who enter, by a hash of the user")
]
RetentionDays = Annotated[
    Number,
    Field(
        ge=0,
        le=MAX_RETENTION_DAYS,
        description="After the close, user ids and rows of suggestions go",
    ),
]
Features = list[float] | dict[str, float | str | bool | list[str] | None] | None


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
    prior: Prior | None = None
    available: StrictBool = True


class NewArms(Input):
    arms: list[NewArm] = Field(min_length=1, max_length=MAX_ARMS, fail_fast=True)
    reopen: StrictBool = Field(
        default=False,
        description="Take back a result that leaves out arms on offer, or names an unavailable one",
    )


class WholeCatalog(NewArms):
    confirm: StrictBool = Field(
        default=False, description="Needed where more than half of the arms on offer would go"
    )


class SyncQuery(Input):
    dry_run: bool = Field(default=False, description="Only report what would change")


class CatalogChanges(BaseModel):
    """Lists of arm ids."""

    applied: bool
    added: list[str]
    removed: list[str] = Field(default=[], description="From a draft")
    unavailable: list[str] = Field(description="No longer on offer")
    available: list[str] = Field(description="On offer again")
    renamed: list[str]
    payloads_changed: list[str]
    features_changed: list[str] = Field(default=[], description="Or their prior, in a draft")
    features_kept: list[str] = Field(description="Sent with other features, which cannot change")
    withdrawn: list[str] = Field(description="Sent, but a withdrawn arm cannot return")
    needs_confirmation: bool
    reopened: bool = False
    experiment: Experiment

    @property
    def has_any(self) -> bool:
        lists = (self.added, self.unavailable, self.available, self.renamed, self.payloads_changed)
        return any(lists) or bool(self.removed or self.features_changed)


class NewExperiment(Input):
    name: Label
    slug: Slug | None = Field(default=None, description="Made from the name when absent")
    factors: Factors | None = Field(
        default=None, description="In place of arms: every combination of these levels"
    )
    arms: list[NewArm] = Field(
        default=[], min_length=2, max_length=MAX_ARMS, fail_fast=True, validate_default=True
    )
    priors: dict[str, Prior] | None = Field(
        default=None,
        description="By arm id, for arms with no prior of their own. Other ids are skipped",
    )
    reward: RewardSettings
    delta: Annotated[Number, Field(ge=1e-12, lt=1)] = 0.05
    epsilon: Annotated[Number, Field(ge=0)] = 0
    top: Annotated[int, Field(strict=True, ge=1, le=MAX_ARMS)] = Field(
        default=1, description="How many arms to find"
    )
    algorithm: AlgorithmName = "xy-adaptive"
    model: ModelName = "auto"
    alpha: Annotated[Number, Field(gt=0, lt=1)] | None = Field(
        default=None, description="For xy-adaptive-2014 only; 0.1 when absent"
    )
    sticky: StrictBool = True
    control_arm_id: Id | None = None
    max_suggestions: Count | None = None
    ends_at: Time | None = None
    goal: Goal = Field(default="prove", description="Prove a winner soon, or earn while learning")
    min_duration_seconds: Annotated[Number, Field(gt=0, le=MAX_WINDOW_SECONDS)] | None = Field(
        default=None, description="No certified close before this, from the first suggestion"
    )
    control_share: Annotated[Number, Field(gt=0, lt=1)] | None = Field(
        default=None, description="The least share of counted traffic that the control keeps"
    )
    serve_after: ServeAfter | None = Field(
        default=None, description="With no winner: control under prove, recommendation under earn"
    )
    metrics: list[MetricSettings] = Field(default=[], max_length=MAX_METRICS)
    segments: Segments | None = Field(
        default=None, description="Each has its own evidence, delta, max_suggestions and result"
    )
    seed: Annotated[int, Field(strict=True, ge=0, le=MAX_INTEGER)] | None = None
    public: PublicUse | None = Field(
        default=None, description="What public keys may do: ask for suggestions, or reward them too"
    )
    traffic_share: TrafficShare = 1
    retention_days: RetentionDays | None = None
    draft: StrictBool = Field(
        default=False, description="All stays editable, and nothing counts, until /start"
    )

    @field_validator("arms", mode="wrap")
    @classmethod
    def _or_factors(
        cls, arms: object, check: ValidatorFunctionWrapHandler, info: ValidationInfo
    ) -> object:
        if "factors" not in info.data:
            return []  # they were refused
        if (factors := info.data["factors"]) and arms:
            raise ValueError("send arms or factors, not both")
        return check(arms_of(factors) if factors else arms)

    @model_validator(mode="after")
    def _hand_out_priors(self) -> Self:
        if self.priors and not any(arm.id in self.priors for arm in self.arms):
            theirs, ours = next(iter(self.priors))[:100], self.arms[0].id
            raise Invalid(
                f"the priors are for ids such as {theirs!r}, but arms have ids such as {ours!r}",
                "priors",
            )
        for arm in self.arms if self.priors else ():
            arm.prior = arm.prior or (self.priors or {}).get(arm.id)
        return self


class ArmChange(Input):
    id: Id
    name: Label | None = None
    payload: Payload = None
    available: StrictBool = Field(default=True, description="Unchanged when absent")
    features: Annotated[Any, PlainValidator(_checked_features, json_schema_input_type=Features)] = (
        Field(default=None, description="In a draft only")
    )
    prior: Prior | None = Field(default=None, description="In a draft only")


class DraftSettings(Input):
    """Fixed once it starts. They are checked with the rest of the draft, as at its creation."""

    reward: SkipValidation[RewardSettings | None] = None
    delta: SkipValidation[float | None] = None
    epsilon: SkipValidation[float | None] = None
    top: SkipValidation[int | None] = None
    algorithm: SkipValidation[AlgorithmName | None] = None
    model: SkipValidation[ModelName | None] = None
    alpha: SkipValidation[float | None] = None
    sticky: SkipValidation[bool | None] = None
    control_arm_id: SkipValidation[Id | None] = None
    goal: SkipValidation[Goal | None] = None
    min_duration_seconds: SkipValidation[float | None] = None
    control_share: SkipValidation[float | None] = None
    metrics: SkipValidation[list[MetricSettings] | None] = None
    segments: SkipValidation[Segments | None] = None
    factors: SkipValidation[Factors | None] = None
    priors: SkipValidation[dict[str, Prior] | None] = None
    seed: SkipValidation[int | None] = None


class Limits(Input):
    """Only those sent change, and null removes one."""

    max_suggestions: Count | None = None
    ends_at: Time | None = None

    def sent_settings(self) -> dict[str, Any]:
        """As they are stored."""
        sent = self.model_dump(exclude_unset=True, exclude={"arms", "default_arm_id"})
        return sent | ({"ends_at": self.ends_at.timestamp()} if self.ends_at else {})


class ExperimentChange(DraftSettings, Limits):
    """Only the fields sent change. Unless it is a draft, a statistical setting is a 409."""

    name: Label | None = None
    slug: Slug | None = None
    arms: list[ArmChange] = Field(default=[], max_length=MAX_ARMS, fail_fast=True)
    serve_after: ServeAfter | None = None
    public: PublicUse | None = None
    traffic_share: TrafficShare | None = None
    retention_days: RetentionDays | None = None
    default_arm_id: Id | None = Field(
        default=None, description="What uncounted suggestions show; null leaves it to LinBAI"
    )

    def refuse_fixed(self) -> None:
        fixed = [name for name in DraftSettings.model_fields if name in self.model_fields_set]
        for index, arm in enumerate(self.arms):
            sent = arm.model_fields_set & {"features", "prior"}
            fixed += [f"arms.{index}.{name}" for name in sorted(sent)]
        if fixed:
            detail = "is fixed, because the evidence so far depends on it."
            raise Conflict(f"{detail} Create a new experiment instead", fixed[0])


class StopRequest(Input):
    serve_arm_id: Id | None = None


class WithdrawalRequest(Input):
    arm_id: Id
