"""The evidence against each arm, and what it has decided."""

from dataclasses import dataclass, replace

import numpy as np

from linbai.arrays import BoolArray, FloatArray, IntArray
from linbai.phase import Phase


@dataclass(frozen=True)
class Bets:
    """One phase's bets: `stake` on each of `arms` trailing its `rival`, and the log `gain`."""

    arms: IntArray
    rival: IntArray
    stake: FloatArray
    gain: FloatArray

    @classmethod
    def none(cls) -> "Bets":
        nobody = np.zeros(0, dtype=np.int64)
        return cls(nobody, nobody, np.zeros(0), np.zeros(0))

    def as_counted(self, phase: Phase) -> "Bets":
        """Whoever cuts a phase short may have seen its rewards, so then only its losses count.

        Voiding the whole phase would let them void just the losses.
        """
        if not phase.interrupted:
            return self
        return replace(self, stake=np.zeros_like(self.stake), gain=np.minimum(self.gain, 0))


@dataclass(frozen=True)
class Account:
    """Log wealth per arm. An arm is `beaten` once that has reached the threshold.

    `credit` is epsilon times the stakes placed with the present `leader` as rival. An arm is
    `covered`, no more than epsilon above that leader, once wealth and credit together reach it.
    """

    log_wealth: FloatArray
    credit: FloatArray
    beaten: BoolArray
    covered: BoolArray
    leader: int

    @classmethod
    def opened(cls, arm_count: int, leader: int = -1) -> "Account":
        zeros, nobody = np.zeros(arm_count), np.zeros(arm_count, dtype=np.bool_)
        return cls(zeros, zeros, nobody, nobody, leader)

    def after(
        self, bets: Bets, epsilon: float, log_threshold: float, log_return: float = -np.inf
    ) -> "Account":
        """An arm is no longer beaten or covered once it falls below `log_return`.

        With no way back, a beaten arm's wealth stays as it is.
        """
        log_wealth = self.log_wealth.copy()
        final = self.beaten[bets.arms] & (log_return == -np.inf)
        log_wealth[bets.arms] += np.where(final, 0, bets.gain)
        credit = self.credit
        if epsilon:
            credit = credit.copy()
            credit[bets.arms] += epsilon * bets.stake * (bets.rival == self.leader)
        moved = Account(log_wealth, credit, self.beaten, self.covered, self.leader)
        return moved.judged(epsilon, log_threshold, log_return)

    def judged(self, epsilon: float, log_threshold: float, log_return: float) -> "Account":
        beaten = self.log_wealth >= np.where(self.beaten, log_return, log_threshold)
        covered = self.covered
        if epsilon:
            covered = self.log_wealth + self.credit >= np.where(covered, log_return, log_threshold)
        return Account(self.log_wealth, self.credit, beaten, covered, self.leader)

    def led_by(self, leader: int) -> "Account":
        """Credit earned against one leader says nothing of another."""
        if leader == self.leader:
            return self
        credit, covered = np.zeros_like(self.credit), np.zeros_like(self.covered)
        return replace(self, credit=credit, covered=covered, leader=leader)
