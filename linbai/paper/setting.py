"""A problem as the paper sees it: points, one noise level, and fixed-sequence widths."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from linbai.arrays import FloatArray, IntArray
from linbai.errors import InputError
from linbai.geometry import Span
from linbai.paper.estimation import LeastSquares, fixed_radius, noise_scale
from linbai.problem import Problem

MAX_ARMS = 2000
LONGEST_PHASE = 10**12


@dataclass(frozen=True)
class Setting:
    problem: Problem
    features: FloatArray
    span: Span
    sigma: float

    @classmethod
    def of(cls, problem: Problem) -> Self:
        if problem.features is None:
            raise InputError("the paper's algorithms need features", field="algorithm")
        if problem.arm_count > MAX_ARMS:
            raise InputError(
                f"algorithm {problem.algorithm!r} compares every pair of arms and takes at most "
                f"{MAX_ARMS:,} of them, not {problem.arm_count:,}; use 'xy-adaptive'",
                field="algorithm",
            )
        return cls(
            problem, problem.features, Span.of(problem.features), noise_scale(problem.reward)
        )

    def radius(self, samples: float) -> float:
        """c √log_n(K²/δ). n counts every reward so far, so no two looks share a budget."""
        return fixed_radius(samples, self.problem.arm_count**2, self.problem.delta, self.sigma)

    def fit(self, counts: IntArray, totals: FloatArray) -> tuple[LeastSquares, float]:
        """Least squares on the span, and the level to add to its predictions for single arms.

        An intercept absorbs the level. Taking it out first keeps the digits of rewards near 1e9.
        """
        level = totals.sum() / max(counts.sum(), 1) if self.span.has_intercept else 0.0
        return LeastSquares.of(self.span.points, counts, totals - level * counts), float(level)

    def means(self, counts: IntArray, totals: FloatArray) -> FloatArray:
        """Every arm's fitted mean. For an unobserved arm it only serves to rank."""
        fit, level = self.fit(counts, totals)
        return np.asarray((self.span.points @ fit.theta)[self.span.twin_group] + level)
