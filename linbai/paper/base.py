"""What the paper's algorithms share: looking at rewards, closing, and withdrawal."""

from abc import abstractmethod
from dataclasses import replace
from functools import cached_property

import numpy as np

from linbai.algorithm import (
    Algorithm,
    ClosedReason,
    Outlook,
    Recommendation,
    Report,
    Standing,
    ranked,
)
from linbai.arrays import BoolArray, FloatArray, IntArray
from linbai.live.setting import Setting as LiveSetting
from linbai.paper.estimation import LeastSquares, widths
from linbai.paper.recommendation import recommend, with_open_phases
from linbai.paper.report import report
from linbai.paper.setting import Setting
from linbai.paper.state import NOBODY, PaperState
from linbai.paper.stopping import Comparison
from linbai.phase import Phase
from linbai.problem import Problem
from linbai.situation import Situation
from linbai.tally import Tally


class PaperAlgorithm(Algorithm[PaperState]):
    """Every decision rests on one event: all pairs' widths hold at every look.

    On that event an arm that was dominated is truly worse than the arm that beat it. So a
    withdrawal costs no confidence: it only brings back the arms that the withdrawn one beat.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.setting = Setting.of(problem)
        self.dimension = self.setting.span.rank

    @abstractmethod
    def _look(self, state: PaperState, phase: Phase, tally: Tally) -> PaperState:
        """Apply the algorithm's rule to a phase that `state` already counts."""

    @abstractmethod
    def _after_withdrawal(self, state: PaperState, revived: bool) -> PaperState:
        """Carry on in a running experiment, where some arms may have been `revived`."""

    def start(self) -> PaperState:
        return PaperState.empty(self.problem.arm_count)

    def settle(self, state: PaperState, phase: Phase, tally: Tally) -> PaperState:
        if len(tally.arm) and not 0 <= tally.arm.min() <= tally.arm.max() < len(state.counts):
            raise ValueError(f"a tally's arms must be from 0 to {len(state.counts) - 1}")
        tally = tally.without(state.withdrawn)  # its visitors may have been shown another arm
        state = replace(state.including(tally), settled=phase.number)
        if state.closed_reason or not len(tally.arm):
            return state
        return self._look(state, phase, tally)

    def withdraw(self, state: PaperState, arm: int, next_phase: int) -> PaperState:
        if not 0 <= arm < self.problem.arm_count:
            raise ValueError(f"arm must be from 0 to {self.problem.arm_count - 1}: {arm}")
        if state.withdrawn[arm]:
            return state
        withdrawn = state.withdrawn.copy()
        withdrawn[arm] = True
        if withdrawn.all():
            raise ValueError("the last arm cannot be withdrawn")
        if state.winner not in (None, arm):
            return replace(state, withdrawn=withdrawn)
        revived = (state.beaten_by == arm) & ~withdrawn
        state = replace(
            state,
            withdrawn=withdrawn,
            beaten_by=np.where(revived, NOBODY, state.beaten_by),
            strength=np.where(revived | (state.beaten_by == NOBODY), 0.0, state.strength),
            fresh_from=next_phase,
            steady=False,
        )
        if state.closed_reason or np.count_nonzero(~withdrawn) == 1:
            state = replace(state, winner=None, closed_reason="withdrawn")
        else:
            state = self._after_withdrawal(state, bool(revived.any()))
        return replace(state, leader=self._best_looking(state, state.active))

    def conclude(self, state: PaperState) -> PaperState:
        return state  # these closes are final at once

    def standing(self, state: PaperState, situation: Situation | None = None) -> Standing:
        twins = state.closed_reason == "identical_features"
        return Standing(
            active=state.active,
            leader=state.leader,
            winner=state.winner,
            closed_reason=state.closed_reason,
            tied=tuple(np.flatnonzero(state.active).tolist()) if twins else (),
            model_in_use="linear",
            error_bound=self.problem.delta,
        )

    def recommend(
        self, state: PaperState, situation: Situation | None = None
    ) -> Recommendation | None:
        return recommend(self._live_setting, state, situation or Situation())

    def report(self, state: PaperState, situation: Situation | None = None) -> Report:
        settled = report(self.setting, state)
        if situation is None or self.problem.missing is None:
            return settled
        latest = with_open_phases(self.problem, state, situation)
        if latest is state:
            return settled
        observed_mean = latest.totals / np.where(latest.counts > 0, latest.counts, np.nan)
        return replace(settled, observed_mean=observed_mean, provisional=True)

    def ranking(self, state: PaperState, situation: Situation | None = None) -> IntArray:
        return ranked(self.standing(state), self.report(state, situation).estimate, state.withdrawn)

    def outlook(self, state: PaperState, situation: Situation) -> Outlook:
        rewards = self.forecast(state)
        if rewards is None or state.closed_reason:
            return Outlook(rewards)
        low, high = (max(end - situation.in_flight, 0) + situation.window for end in rewards)
        return Outlook((low, high))

    @cached_property
    def _live_setting(self) -> LiveSetting:
        return LiveSetting.of(self.problem)

    def dump(self, state: PaperState) -> bytes:
        return state.dump(self.problem.algorithm)

    def load(self, stored: bytes) -> PaperState:
        return PaperState.load(self.problem.algorithm, self.problem.arm_count, stored)

    def _test(
        self, state: PaperState, counts: IntArray, totals: FloatArray, among: BoolArray
    ) -> PaperState:
        """Compare the arms `among` on rewards whose arms were chosen without seeing them."""
        fit, level = self.setting.fit(counts, totals)
        state = replace(state, tested_counts=counts, tested_totals=totals)
        radius = self.setting.radius(state.samples)
        return self._decide(state, self.setting.span.points, fit, level, radius, among)

    def _decide(
        self,
        state: PaperState,
        points: FloatArray,
        fit: LeastSquares,
        level: float,
        radius: float,
        among: BoolArray,
    ) -> PaperState:
        arms = np.flatnonzero(among)
        comparison = Comparison.of(points[arms], fit, radius)
        strengths = comparison.strengths()
        strength, beaten_by = state.strength.copy(), state.beaten_by.copy()
        strength[arms] = strengths.max(axis=0)
        beaten_by[arms] = np.where(comparison.dominated(), arms[strengths.argmax(axis=0)], NOBODY)
        steady = np.array_equal(beaten_by == NOBODY, state.beaten_by == NOBODY)
        state = replace(state, strength=strength, beaten_by=beaten_by, steady=steady)

        means = _narrowed(state.mean_interval, fit, points, level, radius)
        lifts = state.lift_interval
        if self.problem.control is not None:
            lifts = _narrowed(lifts, fit, points - points[self.problem.control], 0.0, radius)
        state = replace(state, mean_interval=means, lift_interval=lifts)

        certified = np.zeros_like(among)
        certified[arms] = comparison.certified(self.problem.epsilon)
        return self._close_if_decided(state, certified & state.active)

    def _close_if_decided(self, state: PaperState, certified: BoolArray) -> PaperState:
        active = state.active
        reason: ClosedReason
        if np.count_nonzero(active) == 1:
            reason, candidates = "single_survivor", active
        elif np.ptp(self.setting.span.twin_group[active]) == 0:
            reason, candidates = "identical_features", active
        elif self.problem.epsilon and certified.any():
            reason, candidates = "within_epsilon", certified
        else:
            return replace(state, leader=self._best_looking(state, active))
        control = self.problem.control
        keep_control = control is not None and candidates[control]
        winner = control if keep_control else self._best_looking(state, candidates)
        return replace(state, leader=winner, winner=winner, closed_reason=reason)

    def _best_looking(self, state: PaperState, among: BoolArray) -> int | None:
        arms = np.flatnonzero(among)
        if not state.samples and not (state.closed_reason and len(arms) == 1):
            return None
        return int(arms[self.setting.means(state.counts, state.totals)[arms].argmax()])


def _narrowed(
    interval: FloatArray, fit: LeastSquares, directions: FloatArray, level: float, radius: float
) -> FloatArray:
    half = widths(fit.variances(directions), radius)
    centre = directions @ fit.theta + level
    narrower = 2 * half < interval[1] - interval[0]
    return np.where(narrower, [centre - half, centre + half], interval)
