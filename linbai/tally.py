"""All that is kept of a phase's rewards."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from linbai.arrays import BoolArray, FloatArray, IntArray
from linbai.rewards import RewardModel


@dataclass(frozen=True)
class Tally:
    """One row per (arm, bin) that holds a reward, sorted by arm and then by bin.

    `total` is the sum of a row's rewards, and `scatter` the sum of their squared deviations from
    the row's own mean.
    """

    arm: IntArray
    bin: IntArray
    count: IntArray
    total: FloatArray
    scatter: FloatArray

    @classmethod
    def of(cls, arms: ArrayLike, values: ArrayLike, reward: RewardModel) -> "Tally":
        """Tally single rewards: `values[i]` came from `arms[i]`."""
        shown = np.asarray(arms, dtype=np.int64)
        rewards = np.asarray(values, dtype=np.float64)
        if shown.ndim != 1 or shown.shape != rewards.shape:
            raise ValueError(
                f"arms and rewards must be lists of one length: {shown.shape}, {rewards.shape}"
            )
        reward.check(rewards)
        bins = reward.bins(rewards)
        stride = int(bins.max(initial=0)) + 1
        keys, first, row, count = np.unique(
            shown * stride + bins, return_index=True, return_inverse=True, return_counts=True
        )
        # Measuring from one of the row's own rewards keeps the digits of rewards near 1e9.
        origin = rewards[first]
        offsets = rewards - origin[row]
        offset_total = np.bincount(row, offsets, len(keys))
        scatter = np.bincount(row, (offsets - (offset_total / count)[row]) ** 2, len(keys))
        return cls(
            arm=keys // stride,
            bin=keys % stride,
            count=count.astype(np.int64),
            total=origin * count + offset_total,
            scatter=scatter.astype(np.float64),
        )

    @classmethod
    def merged(cls, tallies: Sequence["Tally"]) -> "Tally":
        """One tally of all the rewards in one or more."""
        arm, bins, count, total, scatter = (
            np.concatenate([getattr(tally, name) for tally in tallies])
            for name in ("arm", "bin", "count", "total", "scatter")
        )
        stride = int(bins.max(initial=0)) + 1
        keys, row = np.unique(arm * stride + bins, return_inverse=True)
        counts, totals = np.bincount(row, count), np.bincount(row, total).astype(np.float64)
        between = count * np.square(total / count - (totals / counts)[row])
        scatters = np.bincount(row, scatter + between).astype(np.float64)
        return cls(keys // stride, keys % stride, counts.astype(np.int64), totals, scatters)

    def without(self, withdrawn: BoolArray) -> "Tally":
        """This tally less the rows of the withdrawn arms."""
        if len(self.arm) and not 0 <= self.arm.min() <= self.arm.max() < len(withdrawn):
            raise ValueError(f"a tally's arms must be from 0 to {len(withdrawn) - 1}")
        if not withdrawn.any():
            return self
        kept = ~withdrawn[self.arm]
        arm, bins, count = self.arm[kept], self.bin[kept], self.count[kept]
        return Tally(arm, bins, count, self.total[kept], self.scatter[kept])

    def counts(self, arm_count: int) -> IntArray:
        """The number of rewards of each arm."""
        return np.bincount(self.arm, self.count, arm_count).astype(np.int64)

    def totals(self, arm_count: int) -> FloatArray:
        """The sum of the rewards of each arm."""
        return np.bincount(self.arm, self.total, arm_count).astype(np.float64)
