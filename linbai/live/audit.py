"""Checks on the linear model: does it fit, and could a discarded arm be better than it says?"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, ndtr, rel_entr

from linbai.arrays import BoolArray, FloatArray
from linbai.live.estimates import Estimates
from linbai.live.history import History
from linbai.live.setting import Setting

POOR_FIT, GOOD_FIT = 0.001, 0.05

_REWARDS_PER_ARM, _REWARDS_AT_MOST = 5, 2500
# Under `missing: drop`, an arm that never gets a reward must not hold up the audit for ever.
_SLOTS_PER_REWARD = 20
# An odd arm is one this far above the leader, in standard deviations of the fitted means.
_ODD_MARGIN = 0.5
_CLEARED, _SUSPECT = math.log(1 / 10), math.log(10)


@dataclass(frozen=True)
class Audit:
    """`owed` rewards per arm toward the minimum, and the log `odds` that each arm is odd."""

    owed: FloatArray
    owed_in_all: float
    odds: FloatArray
    rewards_to_clear: FloatArray

    @classmethod
    def of(
        cls,
        setting: Setting,
        history: History,
        estimates: Estimates,
        withdrawn: BoolArray,
        leader: int,
    ) -> "Audit":
        present = ~withdrawn
        arms = np.count_nonzero(present)
        minimum = min(_REWARDS_PER_ARM * arms, _REWARDS_AT_MOST)
        each = math.ceil(minimum / arms)
        done = np.maximum(history.count, history.served // _SLOTS_PER_REWARD)
        owed = np.maximum(each - done, 0) * present

        # A sequential test per arm, of "as fitted" against "above the leader by the margin".
        fitted = estimates.fitted
        centred = fitted - fitted.sum() / len(fitted)
        margin = _ODD_MARGIN * math.sqrt(centred @ centred / len(fitted)) + setting.epsilon
        rise = np.maximum(fitted[leader] - fitted, 0) + margin
        midway = fitted + rise / 2
        slope = rise / estimates.noise.variance(setting, midway)
        odds = np.where(present, history.count * slope * (history.mean - midway), -np.inf)
        odds[leader] = -np.inf
        rewards = np.maximum(odds - _CLEARED, 0) / (slope * rise / 2 + 1e-300)
        return cls(owed, max(0.0, owed.sum() - (each * arms - minimum)), odds, rewards)

    @property
    def uncleared(self) -> BoolArray:
        return self.odds > _CLEARED

    def allows_close(self, out_of_budget: bool) -> bool:
        """The minimum is never waived, nor an arm that looks odd; merely unproven arms can be."""
        return not self.owed_in_all and self.odds.max() <= (_SUSPECT if out_of_budget else _CLEARED)


def fit_p_value(setting: Setting, history: History, estimates: Estimates) -> float:
    """The chance of residuals this large, over all arms or on any one, if the model held."""
    seen = np.flatnonzero(history.count)
    freedom = len(seen) - setting.rank
    if freedom < 1:
        return 1.0
    count, mean, fitted = history.count[seen], history.mean[seen], estimates.fitted[seen]
    noise = estimates.noise
    variance = noise.variance(setting, fitted)
    squared = count * np.square(mean - fitted) / variance
    worst = int((squared * (mean > fitted)).argmax())
    highest = squared[worst] * (mean[worst] > fitted[worst])
    # Rare clicks, and a variance that is itself estimated, spread the statistic more widely than
    # a chi-square. Match its first two moments.
    spread = 1.0 + freedom / (count.sum() - len(seen) + 8)
    if setting.bounded:
        kurtosis = np.maximum((noise.dispersion * setting.unit) ** 2 / variance - 6, 0)
        spread += (kurtosis / count).sum() / (2 * len(seen))
        shares = (np.array([mean[worst], fitted[worst]]) - setting.low) / setting.unit
        own, fit = np.minimum(np.maximum(shares, 1e-12), 1 - 1e-12)
        deviance = 2 * count[worst] * (rel_entr(own, fit) + rel_entr(1 - own, 1 - fit))
        highest = min(highest, max(0.0, deviance) / noise.dispersion)
    broad = chdtrc(freedom / spread, squared.sum() / spread)
    single = len(seen) * ndtr(-math.sqrt(highest))
    return float(min(1.0, broad, single))
