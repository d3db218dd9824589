"""Where the next phases should look."""

import numpy as np

from linbai.arrays import FloatArray, IntArray
from linbai.live.best_m import rewards_wanted
from linbai.live.linear_design import audited_rewards, linear_rewards, solve
from linbai.live.needs import paired_rewards, precision_needed
from linbai.live.setting import Setting
from linbai.live.state import LiveState
from linbai.phase import Design

# A phase is this share of the rewards thought to remain, within limits as a share of those so far.
_STEP, _LEAST_GROWTH, _MOST_GROWTH = 0.05, 0.03, 0.15
_FEWEST_SLOTS = 16


def plan(setting: Setting, state: LiveState, left: float = np.inf) -> Design:
    """The design that proves soonest, with `left` suggestions to go in the budget."""
    if state.closed_reason:
        return Design(state.leaders, np.ones(len(state.leaders)), min_slots=1)
    if state.leader < 0:
        return _first_design(setting, state)
    rivals = np.flatnonzero(state.in_doubt(setting))
    if state.stock.changed and not len(rivals):
        return _design(state, np.zeros(setting.arm_count), rivals, 0)
    if setting.top > 1:
        rewards = rewards_wanted(setting, state, rivals)
        return _design(state, rewards, state.leaders, len(rivals) + 2 * setting.top)
    if not state.linear_in_use:
        if audited := audited_rewards(setting, state):
            return _design(state, *audited)
        rewards = paired_rewards(setting, state, rivals, precision_needed(setting, state, rivals))
        if rewards.sum() > left:
            rewards = _for_a_bound(rewards, state.leader, left)
        return _design(state, rewards, np.array([state.leader]), len(rivals))
    return _design(state, *linear_rewards(setting, state, rivals))


def _for_a_bound(rewards: FloatArray, leader: int, left: float) -> FloatArray:
    """A proof is out of reach. The bound is that of the worst-known rival, so share more evenly."""
    evened = np.sqrt(rewards)
    evened[leader] = 0
    evened[leader] = np.sqrt(evened @ evened)
    scaled: FloatArray = evened * (max(left, 1) / evened.sum())
    return scaled


def _design(state: LiveState, rewards: FloatArray, required: IntArray, min_slots: int) -> Design:
    """`rewards` is how many more each arm is thought to need."""
    if not 0 < rewards.sum() < np.inf:
        # Live traffic needs some design, and an even split is always a valid one.
        rewards = (~state.withdrawn).astype(np.float64)
    growth = _STEP * rewards.sum() / state.history.count.sum()
    optional = rewards > 0
    arms = np.flatnonzero(optional)
    optional[required] = False
    growth = min(max(float(growth), _LEAST_GROWTH), _MOST_GROWTH)
    weights = rewards[arms] / rewards.sum()
    return Design(arms, weights, max(min_slots, _FEWEST_SLOTS), growth, np.flatnonzero(optional))


def _first_design(setting: Setting, state: LiveState) -> Design:
    arms = np.flatnonzero(~state.withdrawn)
    points = setting.points[arms]
    directions = points - points.mean(axis=0)
    few_arms = setting.model == "auto" and len(arms) <= 500
    if not state.linear_in_use or few_arms or len(np.unique(setting.twin_group[arms])) == 1:
        return Design(arms, np.ones(len(arms)), min_slots=max(_FEWEST_SLOTS, len(arms)))
    weights, _, basis = solve(setting, state, directions, np.ones(setting.arm_count))
    return Design(arms, weights[arms], 2 * setting.rank, optional=np.setdiff1d(arms, basis))
