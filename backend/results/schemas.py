"""What is said about an experiment: where it stands, its arms, state, phases and events."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field, JsonValue

from backend.schemas.base import Id, Input, Label, PageQuery, Time
from backend.schemas.terms import (
    AlgorithmName,
    ClosedReason,
    Goal,
    GuardrailStatus,
    HeldBy,
    MetricSettings,
    ModelInUse,
    ModelName,
    Prior,
    PublicUse,
    RewardSettings,
    Segments,
    ServeAfter,
    Status,
    currency_of,
)


class ExperimentQuery(PageQuery):
    status: Status | None = None
    search: Label | None = Field(
        default=None, description="Part of a name or a slug, in any case, with or without accents"
    )


class SegmentQuery(Input):
    segment: Id | None = Field(default=None, description="One of the values of `segments`")


class SegmentPageQuery(PageQuery, SegmentQuery):
    pass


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
    chance_of_closing: float | None = Field(description="With a winner, by the budget or deadline")
    resolvable_epsilon: float | None = Field(description="A tolerance that the budget would prove")


class Ending(BaseModel):
    """It has reached a limit, and closes once its last rewards are in."""

    reason: ClosedReason
    pending: int
    until: datetime


class Recommendation(BaseModel):
    """The arm to ship now. Only `result` can certify one."""

    arm_id: str
    arm_name: str
    arm_ids: list[str] = Field(description="The `top` arms to ship, of which `arm_id` is the first")
    chance_best: float = Field(description="The posterior chance that it is the best")
    expected_shortfall: float = Field(description="The posterior mean of the best less this arm")
    shortfall_bound: float | None = Field(
        description="It is at most this far below the best, except with chance error_bound"
    )
    provisional: bool = Field(description="It rests on phases that have not settled")
    summary: str


class ExperimentWarning(BaseModel):
    code: str
    detail: str


class Remark(BaseModel):
    code: str
    detail: str


class Result(BaseModel):
    """The claim, as it was stored at the close."""

    certified: bool
    arm_ids: list[str] = Field(description="The winners; empty unless certified")
    reason: ClosedReason
    model: ModelInUse
    error_bound: float
    epsilon: float
    assumptions: list[Remark] = Field(description="What the claim rests on")
    caveats: list[Remark] = Field(description="Reasons to doubt it")
    closed_at: datetime
    summary: str = Field(description="The one sentence that every surface shows")


class SegmentResult(BaseModel):
    """Where one segment stands. `?segment=` gives the rest."""

    segment: str
    status: Status
    leader: str | None
    leader_name: str | None
    winner: str | None
    default_arm_id: str
    default_arm_name: str
    recommendation: Recommendation | None
    result: Result | None
    arms_active: int
    counts: Counts


class Experiment(BaseModel):
    id: str
    slug: str
    name: str
    reward: RewardSettings
    delta: float
    epsilon: float
    algorithm: AlgorithmName
    method_version: int = Field(description="The rules that it runs and replays under")
    model: ModelName
    alpha: float | None
    sticky: bool
    control_arm_id: str | None
    max_suggestions: int | None
    ends_at: datetime | None
    goal: Goal
    min_duration_seconds: float | None
    control_share: float | None
    serve_after: ServeAfter
    public: PublicUse | None
    traffic_share: float
    retention_days: float | None
    forgotten_at: datetime | None = Field(description="When `retention_days` removed its rows")
    metrics: list[MetricSettings]
    factors: dict[str, list[JsonValue]] | None
    segments: Segments | None
    segment: str | None = Field(description="The segment that all this is about, if one was named")
    by_segment: list[SegmentResult]
    unsegmented: int = Field(description="Requests that named no segment, and were not counted")
    seed: int
    created_at: datetime
    started_at: datetime | None = Field(description="Null for a draft")
    status: Status
    leader: str | None
    leader_name: str | None
    winner: str | None
    leaders: list[str] = Field(description="The `top` arms that lead now")
    winners: list[str] = Field(description="The `top` certified arms. Their order is not certified")
    default_arm_id: str = Field(description="What an uncounted suggestion shows")
    recommendation: Recommendation | None
    held_by: HeldBy | None = Field(description="What holds back a close that the evidence allows")
    ending: Ending | None
    result: Result | None
    closed_reason: ClosedReason | None
    closed_at: datetime | None
    certified: bool
    condition: str | None = Field(description="What a certified result rests on, if anything")
    error_bound: float = Field(description="delta, or more once a withdrawal restarts the evidence")
    model_in_use: ModelInUse
    top: int
    arms_total: int
    arms_active: int
    arms_withdrawn: int = Field(description="A result covers only the other arms")
    arms_unavailable: int
    dimension: int
    phase: int
    counts: Counts
    answered: int = Field(description="`rewarded`, and the pending that have a total so far")
    waiting_on: WaitingOn | None
    forecast: Forecast | None
    warnings: list[ExperimentWarning]

    def currency_of(self, measure: int = 0) -> str | None:
        """0 is the reward, and n the n-th metric."""
        return currency_of(measure, [self.reward, *self.metrics], self.reward.currency)


class Interval(BaseModel):
    low: float
    high: float
    level: float


class Lift(Interval):
    estimate: float | None


class ArmMetric(BaseModel):
    """With all that is stored so far. Only `guardrail` holds at every look."""

    observations: int
    mean: float | None
    interval: Interval | None
    difference: Lift | None = Field(description="Its mean less the control's, within phases")
    guardrail: GuardrailStatus | None


class Arm(BaseModel):
    id: str
    name: str
    payload: JsonValue
    prior: Prior | None
    status: Literal["active", "eliminated", "withdrawn", "unavailable"]
    available: bool
    served: int
    excluded: int = Field(description="Its slots that fell to a visitor who may not see it")
    observations: int
    response_rate: float | None = Field(description="Rewarded so far, out of served")
    estimate: float | None
    interval: Interval | None
    lift: Lift | None = Field(description="This arm's mean less the control's")
    observed_mean: float | None = Field(description="Under `zero`, what is pending counts as 0")
    provisional: bool = Field(description="Rewards that are still due can move its figures")
    chance_best: float | None
    predicted: float | None = Field(description="The mean that the features predict")
    evidence: float | None = Field(description="Against this arm being the best")
    progress: float | None = Field(description="From 0 to 1, where the arm is eliminated")
    planned_share: float
    served_share: float
    metrics: dict[str, ArmMetric]


class StateQuery(SegmentQuery):
    phase: int | None = Field(default=None, ge=1, lt=2**31)


class ExportQuery(SegmentQuery):
    since: Time | None = Field(default=None, description="Only rows that changed then or later")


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
    segment: str | None = None
    data: dict[str, JsonValue]


class Range(BaseModel):
    estimate: float
    low: float | None
    high: float | None
    level: float = Field(description="Of the intervals that it comes from")


class Effect(BaseModel):
    """The change in mean reward, with the other features held fixed."""

    feature: str
    level: str | None = Field(description="Against the feature's average, or a tag's absence")
    step: float | None = Field(description="For a number: how much more of it")
    estimate: float
    interval: Interval | None


class Effects(BaseModel):
    """From a linear fit: a guide, not a proof. The intervals hold together, at one look."""

    items: list[Effect] = Field(description="In the order of the features")
    entangled: int = Field(description="Left out, as the data cannot tell them from the others")
    observations: int
    provisional: bool = Field(description="Rewards that are still due can move the figures")
    segment: str | None
    segments: list["Effects"] = Field(description="Each one's own, where none was named")


class GuardrailReport(BaseModel):
    metric: str
    status: GuardrailStatus
    detail: str


class Report(BaseModel):
    """For someone who did not run the experiment."""

    experiment_id: str
    name: str
    status: Status
    summary: str
    certified: bool
    result: Result | None
    recommendation: Recommendation | None
    arm_id: str | None = Field(description="The winner, or else the recommendation")
    arm_name: str | None
    control_arm_id: str | None
    control_name: str | None
    lift_percent: Range | None = Field(description="Over the control")
    gain_per_1000: Range | None = Field(description="Over the control, in the reward's units")
    currency: str | None
    findings: list[str] = Field(description="The lift and the gain, in words")
    guardrails: list[GuardrailReport]
    caveats: list[Remark] = Field(description="Doubts, and then assumptions")
    started_at: datetime | None
    closed_at: datetime | None
    generated_at: datetime
    arms_total: int
    visitors: int = Field(description="Those counted. A slate is one")
    counts: Counts
    segment: str | None
    segments: list["Report"] = Field(description="A report for each, where none was named")
