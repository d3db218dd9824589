"""What a bet wins on a phase's rewards.

With stake λ_i on each reward of arm i, both factors here have a mean of at most
exp(sum of n_i λ_i mu_i). Bets make that sum s · (mu_rival − mu_j), so the best arm cannot gain.
"""

import numpy as np

from linbai.arrays import FloatArray, IntArray
from linbai.live.setting import Setting
from linbai.rewards import Bounded
from linbai.tally import Tally

# The share of its wealth that a bet may lose on one reward.
LARGEST_LOSS = 0.9


def gaussian_gain(stake: FloatArray, gap: FloatArray, variance: FloatArray) -> FloatArray:
    """Log of the factor, for an unbiased `gap` whose noise is sub-Gaussian with `variance`."""
    return stake * (gap - stake * variance / 2)


def largest_loss(setting: Setting, stakes: FloatArray, centres: FloatArray) -> FloatArray:
    """The most that λ(r − m) can fall below zero."""
    return np.maximum(stakes * (centres - setting.low), stakes * (centres - setting.high))


def bounded_gain(
    setting: Setting, tally: Tally, rows: IntArray, stakes: FloatArray, centres: FloatArray
) -> FloatArray:
    """A lower bound on the sum of λ(m − low) + log(1 + λ(r − m)) over each row's rewards r.

    The last axis of `stakes` and `centres` runs along `rows`. The bound is Taylor's about the
    row's mean, with the worst curvature within its bin, and is exact where a bin holds one value.
    The caller owes the term low · sum of n λ, which is zero when the stakes balance.
    """
    count = tally.count[rows]
    deviations = tally.total[rows] / count - centres
    gain: FloatArray = count * (stakes * (centres - setting.low) + np.log1p(stakes * deviations))
    reward = setting.problem.reward
    if isinstance(reward, Bounded) and tally.scatter.any():
        lower, upper = reward.edges(tally.bin[rows])
        least = 1 + np.minimum(stakes * (lower - centres), stakes * (upper - centres))
        gain -= np.square(stakes / least) * (tally.scatter[rows] / 2)
    return gain
