"""What the paper's algorithms remember between phases."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from linbai.algorithm import ClosedReason
from linbai.archive import pack, unpack
from linbai.arrays import BoolArray, FloatArray, IntArray
from linbai.tally import Tally

NOBODY = -1
_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class PaperState:
    """Arrays have one entry per arm.

    Attributes:
        counts, totals, scatter: All settled rewards. They feed estimates and warnings.
        tested_counts, tested_totals: The rewards that the stopping rule last looked at.
        beaten_by: The arm that dominated this one, or NOBODY.
        strength: The largest lead of any arm over this one, as a multiple of its width.
        mean_interval, lift_interval: Rows of lows and highs; the narrowest that any look gave.
        settled: The number of the last phase that settled.
        fresh_from: The first phase opened after the latest withdrawal; 0 if there was none.
        target: XY-adaptive's α ρ / n, which the next phase must get below.
        steady: Whether the last look left the active arms as they were.
        restarted: Whether a withdrawal made a static allocation start its count again.
    """

    counts: IntArray
    totals: FloatArray
    scatter: FloatArray
    tested_counts: IntArray
    tested_totals: FloatArray
    withdrawn: BoolArray
    beaten_by: IntArray
    strength: FloatArray
    mean_interval: FloatArray
    lift_interval: FloatArray
    settled: int = 0
    fresh_from: int = 0
    target: float = 0.0
    steady: bool = False
    restarted: bool = False
    leader: int | None = None
    winner: int | None = None
    closed_reason: ClosedReason | None = None

    @classmethod
    def empty(cls, arm_count: int) -> Self:
        unbounded = np.array([[-np.inf], [np.inf]]).repeat(arm_count, axis=1)
        return cls(
            counts=np.zeros(arm_count, dtype=np.int64),
            totals=np.zeros(arm_count),
            scatter=np.zeros(arm_count),
            tested_counts=np.zeros(arm_count, dtype=np.int64),
            tested_totals=np.zeros(arm_count),
            withdrawn=np.zeros(arm_count, dtype=np.bool_),
            beaten_by=np.full(arm_count, NOBODY),
            strength=np.zeros(arm_count),
            mean_interval=unbounded,
            lift_interval=unbounded,
        )

    @property
    def active(self) -> BoolArray:
        return np.asarray(~self.withdrawn & (self.beaten_by == NOBODY))

    @property
    def samples(self) -> int:
        return int(self.counts.sum())

    def including(self, tally: Tally) -> Self:
        """This state with the tally's rewards counted."""
        arm_count = len(self.counts)
        counts = self.counts + tally.counts(arm_count)
        totals = self.totals + tally.totals(arm_count)
        before, means = self.totals / np.maximum(self.counts, 1), totals / np.maximum(counts, 1)
        rows = tally.scatter + tally.count * (tally.total / tally.count - means[tally.arm]) ** 2
        added = np.bincount(tally.arm, rows, arm_count) + self.counts * (before - means) ** 2
        return replace(self, counts=counts, totals=totals, scatter=self.scatter + added)

    def dump(self, algorithm: str) -> bytes:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        present = {name: value for name, value in values.items() if value is not None}
        return pack(f"{algorithm} state", _VERSION, present)

    @classmethod
    def load(cls, algorithm: str, arm_count: int, stored: bytes) -> Self:
        arrays = unpack(f"{algorithm} state", _VERSION, stored)
        values: dict[str, Any] = {
            name: array if array.ndim else array.item() for name, array in arrays.items()
        }
        state = cls(**values)
        if len(state.counts) != arm_count:
            raise ValueError(f"this state was saved for {len(state.counts)} arms, not {arm_count}")
        return state
