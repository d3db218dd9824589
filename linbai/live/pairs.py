"""Every arm against one of them, within a phase, where both met the same visitors."""

from typing import NamedTuple

import numpy as np

from linbai.arrays import FloatArray
from linbai.live.noise import Noise
from linbai.live.setting import Setting


class Pairs(NamedTuple):
    """`excess` is `weight` times an arm's lead over the other; `variance` is that of `excess`.

    All three add up over phases, and a change of baseline between phases does not enter them.
    """

    weight: FloatArray
    excess: FloatArray
    variance: FloatArray


def pairs_with(
    setting: Setting, noise: Noise, count: FloatArray, total: FloatArray, other: int
) -> Pairs:
    """`count` and `total` have the arms along their last axis."""
    other_count, other_total = count[..., [other]], total[..., [other]]
    both = np.maximum(count + other_count, 1)
    weight = count * other_count / both
    weight[..., other] = 0
    excess = (total * other_count - other_total * count) / both
    return Pairs(weight, excess, weight * noise.priced(setting, (total + other_total) / both))
