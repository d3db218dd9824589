"""XY-adaptive as published."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np

from linbai.geometry import Information
from linbai.paper.base import PaperAlgorithm
from linbai.paper.designs import xy_design
from linbai.paper.directions import pair_variances
from linbai.paper.forecast import rewards_to_stop
from linbai.paper.setting import LONGEST_PHASE
from linbai.paper.state import PaperState
from linbai.phase import Design, Phase
from linbai.problem import Problem
from linbai.situation import Situation
from linbai.solver import Solution
from linbai.tally import Tally


class XYAdaptive2014(PaperAlgorithm):
    """Each phase samples the XY design of the active arms, then discards on its own rewards.

    With ρ the largest variance among the active arms after t pulls, a phase runs until ρ/t is
    below α times the last phase's.
    """

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._first_target = problem.alpha / (self.dimension * (self.dimension + 1) + 1)
        self._design_for = lru_cache(maxsize=64)(self._solve)

    def start(self) -> PaperState:
        return replace(super().start(), target=self._first_target)

    def plan(self, state: PaperState, situation: Situation | None = None) -> Design:
        solution = self._design_for(state.active.tobytes(), state.withdrawn.tobytes())
        arms = np.flatnonzero(solution.weights)
        # t pulls give ρ = value / t, and rounding costs at most a pull for each arm.
        pulls = min(math.sqrt(solution.value / max(state.target, 1e-300)), LONGEST_PHASE)
        size = int(pulls) + 1 + len(arms)
        return Design(arms, solution.weights[arms], size, growth=0.0, last_phase=state.settled + 1)

    def forecast(
        self, state: PaperState, situation: Situation | None = None
    ) -> tuple[int, int] | None:
        if state.closed_reason:
            return 0, 0
        # After a discard, the next design is nothing like the last.
        needed = rewards_to_stop(self.setting, state) if state.steady else None
        if needed is None:
            return None
        last, ratio = int(state.tested_counts.sum()), 1 / math.sqrt(self.problem.alpha)
        # Under one design each phase is `ratio` times the last, and the first large enough ends it.
        phases = np.maximum(np.ceil(np.log(np.array(needed) / last) / math.log(ratio)), 1)
        low, high = np.minimum(last * ratio * (ratio**phases - 1) / (ratio - 1), 1e18)
        return int(0.95 * low), math.ceil(1.05 * high)

    def _solve(self, active: bytes, withdrawn: bytes) -> Solution:
        compared = np.frombuffer(active, dtype=np.bool_)
        present = ~np.frombuffer(withdrawn, dtype=np.bool_)
        if np.ptp(self.setting.span.twin_group[compared]) == 0:
            return Solution(compared / compared.sum(), 0.0, 0.0)
        solution = xy_design(self.setting.features[present], compared[present])
        weights = np.zeros(len(present))
        weights[present] = solution.weights
        return replace(solution, weights=weights)

    def _look(self, state: PaperState, phase: Phase, tally: Tally) -> PaperState:
        # The schedule follows the slots, not the rewards, or missing rewards would stall it. A
        # phase that a withdrawal cut short does not move it.
        if phase.number >= state.fresh_from:
            points = self.setting.span.points
            planned = Information.of(points[phase.arms], phase.slots)
            rho = float(pair_variances(points[state.active], planned).max())
            state = replace(state, target=min(state.target, self.problem.alpha * rho / phase.size))
        arm_count = self.problem.arm_count
        return self._test(state, tally.counts(arm_count), tally.totals(arm_count), state.active)

    def _after_withdrawal(self, state: PaperState, revived: bool) -> PaperState:
        # Arms that come back may be easy to discard; at the present precision they cost millions.
        return replace(state, target=self._first_target) if revived else state
