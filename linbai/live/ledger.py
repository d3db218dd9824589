"""The sum of each arm's stakes and gains against each rival, and the bound that follows."""

from dataclasses import dataclass

import numpy as np

from linbai.arrays import BoolArray, FloatArray, IntArray
from linbai.live.account import Account, Bets

# Leaving a stake out only loosens the bound, so the smallest go when there are too many.
_MOST_PER_ARM = 16


@dataclass(frozen=True)
class Ledger:
    """`stake[i]` and the log `gain[i]` belong to `pair[i]` = rival · arm count + arm.

    Pairs are sorted. `loose` is the most that each arm can have won in pairs that were left out.
    """

    pair: IntArray
    stake: FloatArray
    gain: FloatArray
    loose: FloatArray

    @classmethod
    def empty(cls, arm_count: int) -> "Ledger":
        return cls(np.zeros(0, dtype=np.int64), np.zeros(0), np.zeros(0), np.zeros(arm_count))

    def after(self, bets: Bets, arm_count: int) -> "Ledger":
        pairs = np.concatenate([self.pair, bets.rival * arm_count + bets.arms])
        pair, row = np.unique(pairs, return_inverse=True)
        stake = np.bincount(row, np.concatenate([self.stake, bets.stake])).astype(np.float64)
        gain = np.bincount(row, np.concatenate([self.gain, bets.gain])).astype(np.float64)
        if len(pair) <= (most := _MOST_PER_ARM * arm_count):
            return Ledger(pair, stake, gain, self.loose)
        order = np.argsort(-stake, kind="stable")
        kept, left = np.sort(order[:most]), order[most:]
        loose = np.bincount(pair[left] % arm_count, np.maximum(gain[left], 0), arm_count)
        return Ledger(pair[kept], stake[kept], gain[kept], self.loose + loose)

    def grown(self, arm_count: int) -> "Ledger":
        rival, arm = np.divmod(self.pair, len(self.loose))
        loose = np.pad(self.loose, (0, arm_count - len(self.loose)))
        return Ledger(rival * arm_count + arm, self.stake, self.gain, loose)

    def won_against(self, rivals: BoolArray) -> FloatArray:
        """The most that each arm's log wealth can owe to any subset of these rivals."""
        if not rivals.any():
            return np.zeros(len(rivals))
        rival, arm = np.divmod(self.pair, len(rivals))
        return self.loose + np.bincount(arm, np.maximum(self.gain, 0) * rivals[rival], len(rivals))

    def against(self, rival: int, arm_count: int) -> FloatArray:
        """What each arm has staked with this rival."""
        first = rival * arm_count
        rows = slice(*np.searchsorted(self.pair, [first, first + arm_count]))
        stakes = np.zeros(arm_count)
        stakes[self.pair[rows] - first] = self.stake[rows]
        return stakes


def shortfall_bound(
    ledger: Ledger, account: Account, arm: int, rivals: BoolArray, log_threshold: float
) -> float:
    """How far the best of `rivals` can be above `arm`, unless the promise has already failed."""
    open_question = rivals & ~account.beaten
    open_question[arm] = False
    stakes = ledger.against(arm, len(rivals))[open_question]
    if not stakes.all():
        return np.inf
    return float(((log_threshold - account.log_wealth[open_question]) / stakes).max(initial=0))
