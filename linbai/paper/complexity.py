"""How hard an instance is, and how many rewards that costs."""

import math
from collections.abc import Callable
from itertools import combinations

import numpy as np
from scipy.optimize import linprog

from linbai.arrays import FloatArray
from linbai.geometry import Information, Span
from linbai.paper.designs import oracle_design, xy_design
from linbai.paper.directions import best_arm, best_directions, best_gaps, cone, smallest_gap
from linbai.paper.estimation import fixed_radius

_TOLERANCE = 1e-4


def h_lb(features: FloatArray, theta: FloatArray) -> float:
    """H_LB, the least over designs of the largest ‖y‖² / Δ(y)² in Y*.

    This is the value of a real design. `oracle_design` gives it with its certified gap.
    """
    return oracle_design(features, theta, _TOLERANCE).value


def h_mab(features: FloatArray, theta: FloatArray) -> float:
    """H_MAB = Σ 1/Δ², the complexity of unrelated arms. The best arm counts too, with Δ_min."""
    gaps = best_gaps(features, theta)
    return float((1 / gaps**2).sum() + 1 / gaps.min() ** 2)


def information_lower_bound(
    features: FloatArray, theta: FloatArray, sigma: float = 1.0, delta: float = 0.05
) -> float:
    """2σ² H_LB kl(δ, 1 − δ): under normal noise, no δ-correct method averages fewer rewards."""
    if delta >= 0.5:
        return 0.0
    divergence = (1 - 2 * delta) * math.log((1 - delta) / delta)
    return 2 * sigma**2 * oracle_design(features, theta, _TOLERANCE).lower_bound * divergence


def n_star(features: FloatArray, theta: FloatArray, sigma: float = 1.0, delta: float = 0.05) -> int:
    """N*, the oracle's rewards: the n at which n = c² H_LB log_n(K²/δ)."""
    return samples_for(h_lb(features, theta), len(features), sigma, delta)


def m_star(features: FloatArray, theta: FloatArray, sigma: float = 1.0, delta: float = 0.05) -> int:
    """M*, the rewards that the static XY design needs to rule out every direction outside Y*.

    That is when S* meets no border C(x) ∩ C(x') of two suboptimal arms. It takes one linear
    programme for each such pair, and is 0 where there is none.
    """
    span = Span.of(features)
    points, centre = span.points, span.points.T @ (features @ theta) / len(features)
    directions = best_directions(points, centre)
    norms = np.sqrt(Information.of(points, xy_design(features).weights).variances(directions))
    # Unit rows and a unit smallest reach keep the programme within its solver's tolerances.
    unit = (best_gaps(features, theta) / (np.sqrt(np.vecdot(directions, directions)))).min()
    faces, centre = directions / norms[:, None], centre / unit
    others = np.setdiff1d(span.twin_group, span.twin_group[best_arm(features, theta)])
    reaches = [
        unit * _reach(faces, centre, np.vstack([cone(points, first), cone(points, second)]))
        for first, second in combinations(others.tolist(), 2)
    ]
    return samples_for(1 / min(reaches) ** 2, len(features), sigma, delta) if reaches else 0


def theorem_1_bound(
    features: FloatArray,
    theta: FloatArray,
    sigma: float = 1.0,
    delta: float = 0.05,
    alpha: float = 0.1,
    beta: float = 0.0,
) -> int:
    """The rewards that XY-adaptive stays within, with probability 1 − δ.

    (1 + β) max(M*, 16 N*/α) · log(c √log_n(K²/δ) / Δ_min) / log(1/α), solved for n, for designs
    within 1 + β of optimal. The last factor counts phases, so it is taken to be at least 1.
    """
    longest_phase = (1 + beta) * max(
        m_star(features, theta, sigma, delta), 16 / alpha * n_star(features, theta, sigma, delta)
    )
    gap = smallest_gap(features, theta)

    def bound(samples: int) -> float:
        radius = fixed_radius(samples, len(features) ** 2, delta, sigma)
        return longest_phase * max(1.0, math.log(radius / gap) / math.log(1 / alpha))

    return _fixed_point(bound)


def samples_for(hardness: float, arm_count: int, sigma: float, delta: float) -> int:
    """The least n ≥ c² · hardness · log_n(K²/δ), where hardness is a design's ‖y‖² / Δ(y)²."""
    return _fixed_point(lambda n: hardness * fixed_radius(n, arm_count**2, delta, sigma) ** 2)


def _fixed_point(needed: Callable[[int], float]) -> int:
    """The least n ≥ needed(n), for a function that grows like a logarithm."""
    samples = 1
    while (following := math.ceil(needed(samples))) > samples:
        samples = following
    return samples


def _reach(faces: FloatArray, centre: FloatArray, border: FloatArray) -> float:
    """The least r at which {θ : faces · (centre − θ) ≤ r} holds a θ with border · θ ≥ 0."""
    border = border / np.linalg.norm(border, axis=1, keepdims=True)
    rows = np.block([[-faces, -np.ones((len(faces), 1))], [-border, np.zeros((len(border), 1))]])
    limits = np.append(-faces @ centre, np.zeros(len(border)))
    cost = np.append(np.zeros(len(centre)), 1.0)
    result = linprog(cost, A_ub=rows, b_ub=limits, bounds=(None, None))
    if not result.success or result.fun is None:
        raise ValueError(f"M* cannot be computed for these arms: {result.message}")
    return float(result.fun)
