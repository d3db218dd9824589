"""Version 1 plans from settled phases alone, and a close is final as soon as it is decided."""

from linbai.live import planning
from linbai.live.algorithm import EvenSplit, LiveXYAdaptive
from linbai.live.state import LiveState
from linbai.phase import Design, Phase
from linbai.situation import Situation
from linbai.tally import Tally


class LiveXYAdaptiveV1(LiveXYAdaptive):
    def plan(self, state: LiveState, situation: Situation | None = None) -> Design:
        return planning.plan(self.setting, state)

    def settle(self, state: LiveState, phase: Phase, tally: Tally) -> LiveState:
        phase = Phase(phase.number, phase.arms, phase.slots, phase.seed)
        return self.conclude(super().settle(state, phase, tally))

    def withdraw(self, state: LiveState, arm: int, next_phase: int) -> LiveState:
        return self.conclude(super().withdraw(state, arm, next_phase))


class EvenSplitV1(LiveXYAdaptiveV1, EvenSplit):
    def plan(self, state: LiveState, situation: Situation | None = None) -> Design:
        return EvenSplit.plan(self, state)
