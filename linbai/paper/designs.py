"""The G-optimal, XY and oracle designs by continuous relaxation.

Each comes with the solver's certificate. `linbai.rounding.apportion(design.weights, n)` rounds one
to n pulls.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import qr

from linbai.arrays import BoolArray, FloatArray
from linbai.geometry import Information, Span
from linbai.paper.directions import all_directions, best_directions, best_gaps, pair_variances
from linbai.solver import Solution, solve_design

TOLERANCE = 1e-3
# Beyond this many active arms, Y is too long to hand to the solver whole.
_FEW_ARMS = 40
_ROUNDS = 12
# Multiplications allowed per solve. A large problem then gets a wider certified gap, not a hang.
_WORK = 1e10


def g_optimal_design(features: FloatArray, tolerance: float = TOLERANCE) -> Solution:
    """Minimise the largest variance of an arm. By Kiefer and Wolfowitz the optimum is the rank."""
    points = Span.of(features).points
    return _design_for(points, points, tolerance)


def oracle_design(
    features: FloatArray, theta: FloatArray, tolerance: float = TOLERANCE
) -> Solution:
    """Minimise the largest ‖y‖² / Δ(y)² over Y*. The optimum is H_LB."""
    span = Span.of(features)
    scaled = best_directions(features, theta) / best_gaps(features, theta)[:, None]
    return _design_for(span.points, scaled @ span.transform, tolerance)


def xy_design(
    features: FloatArray, active: BoolArray | None = None, tolerance: float = TOLERANCE
) -> Solution:
    """Minimise the largest variance of a difference of two `active` arms, pulling any arm."""
    points = Span.of(features).points
    compared = np.unique(points if active is None else points[active], axis=0)
    if len(compared) <= _FEW_ARMS:
        return _design_for(points, all_directions(compared), tolerance)

    def variances(weights: FloatArray) -> FloatArray:
        return pair_variances(compared, Information.of(points, weights))

    # Solve for the pairs that have been an arm's worst so far. A lower bound for some of Y is one
    # for all of it.
    pairs: set[tuple[int, int]] = set()
    weights = best = np.full(len(points), 1 / len(points))
    latest = variances(weights)
    value, lower_bound = float(latest.max()), 0.0
    for _ in range(_ROUNDS):
        known = len(pairs)
        pairs |= {(min(i, j), max(i, j)) for i, j in enumerate(latest.argmax(axis=1).tolist())}
        if len(pairs) == known or value <= lower_bound * (1 + tolerance):
            break
        first, second = np.array(sorted(pairs)).T
        solution = _solve(points, compared[first] - compared[second], tolerance, _WORK / _ROUNDS)
        lower_bound = max(lower_bound, solution.lower_bound)
        latest = variances(solution.weights)
        if latest.max() < value:
            best, value = solution.weights, float(latest.max())
    found = Solution(best, value, lower_bound)
    return _pruned(found, lambda weights: float(variances(weights).max()), tolerance)


def _design_for(points: FloatArray, directions: FloatArray, tolerance: float) -> Solution:
    def value_of(weights: FloatArray) -> float:
        return float(Information.of(points, weights).variances(directions).max(initial=0.0))

    return _pruned(_solve(points, directions, tolerance, _WORK), value_of, tolerance)


def _solve(points: FloatArray, directions: FloatArray, tolerance: float, work: float) -> Solution:
    count, rank = points.shape
    steps = int(np.clip(work / ((count + len(directions)) * rank**2), 30, 20_000))
    start = np.ones(count)
    if steps >= 1000:
        # Favouring a well-spread basis picks one of two nearly equal arms, as the optimum does;
        # from equal weights that takes millions of steps. A short solve cannot afford the bias.
        start[qr(points.T, mode="r", pivoting=True)[1][:rank]] = 1000.0
    return solve_design(
        points, directions, tolerance=tolerance / 2, max_iterations=steps, start=start
    )


def _pruned(
    solution: Solution, value_of: Callable[[FloatArray], float], tolerance: float
) -> Solution:
    """Drop the smallest weights, which rounding would turn into whole pulls, within tolerance."""
    order = np.argsort(solution.weights)
    best, dropped, too_many = solution, 0, len(order)
    while too_many - dropped > 1:
        attempt = (dropped + too_many) // 2
        weights = solution.weights.copy()
        weights[order[:attempt]] = 0.0
        weights /= weights.sum()
        value = value_of(weights)
        if value <= solution.value * (1 + tolerance / 3):
            best, dropped = Solution(weights, value, solution.lower_bound), attempt
        else:
            too_many = attempt
    return best
