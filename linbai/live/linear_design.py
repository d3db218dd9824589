"""Where to look when the features may close the experiment."""

from dataclasses import replace

import numpy as np
from scipy.linalg.lapack import dgeqp3

from linbai.arrays import FloatArray, IntArray
from linbai.live.audit import audit_evidence, near_twins
from linbai.live.fit_check import GOOD_FIT, fit_p_value
from linbai.live.model_choice import direct_is_near, features_may_close, unproven
from linbai.live.needs import paired_rewards, precision_needed
from linbai.live.setting import Setting
from linbai.live.state import LiveState
from linbai.live.v1 import audit as v1
from linbai.solver import solve_full_rank

_SOLVER_ITERATIONS, _SOLVER_TOLERANCE = 8, 0.05
_DETOUR_MUST_SAVE = 1.1
# The audit's rewards feed the linear bets too, so these need only this share of their own design.
_BESIDE_AUDIT = 0.5
# An arm whose linear bets have lost this much log evidence is proven by its own rewards.
_LAGGING = 0.7
# Beside near twins, the audit's share of traffic: while arms are uncleared, and after.
_CLEARING, _WATCHING = 0.2, 0.03


def linear_rewards(
    setting: Setting, state: LiveState, rivals: IntArray
) -> tuple[FloatArray, IntArray, int]:
    """The rewards wanted of each arm, the arms that every phase needs, and its fewest slots."""
    rewards, required = np.zeros(setting.arm_count), rivals
    if len(rivals):
        rewards, required = _through_features(setting, state, rivals)
    min_slots = 2 * min(setting.rank, len(rivals) + 1)
    if setting.model == "auto":
        audited = v1.with_audit if setting.problem.method_version == 1 else _with_audit
        rewards = audited(setting, state, rewards)
        min_slots = max(min_slots, min(setting.arm_count, 2500) // 4)
    return rewards, required, min_slots


def audited_rewards(setting: Setting, state: LiveState) -> tuple[FloatArray, IntArray, int] | None:
    """The same while `auto` compares directly; None if it should plan for a direct close."""
    if not features_may_close(setting, state) or direct_is_near(setting, state):
        return None
    evidence, to_prove = audit_evidence(setting, state), np.flatnonzero(unproven(state))
    rewards, required = np.zeros(setting.arm_count), np.array([state.leader])
    trusting, direct = (each.log_wealth + each.credit for each in (state.trusting, state.direct))
    twins = setting.twin_group[to_prove] == setting.twin_group[state.leader]
    if (
        not twins.any()
        and len(to_prove)
        and fit_p_value(setting, state.history, state.estimates) > GOOD_FIT
    ):
        rewards, spanning = _through_features(setting, replace(state, linear_in_use=True), to_prove)
        rewards, required = _BESIDE_AUDIT * rewards, np.append(required, spanning)
        to_prove = to_prove[(direct - trusting)[to_prove] > _LAGGING]
    evidence[to_prove] = np.minimum(evidence, trusting)[to_prove]
    rivals = np.flatnonzero(evidence < state.log_threshold(setting))
    if len(rivals):
        needed = precision_needed(setting, state, rivals, evidence)
        rewards = rewards + paired_rewards(setting, state, rivals, needed)
    return (rewards, required, max(len(rivals), 2 * len(required))) if rewards.any() else None


def _through_features(
    setting: Setting, state: LiveState, rivals: IntArray
) -> tuple[FloatArray, IntArray]:
    """The XY design, with each direction scaled by the precision that it needs."""
    needed = precision_needed(setting, state, rivals)
    paired = paired_rewards(setting, state, rivals, needed)
    variance = state.estimates.noise.priced(setting, (state.means + state.means[state.leader]) / 2)
    directions = (setting.points[state.leader] - setting.points[rivals]) * np.sqrt(needed)[:, None]
    recent = state.history.recent
    start = recent / recent.sum() + 0.2 * paired / paired.sum() + 0.05 / setting.arm_count
    weights, rewards, basis = solve(setting, state, directions, start, variance)
    # A detour through other arms lets their misfit cancel a real gap, so it has to pay.
    if len(rivals) <= setting.rank and paired.sum() <= _DETOUR_MUST_SAVE * rewards:
        return paired, np.append(rivals, state.leader)
    return weights * rewards, basis


def solve(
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
    audited, share = audit_evidence(setting, state) < state.log_threshold(setting), _CLEARING
    if not audited.any():
        audited, share = near_twins(setting, state.leader) & ~state.withdrawn, _WATCHING
    audited[state.leader] = True
    scale = rewards.sum() / audited.sum() * share / (1 - share) if rewards.any() else 1.0
    combined: FloatArray = rewards + scale * audited
    return combined
