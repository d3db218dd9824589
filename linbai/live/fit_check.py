"""Whether the rewards so far could have come from means that are linear in the features."""

import math

import numpy as np
from scipy.special import chdtrc, ndtr, rel_entr

from linbai.geometry import squared_lengths
from linbai.live.estimates import Estimates
from linbai.live.history import History
from linbai.live.setting import Setting

POOR_FIT, GOOD_FIT = 0.001, 0.05


def fit_p_value(setting: Setting, history: History, estimates: Estimates) -> float:
    """The chance of residuals this large, over all arms or on any one, if the model held."""
    seen = np.flatnonzero(history.count)
    freedom = len(seen) - setting.rank
    if freedom < 1:
        return 1.0
    count, mean, fitted = history.count[seen], history.mean[seen], estimates.fitted[seen]
    noise = estimates.noise
    plausible = fitted
    if setting.bounded:
        # A rate fitted too low by chance would make an ordinary click look impossible.
        error = np.sqrt(squared_lengths(setting.points[seen] @ estimates.root))
        plausible = fitted + np.minimum(np.maximum(noise.level - fitted, -error), error)
    variance = noise.variance(setting, plausible)
    squared = count * np.square(mean - fitted) / variance
    worst = int((squared * (mean > fitted)).argmax())
    highest = squared[worst] * (mean[worst] > fitted[worst])
    # Rare clicks, and a variance that is itself estimated, spread the statistic more widely than
    # a chi-square. Match its first two moments.
    spread = 1.0 + freedom / (count.sum() - len(seen) + 8)
    if setting.bounded:
        kurtosis = np.maximum((noise.dispersion * setting.unit) ** 2 / variance - 6, 0)
        spread += (kurtosis / count).sum() / (2 * len(seen))
        shares = (np.array([mean[worst], plausible[worst]]) - setting.low) / setting.unit
        own, fit = np.minimum(np.maximum(shares, 1e-12), 1 - 1e-12)
        deviance = 2 * count[worst] * (rel_entr(own, fit) + rel_entr(1 - own, 1 - fit))
        highest = min(highest, max(0.0, deviance) / noise.dispersion)
    broad = chdtrc(freedom / spread, squared.sum() / spread)
    single = len(seen) * ndtr(-math.sqrt(highest))
    return float(min(1.0, broad, single))
