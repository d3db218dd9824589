"""How many more rewards the close should take."""

import numpy as np

from linbai.arrays import FloatArray
from linbai.geometry import squared_lengths
from linbai.live.audit import Audit
from linbai.live.estimates import regress
from linbai.live.setting import Setting
from linbai.live.settling import AUDIT_BUDGET
from linbai.live.state import LiveState

_DRAWS, _MOST_VALUES = 200, 100_000
_FEWEST_REWARDS = 20
_LARGEST = 1e15
_LEARNING = 1.0
_WIDEN = 1.0


def forecast(setting: Setting, state: LiveState) -> tuple[int, int] | None:
    """The 10% and 90% points, over plausible true means and the luck of the bets."""
    if state.closed_reason:
        return 0, 0
    so_far = state.history.count.sum()
    if so_far < max(
        _FEWEST_REWARDS, 2 * (setting.rank if state.linear_in_use else setting.arm_count)
    ):
        return None
    remaining = _rewards_to_decide(setting, state)
    if state.linear_in_use and setting.model == "auto":
        audit = Audit.of(setting, state.history, state.estimates, state.withdrawn, state.leader)
        budget = AUDIT_BUDGET * (state.decided_at or so_far + remaining) - so_far
        luck = np.exp(np.random.default_rng(1).normal(0.3, 0.6, len(remaining)))
        clearing = np.minimum(audit.rewards_to_clear.sum() * luck, budget - remaining)
        remaining = remaining + np.maximum(clearing, audit.owed_in_all)
    low, high = np.quantile(remaining, [0.1, 0.9])
    # The close comes at the end of a phase.
    phase = 0.03 * so_far
    return int(min(max(low, phase), _LARGEST)), int(min(high + 2 * phase, _LARGEST)) + 1


def _rewards_to_decide(setting: Setting, state: LiveState) -> FloatArray:
    """One figure per draw of the true means from their posterior."""
    contending = state.in_doubt(setting)
    contending[state.leader] = True
    arms = np.flatnonzero(contending)
    draws = max(20, min(_DRAWS, _MOST_VALUES // len(arms)))
    if len(arms) == 1:
        return np.zeros(draws)
    rng, estimates, each = np.random.default_rng(0), state.estimates, np.arange(draws)
    if state.linear_in_use:
        errors = (
            rng.standard_normal((draws, setting.rank)) @ estimates.root.T @ setting.points[arms].T
        )
    else:
        errors = rng.standard_normal((draws, len(arms))) * np.sqrt(estimates.shrunk_variance[arms])
    means = state.means[arms] + errors
    best = (means + (arms == state.leader) * setting.epsilon / 4).argmax(axis=1)
    gaps = np.maximum(means[each, best, None] - means + setting.epsilon, 1e-9 * setting.unit)

    # A stake has to learn its gap first, which costs more the less of the gap is known.
    doubt = np.var(errors - errors[:, arms == state.leader], axis=0)
    doubt = np.maximum(doubt, doubt[best, None])
    missing = state.log_threshold(setting) - state.log_evidence(with_credit=True)[arms]
    missing = np.maximum(missing, 0.3) + _LEARNING * np.log1p(np.sqrt(doubt) * 2 / gaps).clip(
        max=2.5
    )
    # Wealth is a random walk with drift, so the time to cross is inverse Gaussian.
    needed = 2 * rng.wald(missing, np.square(missing) / 2) / np.square(gaps)
    needed[each, best] = 0

    variance = estimates.noise.priced(setting, (state.means + state.means[state.leader]) / 2)
    alone = needed * variance[state.leader]
    rewards: FloatArray = (
        alone.sum(axis=1) + np.sqrt(squared_lengths(alone)) + 2 * alone.max(axis=1)
    )
    if setting.problem.algorithm == "even":
        return 2 * alone.max(axis=1) * np.count_nonzero(~state.withdrawn)
    if state.linear_in_use:
        shares = state.history.recent / state.history.recent.sum()
        _, root = regress(setting.points, (shares + 1e-3 / len(shares)) / variance, shares, shares)
        whitened = (setting.points[arms] - setting.points[state.leader]) @ root
        lengths = squared_lengths(whitened)
        per_reward = lengths + lengths[best, None] - 2 * whitened[best] @ whitened.T
        rewards = np.minimum(rewards, (needed * per_reward).max(axis=1))
    return rewards
