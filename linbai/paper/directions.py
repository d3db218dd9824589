"""Gaps, the direction sets Y and Y*, and optimality cones."""

import numpy as np
from scipy.spatial.distance import cdist

from linbai.arrays import FloatArray
from linbai.geometry import Information

# A direction counts as observed when at most this share of its length is not.
_UNSEEN_SHARE = 1e-9


def best_arm(features: FloatArray, theta: FloatArray) -> int:
    """x*, the arm with the largest mean; the first of them in a tie."""
    return int(np.argmax(features @ theta))


def gaps(features: FloatArray, theta: FloatArray) -> FloatArray:
    """Δ(x*, x) for every arm x."""
    return np.asarray((features[best_arm(features, theta)] - features) @ theta)


def all_directions(features: FloatArray) -> FloatArray:
    """Y, the differences of two arms. Of y and −y only one is listed, and zero is not."""
    first, second = np.triu_indices(len(features), 1)
    return _nonzero(features[first] - features[second])


def best_directions(features: FloatArray, theta: FloatArray) -> FloatArray:
    """Y*, from every other arm to the best. The best arm's twins give no direction."""
    return _nonzero(features[best_arm(features, theta)] - features)


def best_gaps(features: FloatArray, theta: FloatArray) -> FloatArray:
    """Δ(y) for each y in Y*. The paper assumes one best arm, so a tie is a ValueError."""
    directions = best_directions(features, theta)
    if not len(directions):
        raise ValueError("all arms have the same features")
    values = directions @ theta
    rounding = 8 * np.finfo(float).eps * (np.abs(directions) @ np.abs(theta))
    if (values <= rounding).any():
        raise ValueError("two arms with different features tie for best")
    return values


def smallest_gap(features: FloatArray, theta: FloatArray) -> float:
    """Δ_min, the lead of the best arm over the runner-up."""
    return float(best_gaps(features, theta).min())


def cone(features: FloatArray, arm: int) -> FloatArray:
    """C(x), the parameters under which `arm` is best, as rows y with yᵀθ ≥ 0."""
    return _nonzero(features[arm] - features)


def in_cone(features: FloatArray, arm: int, theta: FloatArray) -> bool:
    """Whether theta lies in C(x), that is, whether no arm beats `arm`."""
    return bool((cone(features, arm) @ theta >= 0).all())


def pair_variances(features: FloatArray, information: Information) -> FloatArray:
    """‖x − x'‖² in the norm of A⁺ for every pair, without listing Y; infinite where unobserved."""
    lengths = _squared_distances(features)
    variances = _squared_distances(features @ information.root)
    if information.unseen.size:
        unseen = _squared_distances(features @ information.unseen)
        variances[unseen > _UNSEEN_SHARE**2 * lengths] = np.inf
    # A matrix product may round two equal rows differently.
    variances[lengths == 0] = 0.0
    return variances


def _squared_distances(rows: FloatArray) -> FloatArray:
    # Subtracting first keeps the digits of two close arms, which a Gram matrix would lose.
    return np.asarray(cdist(rows, rows, "sqeuclidean"), dtype=np.float64)


def _nonzero(rows: FloatArray) -> FloatArray:
    return rows[np.flatnonzero(rows.any(axis=1))]
