"""Version 1's `auto`: the linear model is in use until a test of its fit fails."""

from dataclasses import replace

import numpy as np

from linbai.live.fit_check import GOOD_FIT, POOR_FIT, fit_p_value
from linbai.live.setting import Setting
from linbai.live.state import LiveState
from linbai.live.v1.audit import Audit


def choose_model(setting: Setting, state: LiveState) -> LiveState:
    if state.linear_ruled_out:
        return state
    if not state.active_under(linear=True).any():
        return replace(state, linear_in_use=False, linear_ruled_out=True)
    p_value = fit_p_value(setting, state.history, state.estimates)
    linear = p_value >= POOR_FIT if state.linear_in_use else p_value > GOOD_FIT
    return state if linear == state.linear_in_use else replace(state, linear_in_use=linear)


def review_answer(setting: Setting, state: LiveState) -> tuple[LiveState, bool]:
    groups = setting.twin_group[state.active()]
    if np.count_nonzero(groups == setting.twin_group[state.leader]) > 1:
        return replace(state, linear_in_use=False, linear_ruled_out=True), False
    rewards = float(state.history.count.sum())
    state = replace(state, decided_at=state.decided_at or rewards)
    return state, Audit.of(setting, state).allows_close(rewards / state.decided_at)
