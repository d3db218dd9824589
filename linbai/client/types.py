"""The shapes of requests and answers. Answers are plain dicts, and may gain fields."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, NotRequired, Required, TypedDict

Json = dict[str, Any]


class NewArm(TypedDict, total=False):
    id: Required[str | int]
    name: str
    features: Sequence[float] | Mapping[str, float | str | bool | Sequence[str] | None]
    payload: Any
    prior: Mapping[str, float] | None
    available: bool


class RewardSettings(TypedDict, total=False):
    type: Required[Literal["binary", "bounded", "gaussian"]]
    min: float | None
    max: float | None
    sigma: float | None
    clip: bool
    missing: Literal["zero", "drop"] | None
    window_seconds: float
    combine: Literal["first", "sum", "last"]
    currency: str | None
    rates: Mapping[str, float] | None


class Limits(TypedDict, total=False):
    max_suggestions: int | None
    ends_at: datetime | str | None


class CommonSettings(Limits, total=False):
    slug: str
    serve_after: Literal["control", "recommendation"] | None
    public: Literal["suggestions", "rewards"] | None
    traffic_share: float
    retention_days: float | None
    # The rest can change only in a draft.
    delta: float
    epsilon: float
    top: int
    algorithm: str
    model: str
    alpha: float
    sticky: bool
    control_arm_id: str | None
    goal: Literal["prove", "earn"]
    min_duration_seconds: float | None
    control_share: float | None
    metrics: Sequence[Mapping[str, Any]]
    segments: Mapping[str, Any] | None
    factors: Mapping[str, Sequence[str | float | bool]] | None
    priors: Mapping[str, Mapping[str, float]] | None
    seed: int | None


class Settings(CommonSettings, total=False):
    draft: bool


class Changes(CommonSettings, total=False):
    name: str
    arms: Sequence[Mapping[str, Any]]
    default_arm_id: str | None
    reward: Mapping[str, Any]


class Counts(TypedDict):
    issued: int
    pending: int
    rewarded: int
    expired: int
    late: int
    unmatched: int


class Notice(TypedDict):
    code: str
    detail: str


class Remark(Notice):
    pass


class Result(TypedDict):
    certified: bool
    arm_ids: list[str]
    reason: str
    model: str
    error_bound: float
    epsilon: float
    assumptions: list[Remark]
    caveats: list[Remark]
    closed_at: str
    summary: str


class Recommendation(TypedDict):
    arm_id: str
    arm_name: str
    arm_ids: list[str]
    chance_best: float
    expected_shortfall: float
    shortfall_bound: float | None
    provisional: bool
    summary: str


class Ending(TypedDict):
    reason: str
    pending: int
    until: str


class SegmentResult(TypedDict):
    segment: str
    status: str
    leader: str | None
    leader_name: str | None
    winner: str | None
    default_arm_id: str
    default_arm_name: str
    recommendation: Recommendation | None
    result: Result | None
    arms_active: int
    counts: Counts


class Experiment(TypedDict):
    id: str
    slug: str
    name: str
    reward: RewardSettings
    delta: float
    epsilon: float
    algorithm: str
    method_version: int
    model: str
    alpha: float | None
    sticky: bool
    control_arm_id: str | None
    max_suggestions: int | None
    ends_at: str | None
    goal: str
    min_duration_seconds: float | None
    control_share: float | None
    serve_after: str
    public: str | None
    traffic_share: float
    retention_days: float | None
    forgotten_at: str | None
    metrics: list[Json]
    factors: Json | None
    segments: Json | None
    segment: str | None
    by_segment: list[SegmentResult]
    unsegmented: int
    seed: int
    created_at: str
    started_at: str | None
    status: str
    leader: str | None
    leader_name: str | None
    winner: str | None
    leaders: list[str]
    winners: list[str]
    default_arm_id: str
    recommendation: Recommendation | None
    held_by: str | None
    ending: Ending | None
    result: Result | None
    closed_reason: str | None
    closed_at: str | None
    certified: bool
    condition: str | None
    error_bound: float
    model_in_use: str
    top: int
    arms_total: int
    arms_active: int
    arms_withdrawn: int
    arms_unavailable: int
    dimension: int
    phase: int
    counts: Counts
    answered: int
    waiting_on: Json | None
    forecast: Json | None
    warnings: list[Notice]


class CatalogChanges(TypedDict):
    applied: bool
    added: list[str]
    removed: list[str]
    unavailable: list[str]
    available: list[str]
    renamed: list[str]
    payloads_changed: list[str]
    features_changed: list[str]
    features_kept: list[str]
    withdrawn: list[str]
    needs_confirmation: bool
    reopened: bool
    experiment: Experiment


class Interval(TypedDict):
    low: float
    high: float
    level: float


class Lift(Interval):
    estimate: float | None


class Arm(TypedDict):
    id: str
    name: str
    payload: Any
    prior: Json | None
    status: str
    available: bool
    served: int
    excluded: int
    observations: int
    response_rate: float | None
    estimate: float | None
    interval: Interval | None
    lift: Lift | None
    observed_mean: float | None
    provisional: bool
    chance_best: float | None
    predicted: float | None
    evidence: float | None
    progress: float | None
    planned_share: float
    served_share: float
    metrics: dict[str, Json]


class State(TypedDict):
    A: list[list[float]] | None
    b: list[float]
    theta: list[float]
    columns: list[str]
    observations: int
    active_arms: list[str]
    phase: int | None
    updated_at: str | None


class ShownArm(TypedDict):
    id: str
    name: str
    payload: Any


class Suggestion(TypedDict):
    """In a fallback made by the client, `experiment_id` and `experiment_status` are None."""

    id: str | None
    experiment_id: str | None
    experiment_status: str | None
    segment: str | None
    arm: ShownArm
    counted: bool
    expires_at: str | None


class EventDetails(TypedDict, total=False):
    metric: str
    currency: str
    event_id: str | int
    order_id: str | int
    refund: Literal["so_far", "full"]
    occurred_at: datetime | str
    context: Mapping[str, Any]


class Reward(EventDetails, total=False):
    value: Required[float]
    suggestion_id: str | None
    experiment: str
    user_id: str | int
    arm_id: str
    suggest_next: bool


class RewardResult(TypedDict):
    status: str
    experiment_status: str | None
    arms_active: int | None
    winner: str | None
    condition: str | None
    next_suggestion: Suggestion | None


class BatchResult(TypedDict):
    status: str
    detail: NotRequired[str | None]
    next_suggestion: NotRequired[Suggestion | None]


class Catalog(TypedDict):
    arms: list[NewArm]
    columns: list[Json]
    warnings: list[Notice]
    source: Json


class Key(TypedDict):
    id: str
    name: str
    role: str
    origins: list[str] | None
    created_at: str
    revoked_at: str | None
    key: NotRequired[str]
