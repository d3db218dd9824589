"""How many more rewards the rivals are thought to need."""

import math

import numpy as np

from linbai.arrays import FloatArray, IntArray
from linbai.geometry import squared_lengths
from linbai.live.setting import Setting
from linbai.live.state import LiveState

# Gaps are uncertain, so a rival's need counts this many variances of its gap on top of the gap
# squared, and the needs are evened out by this power. Neither value is critical.
_CAUTION, _EVENING = 2.0, 0.6


def precision_needed(
    setting: Setting, state: LiveState, rivals: IntArray, evidence: FloatArray | None = None
) -> FloatArray:
    """For each rival, 1 / the variance of its gap at which its evidence should be complete."""
    estimates, leader = state.estimates, state.leader
    if state.linear_in_use:
        directions = setting.points[leader] - setting.points[rivals]
        variance = squared_lengths(directions @ estimates.root)
    else:
        variance = estimates.shrunk_variance[leader] + estimates.shrunk_variance[rivals]
    if evidence is None:
        evidence = state.log_evidence(with_credit=True)
    missing = state.log_threshold(setting) - evidence[rivals]
    return precision_for(setting, state.means[leader] - state.means[rivals], variance, missing)


def precision_for(
    setting: Setting, lead: FloatArray, variance: FloatArray, missing: FloatArray
) -> FloatArray:
    """The same for any bets, from the estimated `lead` and the `missing` log evidence."""
    gap = np.maximum(lead, 0) + setting.epsilon
    needed = 2 * (np.maximum(missing, 0) + 1) / (np.square(gap) + _CAUTION * variance)
    evened: FloatArray = needed.max() * (needed / needed.max()) ** _EVENING
    return evened


def paired_rewards(
    setting: Setting, state: LiveState, rivals: IntArray, needed: FloatArray
) -> FloatArray:
    """The fewest rewards of the leader and the rivals alone that give the precision needed.

    Minimise n + sum of n_j subject to 1/n + 1/n_j = 1/h_j. The optimum has n² = sum of n_j², and
    n close to max(h) + |h|.
    """
    variance = state.estimates.noise.priced(setting, state.means[[state.leader]])
    alone = needed * variance
    leading = alone.max() + math.sqrt(alone @ alone)
    rewards = np.zeros(setting.arm_count)
    rewards[rivals] = alone / (1 - alone / leading)
    rewards[state.leader] = math.sqrt(rewards @ rewards)
    return rewards
