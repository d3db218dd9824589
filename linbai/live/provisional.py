"""What the open phases hold so far. Plans and figures use it; the evidence never does."""

from dataclasses import dataclass, replace

import numpy as np

from linbai.arrays import FloatArray
from linbai.live.history import Observed
from linbai.live.model_choice import choose_model
from linbai.live.setting import Setting
from linbai.live.state import LiveState
from linbai.phase import Phase
from linbai.situation import OpenPhase, Situation, so_far

# In standard errors: how clearly later phases must lag earlier ones to count as less mature.
_CLEAR_LAG = 3.0
_LEAST_MATURITY = 1e-3
_ROUNDS = 4


@dataclass(frozen=True)
class InFlight:
    """The open phases that have anything to show, with a row of `count` and `total` for each.

    `maturity` is the share of its final rewards that a phase seems to have. A suggestion counts
    for that much, or arms that were served lately would look worse than they are.
    """

    phases: list[OpenPhase]
    count: FloatArray
    total: FloatArray
    maturity: FloatArray

    @classmethod
    def of(cls, setting: Setting, state: LiveState, situation: Situation) -> "InFlight | None":
        """None if there is nothing, or only silence with no reward to compare it with."""
        opened, arms = situation.open_phases, setting.arm_count
        if not opened or not (state.history.count.any() or any(len(e.tally.arm) for e in opened)):
            return None
        if state.stock.changed:
            opened = tuple(_heard(each, state) for each in opened)
        silence_counts = setting.problem.missing == "zero"
        counts = [each.issued if silence_counts else each.tally.counts(arms) for each in opened]
        count = np.array(counts, dtype=np.float64) * ~state.withdrawn
        rows = np.flatnonzero(count.any(axis=1))
        if not len(rows):
            return None
        phases, count = [opened[row] for row in rows], count[rows]
        total = np.array([each.tally.totals(arms) for each in phases]) * ~state.withdrawn
        maturity = np.ones(len(phases))
        if silence_counts and setting.low == 0:
            maturity = _maturity(setting, state, count, total)
        return cls(phases, count, total, maturity)

    def pooled(
        self, setting: Setting, state: LiveState, rows: slice
    ) -> tuple[Phase, Observed, Observed]:
        """These phases as one: what they hold so far, and the same with mature counts."""
        phases, count, total = self.phases[rows], self.count[rows], self.total[rows].sum(axis=0)
        tally = so_far(setting.problem, phases).without(state.withdrawn)
        mature = self.maturity[rows] @ count
        if self.maturity[rows].min() < 1:
            mature = np.maximum(mature, total / setting.high)
        issued = np.sum([each.issued for each in phases], axis=0)
        arms = np.flatnonzero(issued)
        phase = replace(phases[-1].phase, arms=arms, slots=issued[arms])
        return phase, Observed(tally, count.sum(axis=0), total), Observed(tally, mature, total)


def glimpsed(setting: Setting, state: LiveState, flight: InFlight | None) -> LiveState:
    """The state with the open phases in its history and estimates, and its evidence as it was."""
    if flight is None:
        return state
    phase, _, mature = flight.pooled(setting, state, slice(None))
    history = state.history.including(phase, mature)
    estimates = state.estimates.updated(
        setting, history, not state.history.count.any(), phase.borrowed
    )
    state = replace(state, history=history, estimates=estimates)
    return state if state.concluded else choose_model(setting, state)


def _heard(opened: OpenPhase, state: LiveState) -> OpenPhase:
    unheard = state.unheard(opened.phase.number)
    return OpenPhase(opened.phase, opened.issued * ~unheard, opened.tally.without(unheard))


def _maturity(
    setting: Setting, state: LiveState, count: FloatArray, total: FloatArray
) -> FloatArray:
    """Fit total ≈ count · the phase's maturity · the arm's mean. Settled phases are mature."""
    history = state.history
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
