"""The live method behind the `Algorithm` interface."""

from typing import cast

import numpy as np

from linbai.algorithm import Algorithm, ClosedReason, Report, Standing
from linbai.live import planning, settling, storage
from linbai.live.account import Account
from linbai.live.estimates import Estimates
from linbai.live.forecast import forecast
from linbai.live.history import History
from linbai.live.report import report
from linbai.live.setting import Setting
from linbai.live.state import LiveState
from linbai.phase import Design, Phase
from linbai.problem import Problem
from linbai.tally import Tally


class LiveXYAdaptive(Algorithm[LiveState]):
    """Short phases of the XY design, and a bet against each arm that keeps all its data."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.setting = Setting.of(problem)
        self.dimension = self.setting.rank if self.setting.has_features else problem.arm_count

    def start(self) -> LiveState:
        count = self.problem.arm_count
        return LiveState(
            history=History.empty(count),
            estimates=Estimates.empty(self.setting),
            trusting=Account.opened(count),
            direct=Account.opened(count),
            withdrawn=np.zeros(count, dtype=np.bool_),
            linear_in_use=self.setting.model != "direct",
        )

    def plan(self, state: LiveState) -> Design:
        return planning.plan(self.setting, state)

    def settle(self, state: LiveState, phase: Phase, tally: Tally) -> LiveState:
        return settling.settle(self.setting, state, phase, tally)

    def withdraw(self, state: LiveState, arm: int, next_phase: int) -> LiveState:
        return settling.withdraw(self.setting, state, arm, next_phase)

    def standing(self, state: LiveState) -> Standing:
        active, reason, delta = state.active(), state.closed_reason, self.problem.delta
        return Standing(
            active=active,
            leader=state.leader if state.leader >= 0 else None,
            winner=state.leader if reason not in ("", "withdrawn") else None,
            closed_reason=cast(ClosedReason, reason) if reason else None,
            tied=tuple(np.flatnonzero(active).tolist()) if reason == "identical_features" else (),
            model_in_use="linear" if state.linear_in_use else "direct",
            error_bound=min(1.0, 2 * delta) if state.restarts else delta,
        )

    def report(self, state: LiveState) -> Report:
        return report(self.setting, state)

    def forecast(self, state: LiveState) -> tuple[int, int] | None:
        return forecast(self.setting, state)

    def dump(self, state: LiveState) -> bytes:
        return storage.dump(state)

    def load(self, stored: bytes) -> LiveState:
        return storage.load(stored, like=self.start())


class EvenSplit(LiveXYAdaptive):
    """Every arm gets the same traffic until the end; the evidence is the direct one."""

    def plan(self, state: LiveState) -> Design:
        arms = np.flatnonzero(~state.withdrawn)
        return Design(arms, np.ones(len(arms)), min_slots=2 * len(arms), optional=arms)
