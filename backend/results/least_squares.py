"""A = sum of x xᵀ and b = sum of x r, in the encoded features' own coordinates."""

from typing import NamedTuple

import numpy as np

from linbai.arrays import FloatArray, IntArray


class Moments(NamedTuple):
    A: FloatArray  # without features an arm is its own coordinate, and this is A's diagonal
    b: FloatArray


def moments_of(matrix: FloatArray | None, counts: IntArray, totals: FloatArray) -> Moments:
    if matrix is None:
        return Moments(counts.astype(np.float64), totals)
    seen = matrix[counts > 0]
    return Moments((seen.T * counts[counts > 0]) @ seen, matrix.T @ totals)


def theta_of(moments: Moments) -> FloatArray:
    """A least-squares solution. Columns are scaled first, so that a huge one hides no other."""
    gram, b = moments
    if gram.ndim == 1:
        return b / np.maximum(gram, 1)
    scale = np.sqrt(np.diag(gram))
    scale[scale == 0] = 1
    inverse = np.linalg.pinv(gram / scale / scale[:, None], rcond=1e-12, hermitian=True)
    theta: FloatArray = inverse @ (b / scale) / scale
    return theta
