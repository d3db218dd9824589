"""Estimates of every arm's mean, under each model, from the history."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from linbai.arrays import FloatArray
from linbai.geometry import squared_lengths
from linbai.live.beliefs import informed
from linbai.live.history import History
from linbai.live.noise import Noise
from linbai.live.setting import Setting
from linbai.priors import Priors
from linbai.rewards import Binary

# Relative to the data. It only gives unobserved directions a huge variance in place of none.
_RIDGE = 1e-11
_PRIOR_OBSERVATIONS = 4


@dataclass(frozen=True)
class Estimates:
    """What earlier phases say.

    Linear: `fitted` means, with covariance X root rootᵀ Xᵀ. Direct: each arm's own mean `shrunk`
    toward the features' fit, from which true means are thought to stray with variance `misfit`.
    """

    noise: Noise
    fitted: FloatArray
    root: FloatArray
    shrunk: FloatArray
    shrunk_variance: FloatArray
    misfit: float

    @classmethod
    def empty(cls, setting: Setting) -> "Estimates":
        level = (setting.low + setting.high) / 2 if setting.bounded else 0.0
        means = np.full(setting.arm_count, level)
        unknown = np.full(setting.arm_count, setting.unit**2)
        root = np.eye(setting.rank if setting.model != "direct" else 0) * setting.unit
        return cls(Noise(level, 1.0), means, root, means, unknown, misfit=0.0)

    def updated(
        self, setting: Setting, history: History, first: bool, borrowed: Priors | None = None
    ) -> "Estimates":
        noise = _fit_noise(
            setting, history, self.fitted if setting.model == "linear" else self.shrunk, first
        )
        fitted, root = self.fitted, self.root
        shrunk, variance, misfit = self.shrunk, self.shrunk_variance, self.misfit
        if first:
            shrunk = np.full(setting.arm_count, noise.level)
            fitted = shrunk * setting.has_intercept
        if setting.model != "direct":
            weights = history.count / noise.variance(setting, shrunk if first else fitted)
            fitted, root = regress(setting.points, weights, history.mean, fitted)
        if setting.model != "linear":
            shrunk, variance, misfit = _shrink(setting, history, noise, shrunk, misfit)
            believed = informed(setting, history, noise, borrowed)
            if believed is not history:
                # The audit reads `misfit`, so what is kept of it rests on real rewards alone.
                shrunk, variance, _ = _shrink(setting, believed, noise, shrunk, misfit)
        return Estimates(noise, fitted, root, shrunk, variance, misfit)


def regress(
    points: FloatArray, weights: FloatArray, means: FloatArray, guess: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Weighted least squares, as a step from `guess` in the span: fitted means, and `root`."""
    weighted = points.T * weights
    information = weighted @ points
    # The trace is zero when only arms with all-zero features have been observed.
    size = max(information.trace(), 1e-6 * weights.sum())
    information.flat[:: len(information) + 1] += _RIDGE * size
    root, _ = dtrtri(dpotrf(information, lower=0, clean=1)[0], lower=0)
    return guess + points @ (root @ (root.T @ (weighted @ (means - guess)))), root


def _fit_noise(setting: Setting, history: History, means: FloatArray, first: bool) -> Noise:
    rewards = history.count.sum()
    level = float(history.count @ history.mean / rewards)
    repeats = np.maximum(history.count - 1, 0)
    if not setting.bounded:
        prior = 2 * _PRIOR_OBSERVATIONS
        return Noise(level, (history.scatter / setting.unit**2 + prior) / (repeats.sum() + prior))
    margin = setting.unit / (2 * rewards + 2)
    widest = Noise(min(max(level, setting.low + margin), setting.high - margin), 1.0)
    if isinstance(setting.problem.reward, Binary):
        return widest
    # Until arms have repeats, the spread between them stands in for the spread within.
    at_level = (widest.level - setting.low) * (setting.high - widest.level)
    overall = (history.scatter + history.count @ np.square(history.mean - level)) / rewards
    doubt = 0.02 * setting.unit**2
    seen = history.scatter + _PRIOR_OBSERVATIONS * overall + doubt
    within = repeats.sum() * at_level if first else repeats @ widest.variance(setting, means)
    return Noise(widest.level, min(1.0, seen / (within + _PRIOR_OBSERVATIONS * at_level + doubt)))


def _shrink(
    setting: Setting, history: History, noise: Noise, previous: FloatArray, misfit: float
) -> tuple[FloatArray, FloatArray, float]:
    """Empirical Bayes, with one moment step for `misfit` each phase."""
    precision = history.count / noise.variance(
        setting, noise.steadied(setting, previous, history.count)
    )
    weights = precision / (1 + precision * misfit)
    total, observed = weights.sum(), int(np.count_nonzero(weights))
    if setting.has_features and 2 * setting.rank <= observed:
        guess = np.full(setting.arm_count, noise.level * setting.has_intercept)
        prior, root = regress(setting.points, weights, history.mean, guess)
        prior_variance = np.minimum(squared_lengths(setting.points @ root), setting.unit**2)
        freedom = observed - setting.rank
    else:
        prior = np.full(setting.arm_count, weights @ history.mean / total)
        prior_variance = np.full(setting.arm_count, 1 / total)
        freedom = max(observed - 1, 1)
    residual = (history.mean - prior) * (weights > 0)
    squared = np.square(residual)
    per_unit = observed / (total * freedom)
    misfit = max(0.0, misfit + float((weights @ squared - freedom) * per_unit))
    # Add the estimate's own error, and let an arm far from the fit stray further.
    stray = misfit + np.sqrt(2 * freedom) * per_unit
    own = noise.variance(setting, prior + residual / 2) / np.maximum(history.count, 1)
    strays = stray + np.maximum(squared / 4 - own - stray, 0)
    borrowed = 1 / (1 + precision * strays)
    shrunk = prior + (1 - borrowed) * residual
    variance = borrowed * (strays + borrowed * prior_variance)
    return np.minimum(np.maximum(shrunk, setting.low), setting.high), variance, misfit
