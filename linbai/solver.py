"""The design that minimises the largest variance over some directions."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from linbai.arrays import FloatArray
from linbai.geometry import Information, squared_lengths

# Keeps A invertible while the weights head for a singular optimum.
_WEIGHT_FLOOR = 1e-10


@dataclass(frozen=True)
class Solution:
    """`value` is the largest variance under `weights`; no design gets below `lower_bound`."""

    weights: FloatArray
    value: float
    lower_bound: float

    @property
    def gap(self) -> float:
        """The value is at most this share above the optimum."""
        return max(0.0, self.value / self.lower_bound - 1) if self.lower_bound else 0.0


def solve_design(
    points: FloatArray,
    directions: FloatArray,
    *,
    tolerance: float = 1e-3,
    max_iterations: int = 5000,
    start: FloatArray | None = None,
) -> Solution:
    """Minimise max over rows y of yᵀ A(w)⁺ y, where A(w) = sum of w_i x_i x_iᵀ and w sums to 1.

    Stops once the certified gap is within `tolerance`, or after `max_iterations`. `start` holds
    positive weights to begin from.
    """
    information = Information.of(points, np.ones(len(points)))
    if not information.covers(directions).all():
        raise ValueError("a direction lies outside the span of the points")
    if not directions.any():
        return Solution(np.full(len(points), 1 / len(points)), 0.0, 0.0)
    return solve_full_rank(
        points @ information.root,
        directions @ information.root,
        np.ones(len(points)) if start is None else start,
        tolerance,
        max_iterations,
    )


def solve_full_rank(
    points: FloatArray,
    directions: FloatArray,
    start: FloatArray,
    tolerance: float,
    max_iterations: int,
) -> Solution:
    """`solve_design` for well-conditioned points that span their space.

    Multiplicative updates on the weights and on a mixture p of the directions. With
    M = sum of p_j y_j y_jᵀ, Cauchy-Schwarz bounds every design's value from below by
    tr(A⁻¹M)² / max_i x_iᵀ A⁻¹ M A⁻¹ x_i, for any A and p. That is the certificate.
    """
    weights = start / start.sum()
    mixture = np.ones(len(directions))
    best, value, lower_bound = weights, np.inf, 0.0
    few_directions = len(directions) < 2 * points.shape[1]
    for iteration in range(max_iterations):
        factor, _ = dpotrf((points.T * weights) @ points, lower=0, clean=1)
        root, _ = dtrtri(factor, lower=0)
        whitened = directions @ root
        variances = squared_lengths(whitened)
        largest = variances.max()
        if largest < value:
            best, value = weights, float(largest)
        mixture *= (variances / largest) ** (2 if iteration == 0 else 1)
        mixture = mixture / mixture.sum() + _WEIGHT_FLOOR / len(mixture)
        solved = whitened @ root.T
        if few_directions:
            usefulness = np.square(points @ solved.T) @ mixture
        else:
            usefulness = np.abs(np.vecdot(points @ ((solved.T * mixture) @ solved), points))
        bound = (mixture @ variances) ** 2 / (usefulness.max() * mixture.sum())
        lower_bound = max(lower_bound, float(bound))
        if value <= lower_bound * (1 + tolerance):
            break
        weights = weights * np.sqrt(usefulness)
        weights += weights.sum() * _WEIGHT_FLOOR / len(weights)
        weights /= weights.sum()
    return Solution(best, value, lower_bound)
