"""The truth in a simulation: what each arm's rewards look like.

An environment draws a phase's tally straight from its counts, with the distribution that one
reward at a time would give. So a phase of a million visitors costs as much as a phase of ten.
"""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from linbai.arrays import FloatArray, IntArray
from linbai.rewards import Binary, Bounded, Gaussian, RewardModel
from linbai.tally import Tally

# A Gauss rule with this many points shares its first 31 moments with the beta distribution.
_BETA_POINTS = 16


class Environment(ABC):
    """Arms with known `means`, whose rewards fit the model `reward`."""

    means: FloatArray
    reward: RewardModel

    @abstractmethod
    def draw(self, counts: IntArray, rng: np.random.Generator, shift: float = 0.0) -> Tally:
        """Tally `counts[i]` rewards of each arm i, with every arm's mean moved by `shift`."""


class GaussianMeans(Environment):
    """Normal rewards around `means`, with standard deviation `sigma`."""

    def __init__(self, means: ArrayLike, sigma: float = 1.0) -> None:
        self.means = _vector(means, "means")
        self.reward = Gaussian(sigma)
        self.sigma = sigma

    def draw(self, counts: IntArray, rng: np.random.Generator, shift: float = 0.0) -> Tally:
        arms = np.flatnonzero(counts)
        n = counts[arms]
        total = rng.normal(n * (self.means[arms] + shift), self.sigma * np.sqrt(n))
        # Cochran: the scatter is sigma² times a chi-square with n − 1 degrees, whatever the sum.
        scatter = self.sigma**2 * rng.gamma((n - 1) / 2, 2.0)
        return Tally(arms, np.zeros_like(arms), n, total, scatter)


class ClickRates(Environment):
    """Rewards of 0 or 1, where arm i gives 1 with probability `rates[i]`."""

    def __init__(self, rates: ArrayLike) -> None:
        self.means = _vector(rates, "click rates")
        self.reward = Binary()
        _check_range(self.means, 0.0, 1.0, "click rate")

    def draw(self, counts: IntArray, rng: np.random.Generator, shift: float = 0.0) -> Tally:
        rates = self.means + shift
        if shift:
            _check_range(rates, 0.0, 1.0, "drifted click rate")
        clicks = rng.binomial(counts, rates)
        table = np.column_stack([counts - clicks, clicks])
        arms, bins = np.nonzero(table)
        n = table[arms, bins]
        return Tally(arms, bins, n, (n * bins).astype(float), np.zeros(len(n)))


class Replay(Environment):
    """Rewards drawn, with replacement, from past outcomes.

    Row r says that arm `arms[r]` got the reward `values[r]`, `counts[r]` times. Counts may be any
    non-negative weights. Every arm from 0 to the largest needs a row.
    """

    def __init__(
        self, arms: ArrayLike, values: ArrayLike, counts: ArrayLike, reward: RewardModel
    ) -> None:
        arm, value, weight = _merged_outcomes(arms, values, counts)
        self.reward = reward
        self._range = _range_of(reward)
        _check_range(value, *self._range, "past reward")
        if isinstance(reward, Binary) and not np.isin(value, (0, 1)).all():
            raise ValueError("a binary reward must be 0 or 1")
        chance = weight / np.bincount(arm, weight)[arm]
        self.means = np.bincount(arm, chance * value).astype(float)
        self._blocks = _blocks(arm, value, chance)

    @classmethod
    def guessed(cls, means: ArrayLike, reward: Bounded, spread: ArrayLike | None = None) -> Self:
        """Bounded rewards with the given means, where there are no past outcomes.

        `spread` is the standard deviation of one reward, for all arms or for each, and the shape
        is then a beta distribution's. Without it every reward is at an end of the range, which
        is the noisiest case that the means allow.
        """
        low, high = _range_of(reward)
        centre = _vector(means, "means")
        _check_range(centre, low, high, "mean")
        share = (centre - low) / (high - low)
        if spread is None:
            points = np.broadcast_to([0.0, 1.0], (len(share), 2))
            weights = np.column_stack([1 - share, share])
        else:
            deviation = np.broadcast_to(np.asarray(spread, dtype=float), share.shape)
            _check_spread(deviation, centre, low, high)
            points, weights = _beta_points(share, deviation / (high - low))
        arms = np.repeat(np.arange(len(share)), points.shape[1])
        values = np.clip(low + (high - low) * points, low, high)
        return cls(arms, values.ravel(), weights.ravel(), reward)

    def draw(self, counts: IntArray, rng: np.random.Generator, shift: float = 0.0) -> Tally:
        parts = []
        if shift and not isinstance(self.reward, Gaussian):
            # Sending a share of each arm's rewards to one end moves all means alike, in range.
            _check_range(self.means + shift, *self._range, "drifted mean")
            end = self._range[1] if shift > 0 else self._range[0]
            moved = rng.binomial(counts, np.minimum(shift / (end - self.means), 1.0))
            parts.append((np.arange(len(counts)), np.full(len(counts), end), moved))
            counts, shift = counts - moved, 0.0
        for arms, values, chances in self._blocks:
            served = np.flatnonzero(counts[arms])
            drawn = rng.multinomial(counts[arms[served]], chances[served])
            rows, columns = np.nonzero(drawn)
            picked = served[rows]
            parts.append((arms[picked], values[picked, columns] + shift, drawn[rows, columns]))
        arm, value, count = (np.concatenate(column) for column in zip(*parts, strict=True))
        seen = count > 0
        return _tally_of_repeats(arm[seen], value[seen], count[seen], self.reward)


def _tally_of_repeats(
    arms: IntArray, values: FloatArray, repeats: IntArray, reward: RewardModel
) -> Tally:
    bins = reward.bins(values)
    width = int(bins.max(initial=0)) + 1
    keys, first, row = np.unique(arms * width + bins, return_index=True, return_inverse=True)
    count = np.bincount(row, repeats, len(keys))
    # Measured from one of its own values, a row of equal rewards has a scatter of exactly 0.
    offset = values - values[first][row]
    mean_offset = np.bincount(row, repeats * offset, len(keys)) / count
    scatter = np.bincount(row, repeats * (offset - mean_offset[row]) ** 2, len(keys))
    total = count * (values[first] + mean_offset)
    return Tally(keys // width, keys % width, count.astype(np.int64), total, scatter.astype(float))


def _merged_outcomes(
    arms: ArrayLike, values: ArrayLike, counts: ArrayLike
) -> tuple[IntArray, FloatArray, FloatArray]:
    """One row per arm and value, sorted, with no empty rows."""
    arm = np.asarray(arms)
    value, weight = _vector(values, "past rewards"), _vector(counts, "counts")
    if not arm.shape == value.shape == weight.shape:
        raise ValueError("arms, values and counts must have the same length")
    if arm.dtype.kind not in "iu" or arm.min() < 0:
        raise ValueError("arms must be indices from 0")
    if weight.min() < 0:
        raise ValueError(f"counts cannot be negative, got {weight.min():g}")
    empty = np.flatnonzero(np.bincount(arm, weight) == 0)
    if len(empty):
        raise ValueError(f"arm {empty[0]} has no past outcomes")
    pairs, row = np.unique(np.column_stack([arm, value]), axis=0, return_inverse=True)
    merged = np.bincount(row.ravel(), weight).astype(float)
    kept = merged > 0
    return pairs[kept, 0].astype(np.int64), pairs[kept, 1], merged[kept]


def _blocks(
    arm: IntArray, value: FloatArray, chance: FloatArray
) -> list[tuple[IntArray, FloatArray, FloatArray]]:
    """Padded tables of values and chances, so that one multinomial call serves many arms.

    Arms are grouped by their number of values, or one long history would widen every row. The
    padding goes first, since the last column takes whatever probability rounding leaves over.
    """
    sizes = np.bincount(arm)
    from_end = np.cumsum(sizes)[arm] - np.arange(len(arm))
    groups = np.log2(sizes).astype(int) // 4
    blocks = []
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group)
        inside = groups[arm] == group
        cells = np.searchsorted(members, arm[inside]), -from_end[inside]
        values, chances = np.zeros((2, len(members), sizes[members].max()))
        values[cells], chances[cells] = value[inside], chance[inside]
        blocks.append((members, values, chances))
    return blocks


def _beta_points(mean: FloatArray, deviation: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Points and weights of each beta distribution's Gauss rule (Golub and Welsch)."""
    size = np.maximum(mean * (1 - mean) / deviation**2 - 1, 1e-12)[:, None]
    k = np.arange(_BETA_POINTS)
    canonical = np.empty((len(mean), 2 * _BETA_POINTS))
    canonical[:, 0::2] = (mean[:, None] * size + k) / (size + 2 * k)
    canonical[:, 1::2] = (k + 1) / (size + 2 * k + 1)
    chain = np.zeros_like(canonical)
    chain[:, 1:] = canonical[:, :-1]
    chain[:, 2:] *= 1 - canonical[:, :-2]
    jacobi = np.zeros((len(mean), _BETA_POINTS, _BETA_POINTS))
    jacobi[:, k, k] = chain[:, 0::2] + chain[:, 1::2]
    jacobi[:, k[1:], k[:-1]] = np.sqrt(chain[:, 1:-1:2] * chain[:, 2::2])
    points, vectors = np.linalg.eigh(jacobi)
    return points, vectors[:, 0, :] ** 2


def _range_of(reward: RewardModel) -> tuple[float, float]:
    if isinstance(reward, Gaussian):
        return -np.inf, np.inf
    return (0.0, 1.0) if isinstance(reward, Binary) else (reward.min, reward.max)


def _vector(values: ArrayLike, name: str) -> FloatArray:
    vector = np.array(values, dtype=float)
    if vector.ndim != 1 or not len(vector) or not np.isfinite(vector).all():
        raise ValueError(f"{name} must be a list of finite numbers")
    return vector


def _check_range(values: FloatArray, low: float, high: float, name: str) -> None:
    outside = values[(values < low) | (values > high)]
    if len(outside):
        raise ValueError(f"a {name} of {outside[0]:g} is outside the range {low:g} to {high:g}")


def _check_spread(deviation: FloatArray, means: FloatArray, low: float, high: float) -> None:
    widest = np.sqrt((means - low) * (high - means))
    impossible = np.flatnonzero(~((deviation > 0) & (deviation <= widest)))
    if len(impossible):
        arm = impossible[0]
        raise ValueError(
            f"rewards from {low:g} to {high:g} with a mean of {means[arm]:g} need a standard "
            f"deviation above 0 and at most {widest[arm]:.4g}, got {deviation[arm]:g}"
        )
