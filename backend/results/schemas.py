"""What is said about an experiment: where it stands, its arms, state, phases and events."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field, JsonValue

from backend.schemas.base import Input, Label, PageQuery, Time
from backend.schemas.terms import (
    AlgorithmName,
    ClosedReason,
    Goal,
    GuardrailStatus,
    HeldBy,
    MetricSettings,
    ModelInUse,
    ModelName,
    RewardSettings,
    ServeAfter,
    Status,
    currency_of,
)


class ExperimentQuery(PageQuery):
    status: Status | None = None
    search: Label | None = Field(
        default=None, description="Part of a name or a slug, in any case, with or without accents"
    )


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
    arm_ids: list[str] = Field(description="The winner; empty unless certified")
    reason: ClosedReason
    model: ModelInUse
    error_bound: float
    epsilon: float
    assumptions: list[Remark] = Field(description="What the claim rests on")
    caveats: list[Remark] = Field(description="Reasons to doubt it")
    closed_at: datetime
    summary: str = Field(description="The one sentence that every surface shows")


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
    metrics: list[MetricSettings]
    seed: int
    created_at: datetime
    status: Status
    leader: str | None
    leader_name: str | None
    winner: str | None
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
    arms_total: int
    arms_active: int
    arms_withdrawn: int = Field(description="A result covers only the other arms")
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
    status: Literal["active", "eliminated", "withdrawn"]
    served: int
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


class StateQuery(Input):
    phase: int | None = Field(default=None, ge=1, lt=2**31)


class ExportQuery(Input):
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
    data: dict[str, JsonValue]


class Range(BaseModel):
    estimate: float
    low: float | None
    high: float | None
    level: float = Field(description="Of the intervals that it comes from")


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
    counts: Counts
