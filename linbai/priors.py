"""What is believed of the arms from elsewhere: a past result, or other segments."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from linbai.arrays import FloatArray
from linbai.errors import InputError

_LARGEST = 1e100
_MOST_WEIGHT = 1e12


@dataclass(frozen=True)
class Priors:
    """Arm i's `mean[i]` is worth `weight[i]` rewards. A weight of 0 says nothing."""

    mean: FloatArray
    weight: FloatArray

    @classmethod
    def of(cls, entries: Sequence[Mapping[str, float] | None]) -> "Priors | None":
        """From one `{"mean", "weight"}` or None per arm. None if no arm has a prior."""
        mean, weight = np.zeros((2, len(entries)))
        for arm, entry in enumerate(entries):
            if entry is None:
                continue
            if not isinstance(entry, Mapping) or set(entry) != {"mean", "weight"}:
                raise InputError(
                    f"a prior needs a mean and a weight, and nothing else: {entry!r}",
                    field=f"arms.{arm}.prior",
                )
            for name, values in (("mean", mean), ("weight", weight)):
                value = entry[name]
                values[arm] = value if isinstance(value, Real) else math.nan
        priors = cls(mean, weight)
        priors.check(-math.inf, math.inf)
        return priors if weight.any() else None

    def check(self, low: float, high: float) -> None:
        """`low` and `high` are the reward's range."""
        possible = (self.mean >= low) & (self.mean <= high) | (self.weight == 0)
        within = "" if low == -math.inf else f" from {low:g} to {high:g}"
        for name, fine, wanted in (
            ("mean", possible & (abs(self.mean) <= _LARGEST), within),
            (
                "weight",
                (self.weight >= 0) & (self.weight <= _MOST_WEIGHT),
                f" from 0 to {_MOST_WEIGHT:g}",
            ),
        ):
            if not fine.all():
                raise InputError(
                    f"a prior's {name} must be a finite number{wanted}",
                    field=f"arms.{fine.argmin()}.prior.{name}",
                )

    def first(self, arm_count: int) -> "Priors":
        """The priors of so many arms. Arms past the end have none."""
        added = (0, max(arm_count - len(self.mean), 0))
        return Priors(np.pad(self.mean[:arm_count], added), np.pad(self.weight[:arm_count], added))

    def entries(self) -> list[dict[str, float] | None]:
        """The inverse of `of`."""
        pairs = zip(self.mean.tolist(), self.weight.tolist(), strict=True)
        return [{"mean": mean, "weight": weight} if weight else None for mean, weight in pairs]

    def to_dict(self) -> dict[str, Any]:
        return {"mean": self.mean.tolist(), "weight": self.weight.tolist()}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Priors":
        return cls(*(np.array(stored[name], dtype=np.float64) for name in ("mean", "weight")))
