"""The terms that an experiment's requests, stored row and answers share."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import (
    Field,
    StrictBool,
    StringConstraints,
    field_validator,
)

from backend.errors import Invalid
from backend.schemas.base import (
    Id,
    Input,
    Number,
)
from linbai.rewards import Binary, Bounded, Gaussian, RewardModel

Status = Literal["draft", "running", "paused", "closed"]
PublicUse = Literal["suggestions", "rewards"]
RewardType = Literal["binary", "bounded", "gaussian"]
Missing = Literal["zero", "drop"]
AlgorithmName = Literal["xy-adaptive", "xy-adaptive-2014", "xy-static", "g-optimal", "even"]
ModelName = Literal["auto", "linear", "direct"]
ModelInUse = Literal["linear", "direct"]
Goal = Literal["prove", "earn"]
ServeAfter = Literal["control", "recommendation"]
HeldBy = Literal["min_duration", "whole_period", "open_phases", "guardrail"]
Combine = Literal["first", "sum", "last"]
GuardrailStatus = Literal["kept", "breached", "at_risk", "not_shown"]
ClosedReason = Literal[
    "single_survivor",
    "within_epsilon",
    "identical_features",
    "budget",
    "deadline",
    "stopped",
    "withdrawn",
    "no_rewards",
    "segments_closed",
]
REOPENABLE = ("budget", "deadline", "stopped")
MAX_WINDOW_SECONDS = 366 * 86_400


MAX_METRICS = 10
MAX_SEGMENTS = 20
Currency = Annotated[
    str, StringConstraints(strip_whitespace=True, pattern=r"^[A-Za-z]{3}$", to_upper=True)
]
MetricKey = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_.-]*$", max_length=64)]


class Measure(Input):
    """What is known in advance about a reward or a metric."""

    type: RewardType
    min: Number | None = None
    max: Number | None = None
    sigma: Annotated[Number, Field(gt=0)] | None = None
    clip: StrictBool = False
    missing: Missing | None = None

    @property
    def reward(self) -> RewardModel:
        if self.min is not None and self.max is not None:
            return Bounded(self.min, self.max)
        return Binary() if self.sigma is None else Gaussian(self.sigma)

    def require_range(self, field: str) -> None:
        needed = {"binary": (), "bounded": ("min", "max"), "gaussian": ("sigma",)}[self.type]
        for name in ("min", "max", "sigma"):
            if (getattr(self, name) is None) == (name in needed):
                verdict = "is required for" if name in needed else "does not apply to"
                raise Invalid(f"{verdict} a {self.type} reward", f"{field}.{name}")
        if self.min is None or self.max is None:
            if self.clip:
                raise Invalid(f"does not apply to a {self.type} reward", f"{field}.clip")
            return
        if self.min >= self.max:
            raise Invalid("must be greater than min", f"{field}.max")
        if self.missing == "zero" and not self.min <= 0 <= self.max:
            raise Invalid('"zero" needs 0 to lie between min and max', f"{field}.missing")


class RewardSettings(Measure):
    window_seconds: Annotated[Number, Field(ge=1, le=MAX_WINDOW_SECONDS)] = 3600
    combine: Combine = Field(
        default="first", description="What several rewards for one suggestion make"
    )
    currency: Currency | None = None
    rates: dict[Currency, Annotated[Number, Field(gt=0)]] | None = Field(
        default=None, max_length=300, description="What one unit of another currency is worth"
    )

    def completed(self) -> "RewardSettings":
        """These settings with their defaults, or the reason why they do not fit together."""
        self.require_range("reward")
        if self.rates and self.currency is None:
            raise Invalid("need the currency that they convert into", "reward.rates")
        if (self.rates or {}).get(self.currency or "", 1) != 1:
            raise Invalid(f"the rate of {self.currency} itself can only be 1", "reward.rates")
        if self.type != "bounded":
            default = "zero" if self.type == "binary" else "drop"
            return self.model_copy(update={"missing": self.missing or default})
        if self.missing is None:
            raise Invalid(
                'say what a suggestion with no reward means. "zero" counts it as 0, which suits '
                'revenue; "drop" leaves it out, which suits ratings. "drop" on revenue would rank '
                "order size, not revenue per visitor",
                "reward.missing",
            )
        # A total cannot be refused, so it is clipped.
        return self.model_copy(update={"clip": self.clip or self.combine == "sum"})


class GuardrailSettings(Input):
    direction: Literal["higher", "lower"] = Field(description="The good one")
    margin: Annotated[Number, Field(ge=0)] = Field(
        default=0,
        description="How much worse than the control an arm may be, in the metric's units",
    )


class MetricSettings(Measure):
    key: MetricKey
    guardrail: GuardrailSettings | None = None

    def completed(self, field: str, reward: RewardSettings) -> "MetricSettings":
        """Silence is a 0 for a yes or no. For an amount, it means what it does for the reward."""
        self.require_range(field)
        has_zero = self.min is not None and self.max is not None and self.min <= 0 <= self.max
        default = "zero" if self.type == "binary" else reward.missing if has_zero else "drop"
        return self.model_copy(update={"missing": self.missing or default})


class Segments(Input):
    key: Id = Field(description="The entry of a request's `context` that names its segment")
    values: list[Id] = Field(min_length=1, max_length=MAX_SEGMENTS)

    @field_validator("values")
    @classmethod
    def _distinct(cls, values: list[str]) -> list[str]:
        for value in values:
            if values.count(value) > 1:
                raise ValueError(f"{value!r} is there twice")
        return values


class Prior(Input):
    """It moves plans and estimates, never the evidence."""

    mean: Number
    weight: Annotated[Number, Field(ge=0)] = Field(description="How many rewards it is worth")


def currency_of(index: int, measures: Sequence[Measure], currency: str | None) -> str | None:
    """The currency to write beside a measure, the reward being the first.

    No setting says which are money, so only the likeliest gets it: never a rating beside revenue.
    """
    numeric = [i for i, measure in enumerate(measures) if measure.type != "binary"]
    likeliest = min(numeric, key=lambda i: measures[i].missing != "zero", default=None)
    return currency if index == likeliest else None
