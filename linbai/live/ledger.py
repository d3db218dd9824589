"""The sum of each arm's stakes against each rival, and the bound that follows from it."""

from dataclasses import dataclass

import numpy as np

from linbai.arrays import BoolArray, FloatArray, IntArray
from linbai.live.account import Account, Bets

# Leaving a stake out only loosens the bound, so the smallest go when there are too many.
_MOST_PER_ARM = 16


@dataclass(frozen=True)
class Ledger:
    """`stake[i]` belongs to `pair[i]` = rival · arm count + arm. Pairs are sorted."""

    pair: IntArray
    stake: FloatArray

    @classmethod
    def empty(cls) -> "Ledger":
        return cls(np.zeros(0, dtype=np.int64), np.zeros(0))

    def after(self, bets: Bets, arm_count: int) -> "Ledger":
        pairs = np.concatenate([self.pair, bets.rival * arm_count + bets.arms])
        pair, row = np.unique(pairs, return_inverse=True)
        stake = np.bincount(row, np.concatenate([self.stake, bets.stake])).astype(np.float64)
        if len(pair) > (most := _MOST_PER_ARM * arm_count):
            kept = np.sort(np.argsort(-stake, kind="stable")[:most])
            pair, stake = pair[kept], stake[kept]
        return Ledger(pair, stake)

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
