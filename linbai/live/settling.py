"""From one phase's tally to the next state: bets, estimates, model, leader, close."""

import math
from dataclasses import replace

import numpy as np

from linbai.arrays import BoolArray, FloatArray
from linbai.live.account import Account
from linbai.live.best_m import bets_on_members, choose_members
from linbai.live.direct_bets import direct_bets
from linbai.live.drift import baseline_shift
from linbai.live.history import Observed
from linbai.live.linear_bets import linear_bets
from linbai.live.mixed_bets import mixed_bets
from linbai.live.model_choice import choose_model, features_may_close, review_answer
from linbai.live.setting import Setting
from linbai.live.state import LiveState
from linbai.phase import Phase
from linbai.tally import Tally

# Head starts for the lead, in epsilons. A change of leader forfeits the credit earned so far.
_INCUMBENT_BONUS, _CONTROL_BONUS = 0.2, 0.4
# Without some slack, an arm at the threshold would go and come back with every phase in flight.
_SLACK = 1.5
# As a share of the leader's rewards in the phase.
_WELL_SERVED = 0.04
_EASING = 0.35


def settle(setting: Setting, state: LiveState, phase: Phase, tally: Tally) -> LiveState:
    # A withdrawn arm's users are shown another arm, so its late rewards are not its own.
    tally = tally.without(state.unheard(phase.number))
    observed = Observed.of(tally, setting.arm_count)
    if not len(tally.arm):
        return replace(state, history=state.history.including(phase, observed))
    contending = ~state.withdrawn if setting.problem.has_min_duration else state.active()
    trend = state.trend.including(
        setting, state.estimates.noise, observed, state.leader, contending
    )
    state = advance(setting, state, phase, observed, observed)
    period = state.period
    if setting.problem.has_min_duration:
        variance = state.estimates.noise.variance(setting, state.means)
        period = period.including(observed, state.means, variance)
    upheld = -1 if phase.disputed is None else phase.disputed
    return replace(state, trend=trend, period=period, upheld=upheld)


def advance(
    setting: Setting,
    state: LiveState,
    phase: Phase,
    observed: Observed,
    mature: Observed,
    margin: float = 0.0,
) -> LiveState:
    """Bet on `observed`, and estimate from `mature`. Only a projection tells the two apart.

    A projection also asks for a `margin` of log evidence beyond the threshold.
    """
    first = not state.history.count.any()
    if phase.number >= state.first_betting_phase and not (first or state.concluded):
        maturity = float(mature.count.sum() / observed.count.sum())
        state = _place_bets(setting, state, phase, observed, maturity, margin)
    swayed = bool(setting.problem.priors or phase.borrowed)
    shift = baseline_shift(setting, state.history, state.estimates, mature, swayed)
    history = state.history.shifted(shift).including(phase, mature)
    estimates = state.estimates.updated(setting, history, first, phase.borrowed)
    if state.concluded:
        return replace(state, history=history, estimates=estimates)
    state = replace(state, history=history, estimates=estimates, closed_reason="")
    state = choose_model(setting, state)
    return close_if_decided(setting, choose_leaders(setting, state))


def choose_leaders(setting: Setting, state: LiveState) -> LiveState:
    if setting.top > 1:
        return choose_members(setting, state)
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


def _place_bets(
    setting: Setting,
    state: LiveState,
    phase: Phase,
    observed: Observed,
    maturity: float,
    margin: float,
) -> LiveState:
    log_threshold = state.log_threshold(setting)
    terms = maturity * setting.epsilon, log_threshold + margin, log_threshold - _slack(setting)
    reach = _reach(state, phase, observed, log_threshold)
    if setting.top > 1:
        columns = bets_on_members(setting, state, phase, observed, reach)
        shortlist, account = state.shortlist.after(state.direct, columns, terms[0])
        account = account.judged(*terms)
        return replace(state, shortlist=shortlist, direct=account, trusting=account)
    direct, ledger, earlier = state.direct, state.ledger, state.estimates
    if setting.model != "linear":
        covered = direct.covered if state.linear_in_use else direct.covered & state.trusting.covered
        arms, tolerance = _bettors(setting, state, observed, False), _tolerance(setting, covered)
        bets = direct_bets(setting, earlier, observed, arms, direct.leader, tolerance, reach)
        counted = bets.as_counted(phase)
        direct, ledger = direct.after(counted, *terms), ledger.after(counted, setting.arm_count)
        if setting.model == "direct" or state.stock.changed:
            return replace(state, direct=direct, trusting=direct, ledger=ledger)
    if state.linear_in_use:
        arms = _bettors(setting, state, observed, True)
        tolerance = _tolerance(setting, state.trusting.covered)
        bets = linear_bets(setting, earlier, observed, arms, state.leader, tolerance, reach)
        if setting.model == "linear":
            ledger = ledger.after(bets.as_counted(phase), setting.arm_count)
    elif features_may_close(setting, state):
        bets = mixed_bets(setting, state, observed, bets, reach)
    trusting = state.trusting.after(bets.as_counted(phase), *terms)
    return replace(state, direct=direct, trusting=trusting, ledger=ledger)


def _reach(state: LiveState, phase: Phase, observed: Observed, log_threshold: float) -> float:
    """The gap that a budget can resolve, in standard errors of this phase.

    It is sqrt(2 log(1/delta)) standard errors at the end, were all traffic shared like this phase.
    Early stakes are a little smaller, since their rival is less often the arm that is named.
    """
    if not phase.horizon:
        return 0.0
    served = float(state.history.served.sum())
    # The last phase is cut short, and its size overstates it.
    size = min(phase.size, observed.count.sum() * served / state.history.count.sum())
    horizon = max(phase.horizon, served + size)
    return math.sqrt(2 * log_threshold * size / horizon * ((served + size) / horizon) ** _EASING)


def _slack(setting: Setting) -> float:
    """How far log evidence may fall below the threshold before a discarded arm comes back."""
    if setting.problem.method_version == 1:
        return math.inf
    return 0.0 if setting.problem.has_min_duration else _SLACK


def _bettors(setting: Setting, state: LiveState, observed: Observed, linear: bool) -> BoolArray:
    """Discarded arms go on betting. Linear bets are dear, so there only if well served."""
    active = state.active() if linear else state.active_under(linear=False)
    if setting.problem.method_version == 1:
        return active
    if linear and not setting.problem.has_min_duration:
        return active | (observed.count > _WELL_SERVED * float(observed.count[state.leader]))
    return ~state.withdrawn


def _tolerance(setting: Setting, covered: BoolArray) -> FloatArray:
    """An arm that is already covered has no more use for credit, and would pay for it in wealth."""
    return setting.epsilon * (~covered).astype(np.float64)


def close_if_decided(setting: Setting, state: LiveState) -> LiveState:
    if state.in_doubt(setting).any():
        return state
    if state.stock.changed and np.count_nonzero(~state.withdrawn) <= setting.top:
        return state  # with nothing to compare, it waits for arms to return
    linear = state.linear_in_use
    state, may_close = review_answer(setting, state)
    if state.linear_in_use != linear:
        return close_if_decided(setting, choose_leaders(setting, state))
    if not may_close:
        return state
    groups = setting.twin_group[state.active()]
    twins = np.count_nonzero(groups == setting.twin_group[state.leader]) - 1
    if len(groups) == setting.top:
        return replace(state, closed_reason="single_survivor")
    if setting.model == "linear" and twins == len(groups) - 1:
        return replace(state, closed_reason="identical_features")
    return replace(state, closed_reason="within_epsilon")
