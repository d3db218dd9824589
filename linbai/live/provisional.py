"""What the open phases hold so far. Plans and figures use it; the evidence never does."""

from dataclasses import dataclass, replace

import numpy as np

from linbai.arrays import FloatArray
from linbai.live.history import History, Observed
from linbai.live.model_choice import choose_model
from linbai.live.setting import Setting
from linbai.live.settling import advance
from linbai.live.state import LiveState
from linbai.phase import Phase
from linbai.situation import Situation
from linbai.tally import Tally

# In standard errors: how clearly later phases must lag earlier ones to count as less mature.
_CLEAR_LAG = 3.0
_LEAST_MATURITY = 1e-3
_ROUNDS = 4
# A projection settles about this many arms' worth of phases, and pools phases to stay within it.
_WORK, _FEWEST_BLOCKS = 20_000, 3


@dataclass(frozen=True)
class InFlight:
    """The open phases that have anything to show, with a row of `count` and `total` for each.

    `maturity` is the share of its final rewards that a phase seems to have. A suggestion counts
    for that much, or arms that were served lately would look worse than they are.
    """

    phases: list[Phase]
    tallies: list[Tally]
    count: FloatArray
    total: FloatArray
    maturity: FloatArray

    @classmethod
    def of(cls, setting: Setting, state: LiveState, situation: Situation) -> "InFlight | None":
        """None if there is nothing, or only silence with no reward to compare it with."""
        opened = situation.open_phases
        if not (state.history.count.any() or any(len(each.tally.arm) for each in opened)):
            return None
        found = [(e.phase, e.so_far(setting.problem).without(state.withdrawn)) for e in opened]
        phases = [phase for phase, tally in found if len(tally.arm)]
        tallies = [tally for _, tally in found if len(tally.arm)]
        if not phases:
            return None
        count = np.array([tally.counts(setting.arm_count) for tally in tallies], dtype=np.float64)
        total = np.array([tally.totals(setting.arm_count) for tally in tallies])
        maturity = np.ones(len(phases))
        if setting.problem.missing == "zero" and setting.low == 0:
            maturity = _maturity(setting, state, count, total)
        return cls(phases, tallies, count, total, maturity)

    def pooled(self, setting: Setting, rows: slice) -> tuple[Phase, Observed, Observed]:
        """These phases as one: what they hold so far, and the same with mature counts."""
        tallies, count, total = self.tallies[rows], self.count[rows], self.total[rows].sum(axis=0)
        tally = tallies[0] if len(tallies) == 1 else Tally.merged(tallies)
        mature, served = self.maturity[rows] @ count, count.sum(axis=0)
        if self.maturity[rows].min() < 1:
            mature = np.maximum(mature, total / setting.high)
        phase = self.phases[rows][-1]
        if len(tallies) > 1:
            arms = np.flatnonzero(served)
            phase = replace(phase, arms=arms, slots=served[arms].astype(np.int64))
        return phase, Observed(tally, served, total), Observed(tally, mature, total)


def glimpsed(setting: Setting, state: LiveState, flight: InFlight | None) -> LiveState:
    """The state with the open phases in its history and estimates, and its evidence as it was."""
    if flight is None:
        return state
    phase, _, mature = flight.pooled(setting, slice(None))
    history = state.history.including(phase, mature)
    estimates = state.estimates.updated(setting, history, not state.history.count.any())
    state = replace(state, history=history, estimates=estimates)
    return state if state.concluded else choose_model(setting, state)


def projected(setting: Setting, state: LiveState, flight: InFlight, margin: float) -> LiveState:
    """The state if the open phases settled as they stand, and needed `margin` more log evidence."""
    work = setting.arm_count * (1 if setting.model == "direct" else 1 + setting.arm_count / 100)
    blocks = max(int(_WORK / work), _FEWEST_BLOCKS)
    starts = np.arange(len(flight.phases))
    if len(starts) > blocks:
        # Phases grow geometrically, and so do these blocks.
        starts = np.arange(blocks) * len(starts) // blocks
    for start, stop in zip(starts, [*starts[1:], None], strict=True):
        state = advance(setting, state, *flight.pooled(setting, slice(start, stop)), margin)
    return state


def _maturity(
    setting: Setting, state: LiveState, count: FloatArray, total: FloatArray
) -> FloatArray:
    """Fit total ≈ count · the phase's maturity · the arm's mean. Settled phases are mature."""
    history: History = state.history
    count = np.vstack([history.count, count])
    total = np.vstack([history.count * np.maximum(history.mean, 0), total])
    maturity, seen = np.ones(len(count)), total.sum(axis=1)
    if not seen.any():
        return maturity[1:]
    # The variance of a sum of rare rewards, over its mean.
    lump = state.estimates.noise.dispersion * setting.unit
    for _ in range(_ROUNDS):
        exposure = maturity @ count
        level = seen.sum() / exposure.sum()
        means = (total.sum(axis=0) + lump) / (exposure + lump / level)
        steps = _falling_steps(seen / lump, count @ means / lump)
        maturity = np.clip(steps / steps.max(), _LEAST_MATURITY, 1)
        if maturity.min() == 1:
            break
    return maturity[1:]


def _falling_steps(seen: FloatArray, expected: FloatArray) -> FloatArray:
    """seen / expected for Poisson counts, pooled except where it clearly falls."""
    ratio = seen.sum() / expected.sum()
    before = np.cumsum(expected)[:-1]
    surplus = np.cumsum(seen)[:-1] - ratio * before
    variance = ratio * before * (1 - before / expected.sum())
    clarity = surplus / np.sqrt(variance + np.abs(surplus) / 3 + 1e-12)
    if clarity.max(initial=0) < _CLEAR_LAG:
        return np.full(len(seen), ratio)
    cut = int(clarity.argmax()) + 1
    parts = slice(cut), slice(cut, None)
    return np.concatenate([_falling_steps(seen[part], expected[part]) for part in parts])
