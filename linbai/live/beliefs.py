"""Priors as extra rewards, worth less the more the real ones disagree. They are never evidence."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from linbai.live.history import History
from linbai.live.noise import Noise
from linbai.live.setting import Setting
from linbai.priors import Priors

# In standard errors: when a prior's level, or one arm's prior, is clearly off.
_CLEAR = 2.0
_ROUNDS = 10


def informed(
    setting: Setting, history: History, noise: Noise, borrowed: Priors | None = None
) -> History:
    """The history with the problem's priors and the `borrowed` ones; itself if there are none."""
    count, mean = history.count, history.mean
    for priors in (setting.problem.priors, borrowed):
        if priors is not None:
            extra = _discounted(setting, history, noise, priors.first(setting.arm_count))
            count = count + extra.weight
            mean = mean + (extra.mean - mean) * extra.weight / np.where(count > 0, count, 1)
    return history if count is history.count else replace(history, count=count, mean=mean)


def pooled(histories: Sequence[History]) -> Priors | None:
    """What other segments know together. Each may have a level of its own."""
    heard = [history for history in histories if history.count.any()]
    if not heard:
        return None
    count = np.array([history.count for history in heard])
    means = np.array([history.mean for history in heard])
    weight, mean = count.sum(axis=0), np.zeros(count.shape[1])
    for _ in range(_ROUNDS):
        levels = (np.vecdot(count, means - mean) / count.sum(axis=1))[:, None]
        mean = (count * (means - levels)).sum(axis=0) / np.maximum(weight, 1)
    return Priors(mean + (count * means).sum() / weight.sum(), weight)


def _discounted(setting: Setting, history: History, noise: Noise, priors: Priors) -> Priors:
    """Move the priors to the rewards' level, and add their scatter about the rewards as doubt."""
    both = (history.count > 0) & (priors.weight > 0)
    mean, doubt = priors.mean, np.zeros(setting.arm_count)
    variance = noise.variance(setting, (priors.mean + noise.level) / 2)
    if both.any():
        error = variance[both] * (1 / history.count[both] + 1 / priors.weight[both])
        total, miss = (1 / error).sum(), (history.mean - priors.mean)[both]
        shift = (miss / error).sum() / total
        shift -= shift * _CLEAR**2 / max(shift**2 * total, _CLEAR**2)
        squared = np.square(miss - shift)
        beyond_chance = (squared / error).sum() - len(miss) - np.sqrt(2 * len(miss))
        doubt += max(beyond_chance, 0) / total
        doubt[both] = np.maximum(doubt[both], squared - _CLEAR**2 * error)
        mean = mean + shift
    weight = priors.weight / (1 + priors.weight * doubt / variance)
    return Priors(np.clip(mean, setting.low, setting.high), weight)
