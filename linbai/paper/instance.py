"""The arms of the paper's experiment."""

import numpy as np

from linbai.arrays import FloatArray


def paper_instance(dimension: int = 5, angle: float = 0.01) -> tuple[FloatArray, FloatArray]:
    """Features and theta: the canonical basis, plus one arm at `angle` radians from the first.

    theta = (2, 0, …, 0), so the first arm is best and the last is a hair behind. The two differ
    almost wholly along the second arm, which makes that poor arm the one worth pulling.
    """
    if dimension < 2:
        raise ValueError(f"the paper's instance needs at least 2 dimensions, got {dimension}")
    features = np.eye(dimension + 1, dimension)
    features[-1, :2] = np.cos(angle), np.sin(angle)
    return features, 2 * features[0]
