"""What is known in advance about a reward: its noise, or its range."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from linbai.arrays import FloatArray, IntArray
from linbai.errors import InputError

# Squares of rewards, summed over billions of them, must stay finite and above zero.
_LARGEST = 1e100
_SMALLEST = 1e-100

# A stored format. As shares of the range, bin 0 is the minimum alone and bin k is
# (edge k-1, edge k]. The bins narrow toward the minimum, where most revenue lies.
_UPPER_EDGES = np.concatenate([[0.0], 2.0 ** np.arange(-12, -5), np.arange(1, 33) / 32])
_LOWER_EDGES = np.concatenate([[0.0], _UPPER_EDGES[:-1]])


@dataclass(frozen=True)
class Gaussian:
    """Any real reward whose noise is normal, or lighter-tailed, with at most this deviation."""

    sigma: float = 1.0

    def __post_init__(self) -> None:
        if not _SMALLEST <= self.sigma <= _LARGEST:
            raise InputError(
                f"sigma must be a positive number from 1e-100 to 1e100: {self.sigma}",
                field="reward.sigma",
            )

    def check(self, values: FloatArray) -> None:
        """Raise ValueError if a value cannot be such a reward."""
        _require_within(values, -_LARGEST, _LARGEST)

    def bins(self, values: FloatArray) -> IntArray:
        """The tally row of each value."""
        return np.zeros(len(values), dtype=np.int64)


@dataclass(frozen=True)
class Binary:
    """A click or a conversion: 0 or 1."""

    min: ClassVar[float] = 0.0
    max: ClassVar[float] = 1.0

    def check(self, values: FloatArray) -> None:
        """Raise ValueError if a value cannot be such a reward."""
        wrong = (values != 0) & (values != 1)
        if wrong.any():
            raise ValueError(f"a binary reward must be 0 or 1: {values[wrong][0]}")

    def bins(self, values: FloatArray) -> IntArray:
        """The tally row of each value."""
        return (np.asarray(values) > 0.5).astype(np.int64)

    def edges(self, bins: IntArray) -> tuple[FloatArray, FloatArray]:
        """The least and the greatest value of each bin."""
        values = bins.astype(np.float64)
        return values, values


@dataclass(frozen=True)
class Bounded:
    """A rating or an amount that always lies from `min` to `max`."""

    min: float
    max: float

    def __post_init__(self) -> None:
        if not (abs(self.min) <= _LARGEST and abs(self.max) <= _LARGEST):
            raise ValueError(f"min and max must be finite, within ±1e100: {self.min}, {self.max}")
        if self.max - self.min < max(_SMALLEST, 1e4 * math.ulp(self.max)):
            raise InputError(
                f"max must be clearly above min: min {self.min}, max {self.max}", field="reward.max"
            )

    def check(self, values: FloatArray) -> None:
        """Raise ValueError if a value cannot be such a reward."""
        _require_within(values, self.min, self.max)

    def bins(self, values: FloatArray) -> IntArray:
        """The tally row of each value."""
        share = (np.asarray(values) - self.min) / (self.max - self.min)
        return np.searchsorted(_UPPER_EDGES[:-1], share).astype(np.int64)

    def edges(self, bins: IntArray) -> tuple[FloatArray, FloatArray]:
        """The least and the greatest value of each bin."""
        width = self.max - self.min
        return self.min + width * _LOWER_EDGES[bins], self.min + width * _UPPER_EDGES[bins]


RewardModel = Gaussian | Binary | Bounded


def _require_within(values: FloatArray, low: float, high: float) -> None:
    wrong = ~((values >= low) & (values <= high))
    if wrong.any():
        raise ValueError(f"a reward must be a number from {low:g} to {high:g}: {values[wrong][0]}")
