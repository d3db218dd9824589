"""The live method behind the `Algorithm` interface."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import cast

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
from linbai.arrays import IntArray
from linbai.live import beliefs, changes, settling, storage
from linbai.live.account import Account
from linbai.live.estimates import Estimates
from linbai.live.forecast import likely_range, rewards_to_close
from linbai.live.history import History
from linbai.live.holding import held_by
from linbai.live.ledger import Ledger
from linbai.live.model_choice import starts_linear
from linbai.live.outlook import outlook
from linbai.live.period import Period
from linbai.live.projection import Projector
from linbai.live.provisional import InFlight, glimpsed
from linbai.live.recommendation import recommend
from linbai.live.report import report
from linbai.live.setting import Setting
from linbai.live.shortlist import Shortlist
from linbai.live.state import LiveState
from linbai.live.steering import steer
from linbai.live.stock import Stock
from linbai.live.trend import Trend
from linbai.phase import Design, Phase
from linbai.priors import Priors
from linbai.problem import Problem
from linbai.situation import Situation
from linbai.tally import Tally


class LiveXYAdaptive(Algorithm[LiveState]):
    """Short phases of the XY design, and a bet against each arm that keeps all its data."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.setting = Setting.of(problem)
        self.dimension = self.setting.rank if self.setting.has_features else problem.arm_count
        self._projector = Projector(self.setting)

    def start(self) -> LiveState:
        count = self.problem.arm_count
        return LiveState(
            history=History.empty(count),
            estimates=Estimates.empty(self.setting),
            trusting=Account.opened(count),
            direct=Account.opened(count),
            withdrawn=np.zeros(count, dtype=np.bool_),
            ledger=Ledger.empty(count),
            period=Period.empty(count if self.problem.has_min_duration else 0),
            trend=Trend.empty(count),
            stock=Stock.full(count),
            shortlist=Shortlist.empty(count, self.problem.top),
            linear_in_use=starts_linear(self.setting),
        )

    def plan(self, state: LiveState, situation: Situation | None = None) -> Design:
        return steer(self.setting, state, situation or Situation(), self._projector)

    def settle(self, state: LiveState, phase: Phase, tally: Tally) -> LiveState:
        return settling.settle(self.setting, state, phase, tally)

    def withdraw(self, state: LiveState, arm: int, next_phase: int) -> LiveState:
        return changes.withdraw(self.setting, state, arm, next_phase)

    def set_available(
        self, state: LiveState, available: Mapping[int, bool], next_phase: int
    ) -> LiveState:
        self.check_changes()
        return changes.set_available(self.setting, state, available, next_phase)

    def add_arms(self, state: LiveState) -> LiveState:
        self.check_changes()
        return changes.add_arms(self.setting, state)

    def reopen(self, state: LiveState, next_phase: int) -> LiveState:
        self.check_changes()
        return changes.reopen(self.setting, state, next_phase)

    def borrow(self, states: Sequence[LiveState]) -> Priors | None:
        if self.problem.method_version == 1 or self.setting.model == "linear":
            return None
        return beliefs.pooled([state.history for state in states])

    def ranking(self, state: LiveState, situation: Situation | None = None) -> IntArray:
        flight = InFlight.of(self.setting, state, situation or Situation())
        latest = glimpsed(self.setting, state, flight if self.problem.missing else None)
        return ranked(self.standing(state, situation), latest.means, state.withdrawn)

    def conclude(self, state: LiveState) -> LiveState:
        return replace(state, concluded=True) if state.closed_reason else state

    def standing(self, state: LiveState, situation: Situation | None = None) -> Standing:
        held = held_by(self.setting, state, situation or Situation())
        reason = "" if held else state.closed_reason
        active, delta = state.active() & ~state.withdrawn, self.problem.delta
        return Standing(
            active=active,
            leader=state.leader if state.leader >= 0 else None,
            winner=state.leader if reason not in ("", "withdrawn") else None,
            closed_reason=cast(ClosedReason, reason) if reason else None,
            tied=tuple(np.flatnonzero(active).tolist()) if reason == "identical_features" else (),
            model_in_use="linear" if state.linear_in_use else "direct",
            error_bound=min(1.0, 2 * delta) if state.restarts else delta,
            held_by=held,
            shortlist=tuple(state.leaders.tolist()) if self.problem.top > 1 else (),
            unavailable=tuple(np.flatnonzero(state.stock.may_return).tolist()),
            catalog_changed=state.stock.changed,
        )

    def recommend(
        self, state: LiveState, situation: Situation | None = None
    ) -> Recommendation | None:
        winners = self.standing(state, situation).winners
        return recommend(self.setting, state, situation or Situation(), winners)

    def report(self, state: LiveState, situation: Situation | None = None) -> Report:
        return report(self.setting, state, situation or Situation())

    def forecast(
        self, state: LiveState, situation: Situation | None = None
    ) -> tuple[int, int] | None:
        ahead = self._projector.ahead(state, situation or Situation())
        remaining = rewards_to_close(self.setting, ahead)
        if remaining is None:
            return None
        low, high = likely_range(ahead, remaining)
        in_flight = situation.in_flight if situation and ahead is not state else 0
        # If the phases in flight are enough, the close can come with any of them.
        return low + in_flight * bool(low), high + in_flight

    def outlook(self, state: LiveState, situation: Situation) -> Outlook:
        if self.standing(state, situation).closed_reason:
            return Outlook(visitors=(0, 0))
        return outlook(self.setting, state, self._projector.ahead(state, situation), situation)

    def dump(self, state: LiveState) -> bytes:
        return storage.dump(state)

    def load(self, stored: bytes) -> LiveState:
        return storage.load(stored, like=self.start())


class EvenSplit(LiveXYAdaptive):
    """Every arm gets the same traffic until the end; the evidence is the direct one."""

    def plan(self, state: LiveState, situation: Situation | None = None) -> Design:
        now, arms = situation or Situation(), np.flatnonzero(~state.withdrawn)
        disputed = state.leader if held_by(self.setting, state, now) == "open_phases" else None
        design = Design(arms, np.ones(len(arms)), min_slots=2 * len(arms), optional=arms)
        return replace(design, horizon=now.budget, disputed=disputed, borrowed=now.borrowed)
