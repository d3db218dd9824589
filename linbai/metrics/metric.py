"""One metric's sums, and its guardrail's two bets for each arm."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from linbai.arrays import BoolArray, FloatArray
from linbai.live import wealth
from linbai.live.setting import Setting
from linbai.problem import Problem
from linbai.rewards import RewardModel
from linbai.tally import Tally

# In standard errors: how far a bet looks past the estimate, and the least gap that it stakes on.
_HOPE, _LEAST = 0.5, 0.25


@dataclass(frozen=True)
class Guardrail:
    """No arm may be more than `margin` worse than the control. `direction` is the good one."""

    direction: Literal["higher", "lower"]
    margin: float

    @property
    def sign(self) -> int:
        return 1 if self.direction == "higher" else -1


@dataclass(frozen=True)
class Evidence:
    """By arm. `lead / pairs` is its mean less the control's, compared within phases."""

    count: FloatArray
    total: FloatArray
    scatter: FloatArray
    pairs: FloatArray
    lead: FloatArray
    log_breach: FloatArray
    log_keep: FloatArray
    breached: BoolArray
    kept: BoolArray


class Metric:
    """`level` is the chance of a false breach for one arm: delta over arms × guardrails."""

    def __init__(
        self,
        arm_count: int,
        reward: RewardModel,
        control: int | None = None,
        guardrail: Guardrail | None = None,
        level: float | FloatArray = 0.05,
    ) -> None:
        self.setting = Setting.of(Problem(arm_count=arm_count, features=None, reward=reward))
        self.control, self.guardrail, self._log_threshold = control, guardrail, -np.log(level)

    def start(self) -> Evidence:
        zeros = np.zeros(self.setting.arm_count)
        return Evidence(zeros, zeros, zeros, zeros, zeros, zeros, zeros, zeros > 0, zeros > 0)

    def settle(
        self, earlier: Evidence, tally: Tally, *, interrupted: bool = False, diluted: bool = False
    ) -> Evidence:
        """Take in a complete phase. One that a person cut short cannot raise a wealth.

        In a `diluted` one the arms' visitors may all have seen one arm, which can hide a breach.
        """
        later = self.including(earlier, tally)
        if self.guardrail is None or self.control is None:
            return later
        sign, margin = self.guardrail.sign, self.guardrail.margin
        most = 0 if interrupted else np.inf
        breach, keep = (
            np.minimum(self._gain(earlier, tally, self.control, side * sign, side * margin), most)
            for side in (-1, 1)
        )
        keep = np.minimum(keep, 0) if diluted else keep
        log_breach, log_keep = earlier.log_breach + breach, earlier.log_keep + keep
        breached = earlier.breached | (log_breach >= self._log_threshold)
        return replace(
            later,
            log_breach=log_breach,
            log_keep=log_keep,
            breached=breached,
            kept=(log_keep >= self._log_threshold) & ~breached,
        )

    def including(self, earlier: Evidence, tally: Tally) -> Evidence:
        """With a phase in the sums, and no bet on it."""
        arms = self.setting.arm_count
        count, total = earlier.count + tally.counts(arms), earlier.total + tally.totals(arms)
        mean = total / np.maximum(count, 1)
        rows = tally.scatter + tally.count * (tally.total / tally.count - mean[tally.arm]) ** 2
        moved = earlier.count * (earlier.total / np.maximum(earlier.count, 1) - mean) ** 2
        scatter = earlier.scatter + moved + np.bincount(tally.arm, rows, arms)
        later = replace(earlier, count=count, total=total, scatter=scatter)
        if self.control is None:
            return later
        pairs, gap = self._compared(tally, self.control)
        return replace(later, pairs=earlier.pairs + pairs, lead=earlier.lead + pairs * gap)

    def pair_variance(self, evidence: Evidence, control: int) -> FloatArray:
        """Of one value, for each arm and the control together. It starts at its largest."""
        if not self.setting.bounded:
            return np.full(self.setting.arm_count, self.setting.unit**2)
        scatter = evidence.scatter + evidence.scatter[control] + self.setting.unit**2 / 2
        variance: FloatArray = scatter / (evidence.count + evidence.count[control] + 2)
        return variance

    def _compared(self, tally: Tally, control: int) -> tuple[FloatArray, FloatArray]:
        count = tally.counts(self.setting.arm_count)
        mean = tally.totals(self.setting.arm_count) / np.maximum(count, 1)
        pairs = count * count[control] / np.maximum(count + count[control], 1)
        pairs[control] = 0
        return pairs, mean - mean[control]

    def _gain(
        self, earlier: Evidence, tally: Tally, control: int, sign: int, credit: float
    ) -> FloatArray:
        """Log factors of bets against `sign · (mu_arm − mu_control) + credit ≤ 0`.

        Stakes and centres depend on `earlier` and on the phase's counts, never on its values.
        """
        setting, variance = self.setting, self.pair_variance(earlier, control)
        pairs, gap = self._compared(tally, control)
        known = np.maximum(earlier.pairs + pairs, 1e-9)
        error = np.sqrt(variance / known)
        excess = (sign * earlier.lead + credit * earlier.pairs) / known
        stake = np.maximum(excess + _HOPE * error, _LEAST * error) * pairs / variance
        if not setting.bounded:
            return wealth.gaussian_gain(
                stake, sign * gap + credit, variance / np.maximum(pairs, 1e-9)
            )

        count = np.maximum(tally.counts(setting.arm_count), 1)
        middle = (setting.low + setting.high) / 2
        seen = earlier.count + earlier.count[control] + 1
        centre = (earlier.total + earlier.total[control] + middle) / seen
        centre = np.clip(centre, setting.low, setting.high)
        own, other = sign * stake / count, -sign * stake / count[control]
        loss = np.maximum(*(wealth.largest_loss(setting, each, centre) for each in (own, other)))
        cut = 1 / np.maximum(1, loss / wealth.LARGEST_LOSS)
        rows = np.arange(len(tally.arm))
        by_row = wealth.bounded_gain(
            setting, tally, rows, (cut * own)[tally.arm], centre[tally.arm]
        )
        rows = rows[tally.arm == control]
        on_control = wealth.bounded_gain(
            setting, tally, rows, (cut * other)[:, None], centre[:, None]
        )
        gain = np.bincount(tally.arm, by_row, setting.arm_count) + on_control.sum(axis=1)
        return np.asarray(gain + cut * stake * credit)
