"""Version 1's audit: could a discarded arm be better than the features say? It has a budget."""

import math
from dataclasses import dataclass

import numpy as np

from linbai.arrays import FloatArray
from linbai.geometry import squared_lengths
from linbai.live.setting import Setting
from linbai.live.state import LiveState

_REWARDS_PER_ARM, _REWARDS_AT_MOST = 5, 2500
# Under `missing: drop`, an arm that never gets a reward must not hold up the audit for ever. It is
# silent once other arms' response rate would have brought it this many.
_SILENT_AFTER = 20
# An odd arm is one this far above the leader, in standard deviations of the fitted means.
_ODD_MARGIN = 0.5
_CLEARED, _SUSPECT = math.log(1 / 10), math.log(10)
# The leader's lead, in standard errors that allow for misfit: a clear one, and a doubtful one.
_CLEAR_LEAD, _DOUBTFUL_LEAD = 2.0, 1.0
# Arms this close to the leader, as a share of the typical distance, are taken to share its misfit.
_NEIGHBOUR = 0.15
# Multiples of the rewards that the linear answer took. Past the first, only an arm that looks
# better than its features say holds up the close; past the second, only one that looks odd.
BUDGET, _LAST_CALL = 1.5, 2.0
# The audit's share of traffic: until its minimum is met, while arms are uncleared, and after.
_AUDIT_FIRST, _AUDIT_CLEARING, _AUDIT_AFTER = 0.5, 0.2, 0.03


@dataclass(frozen=True)
class Audit:
    """What must be seen before `auto` closes on the features.

    `owed` is each arm's rewards toward the minimum. `odds` is the log likelihood ratio of "odd"
    to "as fitted". `lead` is the leader's lead over each arm once misfit is allowed for.
    `wanted` is a guess at the rewards per arm that would settle both.
    """

    owed: FloatArray
    owed_in_all: float
    odds: FloatArray
    lead: FloatArray
    wanted: FloatArray

    @classmethod
    def of(cls, setting: Setting, state: LiveState) -> "Audit":
        history, estimates, leader = state.history, state.estimates, state.leader
        present = ~state.withdrawn
        arms = int(np.count_nonzero(present))
        minimum = min(_REWARDS_PER_ARM * arms, _REWARDS_AT_MOST)
        each = math.ceil(minimum / arms)
        heard = history.count > 0
        response_rate = history.count.sum() / max(history.served @ heard, 1)
        others = present & (heard | (history.served * response_rate < _SILENT_AFTER))
        owed = np.maximum(each - history.count, 0) * others
        others[leader] = False

        fitted = estimates.fitted
        centred = fitted - fitted.sum() / len(fitted)
        margin = _ODD_MARGIN * math.sqrt(centred @ centred / len(fitted)) + setting.epsilon
        rise = np.maximum(fitted[leader] - fitted, 0) + max(margin, 1e-9 * setting.unit)
        midway = fitted + rise / 2
        variance = estimates.noise.variance(setting, midway)
        odds = history.count * rise * (history.mean - midway) / variance
        odds[~others] = -np.inf
        to_clear = (odds > _CLEARED) * 2 * (np.clip(odds, _CLEARED, 3) - _CLEARED + 1)
        wanted = to_clear * variance / np.square(rise)

        distance = squared_lengths(setting.points - setting.points[leader])
        others &= distance > (_NEIGHBOUR * setting.typical_distance) ** 2
        gap = estimates.shrunk[leader] - estimates.shrunk + setting.epsilon
        doubt = estimates.shrunk_variance[leader] + estimates.shrunk_variance
        lead = np.where(others, gap / np.sqrt(doubt), np.inf)
        close = np.flatnonzero(lead < _CLEAR_LEAD)
        if len(close):
            more = 2 * variance[close] / doubt[close] * (_CLEAR_LEAD + 0.5 - lead[close].clip(0))
            wanted[close] = np.maximum(wanted[close], more)
            wanted[leader] = math.sqrt(more @ more)
        return cls(owed, max(0.0, owed.sum() - (each * arms - minimum)), odds, lead, wanted)

    def allows_close(self, spent: float) -> bool:
        """`spent` is the rewards so far, over those that the linear answer took."""
        if self.owed_in_all or self.odds.max() > _SUSPECT:
            return False
        if spent < BUDGET:
            return not self.wanted.any()
        return spent >= _LAST_CALL or bool(self.lead.min() >= _DOUBTFUL_LEAD)


def with_audit(setting: Setting, state: LiveState, rewards: FloatArray) -> FloatArray:
    audit = Audit.of(setting, state)
    if audit.owed_in_all:
        extra, share = audit.owed * (audit.owed_in_all / audit.owed.sum()), _AUDIT_FIRST
    elif audit.wanted.any():
        extra, share = audit.wanted, _AUDIT_CLEARING
    else:
        extra, share = (~state.withdrawn).astype(np.float64), _AUDIT_AFTER
    scale = float(rewards.sum() / extra.sum()) * share / (1 - share) if rewards.any() else 1.0
    combined: FloatArray = rewards + scale * extra
    return combined
