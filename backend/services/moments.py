"""A = sum of x xᵀ and b = sum of x r, in the encoded features' own coordinates."""

from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, bindparam, select

from backend.services.lookup import ExperimentRow
from backend.storage.tables import arms
from linbai.arrays import FloatArray, IntArray

_ARM_COUNTS = (
    select(arms.c.rewarded, arms.c.expired, arms.c.total)
    .where(arms.c.experiment_id == bindparam("experiment"))
    .order_by(arms.c.position)
)


class Moments(NamedTuple):
    A: FloatArray  # without features an arm is its own coordinate, and this is A's diagonal
    b: FloatArray


class ArmCounts(NamedTuple):
    """By position: the running sums of the tallies, which traffic keeps on each arm's row."""

    rewarded: IntArray
    expired: IntArray
    observations: IntArray
    totals: FloatArray


def read_arm_counts(connection: Connection, experiment: ExperimentRow) -> ArmCounts:
    rows = connection.execute(_ARM_COUNTS, {"experiment": experiment.id}).all()
    rewarded, expired, totals = map(np.array, zip(*rows, strict=True))
    observations = rewarded + expired if experiment.missing == "zero" else rewarded
    return ArmCounts(rewarded, expired, observations, totals)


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
