"""The search for the best m: who is on the shortlist, the bets against it, and where to look."""

from dataclasses import replace

import numpy as np

from linbai.arrays import FloatArray, IntArray
from linbai.live.account import Bets
from linbai.live.direct_bets import bets_against
from linbai.live.history import Observed
from linbai.live.needs import precision_for
from linbai.live.setting import Setting
from linbai.live.state import LiveState
from linbai.phase import Phase

# Head starts, in epsilons, and for members also in standard errors. A new round forfeits the
# credit, and every gain above the least.
_MEMBER_BONUS, _CONTROL_BONUS, _MEMBER_ERRORS = 0.2, 0.4, 0.5


def choose_members(setting: Setting, state: LiveState) -> LiveState:
    members, means = state.shortlist.members, state.estimates.shrunk
    active = state.active_under(linear=False)
    stands = len(members) == setting.top and active[members].all()
    if not stands or state.in_doubt(setting).any():
        score, errors = means.copy(), np.sqrt(state.estimates.shrunk_variance[members])
        score[members] += _MEMBER_BONUS * setting.epsilon + _MEMBER_ERRORS * errors
        if setting.problem.control is not None:
            score[setting.problem.control] += _CONTROL_BONUS * setting.epsilon
        order = np.lexsort((np.where(active, -score, state.direct.log_wealth), ~active))
        chosen = np.sort(order[~state.withdrawn[order]][: setting.top])
        if not np.array_equal(chosen, members):
            state, members = new_round(setting, state, chosen), chosen
    account = replace(state.direct, leader=int(members[means[members].argmax()]))
    return replace(state, direct=account, trusting=account)


def new_round(setting: Setting, state: LiveState, members: IntArray) -> LiveState:
    account = state.direct.led_by(-1)
    return replace(
        state,
        direct=account,
        trusting=account,
        ledger=state.ledger.after(state.shortlist.winnings(), setting.arm_count),
        shortlist=state.shortlist.renewed(members),
    )


def bets_on_members(
    setting: Setting, state: LiveState, phase: Phase, observed: Observed, reach: float
) -> list[Bets]:
    """For each member, the bets that the arms off the shortlist trail it. Members place none."""
    members, bettors = state.shortlist.members, observed.count > 0
    bettors[members] = False
    arms = np.flatnonzero(bettors)
    tolerance = np.where(state.direct.covered[arms], 0.0, setting.epsilon)
    return [
        bets_against(
            setting, state.estimates, observed, arms, np.full(len(arms), member), tolerance, reach
        ).as_counted(phase)
        if len(arms) and observed.count[member]
        else Bets.none()
        for member in members
    ]


def rewards_wanted(setting: Setting, state: LiveState, rivals: IntArray) -> FloatArray:
    """Each member is served as a lone leader would be, and each rival for its hardest bet."""
    shortlist, estimates = state.shortlist, state.estimates
    members, means, doubt = shortlist.members, estimates.shrunk, estimates.shrunk_variance
    lead = shortlist.gain[rivals] - shortlist.gain[rivals].min(axis=1, keepdims=True)
    evidence = state.direct.log_wealth[rivals, None] + lead + shortlist.credit[rivals]
    alone = estimates.noise.priced(setting, means[members]) * precision_for(
        setting,
        means[members] - means[rivals, None],
        doubt[members] + doubt[rivals, None],
        state.log_threshold(setting) - evidence,
    )
    leading = alone.max(axis=0) + np.linalg.norm(alone, axis=0)
    paired = alone / (1 - alone / leading)
    rewards = np.zeros(setting.arm_count)
    rewards[rivals], rewards[members] = paired.max(axis=1), np.linalg.norm(paired, axis=0)
    return rewards
