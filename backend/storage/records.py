"""An experiment's row, as frozen records. A field is the column of the same name."""

from dataclasses import dataclass, field, fields, replace
from functools import cache
from operator import attrgetter
from typing import Any, NotRequired, TypeVar, cast

from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from backend.schemas.terms import (
    REOPENABLE,
    AlgorithmName,
    ClosedReason,
    Combine,
    Goal,
    HeldBy,
    Measure,
    MetricSettings,
    Missing,
    ModelInUse,
    ModelName,
    PublicUse,
    RewardType,
    ServeAfter,
    Status,
    currency_of,
)
from backend.storage.bulk import AnyRow
from linbai.arrays import IntArray
from linbai.rewards import Binary, Bounded, Gaussian, RewardModel

Counted = TypeVar("Counted", int, IntArray)
Kind = TypeVar("Kind")


@dataclass(frozen=True)
class ExperimentSettings:
    """What the experimenter chose. An arm is its position."""

    name: str
    slug: str
    reward_type: RewardType
    reward_min: float | None
    reward_max: float | None
    sigma: float | None
    clip: bool
    missing: Missing
    window_seconds: float
    delta: float
    epsilon: float
    algorithm: AlgorithmName
    method_version: int
    model: ModelName
    alpha: float | None
    sticky: bool
    control: int | None
    seed: int
    max_suggestions: int | None
    ends_at: float | None
    goal: Goal
    min_duration_seconds: float | None
    control_share: float | None
    serve_after: ServeAfter
    combine: Combine
    currency: str | None
    rates: dict[str, float] | None
    metrics: list[dict[str, Any]] | None
    top: int
    arms_total: int
    segments: dict[str, Any] | None
    parent_id: int | None
    segment: str | None
    segment_number: int
    arms_added: int
    public: PublicUse | None
    traffic_share: float
    retention_days: float | None
    secret: str = field(repr=False)

    @property
    def reward(self) -> RewardModel:
        if self.reward_min is not None and self.reward_max is not None:
            return Bounded(self.reward_min, self.reward_max)
        return Binary() if self.sigma is None else Gaussian(self.sigma)

    @property
    def metric_list(self) -> list[MetricSettings]:
        return [MetricSettings.model_validate(metric) for metric in self.metrics or ()]

    @property
    def reward_currency(self) -> str | None:
        return currency_of(0, [self.measure(0), *self.metric_list], self.currency)

    @property
    def has_guardrails(self) -> bool:
        return any(metric.guardrail for metric in self.metric_list)

    def measure(self, index: int) -> Measure:
        """0 is the reward, and n the n-th metric."""
        if index and self.metrics:
            return MetricSettings.model_validate(self.metrics[index - 1])
        return Measure.model_construct(
            type=self.reward_type,
            min=self.reward_min,
            max=self.reward_max,
            sigma=self.sigma,
            missing=self.missing,
        )

    @property
    def unrewarded(self) -> float | None:
        """The observation that an expired suggestion gives, if any."""
        return 0.0 if self.missing == "zero" else None

    def observations(self, rewarded: Counted, expired: Counted) -> Counted:
        return rewarded if self.unrewarded is None else rewarded + expired

    def limit_reached(self, served: int, now: float) -> ClosedReason | None:
        """Why no more suggestions may be issued."""
        if self.max_suggestions is not None and served >= self.max_suggestions:
            return "budget"
        return "deadline" if self.ends_at is not None and now >= self.ends_at else None


class Advice(TypedDict):
    """The recommendation, as JSON in `advice`."""

    arm: int
    chance_best: float
    expected_shortfall: float
    shortfall_bound: float | None
    provisional: bool
    arms: NotRequired[list[int]]  # where `top` is above 1


def advised_arms(advice: Advice | None) -> list[int]:
    return advice.get("arms", [advice["arm"]]) if advice else []


@dataclass(frozen=True)
class Decisions:
    """What steps and people have decided."""

    status: Status
    leader: int | None
    leaders: list[int] | None
    default_arm: int
    chosen_arm: int | None
    advice: Advice | None
    held_by: HeldBy | None
    watched_phases: int
    suspects: list[int] | None
    model_in_use: ModelInUse
    arms_active: int
    arms_withdrawn: int
    arms_unavailable: int
    error_bound: float
    settled_phases: int
    warnings: list[dict[str, str]]
    forecast: dict[str, Any] | None

    @property
    def leading(self) -> list[int]:
        """The arms that a close would name, or has named."""
        return self.leaders or ([] if self.leader is None else [self.leader])


@dataclass(frozen=True)
class Progress:
    """What traffic has done."""

    issued: int
    skipped: int
    excluded: int
    slates: int
    slate_places: int
    slate_size: int | None
    rewarded: int
    expired: int
    late: int
    unmatched: int
    mismatched: int
    browser_rewards: int
    accruing: int
    revisions: int
    late_events: int
    placeholder_users: int
    unsegmented: int
    currencies: str | None
    rejection: str | None
    last_issued_at: float | None
    phase: int
    phase_stop: int

    @property
    def served(self) -> int:
        """The counted suggestions."""
        return self.issued - self.skipped

    @property
    def visitors(self) -> int:
        """A slate is one, however many of its places were counted."""
        return self.served - self.slate_places + self.slates

    @property
    def slots_per_suggestion(self) -> float:
        """The statistics count slots, and take one that was skipped for a missing reward."""
        return self.issued / self.served if self.served else 1

    @property
    def resolved(self) -> int:
        return self.rewarded + self.expired

    @property
    def answered(self) -> int:
        """The suggestions with a reward, final or not."""
        return self.rewarded + self.accruing


@dataclass(frozen=True)
class Work:
    """How far the worker has come."""

    stepped: int
    due_at: float | None
    failures: int
    retry_at: float | None
    forgotten_at: float | None


class Claim(BaseModel, frozen=True):
    """The facts of a close, as JSON in `result`. `backend.results.claim` words them."""

    reason: ClosedReason
    closed_at: float
    arm_ids: list[str]  # the winners, if any are certified
    arm_names: list[str]
    model: ModelInUse
    error_bound: float
    assumptions: list[str]
    caveats: list[str]
    advice: Advice | None = None  # with no winner: what was recommended
    advised_name: str | None = None
    held_by: HeldBy | None = None  # what kept it from naming a winner
    arms_total: int | None = None  # at the close
    unavailable: list[int] = Field(default_factory=list)  # at the close
    # These two follow the catalog.
    untested: int = 0  # arms on offer that it does not cover
    unavailable_winners: list[str] = Field(default_factory=list)

    @property
    def is_outdated(self) -> bool:
        return bool(self.untested or self.unavailable_winners)

    @property
    def can_reopen(self) -> bool:
        """Whether it was a limit or a person that closed it, and not the evidence."""
        return self.reason in REOPENABLE


@dataclass(frozen=True)
class ExperimentRecord:
    id: int
    public_id: str
    created_at: float
    started_at: float
    dimension: int
    factors: dict[str, list[Any]] | None
    version: int
    settings: ExperimentSettings
    decisions: Decisions
    progress: Progress
    work: Work
    result: Claim | None

    @classmethod
    def of(cls, row: AnyRow) -> "ExperimentRecord":
        return cls(
            row.id,
            row.public_id,
            row.created_at,
            row.started_at,
            row.dimension,
            row.factors,
            row.version,
            part_of(ExperimentSettings, row),
            part_of(Decisions, row),
            part_of(Progress, row),
            part_of(Work, row),
            row.result and Claim.model_validate(row.result),
        )

    @property
    def is_draft(self) -> bool:
        return self.decisions.status == "draft"

    def limit_reached(self, now: float) -> ClosedReason | None:
        return None if self.is_draft else self.settings.limit_reached(self.progress.served, now)

    def due_now(self, now: float) -> Work:
        """With fresh work to do. Older work keeps its age, which shows the worker's lag."""
        return replace(self.work, due_at=min(self.work.due_at or now, now))


@cache
def columns_of(kind: Any) -> tuple[str, ...]:
    return tuple(one.name for one in fields(kind))


def part_of(kind: type[Kind], row: AnyRow) -> Kind:
    return kind(*attrgetter(*columns_of(cast(type, kind)))(row))
