"""A phase's own intercept, so that a rise in every arm is not credited to those served late."""

import math

import numpy as np

from linbai.live.estimates import Estimates
from linbai.live.history import History, Observed
from linbai.live.setting import Setting

# In standard errors: a first shift of all arms must be beyond doubt, later ones need not be.
_FIRST_SHIFT, _LATER_SHIFT = 4.5, 2.5
# With fewer expected clicks than this, the normal approximation means nothing.
_FEWEST_CLICKS = 6


def baseline_shift(
    setting: Setting, history: History, earlier: Estimates, observed: Observed, swayed: bool
) -> float:
    """How far this phase's rewards lie from what earlier ones predict; 0 unless that is clear.

    Estimates that a prior has `swayed` are not used, since a shift moves what people read.
    """
    fewest = _FEWEST_CLICKS * earlier.noise.rewards_per_click(setting)
    arms = np.flatnonzero((history.count > fewest) & (observed.count > 0))
    if not len(arms) or observed.count[arms].sum() < fewest:
        return 0.0
    if not (setting.has_intercept or setting.model == "direct"):
        return 0.0
    before, now = history.count[arms], observed.count[arms]
    pooled = (history.mean[arms] * before + observed.total[arms]) / (before + now)
    variance = earlier.noise.variance(setting, pooled)
    if setting.model == "linear" or swayed:
        expected, doubt = history.mean[arms], variance / before
    else:
        expected, doubt = earlier.shrunk[arms], earlier.shrunk_variance[arms]
    weight = 1 / (variance / now + doubt)
    total = weight.sum()
    shift = weight @ (observed.total[arms] / now - expected) / total
    # Arms are served for looking good, so they all fall back together. That is no drift, and it
    # does not average out over arms: allow each its whole standard error.
    selection = weight @ np.sqrt(doubt) / total
    errors = _LATER_SHIFT if history.drifting else _FIRST_SHIFT
    return float(shift) if abs(shift) > errors / math.sqrt(total) + selection else 0.0
