"""Whether an arm's gap to the leader differs between earlier and later phases."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from linbai.arrays import BoolArray, FloatArray
from linbai.live.history import Observed
from linbai.live.noise import Noise
from linbai.live.pairs import pairs_with
from linbai.live.setting import Setting

# Each phase the recent sums fade by this much, so they cover about the last third of the rewards.
_FADE = 0.88
_FADING = np.array([1, 1, 1, _FADE, _FADE, _FADE, _FADE**2])[:, None]
_SIGNS = np.array([1, -1, 1, 1, -1, 1, 1])
# The chance of a false alarm at one look, over all arms. A run has a few dozen looks.
_ALARM = 2e-4
_FEWEST_CLICKS = 5


@dataclass(frozen=True)
class Trend:
    """Sums of each arm's `Pairs` with `leader`: plain, fading, and the variance of the fading.

    `changed` and `against` are the first pair whose gap has clearly changed, or -1.
    """

    sums: FloatArray
    leader: int = -1
    changed: int = -1
    against: int = -1

    @classmethod
    def empty(cls, arm_count: int) -> "Trend":
        return cls(np.zeros((len(_FADING), arm_count)))

    def including(
        self, setting: Setting, noise: Noise, observed: Observed, leader: int, contending: BoolArray
    ) -> "Trend":
        if leader < 0 or self.changed >= 0:
            return self
        sums = self.sums
        if leader != self.leader:
            # Only the pair of the old and the new leader goes on.
            sums = np.zeros_like(sums)
            sums[:, self.leader] = _SIGNS * self.sums[:, leader]
        pairs = pairs_with(setting, noise, observed.count, observed.total, leader)
        sums = _FADING * sums + np.array([*pairs, *pairs, pairs.variance])
        fewest = max(_FEWEST_CLICKS * noise.rewards_per_click(setting), 1)
        arms = np.flatnonzero(contending & (sums[3] > fewest) & (sums[0] - sums[3] > fewest))
        if len(arms):
            weight, excess, variance, late_weight, late_excess, shared, late = sums[:, arms]
            change = late_excess / late_weight - excess / weight
            doubt = late / late_weight**2 - 2 * shared / (late_weight * weight)
            # An arm paired in one phase alone has no change, and no doubt but rounding error.
            squared = change**2 / (doubt + (1 + 1e-9) * variance / weight**2)
            if squared.max() > ndtri(_ALARM / (2 * len(arms))) ** 2:
                return Trend(sums, leader, int(arms[squared.argmax()]), leader)
        return Trend(sums, leader)
