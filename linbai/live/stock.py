"""The record of a catalog that changes."""

from dataclasses import dataclass

import numpy as np

from linbai.arrays import BoolArray, FloatArray, IntArray


@dataclass(frozen=True)
class Stock:
    """By arm. `changed` says that some arm has been added or unavailable.

    Attributes:
        away: The unavailable arms. Those that are also `dropped` were withdrawn, and cannot return.
        counts_from: The first phase whose rewards of this arm are used.
        deducted: What the log wealth lacks, for having been won against arms that are away.
        excused: The arms that were withdrawn without a restart of the present evidence.
    """

    away: BoolArray
    dropped: BoolArray
    counts_from: IntArray
    deducted: FloatArray
    excused: BoolArray
    changed: bool = False

    @classmethod
    def full(cls, arm_count: int) -> "Stock":
        nobody = np.zeros(arm_count, dtype=np.bool_)
        return cls(nobody, nobody, np.zeros(arm_count, np.int64), np.zeros(arm_count), nobody)

    @property
    def may_return(self) -> BoolArray:
        return self.away & ~self.dropped
