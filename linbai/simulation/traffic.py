"""How simulated visitors fall short of the ideal: late rewards, lost rewards and drift."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from linbai.arrays import FloatArray
from linbai.simulation.environments import Environment


@dataclass(frozen=True, kw_only=True)
class Traffic:
    """Time is counted in visitors. `delay` and `missing` take one number, or one per arm.

    Attributes:
        delay: How many more visitors arrive before a reward does.
        missing: The chance that a reward never arrives. It is left out, not counted as 0.
        window: How long a suggestion waits for its reward; by default the longest delay.
        drift: Maps a phase's number and the visitors before it to a shift of every arm's mean.
        scattered: Each delay is drawn, within the window, from an exponential with mean `delay`.
        changes: Pairs of a number of visitors, and the environment from then on. The last one is
            the truth that a winner is judged by.
    """

    delay: ArrayLike = 0
    missing: ArrayLike = 0.0
    window: int | None = None
    drift: Callable[[int, int], float] | None = None
    scattered: bool = False
    changes: Sequence[tuple[int, Environment]] = ()

    def per_arm(self, arm_count: int) -> tuple[FloatArray, FloatArray, float]:
        """Each arm's delay, each arm's chance of a missing reward, and the window."""
        delay = _per_arm(self.delay, arm_count, "delay")
        missing = _per_arm(self.missing, arm_count, "missing")
        if not (np.isfinite(delay) & (delay >= 0)).all():
            raise ValueError("delay must be a number of visitors, 0 or more")
        if not ((missing >= 0) & (missing < 1)).all():
            raise ValueError("missing must be at least 0 and below 1")
        window = float(delay.max() if self.window is None else self.window)
        if window < delay.max():
            raise ValueError(
                f"a window of {window:g} visitors is shorter than the delay of {delay.max():g}, "
                "so those rewards would all be late"
            )
        return delay, missing, window

    def arrived(self, ages: FloatArray, delay: FloatArray, window: float) -> FloatArray:
        """The chance that a reward with each `delay` has arrived, for a column of ages."""
        if not self.scattered or not window:
            return (ages >= delay).astype(np.float64)
        rate = 1 / np.maximum(delay, 1e-9)
        return np.expm1(-rate * np.clip(ages, 0, window)) / np.expm1(-rate * window)


def _per_arm(values: ArrayLike, arm_count: int, name: str) -> FloatArray:
    array = np.asarray(values, dtype=float)
    if array.shape not in ((), (arm_count,)):
        raise ValueError(f"{name} must be one number, or one for each of the {arm_count} arms")
    return np.broadcast_to(array, (arm_count,))
