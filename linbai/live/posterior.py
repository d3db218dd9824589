"""Plausible true means, under a prior that is fitted to the arms themselves."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from linbai.arrays import BoolArray, FloatArray, IntArray
from linbai.geometry import squared_lengths
from linbai.live.history import History
from linbai.live.noise import Noise
from linbai.live.setting import Setting

_SPREADS = 32
# In standard deviations of one reward. The spread's prior is level in its logarithm between these.
_USUAL_SPREAD = 0.02, 0.6
_MOST_VALUES, _FEWEST_DRAWS = 500_000, 100
# An arm this many standard deviations behind is left out of the draws.
_HOPELESS = 4.5
# Shares of the arms' variance that the features may leave unexplained.
_UNEXPLAINED = np.array([1.0, 0.5, 0.15, 0.03, 0.003])


@dataclass(frozen=True)
class Posterior:
    """Each row of `draws` has plausible means of `arms`, the ones that could be the best."""

    arms: IntArray
    draws: FloatArray

    @classmethod
    def of(
        cls,
        setting: Setting,
        history: History,
        noise: Noise,
        present: BoolArray,
        included: BoolArray,
        draws: int,
        seed: int = 0,
    ) -> "Posterior":
        """Draws for the `present` arms that have a chance, and the likeliest of `included`.

        A mean is a common level, plus a linear fit, plus a normal stray. Empirical Bayes sets how
        much the fit explains. With no fit, the strays' spread is itself drawn from its posterior.
        """
        variance = noise.variance(setting, noise.steadied(setting, history.mean, history.count))
        # Everything below is in standard deviations of one reward, from the mean of all rewards.
        unit = float(np.sqrt(noise.variance(setting, np.array([noise.level]))[0]))
        origin = noise.level * (setting.has_intercept or setting.model != "linear")
        precision = history.count * unit**2 / variance
        seen = (history.mean - origin) / unit * (precision > 0)
        prior = _Prior.of(setting, precision, seen)

        wide = prior.spreads(np.array([0.9]))[0]
        borrowed = 1 / (1 + precision * wide)
        mean = seen + borrowed * (prior.fitted - seen)
        error = np.sqrt(borrowed * wide + borrowed**2 * squared_lengths(prior.loading))
        top = _highest(mean, present, setting.top)[-1]
        hopeful = present & (mean[top] - mean <= _HOPELESS * np.hypot(error, error[top]))
        hopeful[_highest(mean, included, setting.top)] = True
        arms = np.flatnonzero(hopeful)

        half = max(min(draws, _MOST_VALUES // len(arms)), _FEWEST_DRAWS) // 2
        shared, own = _normals(seed, half, prior.loading.shape[1], len(arms))
        # Draws share a few spreads, so each spread's figures are worked out once.
        strays, row = np.unique(prior.spreads((np.arange(half) + 0.5) / half), return_inverse=True)
        borrowed = 1 / (1 + precision[arms] * strays[:, None])
        centres = seen[arms] + borrowed * (prior.fitted[arms] - seen[arms])
        errors = shared @ prior.loading[arms].T
        means = np.empty((2 * half, len(arms)))
        edges = np.searchsorted(row, np.arange(len(strays) + 1)).tolist()
        for index, (start, stop) in enumerate(pairwise(edges)):
            block = errors[start:stop]
            block *= borrowed[index]
            block += np.sqrt(borrowed[index] * strays[index]) * own[start:stop]
            # Mirrored pairs make the mean of the draws exact.
            np.add(centres[index], block, out=means[start:stop])
            np.subtract(centres[index], block, out=means[half + start : half + stop])
        means *= unit
        means += origin
        return cls(arms, means)

    def highest(self, count: int) -> FloatArray:
        """So many of the highest means of each draw, the least of them first."""
        if count == 1:
            return np.asarray(self.draws.max(axis=1, keepdims=True))
        return np.partition(self.draws, -count, axis=1)[:, -count:]

    def chance_best(self, arm_count: int, top: int = 1) -> FloatArray:
        """With a `top` above 1, the chance of being among so many, over `top`."""
        best = self.draws >= self.highest(min(top, len(self.arms)))[:, :1]
        chances = np.zeros(arm_count)
        # Twins tie under the linear model, and share the chance.
        chances[self.arms] = (1 / best.sum(axis=1)) @ best / len(best)
        return chances


@dataclass(frozen=True)
class _Prior:
    """Means stray from `fitted` + `loading` · normal, with one of these `variances`."""

    fitted: FloatArray
    loading: FloatArray
    variances: FloatArray
    chances: FloatArray

    @classmethod
    def of(cls, setting: Setting, precision: FloatArray, seen: FloatArray) -> "_Prior":
        spreads = np.geomspace(3e-4, max(3.0, 2 * float(np.ptp(seen))), _SPREADS)
        weights = precision / (1 + precision * spreads[:, None] ** 2)
        totals = weights.sum(axis=1)
        levels = weights @ seen / totals
        misses = np.vecdot(weights, np.square(seen - levels[:, None]))
        widening = np.log1p(precision * spreads[:, None] ** 2).sum(axis=1)
        belief = -np.log1p(np.square(_USUAL_SPREAD[0] / spreads)) - np.log1p(
            spreads / _USUAL_SPREAD[1]
        )
        chances = _normalised(belief - (misses + widening + np.log(totals)) / 2)
        everyone = np.ones((len(seen), 1))
        plain = cls(
            everyone[:, 0] * (chances @ levels),
            everyone * np.sqrt(chances @ (1 / totals)),
            spreads**2,
            chances,
        )
        if not setting.has_features:
            return plain
        variance = float(plain.spreads(np.array([0.75]))[0])
        if setting.model == "linear":
            offset = 0 if setting.has_intercept else float(np.square(seen).max())
            return _fit(setting, precision, seen, variance + offset, 0.0)[0]
        fits = [_fit(setting, precision, seen, variance, share)[1] for share in _UNEXPLAINED]
        unexplained = float(_normalised(np.array(fits)) @ _UNEXPLAINED)
        if unexplained > 0.8:
            return plain
        return _fit(setting, precision, seen, variance, unexplained)[0]

    def spreads(self, quantiles: FloatArray) -> FloatArray:
        """Quantiles of the strays' variance."""
        return self.variances[np.searchsorted(np.cumsum(self.chances)[:-1], quantiles)]


def _fit(
    setting: Setting, precision: FloatArray, seen: FloatArray, variance: float, unexplained: float
) -> tuple[_Prior, float]:
    """Ridge regression where features leave this share of `variance`, and its log likelihood."""
    constant = setting.has_intercept or setting.model != "linear"
    slopes = setting.points * np.sqrt((1 - unexplained) * variance / setting.rank)
    columns = np.column_stack([slopes, np.full(len(seen), constant * np.sqrt(1 + variance))])
    stray = unexplained * variance
    weights = precision / (1 + precision * stray)
    information = (columns.T * weights) @ columns
    information.flat[:: len(information) + 1] += 1 + 1e-12 * information.trace()
    root, _ = dtrtri(dpotrf(information, lower=0, clean=1)[0], lower=0)
    loading = columns @ root
    whitened = (weights * seen) @ loading
    misses = weights @ np.square(seen) - whitened @ whitened + np.log1p(precision * stray).sum()
    prior = _Prior(loading @ whitened, loading, np.array([stray]), np.ones(1))
    return prior, float(np.log(root.diagonal()).sum() - misses / 2)


def _normals(seed: int, rows: int, first: int, second: int) -> tuple[FloatArray, FloatArray]:
    """The seed's first standard normals, as two tables of so many columns."""
    count = rows * (first + second)
    if seed:
        stream = np.random.default_rng(seed).standard_normal(count)
    else:
        stream = _usual_normals(1 << count.bit_length())[:count]
    return stream[: rows * first].reshape(rows, first), stream[rows * first :].reshape(rows, second)


@lru_cache(4)
def _usual_normals(count: int) -> FloatArray:
    """Every recommendation draws these, which would be a third of its cost."""
    return np.random.default_rng(0).standard_normal(count)


def _highest(means: FloatArray, among: BoolArray, count: int) -> IntArray:
    arms = np.flatnonzero(among)
    return arms[np.argsort(-means[arms], kind="stable")[:count]]


def _normalised(logs: FloatArray) -> FloatArray:
    weights = np.exp(logs - logs.max())
    chances: FloatArray = weights / weights.sum()
    return chances
