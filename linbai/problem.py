"""The fixed settings of an experiment."""

import math
from dataclasses import dataclass, replace

import numpy as np

from linbai.arrays import FloatArray
from linbai.errors import InputError
from linbai.limits import MAX_TOP
from linbai.priors import Priors
from linbai.rewards import Gaussian, RewardModel

METHOD_VERSION = 2
MODELS = ("auto", "linear", "direct")
GOALS = ("prove", "earn")
MISSING = ("drop", "zero")
PAPER_ALGORITHMS = ("xy-adaptive-2014", "xy-static", "g-optimal", "xy-oracle", "fully-adaptive")
_LIVE = ("xy-adaptive", "even")


@dataclass(frozen=True, kw_only=True)
class Problem:
    """Arms, rewards and the promise asked for. Without features it is a plain A/B/n test.

    `missing` says what silence will mean, and so lets plans and figures use the open phases.
    `has_min_duration` says that the driver will hold the close back for a while.
    `top` is how many arms to find.
    """

    arm_count: int
    features: FloatArray | None
    reward: RewardModel
    delta: float = 0.05
    epsilon: float = 0.0
    algorithm: str = "xy-adaptive"
    model: str = "auto"
    control: int | None = None
    alpha: float = 0.1
    method_version: int = METHOD_VERSION
    goal: str = "prove"
    missing: str | None = None
    control_share: float | None = None
    has_min_duration: bool = False
    top: int = 1
    priors: Priors | None = None

    def __post_init__(self) -> None:
        if self.arm_count < 2:
            raise InputError(f"an experiment needs at least 2 arms: {self.arm_count}", field="arms")
        if self.features is not None:
            object.__setattr__(self, "features", _checked(self.features, self.arm_count))
        if not isinstance(self.reward, RewardModel):
            raise InputError(
                f"reward must be Gaussian(), Binary() or Bounded(): {self.reward!r}", field="reward"
            )
        if not 0 < self.delta < 1:
            raise InputError(f"delta must be above 0 and below 1: {self.delta}", field="delta")
        if not 0 <= self.epsilon < math.inf:
            raise InputError(
                f"epsilon must be finite and at least 0: {self.epsilon}", field="epsilon"
            )
        if not 0 < self.alpha < 1:
            raise InputError(f"alpha must be above 0 and below 1: {self.alpha}", field="alpha")
        if self.control is not None and not 0 <= self.control < self.arm_count:
            raise InputError(
                f"control must be an arm, 0 to {self.arm_count - 1}: {self.control}",
                field="control",
            )
        self._check_top()
        self._check_model()
        self._check_missing()
        self._check_traffic()
        self._check_priors()

    @property
    def resolved_model(self) -> str:
        """`model`, with "auto" replaced wherever the other settings leave no choice."""
        if self.algorithm in PAPER_ALGORITHMS:
            return "linear"
        if self.algorithm == "even" or self.features is None or self.top > 1:
            return "direct"
        return self.model

    def first(self, arm_count: int, columns: int) -> "Problem":
        """The problem before later arms, and their feature columns, were added."""
        return replace(
            self,
            arm_count=arm_count,
            features=None if self.features is None else self.features[:arm_count, :columns],
            priors=self.priors and self.priors.first(arm_count),
        )

    def require_live(self, name: str, field: str, algorithms: tuple[str, ...] = _LIVE) -> None:
        """Refuse what version 1 and the other algorithms lack."""
        if self.method_version == 1:
            raise InputError(f"{name} needs method version 2 or later", field=field)
        if self.algorithm not in algorithms:
            raise InputError(
                f"{name} needs the algorithm {' or '.join(map(repr, algorithms))}, "
                f"not {self.algorithm!r}",
                field=field,
            )

    def _check_model(self) -> None:
        if self.model not in MODELS:
            raise InputError(
                f"model must be one of {', '.join(MODELS)}: {self.model!r}", field="model"
            )
        if self.features is None and self.algorithm in PAPER_ALGORITHMS:
            raise InputError(f"algorithm {self.algorithm!r} needs features", field="algorithm")
        if self.features is None and self.model == "linear":
            raise InputError("model 'linear' needs features", field="model")
        if self.model not in ("auto", self.resolved_model):
            raise InputError(
                f"algorithm {self.algorithm!r} works only with model {self.resolved_model!r}",
                field="model",
            )

    def _check_missing(self) -> None:
        if self.missing is not None and self.missing not in MISSING:
            raise InputError(
                f"missing must be one of {', '.join(MISSING)}: {self.missing!r}", field="missing"
            )
        reward = self.reward
        has_zero = isinstance(reward, Gaussian) or reward.min <= 0 <= reward.max
        if self.missing == "zero" and not has_zero:
            raise InputError("missing 'zero' needs a range that includes 0", field="missing")

    def _check_traffic(self) -> None:
        if self.goal not in GOALS:
            raise InputError(f"goal must be one of {', '.join(GOALS)}: {self.goal!r}", field="goal")
        if self.control_share is not None and not 0 < self.control_share < 1:
            raise InputError(
                f"control_share must be above 0 and below 1: {self.control_share}",
                field="control_share",
            )
        if self.control_share is not None and self.control is None:
            raise InputError("control_share needs a control", field="control_share")
        if self.goal == "earn":
            self.require_live("the goal 'earn'", "goal", ("xy-adaptive",))
        if self.control_share is not None:
            self.require_live("control_share", "control_share", ("xy-adaptive",))
        if self.has_min_duration:
            self.require_live("a minimum duration", "min_duration_seconds")

    def _check_top(self) -> None:
        most = min(self.arm_count - 1, MAX_TOP)
        if not 1 <= self.top <= most:
            raise InputError(
                f"top must be from 1 to {most} with {self.arm_count} arms: {self.top}", field="top"
            )
        if self.top > 1:
            self.require_live("top", "top")
        if self.top > 1 and self.model == "linear":
            raise InputError(
                "top needs the model 'auto' or 'direct': the best few are compared on their own "
                "rewards",
                field="top",
            )

    def _check_priors(self) -> None:
        priors, reward = self.priors, self.reward
        if priors is None:
            return
        if not priors.mean.shape == priors.weight.shape == (self.arm_count,):
            raise InputError(
                f"priors must have an entry for each of {self.arm_count} arms: {len(priors.mean)}",
                field="priors",
            )
        priors.check(
            *(-math.inf, math.inf) if isinstance(reward, Gaussian) else (reward.min, reward.max)
        )
        self.require_live("a prior", "priors")
        if self.model == "linear":
            raise InputError(
                "a prior needs the model 'auto' or 'direct': under 'linear' an arm has no estimate "
                "of its own",
                field="priors",
            )


def _checked(features: FloatArray, arm_count: int) -> FloatArray:
    try:
        matrix = np.array(features, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            "features must be numbers, equally many for every arm", field="arms"
        ) from error
    if matrix.ndim != 2 or matrix.shape[0] != arm_count or matrix.shape[1] == 0:
        raise InputError(
            f"features must have a row for each of {arm_count} arms, and at least one column: "
            f"shape {matrix.shape}",
            field="arms",
        )
    if not np.isfinite(matrix).all():
        arm, column = np.argwhere(~np.isfinite(matrix))[0]
        raise InputError(f"features must be finite: arm {arm}, column {column}", field="arms")
    if not matrix.any():
        raise InputError(
            "features are all zero; leave them out for a plain A/B/n test", field="arms"
        )
    matrix.flags.writeable = False
    return matrix
