"""The span of the features, and variances within the part of it that was observed."""

from dataclasses import dataclass

import numpy as np

from linbai.arrays import BoolArray, FloatArray, IntArray

_RANK_TOLERANCE = 1e-10
_EIGENVALUE_TOLERANCE = 1e-12
_SPAN_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Span:
    """The arms in whitened coordinates: `points` is K x rank, and pointsᵀ points / K = I.

    `points = features @ transform`. Arms with identical features share a `twin_group`, which is
    the index of the first of them. `has_intercept` says that the span holds the constant vector.
    """

    points: FloatArray
    transform: FloatArray
    twin_group: IntArray
    has_intercept: bool

    @property
    def rank(self) -> int:
        return int(self.points.shape[1])

    @classmethod
    def of(cls, features: FloatArray) -> "Span":
        # Scale columns first, or one a million times larger would hide the others.
        scale = np.abs(features).max(axis=0)
        scale[scale == 0] = 1.0
        scaled = features / scale
        left, singular, right = np.linalg.svd(scaled, full_matrices=False)
        kept = singular > _RANK_TOLERANCE * singular[0]
        basis, root_count = left[:, kept], np.sqrt(len(features))
        points = basis * root_count
        twin_group = _first_equal_row(scaled)
        # Rows that differ only by rounding error are twins too: no bet could tell them apart.
        twin_group = _first_equal_row(np.round(points[twin_group], 9))
        return cls(
            points=points[twin_group],
            transform=right[kept].T / singular[kept] * root_count / scale[:, None],
            twin_group=twin_group,
            has_intercept=bool(np.abs(basis @ basis.sum(axis=0) - 1).max() < 1e-7),
        )


def _first_equal_row(matrix: FloatArray) -> IntArray:
    first: dict[bytes, int] = {}
    # Adding zero turns -0.0 into 0.0.
    rows = (row.tobytes() for row in matrix + 0.0)
    return np.array([first.setdefault(row, arm) for arm, row in enumerate(rows)], dtype=np.int64)


@dataclass(frozen=True)
class Information:
    """A = sum of weight · x xᵀ, as A⁺ = root rootᵀ and a basis of what A leaves `unseen`."""

    root: FloatArray
    unseen: FloatArray

    @classmethod
    def of(cls, points: FloatArray, weights: FloatArray | IntArray) -> "Information":
        values, vectors = np.linalg.eigh((points.T * weights) @ points)
        missing = int(np.searchsorted(values, _EIGENVALUE_TOLERANCE * values[-1], side="right"))
        return cls(vectors[:, missing:] / np.sqrt(values[missing:]), vectors[:, :missing])

    @property
    def rank(self) -> int:
        return int(self.root.shape[1])

    def covers(self, directions: FloatArray) -> BoolArray:
        """Which rows lie within the observed span."""
        if not self.unseen.size:
            return np.ones(len(directions), dtype=np.bool_)
        outside = squared_lengths(directions @ self.unseen)
        return outside <= _SPAN_TOLERANCE**2 * squared_lengths(directions)

    def variances(self, directions: FloatArray) -> FloatArray:
        """yᵀ A⁺ y for each row y; infinite outside the observed span, where A⁺ alone says 0."""
        return np.where(self.covers(directions), squared_lengths(directions @ self.root), np.inf)

    def solve(self, vector: FloatArray) -> FloatArray:
        """A⁺ vector."""
        return self.root @ (self.root.T @ vector)


def squared_lengths(rows: FloatArray) -> FloatArray:
    lengths: FloatArray = np.vecdot(rows, rows)
    return lengths
