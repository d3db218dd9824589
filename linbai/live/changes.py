"""Arms that are withdrawn, go out of stock, return or are added, and the evidence after that."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from linbai.arrays import BoolArray
from linbai.errors import InputError
from linbai.live.account import Account
from linbai.live.best_m import new_round
from linbai.live.estimates import Estimates
from linbai.live.ledger import Ledger
from linbai.live.setting import Setting
from linbai.live.settling import choose_leaders, close_if_decided
from linbai.live.shortlist import Shortlist
from linbai.live.state import LiveState


def withdraw(setting: Setting, state: LiveState, arm: int, next_phase: int) -> LiveState:
    alone, stock = _only(setting, arm), state.stock
    if state.withdrawn[arm] and not stock.may_return[arm]:
        return state
    if (state.withdrawn | alone).all():
        raise ValueError("the last arm cannot be withdrawn")
    was_leader = arm in state.leaders
    beaten = state.trusting.beaten[arm] and (setting.model == "linear" or state.direct.beaten[arm])
    stock = replace(stock, dropped=stock.dropped | (alone & stock.away))
    state = replace(state, withdrawn=state.withdrawn | alone, stock=stock)
    if not was_leader and (beaten or state.concluded):
        if setting.problem.method_version == 1:
            return state
        return replace(state, stock=replace(stock, excused=stock.excused | alone))
    over = state.concluded or np.count_nonzero(~state.withdrawn | stock.may_return) <= setting.top
    state = _restarted(setting, state, next_phase, halve=not over)
    state = replace(state, closed_reason="withdrawn" if over else "", concluded=bool(over))
    return choose_leaders(setting, state) if over else _decided(setting, state)


def set_available(
    setting: Setting, state: LiveState, available: Mapping[int, bool], next_phase: int
) -> LiveState:
    stock = state.stock
    gone, away = state.withdrawn & ~stock.may_return, stock.away.copy()
    for arm, on_offer in available.items():
        _check_arm(setting, arm)
        if not gone[arm]:
            away[arm] = not on_offer
    if np.array_equal(away, stock.away):
        return state
    if (gone | away).all():
        raise InputError("at least one arm must stay available", field="arms")
    # While it was away its visitors saw something else, so a returning arm's open phases are void.
    counts_from = np.where(stock.away & ~away, next_phase, stock.counts_from)
    stock = replace(stock, away=away, counts_from=counts_from, changed=True)
    state = replace(state, withdrawn=gone | away, stock=stock)
    return state if state.concluded else _reviewed(setting, state, next_phase)


def add_arms(setting: Setting, state: LiveState) -> LiveState:
    """`setting` has the new arms at its end, and `state` lacks them."""
    before = len(state.withdrawn)
    if setting.arm_count <= before:
        raise ValueError(f"the state already has {before} arms")

    def grown(record: Any) -> Any:
        arrays = {k: v for k, v in vars(record).items() if isinstance(v, np.ndarray)}
        return replace(record, **{name: padded(array) for name, array in arrays.items()})

    def padded(array: Any) -> Any:
        return np.pad(array, [(0, setting.arm_count - before)] + [(0, 0)] * (array.ndim - 1))

    history, estimates = grown(state.history), Estimates.empty(setting)
    if history.count.any():
        estimates = replace(estimates, misfit=state.estimates.misfit)
        estimates = estimates.updated(setting, history, first=True)
    shortlist, period = state.shortlist, state.period
    if setting.problem.has_min_duration:
        period = period.with_newcomers(setting.arm_count, state.leader)
    state = replace(
        state,
        history=history,
        estimates=estimates,
        trusting=grown(state.trusting),
        direct=grown(state.direct),
        withdrawn=padded(state.withdrawn),
        ledger=state.ledger.grown(setting.arm_count),
        period=period,
        trend=replace(state.trend, sums=padded(state.trend.sums.T).T),
        stock=replace(grown(state.stock), changed=True),
        shortlist=replace(grown(shortlist), members=shortlist.members),
    )
    return state if state.concluded else _decided(setting, _without_audit(setting, state))


def reopen(setting: Setting, state: LiveState, next_phase: int) -> LiveState:
    if not state.concluded:
        return state
    if np.count_nonzero(~state.withdrawn | state.stock.may_return) <= setting.top:
        raise InputError("too few arms are left to compare: add some first", field="arms")
    # A close by withdrawal restarted the evidence, and did not expect to bet again.
    restarts = state.restarts + (state.closed_reason == "withdrawn")
    # The visitors of the phases that the close ended have been shown the winner since.
    stock = replace(state.stock, counts_from=np.full(setting.arm_count, next_phase))
    state = replace(state, concluded=False, restarts=restarts, stock=stock)
    return _reviewed(setting, state, next_phase)


def _reviewed(setting: Setting, state: LiveState, next_phase: int) -> LiveState:
    """Work out the discards again, without what was won against the arms that are away."""
    state = _without_audit(setting, state)
    if setting.top > 1 and state.withdrawn[state.shortlist.members].any():
        state = new_round(setting, state, np.zeros(0, dtype=np.int64))
    stock = state.stock
    deducted = state.ledger.won_against(stock.away)
    if setting.top > 1:
        deducted = np.minimum(deducted, state.shortlist.won)
    if not np.isfinite(deducted).all():
        return _decided(setting, _restarted(setting, state, next_phase, halve=True))
    account = state.trusting
    account = replace(account, log_wealth=account.log_wealth + stock.deducted - deducted)
    # A discard that is within its slack may have reached the threshold on what is now deducted.
    log_threshold = state.log_threshold(setting)
    account = account.judged(setting.epsilon, log_threshold, log_threshold)
    direct = state.direct if setting.model == "linear" else account
    state = replace(state, trusting=account, direct=direct, stock=replace(stock, deducted=deducted))
    if (stock.excused & ~account.beaten).any():
        # That arm is in the running again, so its withdrawal is no longer free.
        state = _restarted(setting, state, next_phase, halve=True)
    return _decided(setting, state)


def _without_audit(setting: Setting, state: LiveState) -> LiveState:
    """The ledger has the direct bets alone, so from here on `auto` keeps to those."""
    state = replace(state, closed_reason="", stock=replace(state.stock, changed=True))
    if setting.model == "linear":
        return state
    return replace(state, trusting=state.direct, linear_in_use=False)


def _restarted(setting: Setting, state: LiveState, next_phase: int, halve: bool) -> LiveState:
    """A withdrawn arm may have beaten the best of those that remain, so the evidence starts again.

    The level halves only if some phase could have bet at the present one.
    """
    count, stock = setting.arm_count, state.stock
    fresh = Account.opened(count)
    return replace(
        state,
        trusting=fresh,
        direct=fresh,
        ledger=Ledger.empty(count),
        shortlist=Shortlist.empty(count, setting.top),
        stock=replace(stock, deducted=np.zeros(count), excused=np.zeros_like(stock.excused)),
        restarts=state.restarts + (halve and next_phase > state.first_betting_phase),
        first_betting_phase=max(next_phase, state.first_betting_phase),
        decided_at=0.0,
    )


def _decided(setting: Setting, state: LiveState) -> LiveState:
    only_twins = len(np.unique(setting.twin_group[~state.withdrawn])) == 1
    if state.history.count.any() or (only_twins and setting.model == "linear"):
        return close_if_decided(setting, choose_leaders(setting, state))
    return state


def _only(setting: Setting, arm: int) -> BoolArray:
    _check_arm(setting, arm)
    alone: BoolArray = np.arange(setting.arm_count) == arm
    return alone


def _check_arm(setting: Setting, arm: int) -> None:
    if not 0 <= arm < setting.arm_count:
        raise ValueError(f"arm must be from 0 to {setting.arm_count - 1}: {arm}")
