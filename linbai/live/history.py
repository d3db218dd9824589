"""Running sums per arm over all settled phases."""

from dataclasses import dataclass, replace

import numpy as np

from linbai.arrays import FloatArray
from linbai.phase import Phase
from linbai.tally import Tally

_RECENT_DECAY = 0.5


@dataclass(frozen=True)
class Observed:
    """One phase's tally with the count and total of every arm."""

    tally: Tally
    count: FloatArray
    total: FloatArray

    @classmethod
    def of(cls, tally: Tally, arm_count: int) -> "Observed":
        count = np.bincount(tally.arm, tally.count, arm_count).astype(np.float64)
        return cls(tally, count, tally.totals(arm_count))


@dataclass(frozen=True)
class History:
    """`total` is as observed. `mean` follows shifts of all arms, so it is at today's baseline.

    `scatter` is the sum of squared deviations from each arm's own mean, over all arms.
    `recent` is `served` with older phases fading out.
    """

    served: FloatArray
    recent: FloatArray
    count: FloatArray
    total: FloatArray
    mean: FloatArray
    scatter: float
    drifting: bool

    @classmethod
    def empty(cls, arm_count: int) -> "History":
        zeros = np.zeros(arm_count)
        return cls(zeros, zeros, zeros, zeros, zeros, scatter=0.0, drifting=False)

    def shifted(self, shift: float) -> "History":
        return replace(self, mean=self.mean + shift, drifting=True) if shift else self

    def including(self, phase: Phase, observed: Observed) -> "History":
        tally = observed.tally
        slots = np.bincount(phase.arms, phase.slots, len(self.count))
        count = self.count + observed.count
        change = observed.total - observed.count * self.mean
        mean = self.mean + change / np.maximum(count, 1)
        scatter = (
            tally.scatter.sum()
            + tally.count @ np.square(tally.total / tally.count - mean[tally.arm])
            + self.count @ np.square(mean - self.mean)
        )
        return History(
            served=self.served + slots,
            recent=_RECENT_DECAY * self.recent + slots,
            count=count,
            total=self.total + observed.total,
            mean=mean,
            scatter=self.scatter + float(scatter),
            drifting=self.drifting,
        )
