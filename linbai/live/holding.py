"""Reasons to hold back a close that the evidence allows. None can add a wrong close."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from linbai.algorithm import HeldBy
from linbai.arrays import BoolArray
from linbai.live.pairs import pairs_with
from linbai.live.provisional import InFlight
from linbai.live.setting import Setting
from linbai.live.state import LiveState
from linbai.situation import Situation

# Open phases object when a lead of another arm is this unlikely by chance, over all arms.
_UNLIKELY = 0.1
_FEWEST = 30  # observations for a plain mean to count


def held_by(setting: Setting, state: LiveState, situation: Situation) -> HeldBy | None:
    if state.concluded or state.closed_reason in ("", "withdrawn"):
        return None
    if not situation.suspects.isdisjoint(state.leaders.tolist()):
        return "guardrail"
    if not situation.may_close:
        return "min_duration"
    if ahead_over_the_period(setting, state).any():
        return "whole_period"
    # An arm whose rewards come slowly always trails in the open phases. So an objection lapses
    # once a phase that was planned under it has settled, and the winner still stands.
    if state.upheld not in state.leaders and objectors(setting, state, situation).any():
        return "open_phases"
    return None


def ahead_over_the_period(setting: Setting, state: LiveState) -> BoolArray:
    if not setting.problem.has_min_duration:
        return _of_any_leader(state, partial(_above_in_all, setting, state, None))
    return _of_any_leader(state, lambda arm: state.period.ahead_of(setting, arm, ~state.withdrawn))


def objectors(setting: Setting, state: LiveState, situation: Situation) -> BoolArray:
    """The arms that are clearly more than epsilon above a leader, in the latest open phases."""
    flight = InFlight.of(setting, state, situation)
    if flight is None or state.leader < 0:
        return np.zeros_like(state.withdrawn)
    return _of_any_leader(state, partial(_clearly_above, setting, state, flight))


def _of_any_leader(state: LiveState, ahead_of: Callable[[int], BoolArray]) -> BoolArray:
    ahead = np.zeros_like(state.withdrawn)
    for leader in state.leaders:
        ahead |= ahead_of(leader)
    ahead[state.leaders] = False
    return ahead


def _clearly_above(setting: Setting, state: LiveState, flight: InFlight, arm: int) -> BoolArray:
    noise = state.estimates.noise
    pairs = pairs_with(setting, noise, flight.count, flight.total, arm)
    allowed = setting.epsilon * flight.maturity[:, None] * pairs.weight
    lead = np.maximum(np.cumsum((pairs.excess - allowed)[::-1], axis=0), 0)
    variance = np.cumsum(pairs.variance[::-1], axis=0)
    # Bernstein's bound, so that a single click of a thinly served arm is no objection.
    jump = setting.bounded * noise.dispersion * setting.unit
    compared = max(int(np.count_nonzero(variance[-1])), 1)
    clear = lead**2 > 2 * math.log(compared / _UNLIKELY) * (variance + jump * lead / 3)
    lately = (clear & (variance > 0)).any(axis=0)
    return np.asarray(lately | _above_in_all(setting, state, flight, arm))


def _above_in_all(
    setting: Setting, state: LiveState, flight: InFlight | None, arm: int
) -> BoolArray:
    """The arms whose plain mean is above `arm`'s by more than epsilon and the luck of many arms.

    A rival that was all but given up has too few late rewards to object, or to win its bets back.
    """
    if state.linear_in_use or state.concluded or not state.closed_reason:
        return np.zeros_like(state.withdrawn)
    count, total = state.history.count, state.history.total
    if flight is not None:
        count, total = count + flight.maturity @ flight.count, total + flight.total.sum(axis=0)
    mean = total / np.maximum(count, 1)
    count = np.maximum(count, 1e-9)
    variance = state.estimates.noise.priced(setting, np.clip(mean, setting.low, setting.high))
    error = np.sqrt(variance / count + variance[arm] / count[arm])
    luck = math.sqrt(2 * math.log(setting.arm_count / 2))
    above = mean - mean[arm] - setting.epsilon > luck * error
    return np.asarray(above & (count >= _FEWEST) & ~state.withdrawn)
