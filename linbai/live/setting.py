"""A problem, with what the live method derives from it once."""

from dataclasses import dataclass

import numpy as np

from linbai.arrays import FloatArray, IntArray
from linbai.geometry import Span
from linbai.problem import Problem
from linbai.rewards import Gaussian


@dataclass(frozen=True)
class Setting:
    """`unit` is sigma, or the width of the range. `low` and `high` are infinite with no range."""

    problem: Problem
    model: str
    points: FloatArray
    twin_group: IntArray
    has_features: bool
    has_intercept: bool
    typical_distance: float
    bounded: bool
    low: float
    high: float
    unit: float

    @classmethod
    def of(cls, problem: Problem) -> "Setting":
        count, reward, model = problem.arm_count, problem.reward, problem.resolved_model
        if problem.features is None:
            points, twin_group, has_intercept = np.ones((count, 1)), np.arange(count), True
        else:
            span = Span.of(problem.features)
            points, twin_group, has_intercept = span.points, span.twin_group, span.has_intercept
        if model == "auto" and points.shape[1] == count:
            # Independent features say nothing of one arm from another: take the stronger promise.
            model = "direct"
        if isinstance(reward, Gaussian):
            low, high, unit = -np.inf, np.inf, reward.sigma
        else:
            low, high, unit = reward.min, reward.max, reward.max - reward.min
        return cls(
            problem=problem,
            model=model,
            points=points,
            twin_group=twin_group,
            has_features=problem.features is not None,
            has_intercept=has_intercept,
            typical_distance=float(np.sqrt(2 * points.var(axis=0).sum())),
            bounded=not isinstance(reward, Gaussian),
            low=float(low),
            high=float(high),
            unit=float(unit),
        )

    @property
    def arm_count(self) -> int:
        return self.problem.arm_count

    @property
    def rank(self) -> int:
        return int(self.points.shape[1])

    @property
    def top(self) -> int:
        return self.problem.top

    @property
    def epsilon(self) -> float:
        return self.problem.epsilon
