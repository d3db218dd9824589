"""Least squares, and how far its predictions can be from the truth."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from linbai.arrays import FloatArray, IntArray
from linbai.geometry import Information
from linbai.rewards import Gaussian, RewardModel

C = 2 * math.sqrt(2)
"""The paper's c, in units of sigma."""
C_PRIME = 6 / math.pi**2


@dataclass(frozen=True)
class LeastSquares:
    """θ̂ = A⁺b from `samples` rewards, where A = Σ x xᵀ (plus ridge · I) and b = Σ x r."""

    theta: FloatArray
    information: Information
    samples: int

    @classmethod
    def of(
        cls, features: FloatArray, counts: IntArray, totals: FloatArray, ridge: float = 0.0
    ) -> Self:
        """Fit to `counts[i]` rewards of arm i, which sum to `totals[i]`."""
        rows, weights = features, counts.astype(np.float64)
        if ridge:
            rows = np.vstack([features, np.eye(features.shape[1])])
            weights = np.append(weights, np.full(features.shape[1], ridge))
        information = Information.of(rows, weights)
        return cls(information.solve(totals @ features), information, int(counts.sum()))

    def predict(self, directions: FloatArray) -> FloatArray:
        """yᵀθ̂ for each row y; NaN where the rewards say nothing about y."""
        return np.where(self.information.covers(directions), directions @ self.theta, np.nan)

    def variances(self, directions: FloatArray) -> FloatArray:
        """‖y‖² in the norm of A⁺ for each row y; infinite where the rewards say nothing about y."""
        return self.information.variances(directions)


def noise_scale(reward: RewardModel) -> float:
    """A sigma for which the noise is sub-Gaussian: half of a range, by Hoeffding's lemma."""
    return reward.sigma if isinstance(reward, Gaussian) else (reward.max - reward.min) / 2


def log_term(samples: float, comparisons: int, delta: float) -> float:
    """The poster's log_n(comparisons / δ), which is log(c' n² comparisons / δ)."""
    return math.log(C_PRIME * max(samples, 1) ** 2 * comparisons / delta)


def fixed_radius(samples: float, comparisons: int, delta: float, sigma: float = 1.0) -> float:
    """c √log_n(comparisons / δ), for arms chosen without looking at rewards.

    With probability 1 − δ, at every n, |yᵀ(θ* − θ̂)| is within this radius times ‖y‖ in the norm
    of A⁺, for each of `comparisons` fixed directions: K for the arms, K² for their differences.
    """
    return C * sigma * math.sqrt(log_term(samples, comparisons, delta))


def adaptive_radius(
    samples: float,
    dimension: int,
    delta: float,
    sigma: float = 1.0,
    *,
    arm_norm: float,
    theta_norm: float,
    ridge: float = 1.0,
) -> float:
    """σ √(d log((1 + n L²/η) / δ)) + √η ‖θ*‖, for arms chosen in any way.

    It bounds the ridge estimate's error as `fixed_radius` does, in every direction at once, at the
    price of √d (Abbasi-Yadkori, Pál and Szepesvári, 2011). `arm_norm` is L, and `ridge` is η.
    """
    growth = 1 + samples * arm_norm**2 / ridge
    return sigma * math.sqrt(dimension * math.log(growth / delta)) + math.sqrt(ridge) * theta_norm


def widths(variances: FloatArray, radius: float) -> FloatArray:
    """The confidence width of each direction: the radius times its norm."""
    return radius * np.sqrt(variances)
