"""Warnings about what a catalog's features can and cannot do for an experiment."""

from collections.abc import Sequence

import numpy as np

from backend.catalog.errors import listed
from backend.catalog.table import Table
from linbai.arrays import FloatArray


def advise(table: Table, ids: Sequence[str], matrix: FloatArray | None) -> None:
    if matrix is None:
        detail = "no column is a feature, so this is a plain A/B/n test: each arm learns alone"
        table.warn("no_features", detail)
        return
    groups: dict[bytes, list[str]] = {}
    for arm_id, row in zip(ids, matrix + 0.0, strict=True):  # Adding zero turns -0.0 into 0.0.
        groups.setdefault(row.tobytes(), []).append(arm_id)
    if twins := [group for group in groups.values() if len(group) > 1]:
        table.warn(
            "twins",
            f"{len(ids) - len(groups):,} of {len(ids):,} arms repeat another's features, such as "
            f"{listed(twins[0], 3)}; only a direct comparison can tell such twins apart",
        )
    largest = np.abs(matrix).max(axis=0)
    if np.linalg.matrix_rank(matrix / np.where(largest > 0, largest, 1.0)) >= len(ids):
        table.warn(
            "no_saving",
            f"the features have as many dimensions as there are arms ({len(ids):,}), so they can "
            "save no visitors; keep the few that matter most",
        )
