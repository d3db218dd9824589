"""A working guess at a reward's variance, given its mean."""

from dataclasses import dataclass

import numpy as np

from linbai.arrays import FloatArray
from linbai.live.setting import Setting

_STEADY_CLICKS = 20


@dataclass(frozen=True)
class Noise:
    """Variance is `dispersion` times sigma², or times (mean − low)(high − mean).

    The second is exact for clicks at dispersion 1, and follows ratings and revenue well. `level`
    is the mean of all rewards; it keeps an arm with no click yet from a variance of zero.
    """

    level: float
    dispersion: float

    def variance(self, setting: Setting, means: FloatArray) -> FloatArray:
        if not setting.bounded:
            return np.full(means.shape, self.dispersion * setting.unit**2)
        least = setting.low + 0.25 * (self.level - setting.low)
        most = setting.high - 0.25 * (setting.high - self.level)
        means = np.minimum(np.maximum(means, least), most)
        return self.dispersion * (means - setting.low) * (setting.high - means)

    def rewards_per_click(self, setting: Setting) -> float:
        """How skewed rewards are: for rare clicks, 1 / their rate. 0 with no range."""
        if not setting.bounded:
            return 0.0
        share = (self.level - setting.low) / setting.unit
        return self.dispersion / (share * (1 - share))

    def steadied(self, setting: Setting, means: FloatArray, count: FloatArray) -> FloatArray:
        """Means to take variances from, kept near `level` until an arm has many clicks' worth.

        Weighting an arm by its own few rewards would favour those with no click, and drag every
        fit toward zero.
        """
        if not setting.bounded:
            return means
        trust = count / (count + _STEADY_CLICKS * self.rewards_per_click(setting))
        return self.level + trust * (means - self.level)

    def priced(self, setting: Setting, means: FloatArray) -> FloatArray:
        """The variance that a bet pays for: a declared sigma counts whatever is observed."""
        if setting.bounded:
            return self.variance(setting, means)
        return np.full(means.shape, setting.unit**2)
