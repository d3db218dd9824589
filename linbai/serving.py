"""A phase that `Experiment` is serving, or whose rewards it awaits."""

from dataclasses import dataclass, field

import numpy as np

from linbai.arrays import FloatArray, IntArray
from linbai.phase import Phase
from linbai.rewards import RewardModel
from linbai.situation import OpenPhase
from linbai.tally import Tally


@dataclass
class ServedPhase:
    """A phase that has not settled. `pending` counts, per arm, suggestions with no answer yet."""

    phase: Phase
    slots: int
    pending: IntArray
    issued: int = 0
    arms: list[IntArray] = field(default_factory=list)
    rewards: list[FloatArray] = field(default_factory=list)
    tallied: tuple[int, Tally] | None = None

    def collected(self) -> tuple[IntArray, FloatArray]:
        nothing = np.zeros(0, dtype=np.int64)
        return np.concatenate([nothing, *self.arms]), np.concatenate([np.zeros(0), *self.rewards])

    def shown(self, reward: RewardModel) -> OpenPhase:
        """As the algorithm sees it. Suggestions that were answered with None are left out."""
        if self.tallied is None or self.tallied[0] != len(self.arms):
            self.tallied = len(self.arms), Tally.of(*self.collected(), reward)
        tally = self.tallied[1]
        return OpenPhase(self.phase, self.pending + tally.counts(len(self.pending)), tally)
