"""The best m so far, and the m bets that every other arm has against them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from linbai.arrays import FloatArray, IntArray
from linbai.live.account import Account, Bets


@dataclass(frozen=True)
class Shortlist:
    """Column k has each arm's log `gain` and `credit` against `members[k]` in this round.

    A round lasts while the members stay the same. An arm's account moves by the least of its gains.
    `won` is the sum of what it ended rounds with, where that was positive.
    """

    members: IntArray
    gain: FloatArray
    credit: FloatArray
    won: FloatArray

    @classmethod
    def empty(cls, arm_count: int, top: int) -> "Shortlist":
        """With no columns if only the best arm is sought."""
        zeros = np.zeros((arm_count, top if top > 1 else 0))
        return cls(np.zeros(0, dtype=np.int64), zeros, zeros, np.zeros(arm_count))

    def after(
        self, account: Account, bets: Sequence[Bets], epsilon: float
    ) -> tuple["Shortlist", Account]:
        """Take in one set of bets per member. The account has yet to be judged."""
        gain, credit = self.gain.copy(), self.credit.copy()
        for column, each in enumerate(bets):
            gain[each.arms, column] += each.gain
            credit[each.arms, column] += epsilon * each.stake
        least = gain.min(axis=1)
        account = replace(
            account,
            log_wealth=account.log_wealth + (least - self.gain.min(axis=1)),
            credit=(gain + credit).min(axis=1) - least,
        )
        return replace(self, gain=gain, credit=credit), account

    def winnings(self) -> Bets:
        """What this round has added to each arm's evidence, once for every member."""
        least = self.gain.min(axis=1)
        arms = np.repeat(np.flatnonzero(least > 0), len(self.members))
        return Bets(arms, np.resize(self.members, len(arms)), least[arms], least[arms])

    def renewed(self, members: IntArray) -> "Shortlist":
        zeros = np.zeros_like(self.gain)
        return Shortlist(members, zeros, zeros, self.won + np.maximum(self.gain.min(axis=1), 0))
