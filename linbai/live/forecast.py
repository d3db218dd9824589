"""How many more rewards the close should take."""

from dataclasses import replace

import numpy as np

from linbai.arrays import FloatArray, IntArray
from linbai.geometry import squared_lengths
from linbai.live.estimates import regress
from linbai.live.fit_check import fit_p_value
from linbai.live.setting import Setting
from linbai.live.settling import choose_leaders
from linbai.live.state import LiveState
from linbai.live.steering import EARNING_FLOOR
from linbai.live.v1.audit import BUDGET, Audit

_DRAWS, _MOST_VALUES = 200, 100_000
_FEWEST_REWARDS = 20
_LARGEST = 1e15
# Below this p-value a move to direct comparison is likely enough to count.
_SHAKY_FIT = 0.3
# For what the draws leave out. `python -m benchmarks.forecast` measures the result.
_WIDENING = 1.3


def rewards_to_close(setting: Setting, state: LiveState) -> FloatArray | None:
    """Draws of the further rewards, over plausible true means and the luck of the bets."""
    if state.closed_reason:
        return np.zeros(1)
    so_far = float(state.history.count.sum())
    unknowns = setting.rank if state.linear_in_use else setting.arm_count
    if so_far < max(_FEWEST_REWARDS, 2 * unknowns):
        return None
    rng = np.random.default_rng(0)
    remaining = _rewards_to_decide(setting, state, rng)
    if state.linear_in_use and setting.model == "auto" and setting.problem.method_version == 1:
        audit = Audit.of(setting, state)
        budget = BUDGET * (state.decided_at or so_far + remaining) - so_far
        wanted = audit.wanted.sum() * rng.lognormal(0, 0.6, len(remaining))
        remaining += np.maximum(np.minimum(wanted, budget - remaining), audit.owed_in_all)
        if fit_p_value(setting, state.history, state.estimates) < _SHAKY_FIT:
            moved = choose_leaders(setting, replace(state, linear_in_use=False))
            remaining = np.append(remaining, _rewards_to_decide(setting, moved, rng)[::2])
    return remaining / _proving_share(setting, state)


def _proving_share(setting: Setting, state: LiveState) -> float:
    """The share of traffic that goes where the proof needs it."""
    problem = setting.problem
    share = 2 * EARNING_FLOOR if problem.goal == "earn" else 1.0
    if problem.control_share is not None and problem.control != state.leader:
        share *= 1 - problem.control_share * (not state.in_doubt(setting)[problem.control])
    return share


def likely_range(state: LiveState, remaining: FloatArray) -> tuple[int, int]:
    """About the 10% and 90% points of `remaining`."""
    if state.closed_reason:
        return 0, 0
    low, high = np.quantile(remaining, [0.1, 0.9]) * [1 / _WIDENING, _WIDENING]
    # The close comes at the end of a phase.
    phase = 0.03 * state.history.count.sum()
    return int(min(max(low, phase, 1), _LARGEST)), int(min(high + 2 * phase, _LARGEST)) + 1


def _rewards_to_decide(setting: Setting, state: LiveState, rng: np.random.Generator) -> FloatArray:
    """One figure per draw of the true means from their posterior."""
    contending = state.in_doubt(setting)
    contending[state.leaders] = True
    arms = np.flatnonzero(contending)
    draws = max(20, min(_DRAWS, _MOST_VALUES // len(arms)))
    if len(arms) <= setting.top:
        return np.zeros(draws)
    if state.linear_in_use:
        coefficients = rng.standard_normal((draws, setting.rank)) @ state.estimates.root.T
        errors = coefficients @ setting.points[arms].T
    else:
        deviations = np.sqrt(state.estimates.shrunk_variance[arms])
        errors = rng.standard_normal((draws, len(arms))) * deviations
    means, each = state.means[arms] + errors, np.arange(draws)
    favoured = means + np.isin(arms, state.leaders) * setting.epsilon / 4
    order = np.argsort(-favoured, axis=1, kind="stable")
    # Rivals must clear the last arm to be named, and the arms above it must clear the first rival.
    above, best, first_out = order[:, : setting.top - 1], *order.T[setting.top - 1 :][:2]
    gaps = means[each, best, None] - means
    gaps[each[:, None], above] = means[each[:, None], above] - means[each, first_out, None]
    gaps = np.maximum(gaps + setting.epsilon, 1e-9 * setting.unit)

    # A stake has to learn its gap first, which costs more the less of the gap is known.
    doubt = np.std(errors - errors[:, arms == state.leader], axis=0)
    learning = np.log1p(2 * np.maximum(doubt, doubt[best, None]) / gaps).clip(max=2.5)
    missing = state.log_threshold(setting) - state.log_evidence(with_credit=True)[arms]
    missing = np.maximum(missing, 0.3) + learning
    # Log wealth is a random walk with drift, so its time to the threshold is inverse Gaussian.
    precision = 2 * rng.wald(missing, np.square(missing) / 2) / np.square(gaps)
    precision[each, best] = 0
    return _rewards_for(setting, state, arms, best, precision)


def _rewards_for(
    setting: Setting, state: LiveState, arms: IntArray, best: IntArray, precision: FloatArray
) -> FloatArray:
    """For each draw, the rewards that measure every gap from its `best` with this precision."""
    midway = (state.means + state.means[state.leader]) / 2
    variance = state.estimates.noise.priced(setting, midway)
    alone = precision * variance[state.leader]
    rewards: FloatArray = 2 * alone.max(axis=1)
    if setting.problem.algorithm == "even":
        return rewards * int(np.count_nonzero(~state.withdrawn))
    rewards += alone.sum(axis=1) + np.sqrt(squared_lengths(alone))
    if state.linear_in_use:
        shares = state.history.recent / state.history.recent.sum()
        _, root = regress(setting.points, (shares + 1e-3 / len(shares)) / variance, shares, shares)
        whitened = (setting.points[arms] - setting.points[state.leader]) @ root
        lengths = squared_lengths(whitened)
        per_reward = lengths + lengths[best, None] - 2 * whitened[best] @ whitened.T
        rewards = np.minimum(rewards, (precision * per_reward).max(axis=1))
    return rewards
