"""The G-optimal, XY and oracle designs by greedy steps, one pull at a time from A = I."""

import numpy as np

from linbai.arrays import FloatArray, IntArray
from linbai.paper.directions import all_directions, best_directions, best_gaps


def greedy_arm(
    features: FloatArray, directions: FloatArray, inverse: FloatArray, pulls: int
) -> int:
    """The x that minimises the largest yᵀ(A + x xᵀ)⁻¹y, where `inverse` is A⁻¹ after `pulls`.

    Taken strictly, that rule stalls when several directions are about equally bad and no single
    pull helps them all: on a canonical basis it pulls one arm for ever. So the next-worst
    directions count too, through a p-norm that tends to the maximum as the pulls grow.
    """
    solved = features @ inverse
    # Sherman and Morrison: a pull of x takes (yᵀA⁻¹x)² / (1 + xᵀA⁻¹x) off y's variance.
    gains = (solved @ directions.T) ** 2 / (1 + np.vecdot(solved, features))[:, None]
    after = np.vecdot(directions @ inverse, directions) - gains
    largest = after.max(axis=1)
    power = 4 * np.sqrt(pulls + 1)
    norms = largest * np.linalg.norm(after / largest[:, None], ord=power, axis=1)
    return int(np.argmin(norms))


def greedy_allocation(features: FloatArray, directions: FloatArray, pulls: int) -> IntArray:
    """The pulls of each arm after `pulls` greedy steps."""
    counts = np.zeros(len(features), dtype=np.int64)
    inverse = np.eye(features.shape[1])
    for done in range(pulls):
        arm = greedy_arm(features, directions, inverse, done)
        counts[arm] += 1
        solved = inverse @ features[arm]
        inverse -= np.outer(solved, solved) / (1 + features[arm] @ solved)
    return counts


def greedy_g_optimal(features: FloatArray, pulls: int) -> IntArray:
    """Greedy steps on the arms themselves."""
    return greedy_allocation(features, features, pulls)


def greedy_xy(features: FloatArray, pulls: int) -> IntArray:
    """Greedy steps on Y."""
    return greedy_allocation(features, all_directions(features), pulls)


def greedy_oracle(features: FloatArray, theta: FloatArray, pulls: int) -> IntArray:
    """Greedy steps on Y*, each direction divided by its gap."""
    scaled = best_directions(features, theta) / best_gaps(features, theta)[:, None]
    return greedy_allocation(features, scaled, pulls)
