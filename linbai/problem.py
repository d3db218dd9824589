"""The fixed settings of an experiment."""

import math
from dataclasses import dataclass

import numpy as np

from linbai.arrays import FloatArray
from linbai.errors import InputError
from linbai.rewards import RewardModel

METHOD_VERSION = 2
MODELS = ("auto", "linear", "direct")
PAPER_ALGORITHMS = ("xy-adaptive-2014", "xy-static", "g-optimal", "xy-oracle", "fully-adaptive")


@dataclass(frozen=True, kw_only=True)
class Problem:
    """Arms, rewards and the promise asked for. Without features it is a plain A/B/n test."""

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
        self._check_model()

    @property
    def resolved_model(self) -> str:
        """`model`, with "auto" replaced wherever the other settings leave no choice."""
        if self.algorithm in PAPER_ALGORITHMS:
            return "linear"
        if self.algorithm == "even" or self.features is None:
            return "direct"
        return self.model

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
