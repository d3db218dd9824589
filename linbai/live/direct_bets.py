"""Bets that compare an arm's own rewards with its rival's."""

import numpy as np

from linbai.arrays import BoolArray, FloatArray, IntArray
from linbai.live import wealth
from linbai.live.account import Bets
from linbai.live.estimates import Estimates
from linbai.live.gaps import gap_to_stake_on
from linbai.live.history import Observed
from linbai.live.setting import Setting


def direct_bets(
    setting: Setting,
    earlier: Estimates,
    observed: Observed,
    active: BoolArray,
    leader: int,
    tolerance: FloatArray,
    reach: float = 0.0,
) -> Bets:
    """Bet against every active arm that the phase observed.

    Rivals, stakes and centres depend on `earlier` and on the phase's counts, never its rewards.
    No stake is sized for a gap of less than `reach` of this phase's standard errors.
    """
    arms = np.flatnonzero(active & (observed.count > 0))
    if len(arms) < 2:
        return Bets.none()
    rival = _rivals(earlier, observed.count, arms, leader, tolerance)
    allowed = tolerance[arms] * (rival == leader)
    return bets_against(setting, earlier, observed, arms, rival, allowed, reach)


def bets_against(
    setting: Setting,
    earlier: Estimates,
    observed: Observed,
    arms: IntArray,
    rival: IntArray,
    tolerance: FloatArray,
    reach: float,
) -> Bets:
    """One bet for each of the sorted `arms`. The phase observed them and their rivals."""
    own_count, rival_count = observed.count[arms], observed.count[rival]
    own_mean, rival_mean = earlier.shrunk[arms], earlier.shrunk[rival]
    own_share = own_count / (own_count + rival_count)
    pairs = own_share * rival_count
    gap = rival_mean - own_mean
    # If the two were equal, their mean would be the pooled one. The best stake uses its variance.
    variance = earlier.noise.priced(setting, rival_mean - gap * own_share)
    guess = gap_to_stake_on(
        gap,
        earlier.shrunk_variance[arms] + earlier.shrunk_variance[rival],
        np.sqrt(variance),
        tolerance,
    )
    guess = np.maximum(guess, reach * np.sqrt(variance / pairs))
    stake = guess * pairs / variance
    if not setting.bounded:
        seen = observed.total[rival] / rival_count - observed.total[arms] / own_count
        return Bets(arms, rival, stake, wealth.gaussian_gain(stake, seen, variance / pairs))

    own_centre = np.minimum(own_mean + guess * (1 - own_share), setting.high)
    rival_centre = np.maximum(rival_mean - guess * own_share, setting.low)
    loss = np.maximum(
        (setting.high - own_centre) / own_count, (rival_centre - setting.low) / rival_count
    )
    stake /= np.maximum(1, stake * loss / wealth.LARGEST_LOSS)
    tally = observed.tally
    rows = np.flatnonzero(np.bincount(arms, minlength=setting.arm_count)[tally.arm])
    bet = np.searchsorted(arms, tally.arm[rows])
    by_row = wealth.bounded_gain(setting, tally, rows, (-stake / own_count)[bet], own_centre[bet])
    gain = np.bincount(bet, by_row, len(arms)).astype(np.float64)
    rows = np.flatnonzero(np.bincount(rival, minlength=setting.arm_count)[tally.arm])
    stakes = (stake / rival_count)[:, None] * (rival[:, None] == tally.arm[rows])
    gain += wealth.bounded_gain(setting, tally, rows, stakes, rival_centre[:, None]).sum(axis=1)
    return Bets(arms, rival, stake, gain)


def _rivals(
    earlier: Estimates, count: FloatArray, arms: IntArray, leader: int, tolerance: FloatArray
) -> IntArray:
    """For each arm, the rival that promises the most evidence.

    That is mostly the leader, but a phase planned long ago may have served another arm far more.
    """
    if len(arms) == 2:
        return arms[::-1]
    means, counts = earlier.shrunk[arms], count[arms]
    ranked = np.argsort(means + (arms == leader) * (means.max() - means.min()), kind="stable")
    choices = np.array([ranked[-1], ranked[-2], ranked[counts[ranked].argmax()]])
    hope = np.sqrt(earlier.shrunk_variance[arms]) / 2
    gaps = means[choices, None] - means + hope + (arms[choices, None] == leader) * tolerance[arms]
    promise = np.maximum(gaps, hope / 4) / np.sqrt(1 / counts[choices, None] + 1 / counts)
    promise[(0, 1, 2), choices] = -1
    rival: IntArray = arms[choices[promise.argmax(axis=0)]]
    return rival
