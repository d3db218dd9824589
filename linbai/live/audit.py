"""What the arms' own rewards must show before `auto` closes on the features.

Unlike a bet, each check is worked out in hindsight from all rewards so far, so it is quicker and
has no proof. It can only hold a close back, and it has no budget.
"""

import math

import numpy as np
from scipy.special import log_ndtr, rel_entr

from linbai.arrays import BoolArray, FloatArray, IntArray
from linbai.geometry import squared_lengths
from linbai.live.history import History
from linbai.live.left_out import LeftOut
from linbai.live.setting import Setting
from linbai.live.state import LiveState

# The share of arms thought to lie anywhere among the others, whatever their features.
_STRAYS = 0.2
# Misfit may put an arm over epsilon above the leader with this share of delta.
_MISFIT_RISK = 1 / 3
# In standard errors above the leader, for arms that are otherwise excused.
_CONTRADICTION = 2.0
# With fewer rewards, a bounded arm's mean is too far from normal for a likelihood to judge it.
_FEWEST_REWARDS = 5
# Under `missing: drop`, an arm that never gets a reward must not hold up the audit for ever. It is
# silent once other arms' response rate would have brought it this many.
_SILENT_AFTER = 20
# Near twins lie this close, as a share of the typical distance between arms. Their margin is in
# standard deviations of the fitted means.
_NEAR, _NEAR_MARGIN = 0.25, 0.5


def near_twins(setting: Setting, leader: int) -> BoolArray:
    """The arms so close to the leader that they are taken to share its misfit.

    There are none unless the features have no constant and the arms are too few to measure misfit,
    as in the paper's instance. Two prices or past rates that nearly agree earn no such trust.
    """
    if setting.has_intercept or setting.arm_count >= 2 * setting.rank:
        return np.zeros(setting.arm_count, dtype=np.bool_)
    distance = np.sqrt(squared_lengths(setting.points - setting.points[leader]))
    near: BoolArray = (distance > 0) & (distance < _NEAR * setting.typical_distance)
    return near


def audit_passes(setting: Setting, state: LiveState) -> bool:
    return bool(audit_evidence(setting, state).min() >= state.log_threshold(setting))


def audit_evidence(setting: Setting, state: LiveState) -> FloatArray:
    """For each arm, its weakest check or else its direct evidence, on the scale of log wealth."""
    history, direct, leader = state.history, state.direct, state.leader
    same_leader = direct.leader == leader
    settled = direct.beaten | (direct.covered & same_leader)
    evidence = np.where(settled, np.inf, direct.log_wealth + direct.credit * same_leader)
    judged = history.count >= (_FEWEST_REWARDS if setting.bounded else 1)
    if judged[leader]:
        arms = np.flatnonzero(judged)
        near = near_twins(setting, leader)[arms]
        checks, variance = _weakest_check(setting, state, arms, near)
        excess = history.mean[arms] - history.mean[leader] - setting.epsilon
        contradicts = excess > (near | settled[arms]) * _CONTRADICTION * np.sqrt(variance)
        evidence[arms] = np.where(contradicts, 0, np.maximum(evidence[arms], checks))
    evidence[silent_arms(history) | state.withdrawn] = evidence[leader] = np.inf
    return evidence


def silent_arms(history: History) -> BoolArray:
    """The arms that never get a reward, so that only the features can judge them."""
    heard = history.count > 0
    response_rate = history.count.sum() / max(history.served @ heard, 1)
    silent: BoolArray = ~heard & (history.served * response_rate >= _SILENT_AFTER)
    return silent


def _weakest_check(
    setting: Setting, state: LiveState, arms: IntArray, near: BoolArray
) -> tuple[FloatArray, FloatArray]:
    """For each of `arms`, the leader among them: that, and the variance of the leader's lead."""
    estimates, at = state.estimates, int(np.searchsorted(arms, state.leader))
    tolerance = np.hypot(setting.epsilon, near * _NEAR_MARGIN * estimates.fitted.std())
    variance = _lead_variance(setting, state, arms, tolerance)
    left_out = LeftOut.of(setting, state, arms)
    not_odd = _odds_against_odd(left_out, at, estimates.misfit, tolerance, variance)
    means, doubts = left_out.posterior()
    lead = (means[at] - means + setting.epsilon) / np.sqrt(doubts[at] + doubts)
    survives = math.log(_MISFIT_RISK) - log_ndtr(-lead)
    return np.where(near, not_odd, np.minimum(not_odd, survives)), variance


def _odds_against_odd(
    left_out: LeftOut, leader: int, misfit: float, tolerance: FloatArray, variance: FloatArray
) -> FloatArray:
    """The log likelihood ratio of "below the leader" to "`tolerance` above it", on own rewards.

    The features only say how far below to expect. If they are wrong, the ratio grows more slowly.
    """
    lead = left_out.mean[leader] - left_out.mean
    # Two normal priors on the gap, each cut off at zero: as predicted, and anywhere.
    anywhere = np.ones_like(lead)
    gaps = left_out.mean[leader] - np.array([left_out.predicted, left_out.mean.mean() * anywhere])
    doubts = np.array([left_out.error + misfit, 2 * left_out.spread * anywhere])
    doubts += left_out.noise[leader]
    total, surprise = doubts + variance, lead - gaps
    odds = np.square(lead + tolerance) / variance - np.square(surprise) / total
    odds = (odds + np.log(variance / total)) / 2
    afterwards = (gaps + doubts / total * surprise) / np.sqrt(doubts / total * variance)
    odds += log_ndtr(afterwards) - log_ndtr(gaps / np.sqrt(doubts))
    mixed: FloatArray = np.logaddexp(odds[0] + math.log(1 - _STRAYS), odds[1] + math.log(_STRAYS))
    return mixed


def _lead_variance(
    setting: Setting, state: LiveState, arms: IntArray, tolerance: FloatArray
) -> FloatArray:
    """The variance of the leader's own mean less each arm's, if that arm is `tolerance` above."""
    history, noise, leader = state.history, state.estimates.noise, state.leader
    count, mean = history.count[arms], history.mean[arms]
    per_pair: FloatArray = 1 / count + 1 / history.count[leader]
    if not setting.bounded:
        return setting.unit**2 * max(1.0, noise.dispersion) * per_pair
    # Rare clicks are skewed, so take the variance that gives a normal the binomial's deviance.
    surplus = history.mean[leader] - mean + tolerance
    raised = mean + surplus / (count * per_pair)
    half_deviance = count * _divergence(setting, mean, raised) + history.count[leader] * (
        _divergence(setting, history.mean[[leader]], raised - tolerance)
    )
    matched = noise.dispersion * np.square(surplus) / np.maximum(2 * half_deviance, 1e-6)
    return np.where(half_deviance > 1e-6, matched, noise.variance(setting, raised) * per_pair)


def _divergence(setting: Setting, seen: FloatArray, truth: FloatArray) -> FloatArray:
    p, q = (np.clip((mean - setting.low) / setting.unit, 1e-9, 1 - 1e-9) for mean in (seen, truth))
    divergence: FloatArray = rel_entr(p, q) + rel_entr(1 - p, 1 - q)
    return divergence
