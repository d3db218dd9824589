"""The terms that an experiment's requests, stored row and answers share."""

from typing import Annotated, Literal

from pydantic import (
    Field,
    StrictBool,
)

from backend.errors import Invalid
from backend.schemas.base import (
    Input,
    Number,
)

Status = Literal["running", "paused", "closed"]
RewardType = Literal["binary", "bounded", "gaussian"]
Missing = Literal["zero", "drop"]
AlgorithmName = Literal["xy-adaptive", "xy-adaptive-2014", "xy-static", "g-optimal", "even"]
ModelName = Literal["auto", "linear", "direct"]
ModelInUse = Literal["linear", "direct"]
Goal = Literal["prove", "earn"]
ServeAfter = Literal["control", "recommendation"]
HeldBy = Literal["min_duration", "whole_period", "open_phases"]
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
REOPENABLE = ("budget", "deadline", "stopped")
MAX_WINDOW_SECONDS = 366 * 86_400


class RewardSettings(Input):
    type: RewardType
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
