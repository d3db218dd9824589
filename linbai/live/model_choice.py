"""What `auto` decides: when the features may close an experiment, and so which model is in use.

It compares arms directly, while the trusting account gathers linear bets. The linear model comes
into use once that account has its answer and the audit agrees, or to tell near twins apart.
"""

from dataclasses import replace

import numpy as np

from linbai.arrays import BoolArray
from linbai.live.audit import audit_passes, near_twins, silent_arms
from linbai.live.fit_check import GOOD_FIT, POOR_FIT, fit_p_value
from linbai.live.needs import paired_rewards, precision_needed
from linbai.live.setting import Setting
from linbai.live.state import LiveState
from linbai.live.v1 import model_choice as v1

# Features are of use while the misfit's variance is under this share of the fit's.
_MOST_MISFIT = 0.25
# The direct proof has no condition: finish it if it needs under this share of the rewards so far.
_WORTH_FINISHING = 0.15


def starts_linear(setting: Setting) -> bool:
    return setting.model == "linear" or (setting.model == "auto" and _is_v1(setting))


def choose_model(setting: Setting, state: LiveState) -> LiveState:
    """Called after each phase's estimates, before the leaders are chosen."""
    if setting.model != "auto" or state.stock.changed:
        return state
    if _is_v1(setting):
        return v1.choose_model(setting, state)
    linear = _separates_near_twins(setting, state) or _has_linear_answer(setting, state)
    return state if linear == state.linear_in_use else replace(state, linear_in_use=linear)


def review_answer(setting: Setting, state: LiveState) -> tuple[LiveState, bool]:
    """Called when no arm is in doubt: the next state, and whether it may close.

    If the model in use has changed, the caller chooses the leaders again and starts over.
    """
    if setting.model != "auto" or not state.linear_in_use:
        return state, True
    if _is_v1(setting):
        return v1.review_answer(setting, state)
    if unproven(state).any():
        # Only the leader's twins can be left, and no linear bet tells them apart.
        return replace(state, linear_in_use=False, linear_ruled_out=True), False
    return state, audit_passes(setting, state)


def features_may_close(setting: Setting, state: LiveState) -> bool:
    """Whether `auto`, while it compares directly, should work toward a linear close."""
    if setting.model != "auto" or _is_v1(setting) or state.leader < 0 or state.stock.changed:
        return False
    fitting = state.estimates.misfit <= _MOST_MISFIT * state.estimates.fitted.var()
    return bool(fitting and state.active_under(linear=True)[state.leader])


def features_mislead(setting: Setting, state: LiveState) -> bool:
    """Whether to warn that the features do not explain the rewards."""
    rejected = fit_p_value(setting, state.history, state.estimates) < POOR_FIT
    if setting.model == "linear":
        return rejected
    if _is_v1(setting):
        return rejected or not (state.linear_in_use or state.linear_ruled_out)
    return rejected and not (state.linear_in_use or features_may_close(setting, state))


def unproven(state: LiveState) -> BoolArray:
    """The leader's rivals that the trusting account has neither beaten nor covered."""
    rivals = state.active_under(linear=True) & ~state.trusting.covered
    rivals[state.leader] = False
    return rivals


def _is_v1(setting: Setting) -> bool:
    return setting.problem.method_version == 1


def _separates_near_twins(setting: Setting, state: LiveState) -> bool:
    """Their own rewards would take too long, so the linear model takes over while it fits."""
    if state.leader < 0 or state.linear_ruled_out or not state.active_under(linear=True).any():
        return False
    if not (near_twins(setting, state.leader) & ~state.withdrawn).any():
        return False
    p_value = fit_p_value(setting, state.history, state.estimates)
    return p_value >= POOR_FIT if state.linear_in_use else p_value > GOOD_FIT


def _has_linear_answer(setting: Setting, state: LiveState) -> bool:
    if not features_may_close(setting, state) or unproven(state).any():
        return False
    return not direct_is_near(setting, state) and audit_passes(setting, state)


def direct_is_near(setting: Setting, state: LiveState) -> bool:
    """Whether the direct proof needs so few more rewards that it is worth finishing."""
    direct = replace(state, linear_in_use=False)
    rivals = np.flatnonzero(direct.in_doubt(setting))
    if not len(rivals):
        return True
    if silent_arms(state.history)[rivals].any():
        return False
    rewards = paired_rewards(setting, direct, rivals, precision_needed(setting, direct, rivals))
    return bool(rewards.sum() < _WORTH_FINISHING * state.history.count.sum())
