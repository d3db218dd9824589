"""The state as the open phases would leave it, if they settled as they stand."""

import numpy as np

from linbai.live.provisional import InFlight
from linbai.live.setting import Setting
from linbai.live.settling import advance
from linbai.live.state import LiveState
from linbai.situation import Situation

# The log evidence that an arm must seem to have to spare before it is let go. Falling short costs
# another whole window.
_MARGIN = 0.5
# A projection settles about this many arms' worth of phases, and pools phases to stay within it.
_WORK, _FEWEST_BLOCKS = 20_000, 3


class Projector:
    """Remembers its last projection, since the next mostly differs only in the newest phases."""

    def __init__(self, setting: Setting) -> None:
        self._setting = setting
        self._last: tuple[LiveState | None, list[tuple[object, LiveState]]] = None, []

    def ahead(self, state: LiveState, situation: Situation) -> LiveState:
        setting = self._setting
        if state.concluded or setting.problem.missing is None:
            return state
        flight = InFlight.of(setting, state, situation)
        if flight is None:
            return state
        origin, known = self._last
        known, steps, ahead = known if origin is state else [], [], state
        for index, rows in enumerate(_blocks(setting, len(flight.phases))):
            last = flight.phases[rows][-1].phase
            figures = flight.count[rows], flight.total[rows], flight.maturity[rows]
            content: object = last.number, last.interrupted, [each.tobytes() for each in figures]
            if index < len(known) and known[index][0] == content:
                ahead = known[index][1]
            else:
                known = []
                ahead = advance(setting, ahead, *flight.pooled(setting, state, rows), _MARGIN)
            steps.append((content, ahead))
        self._last = state, steps
        return ahead


def _blocks(setting: Setting, phases: int) -> list[slice]:
    work = setting.arm_count * (1 if setting.model == "direct" else 1 + setting.arm_count / 100)
    count = min(max(int(_WORK / work), _FEWEST_BLOCKS), phases)
    edges = (np.arange(count + 1) * phases // count).tolist()
    return list(map(slice, edges[:-1], edges[1:]))
