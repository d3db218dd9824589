"""The confidence set, and the rules that discard arms and stop."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from linbai.arrays import BoolArray, FloatArray, IntArray
from linbai.geometry import Information
from linbai.paper.directions import best_directions, pair_variances
from linbai.paper.estimation import LeastSquares, fixed_radius, widths


@dataclass(frozen=True)
class ConfidenceSet:
    """The polytope {θ : yᵀ(centre − θ) ≤ width(y) for each row y of `directions`}.

    Around θ* it is the oracle's S*, and around θ̂ the empirical Ŝ.
    """

    centre: FloatArray
    directions: FloatArray
    widths: FloatArray

    @classmethod
    def around(
        cls, centre: FloatArray, directions: FloatArray, information: Information, radius: float
    ) -> Self:
        return cls(centre, directions, widths(information.variances(directions), radius))

    def contains(self, theta: FloatArray) -> bool:
        return bool((self.directions @ (self.centre - theta) <= self.widths).all())

    def keeps_signs(self) -> bool:
        """Whether yᵀθ ≥ 0 throughout the set. With the rows of a cone C(x): whether S ⊂ C(x)."""
        return bool((self.widths <= self.directions @ self.centre).all())


def oracle_stops(
    features: FloatArray, theta: FloatArray, counts: IntArray, delta: float, sigma: float = 1.0
) -> bool:
    """The oracle's rule: after `counts` pulls of each arm, S* lies within the best arm's cone."""
    radius = fixed_radius(int(counts.sum()), len(features) ** 2, delta, sigma)
    information = Information.of(features, counts)
    return ConfidenceSet.around(
        theta, best_directions(features, theta), information, radius
    ).keeps_signs()


@dataclass(frozen=True)
class Comparison:
    """Every pair of arms: `lead[i, j]` is Δ̂(x_i, x_j), known to within `width[i, j]`."""

    lead: FloatArray
    width: FloatArray

    @classmethod
    def of(cls, features: FloatArray, fit: LeastSquares, radius: float) -> Self:
        # Summed row by row, twins get exactly the same mean; in a matrix product they may not.
        means = ((features - features[0]) * fit.theta).sum(axis=1)
        variances = pair_variances(features, fit.information)
        return cls(means[:, None] - means, widths(variances, radius))

    def strengths(self) -> FloatArray:
        """Each lead as a multiple of its width, and 0 for twins. At 1, x_i dominates x_j."""
        positive = (self.lead > 0) & (self.width > 0)
        return np.divide(self.lead, self.width, out=np.zeros_like(self.lead), where=positive)

    def dominated(self) -> BoolArray:
        """The arms to discard: those that some arm beats by the width or more."""
        return np.asarray(self.strengths().max(axis=0) >= 1)

    def certified(self, epsilon: float = 0.0) -> BoolArray:
        """The arms that no arm beats by over epsilon, anywhere in the confidence set."""
        return np.asarray((self.lead + epsilon >= self.width).all(axis=1))


def empirical_winner(
    features: FloatArray, fit: LeastSquares, delta: float, sigma: float = 1.0
) -> int | None:
    """The empirical rule: the arm whose cone holds all of Ŝ, or None to go on sampling."""
    radius = fixed_radius(fit.samples, len(features) ** 2, delta, sigma)
    certified = Comparison.of(features, fit, radius).certified()
    return int(np.argmax(certified)) if certified.any() else None
