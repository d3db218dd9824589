"""The two algorithms that need to know something of theta, and so run only in simulation."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from linbai.arrays import FloatArray
from linbai.paper.base import PaperAlgorithm
from linbai.paper.complexity import samples_for
from linbai.paper.designs import oracle_design, xy_design
from linbai.paper.directions import all_directions
from linbai.paper.estimation import LeastSquares, adaptive_radius
from linbai.paper.greedy import greedy_arm
from linbai.paper.setting import LONGEST_PHASE
from linbai.paper.state import PaperState
from linbai.paper.stopping import oracle_stops
from linbai.phase import Design, Phase
from linbai.problem import Problem
from linbai.situation import Situation
from linbai.tally import Tally

_TOP_UP = 0.01
# A greedy step weighs every arm against every pair of arms.
_MAX_GREEDY_ARMS = 200


class XYOracle(PaperAlgorithm):
    """Knows theta. Samples the oracle design until S* fits in one cone, then names the best θ̂."""

    def __init__(self, problem: Problem, theta: FloatArray) -> None:
        super().__init__(problem)
        if problem.epsilon:
            raise ValueError("xy-oracle finds the one best arm, so epsilon must be 0")
        self.theta = theta
        self._design = oracle_design(self.setting.features, theta, tolerance=1e-4)
        self._needed = samples_for(
            self._design.value, problem.arm_count, self.setting.sigma, problem.delta
        )

    def plan(self, state: PaperState, situation: Situation | None = None) -> Design:
        arms = np.flatnonzero(self._design.weights)
        weights = self._design.weights[arms]
        # The rule ignores the rewards, so N* is known from the start. More is needed only to make
        # up for missing rewards.
        size = max(self._needed - state.samples, int(_TOP_UP * self._needed))
        size = min(size + 2 * len(arms), LONGEST_PHASE)
        return Design(arms, weights, size, growth=0.0, last_phase=state.settled + 1)

    def forecast(
        self, state: PaperState, situation: Situation | None = None
    ) -> tuple[int, int] | None:
        remaining = 0 if state.closed_reason else max(self._needed - state.samples, 1)
        return remaining, remaining

    def _look(self, state: PaperState, phase: Phase, tally: Tally) -> PaperState:
        setting = self.setting
        leader = self._best_looking(state, state.active)
        centre = setting.span.points.T @ (setting.features @ self.theta) / len(state.counts)
        if leader is None or not oracle_stops(
            setting.span.points, centre, state.counts, self.problem.delta, setting.sigma
        ):
            return replace(state, leader=leader)
        groups = setting.span.twin_group
        state = replace(
            state, beaten_by=np.where(groups == groups[leader], state.beaten_by, leader)
        )
        return self._close_if_decided(state, state.active)

    def _after_withdrawal(self, state: PaperState, revived: bool) -> PaperState:
        raise ValueError("xy-oracle is built for one set of arms, so none can be withdrawn")


class FullyAdaptive(PaperAlgorithm):
    """Discards arms after every pull, and pays for it with the adaptive width.

    That width needs a bound on ‖θ*‖. With `growth` above 0, pulls come in batches of that share of
    all pulls so far, from the continuous design; the guarantee is the same.
    """

    def __init__(
        self, problem: Problem, theta_norm: float, growth: float = 0.0, ridge: float = 1.0
    ) -> None:
        super().__init__(problem)
        if problem.arm_count > _MAX_GREEDY_ARMS:
            raise ValueError(
                f"fully-adaptive takes at most {_MAX_GREEDY_ARMS} arms, not {problem.arm_count:,}"
            )
        self.theta_norm, self.growth, self.ridge = theta_norm, growth, ridge
        self._arm_norm = float(np.linalg.norm(self.setting.features, axis=1).max())
        self._batch_design = lru_cache(maxsize=64)(self._solve)

    def plan(self, state: PaperState, situation: Situation | None = None) -> Design:
        features = self.setting.features
        if np.ptp(self.setting.span.twin_group[state.active]) == 0:
            return Design(np.flatnonzero(state.active)[:1], np.ones(1), 1, growth=0.0)
        if self.growth * state.samples >= 2:
            return self._batch_design(state.active.tobytes(), state.withdrawn.tobytes())
        present = np.flatnonzero(~state.withdrawn)
        directions = all_directions(features[state.active])
        root = self._fit(state).information.root
        arm = greedy_arm(features[present], directions, root @ root.T, state.samples)
        return Design(present[[arm]], np.ones(1), 1, growth=0.0)

    def forecast(
        self, state: PaperState, situation: Situation | None = None
    ) -> tuple[int, int] | None:
        return (0, 0) if state.closed_reason else None

    def _solve(self, active: bytes, withdrawn: bytes) -> Design:
        present = np.flatnonzero(~np.frombuffer(withdrawn, dtype=np.bool_))
        compared = np.frombuffer(active, dtype=np.bool_)[present]
        weights = xy_design(self.setting.features[present], compared).weights
        arms = present[weights > 0]
        return Design(arms, weights[weights > 0], 1, self.growth, optional=arms)

    def _fit(self, state: PaperState) -> LeastSquares:
        return LeastSquares.of(self.setting.features, state.counts, state.totals, self.ridge)

    def _look(self, state: PaperState, phase: Phase, tally: Tally) -> PaperState:
        radius = adaptive_radius(
            state.samples,
            self.dimension,
            self.problem.delta,
            self.setting.sigma,
            arm_norm=self._arm_norm,
            theta_norm=self.theta_norm,
            ridge=self.ridge,
        )
        features = self.setting.features
        return self._decide(state, features, self._fit(state), 0.0, radius, state.active)

    def _after_withdrawal(self, state: PaperState, revived: bool) -> PaperState:
        return state
