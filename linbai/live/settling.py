"""From one phase's tally to the next state: bets, estimates, model, leader, close."""

from dataclasses import replace

import numpy as np

from linbai.arrays import BoolArray, FloatArray
from linbai.live.account import Account
from linbai.live.direct_bets import direct_bets
from linbai.live.drift import baseline_shift
from linbai.live.history import Observed
from linbai.live.linear_bets import linear_bets
from linbai.live.model_choice import choose_model, review_answer
from linbai.live.setting import Setting
from linbai.live.state import LiveState
from linbai.phase import Phase
from linbai.tally import Tally

# Head starts for the lead, in epsilons. A change of leader forfeits the credit earned so far.
_INCUMBENT_BONUS, _CONTROL_BONUS = 0.2, 0.4


def settle(setting: Setting, state: LiveState, phase: Phase, tally: Tally) -> LiveState:
    # A withdrawn arm's users are shown another arm, so its late rewards are not its own.
    tally = tally.without(state.withdrawn)
    observed = Observed.of(tally, setting.arm_count)
    if not len(tally.arm):
        return replace(state, history=state.history.including(phase, observed))
    first = not state.history.count.any()
    if not (first or state.closed_reason) and phase.number >= state.first_betting_phase:
        state = _place_bets(setting, state, observed)
    shift = baseline_shift(setting, state.history, state.estimates, observed)
    history = state.history.shifted(shift).including(phase, observed)
    estimates = state.estimates.updated(setting, history, first)
    state = replace(state, history=history, estimates=estimates)
    if state.closed_reason:
        return state
    state = choose_model(setting, state)
    return _close_if_decided(setting, choose_leaders(setting, state))


def withdraw(setting: Setting, state: LiveState, arm: int, next_phase: int) -> LiveState:
    if not 0 <= arm < setting.arm_count:
        raise ValueError(f"arm must be from 0 to {setting.arm_count - 1}: {arm}")
    if state.withdrawn[arm]:
        return state
    withdrawn = state.withdrawn.copy()
    withdrawn[arm] = True
    if withdrawn.all():
        raise ValueError("the last arm cannot be withdrawn")
    was_leader = arm == state.leader
    discarded = not state.active_under(setting.model == "linear")[arm] and not was_leader
    state = replace(state, withdrawn=withdrawn)
    if discarded or (state.closed_reason and not was_leader):
        return state
    # The arm may have beaten the best of those that remain, so the evidence starts again. The
    # level halves only if some phase could have bet at the present one.
    fresh = Account.opened(setting.arm_count)
    over = bool(state.closed_reason) or np.count_nonzero(~withdrawn) == 1
    state = replace(
        state,
        trusting=fresh,
        direct=fresh,
        restarts=state.restarts + (next_phase > state.first_betting_phase and not over),
        first_betting_phase=max(next_phase, state.first_betting_phase),
        decided_at=0.0,
        closed_reason="withdrawn" if over else "",
    )
    if over:
        return choose_leaders(setting, state)
    only_twins = len(np.unique(setting.twin_group[~withdrawn])) == 1
    if state.history.count.any() or (only_twins and setting.model == "linear"):
        return _close_if_decided(setting, choose_leaders(setting, state))
    return state


def choose_leaders(setting: Setting, state: LiveState) -> LiveState:
    direct = state.direct
    if setting.model != "linear":
        direct = direct.led_by(_leader(setting, state, direct, linear=False))
    leader = direct.leader
    if state.linear_in_use:
        leader = _leader(setting, state, state.trusting, linear=True)
    if direct is state.direct and leader == state.leader:
        return state
    return replace(state, direct=direct, trusting=state.trusting.led_by(leader))


def _leader(setting: Setting, state: LiveState, account: Account, linear: bool) -> int:
    active = state.active_under(linear)
    if not active.any():
        return int(np.where(state.withdrawn, np.inf, account.log_wealth).argmin())
    means = state.estimates.fitted if linear else state.estimates.shrunk
    score = np.where(active, means, -np.inf)
    control = setting.problem.control
    if account.leader >= 0:
        if setting.epsilon and active[account.leader]:
            pending = active & ~account.covered
            if np.count_nonzero(pending) == pending[account.leader]:
                return account.leader
        score[account.leader] += _INCUMBENT_BONUS * setting.epsilon
    if control is not None:
        score[control] += _CONTROL_BONUS * setting.epsilon
    leader = int(score.argmax())
    if linear:
        # The fit cannot tell twins apart, and rounding error must not.
        twins = active & (setting.twin_group == setting.twin_group[leader])
        return control if control is not None and twins[control] else int(twins.argmax())
    return leader


def _place_bets(setting: Setting, state: LiveState, observed: Observed) -> LiveState:
    epsilon, log_threshold = setting.epsilon, state.log_threshold(setting)
    direct = state.direct
    if setting.model != "linear":
        covered = direct.covered if state.linear_in_use else direct.covered & state.trusting.covered
        active, tolerance = state.active_under(linear=False), _tolerance(setting, covered)
        bets = direct_bets(setting, state.estimates, observed, active, direct.leader, tolerance)
        direct = direct.after(bets, epsilon, log_threshold)
        if setting.model == "direct":
            return replace(state, direct=direct, trusting=direct)
    if state.linear_in_use:
        tolerance = _tolerance(setting, state.trusting.covered)
        bets = linear_bets(
            setting, state.estimates, observed, state.active(), state.leader, tolerance
        )
    trusting = state.trusting.after(bets, epsilon, log_threshold)
    return replace(state, direct=direct, trusting=trusting)


def _tolerance(setting: Setting, covered: BoolArray) -> FloatArray:
    """An arm that is already covered has no more use for credit, and would pay for it in wealth."""
    return setting.epsilon * (~covered).astype(np.float64)


def _close_if_decided(setting: Setting, state: LiveState) -> LiveState:
    if state.in_doubt(setting).any():
        return state
    linear = state.linear_in_use
    state, may_close = review_answer(setting, state)
    if state.linear_in_use != linear:
        return _close_if_decided(setting, choose_leaders(setting, state))
    if not may_close:
        return state
    groups = setting.twin_group[state.active()]
    twins = np.count_nonzero(groups == setting.twin_group[state.leader]) - 1
    if len(groups) == 1:
        return replace(state, closed_reason="single_survivor")
    if state.linear_in_use and twins == len(groups) - 1:
        return replace(state, closed_reason="identical_features")
    return replace(state, closed_reason="within_epsilon")
