"""Each arm's mean over the whole period, with a phase weighted by all of its traffic."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from linbai.arrays import BoolArray, FloatArray
from linbai.live.history import Observed
from linbai.live.setting import Setting


@dataclass(frozen=True)
class Period:
    """`total` is what each arm would have earned from all `traffic`, and has this `variance`."""

    traffic: float
    total: FloatArray
    variance: FloatArray

    @classmethod
    def empty(cls, arm_count: int) -> "Period":
        return cls(0.0, np.zeros(arm_count), np.zeros(arm_count))

    def including(self, observed: Observed, means: FloatArray, variance: FloatArray) -> "Period":
        """An arm that the phase missed counts as its entry in `means`, at the phase's level."""
        traffic, count = float(observed.count.sum()), np.maximum(observed.count, 1)
        level = (observed.total.sum() - observed.count @ means) / traffic
        mean = np.where(observed.count > 0, observed.total / count, means + level)
        return Period(
            self.traffic + traffic,
            self.total + traffic * mean,
            self.variance + traffic**2 * variance / count,
        )

    def with_newcomers(self, arm_count: int, leader: int) -> "Period":
        """A new arm is level with the leader over the time before it came."""
        added = (0, arm_count - len(self.total))
        total, variance = (
            np.pad(sums, added, constant_values=sums[leader])
            for sums in (self.total, self.variance)
        )
        return Period(self.traffic, total, variance)

    def ahead_of(self, setting: Setting, arm: int, present: BoolArray) -> BoolArray:
        """The arms that did better than `arm` over the period, by more than epsilon.

        Among many thinly served arms some are ahead by luck, so a lead must exceed what the
        luckiest would have. With one rival any lead counts.
        """
        luck = -ndtri(0.5 / max(int(present.sum()) - 1, 1))
        lead = self.total - self.total[arm] - setting.epsilon * self.traffic
        ahead: BoolArray = present & (lead > luck * np.sqrt(self.variance + self.variance[arm]))
        return ahead
