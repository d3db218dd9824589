"""All that the live method remembers, and what follows from it."""

import math
from dataclasses import dataclass

import numpy as np

from linbai.arrays import BoolArray, FloatArray, IntArray
from linbai.live.account import Account
from linbai.live.estimates import Estimates
from linbai.live.history import History
from linbai.live.ledger import Ledger
from linbai.live.period import Period
from linbai.live.setting import Setting
from linbai.live.shortlist import Shortlist
from linbai.live.stock import Stock
from linbai.live.trend import Trend


@dataclass(frozen=True)
class LiveState:
    """Two accounts: `direct` takes direct bets only, and `trusting` those of the model in use.

    Phases before `first_betting_phase` only feed the estimates. `decided_at` is the number of
    rewards when the linear model first had its answer and only the audit was left, or 0.

    `closed_reason` is what the evidence says now, and can change until it is `concluded`. The
    `ledger` has the stakes of `direct`, or of `trusting` under the model "linear". `upheld` is the
    arm that the latest phase's design disputed, or -1.

    `withdrawn` has every arm that is off offer, and `stock` says which of those may return.
    """

    history: History
    estimates: Estimates
    trusting: Account
    direct: Account
    withdrawn: BoolArray
    linear_in_use: bool
    ledger: Ledger
    period: Period
    trend: Trend
    stock: Stock
    shortlist: Shortlist
    linear_ruled_out: bool = False
    restarts: int = 0
    first_betting_phase: int = 2
    decided_at: float = 0.0
    closed_reason: str = ""
    concluded: bool = False
    upheld: int = -1

    @property
    def leader(self) -> int:
        """The arm that a close would name; -1 before any reward."""
        return self.trusting.leader

    @property
    def leaders(self) -> IntArray:
        """All the arms that a close would name, the best-looking first."""
        if not len(members := self.shortlist.members):
            return np.array([self.leader] if self.leader >= 0 else [], dtype=np.int64)
        return members[np.lexsort((-self.means[members], members != self.leader))]

    @property
    def means(self) -> FloatArray:
        return self.estimates.fitted if self.linear_in_use else self.estimates.shrunk

    def log_threshold(self, setting: Setting) -> float:
        return self.restarts * math.log(2) - math.log(setting.problem.delta / setting.top)

    def active_under(self, linear: bool) -> BoolArray:
        """Direct comparison discards an arm only when both accounts have beaten it."""
        beaten = self.trusting.beaten if linear else self.trusting.beaten & self.direct.beaten
        return ~(beaten | self.withdrawn)

    def active(self) -> BoolArray:
        active = self.active_under(self.linear_in_use)
        if self.leader >= 0:
            active[self.leader] = active[self.shortlist.members] = True
        return active

    def unheard(self, phase: int) -> BoolArray:
        """The arms whose rewards in this phase may not be their own, since they went off offer."""
        return self.withdrawn | (self.stock.counts_from > phase)

    def in_doubt(self, setting: Setting) -> BoolArray:
        """The arms that still stand between the leader and a close."""
        settled = self.trusting.beaten | self.trusting.covered
        if not self.linear_in_use:
            settled &= self.direct.beaten | self.direct.covered
        doubt = ~(settled | self.withdrawn)
        if self.leader >= 0:
            doubt[self.leader] = doubt[self.shortlist.members] = False
            if self.linear_in_use:
                doubt &= setting.twin_group != setting.twin_group[self.leader]
        return doubt

    def log_evidence(self, with_credit: bool) -> FloatArray:
        """Each arm's log wealth in the model in use."""
        evidence = self.trusting.log_wealth + with_credit * self.trusting.credit
        if self.linear_in_use:
            return evidence
        return np.minimum(evidence, self.direct.log_wealth + with_credit * self.direct.credit)
