"""Where the next phases should look."""

import math

import numpy as np
from scipy.linalg.lapack import dgeqp3

from linbai.arrays import FloatArray, IntArray
from linbai.geometry import squared_lengths
from linbai.live.audit import Audit
from linbai.live.setting import Setting
from linbai.live.state import LiveState
from linbai.phase import Design
from linbai.solver import solve_full_rank

# A phase is this share of the rewards thought to remain, within limits as a share of those so far.
_STEP, _LEAST_GROWTH, _MOST_GROWTH = 0.05, 0.03, 0.15
# The audit's share of traffic: until its minimum is met, while arms are uncleared, and after.
_AUDIT_FIRST, _AUDIT_CLEARING, _AUDIT_AFTER = 0.5, 0.2, 0.03
_SOLVER_ITERATIONS, _SOLVER_TOLERANCE = 8, 0.05
_FEWEST_SLOTS = 16
_DETOUR_MUST_SAVE = 1.1
# Gaps are uncertain, so a rival's need counts this many variances of its gap on top of the gap
# squared, and the needs are evened out by this power. Neither value is critical.
_CAUTION, _EVENING = 2.0, 0.6


def plan(setting: Setting, state: LiveState) -> Design:
    if state.closed_reason:
        return Design(np.array([state.leader]), np.ones(1), min_slots=1)
    if state.leader < 0:
        return _first_design(setting, state)
    rivals = np.flatnonzero(state.in_doubt(setting))
    if not state.linear_in_use:
        rewards = _paired(setting, state, rivals, _precision_needed(setting, state, rivals))
        return _design(state, rewards, np.array([state.leader]), len(rivals))
    rewards, required = np.zeros(setting.arm_count), rivals
    if len(rivals):
        rewards, required = _through_features(setting, state, rivals)
    min_slots = 2 * min(setting.rank, len(rivals) + 1)
    if setting.model == "auto":
        rewards = _with_audit(setting, state, rewards)
        min_slots = max(min_slots, min(setting.arm_count, 2500) // 4)
    return _design(state, rewards, required, min_slots)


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
    weights, _, basis = _solve(setting, state, directions, np.ones(setting.arm_count))
    return Design(arms, weights[arms], 2 * setting.rank, optional=np.setdiff1d(arms, basis))


def _precision_needed(setting: Setting, state: LiveState, rivals: IntArray) -> FloatArray:
    """For each rival, 1 / the variance of its gap at which its evidence should be complete."""
    estimates, leader = state.estimates, state.leader
    if state.linear_in_use:
        directions = setting.points[leader] - setting.points[rivals]
        variance = squared_lengths(directions @ estimates.root)
    else:
        variance = estimates.shrunk_variance[leader] + estimates.shrunk_variance[rivals]
    gap = np.maximum(state.means[leader] - state.means[rivals], 0) + setting.epsilon
    missing = state.log_threshold(setting) - state.log_evidence(with_credit=True)[rivals]
    needed = 2 * (np.maximum(missing, 0) + 1) / (np.square(gap) + _CAUTION * variance)
    evened: FloatArray = needed.max() * (needed / needed.max()) ** _EVENING
    return evened


def _paired(setting: Setting, state: LiveState, rivals: IntArray, needed: FloatArray) -> FloatArray:
    """The fewest rewards of the leader and the rivals alone that give the precision needed.

    Minimise n + sum of n_j subject to 1/n + 1/n_j = 1/h_j. The optimum has n² = sum of n_j², and
    n close to max(h) + |h|.
    """
    variance = state.estimates.noise.priced(setting, state.means[[state.leader]])
    alone = needed * variance
    leading = alone.max() + math.sqrt(alone @ alone)
    rewards = np.zeros(setting.arm_count)
    rewards[rivals] = alone / (1 - alone / leading)
    rewards[state.leader] = math.sqrt(rewards @ rewards)
    return rewards


def _through_features(
    setting: Setting, state: LiveState, rivals: IntArray
) -> tuple[FloatArray, IntArray]:
    """The XY design, with each direction scaled by the precision that it needs."""
    needed = _precision_needed(setting, state, rivals)
    paired = _paired(setting, state, rivals, needed)
    variance = state.estimates.noise.priced(setting, (state.means + state.means[state.leader]) / 2)
    directions = (setting.points[state.leader] - setting.points[rivals]) * np.sqrt(needed)[:, None]
    recent = state.history.recent
    start = recent / recent.sum() + 0.2 * paired / paired.sum() + 0.05 / setting.arm_count
    weights, rewards, basis = _solve(setting, state, directions, start, variance)
    # A detour through other arms lets their misfit cancel a real gap, so it has to pay.
    if len(rivals) <= setting.rank and paired.sum() <= _DETOUR_MUST_SAVE * rewards:
        return paired, np.append(rivals, state.leader)
    return weights * rewards, basis


def _solve(
    setting: Setting,
    state: LiveState,
    directions: FloatArray,
    start: FloatArray,
    variance: FloatArray | None = None,
) -> tuple[FloatArray, float, IntArray]:
    """Weights on all arms, the largest variance, and arms that together span the directions."""
    arms = np.flatnonzero(~state.withdrawn)
    points = setting.points[arms]
    if len(arms) < setting.arm_count:
        _, singular, right = np.linalg.svd(points, full_matrices=False)
        kept = singular > 1e-9 * singular[0]
        whiten = right[kept].T / singular[kept]
        points, directions = points @ whiten, directions @ whiten
    if variance is not None:
        points = points / np.sqrt(variance[arms, None])
    solution = solve_full_rank(
        points, directions, start[arms], _SOLVER_TOLERANCE, _SOLVER_ITERATIONS
    )
    weights = np.zeros(setting.arm_count)
    weights[arms] = solution.weights
    return weights, solution.value, arms[_spanning(points, solution.weights, directions)]


def _spanning(points: FloatArray, weights: FloatArray, directions: FloatArray) -> IntArray:
    """Heavy arms that span the directions. A phase that lacked them could place no bet."""
    rank = points.shape[1]
    _, pivots, *_ = dgeqp3(points.T * np.sqrt(weights))
    basis = pivots[:rank].astype(np.int64) - 1
    coefficients = np.abs(directions @ np.linalg.inv(points[basis]))
    used = coefficients > 1e-11 * coefficients.max(axis=1, keepdims=True)
    spanning: IntArray = basis[used.any(axis=0)]
    return spanning


def _with_audit(setting: Setting, state: LiveState, rewards: FloatArray) -> FloatArray:
    audit = Audit.of(setting, state)
    if audit.owed_in_all:
        extra, share = audit.owed * (audit.owed_in_all / audit.owed.sum()), _AUDIT_FIRST
    elif audit.wanted.any():
        extra, share = audit.wanted, _AUDIT_CLEARING
    else:
        extra, share = (~state.withdrawn).astype(np.float64), _AUDIT_AFTER
    scale = float(rewards.sum() / extra.sum()) * share / (1 - share) if rewards.any() else 1.0
    combined: FloatArray = rewards + scale * extra
    return combined
