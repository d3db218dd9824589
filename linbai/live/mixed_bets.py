"""The trusting account's bets while `auto` compares directly: linear ones where they promise more.

A direct close needs this account too, so part of its wealth always follows the direct bets.
"""

import math
from dataclasses import replace

import numpy as np

from linbai.arrays import FloatArray
from linbai.geometry import squared_lengths
from linbai.live.account import Bets
from linbai.live.estimates import regress
from linbai.live.history import Observed
from linbai.live.linear_bets import linear_bets
from linbai.live.setting import Setting
from linbai.live.state import LiveState

# A linear bet must cut the gap's variance to this share. Otherwise it is the direct bet, less well
# informed.
_LESS_VARIANCE = 0.9
# The likely gap between the top arms, in standard deviations of the means.
_TOP_GAP = 0.3
# A larger gap is staked on once it is this many standard errors clear.
_CLEAR = 2.0
# The trusting account keeps this share of the direct account's wealth on the direct bets.
_RESERVE = 1 / 3


def mixed_bets(
    setting: Setting, state: LiveState, observed: Observed, direct: Bets, reach: float
) -> Bets:
    """The choice depends on earlier phases and on this one's counts, never on its rewards."""
    earlier, leader, epsilon = state.estimates, state.leader, setting.epsilon
    midway = (earlier.shrunk + earlier.shrunk[leader]) / 2
    precision = observed.count / earlier.noise.priced(setting, midway)
    # What this phase's fit would find if the means are as they seem, misfit included.
    expected, root = regress(setting.points, precision, earlier.shrunk, earlier.fitted)
    linear_gap = np.maximum(expected[leader] - expected + epsilon, 0)
    direct_gap = np.maximum(earlier.shrunk[leader] - earlier.shrunk + epsilon, 0)
    paired = precision / np.maximum(precision + precision[leader], 1e-300) * precision[leader]
    variance_ratio = squared_lengths((setting.points - setting.points[leader]) @ root) * paired
    chosen = np.square(linear_gap) > variance_ratio * np.square(direct_gap)
    chosen &= (variance_ratio < _LESS_VARIANCE) & state.active_under(linear=False)
    chosen &= setting.twin_group != setting.twin_group[leader]
    if not chosen.any():
        return direct
    tolerance = epsilon * (~state.trusting.covered).astype(np.float64)
    guide, widest = replace(earlier, fitted=expected), _widest_gap(setting, state, linear_gap)
    linear = linear_bets(setting, guide, observed, chosen, leader, tolerance, reach, widest)
    return hedged(state, direct, linear, epsilon)


def hedged(state: LiveState, direct: Bets, linear: Bets, epsilon: float) -> Bets:
    """Split each arm's trusting wealth between its linear bet and its direct one, or none.

    That wealth then stays above `_RESERVE` times the direct account's, with credit and without,
    however wrong the features are. The rival of every linear bet must be the leader.
    """
    arms = linear.arms
    direct_gain, direct_stake = np.zeros((2, len(state.withdrawn)))
    direct_gain[direct.arms] = direct.gain
    direct_stake[direct.arms] = direct.stake * (direct.rival == state.leader)
    behind = state.direct.log_wealth - state.trusting.log_wealth
    behind += np.maximum(state.direct.credit - state.trusting.credit, 0)
    part = np.minimum(_RESERVE * np.exp(np.clip(behind[arms], -30, 30)), 1 - 1e-9)
    parts = np.array([np.log(part) + direct_gain[arms], np.log1p(-part) + linear.gain])
    stake, gain = linear.stake, np.logaddexp(*parts)
    if epsilon:
        # The stake whose credit is what the two parts earn together.
        credits = epsilon * np.array([direct_stake[arms], linear.stake])
        stake = (np.logaddexp(*(parts + credits)) - gain) / epsilon
    kept = ~np.isin(direct.arms, arms)
    return Bets(
        np.append(direct.arms[kept], arms),
        np.append(direct.rival[kept], linear.rival),
        np.append(direct.stake[kept], stake),
        np.append(direct.gain[kept], gain),
    )


def _widest_gap(setting: Setting, state: LiveState, gap: FloatArray) -> FloatArray:
    """The largest gap to stake on.

    Poor arms must wait for the audit anyway, so beating them early gains nothing. Staking on large
    gaps would only cost the close rivals the wealth that they need at the end.
    """
    estimates, points = state.estimates, setting.points
    error = squared_lengths((points - points.mean(axis=0)) @ estimates.root).mean()
    spread = math.sqrt(max(estimates.fitted.var() - 1.5 * error, 0.05 * error))
    doubt = squared_lengths((points - points[state.leader]) @ estimates.root) + 2 * estimates.misfit
    return np.maximum(gap - _CLEAR * np.sqrt(doubt), max(_TOP_GAP * spread, setting.epsilon))
