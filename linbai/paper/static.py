"""The static allocations: one design throughout, and the empirical stopping rule."""

from abc import abstractmethod
from dataclasses import replace
from functools import lru_cache

import numpy as np

from linbai.arrays import FloatArray
from linbai.paper.base import PaperAlgorithm
from linbai.paper.designs import g_optimal_design, xy_design
from linbai.paper.forecast import rewards_to_stop
from linbai.paper.state import NOBODY, PaperState
from linbai.phase import Design, Phase
from linbai.problem import Problem
from linbai.situation import Situation
from linbai.tally import Tally

# The rule is checked each time the rewards have grown by this share.
GROWTH = 0.05


class StaticAllocation(PaperAlgorithm):
    """Stop once one arm dominates all others on all the rewards so far."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._design_without = lru_cache(maxsize=2)(self._solve_without)

    @abstractmethod
    def _weights(self, features: FloatArray) -> FloatArray:
        """The design over these arms."""

    def plan(self, state: PaperState, situation: Situation | None = None) -> Design:
        return self._design_without(state.withdrawn.tobytes())

    def forecast(
        self, state: PaperState, situation: Situation | None = None
    ) -> tuple[int, int] | None:
        if state.closed_reason:
            return 0, 0
        needed = rewards_to_stop(self.setting, state)
        if needed is None:
            return None
        tested, phase = int(state.tested_counts.sum()), int(GROWTH * state.samples)
        low = max(needed[0] - tested, phase, 1)
        return low, max(int(needed[1] * (1 + GROWTH)) - tested, low + 1)

    def _solve_without(self, withdrawn: bytes) -> Design:
        present = np.flatnonzero(~np.frombuffer(withdrawn, dtype=np.bool_))
        features = self.setting.features[present]
        weights = self._weights(features) if features.any() else np.ones(len(present))
        arms = present[weights > 0]
        # Rounding at random keeps the shares right over many short phases.
        return Design(arms, weights[weights > 0], 2 * len(arms), GROWTH, optional=arms)

    def _look(self, state: PaperState, phase: Phase, tally: Tally) -> PaperState:
        if phase.number < state.fresh_from:
            return replace(state, leader=self._best_looking(state, state.active))
        counts = state.tested_counts + tally.counts(self.problem.arm_count)
        totals = state.tested_totals + tally.totals(self.problem.arm_count)
        return self._test(state, counts, totals, among=~state.withdrawn)

    def _after_withdrawal(self, state: PaperState, revived: bool) -> PaperState:
        # The widths need a sequence of arms fixed in advance. Whoever withdrew an arm had seen the
        # rewards, so a new sequence starts here.
        return replace(
            state,
            tested_counts=np.zeros_like(state.tested_counts),
            tested_totals=np.zeros_like(state.tested_totals),
            beaten_by=np.full_like(state.beaten_by, NOBODY),
            strength=np.zeros_like(state.strength),
            restarted=state.restarted or state.fresh_from > 1,
        )


class XYStatic(StaticAllocation):
    """Estimate every gap equally well."""

    def _weights(self, features: FloatArray) -> FloatArray:
        return xy_design(features).weights


class GOptimal(StaticAllocation):
    """Estimate every arm's mean equally well."""

    def _weights(self, features: FloatArray) -> FloatArray:
        return g_optimal_design(features).weights
