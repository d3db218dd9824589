"""What the features say of each arm when neither its own rewards nor the leader's are in the fit.

A fit passes through an arm that is heavily served or lies far out, and so would confirm itself.
"""

from dataclasses import dataclass

import numpy as np

from linbai.arrays import FloatArray, IntArray
from linbai.geometry import squared_lengths
from linbai.live.estimates import regress
from linbai.live.setting import Setting
from linbai.live.state import LiveState

# The misfit's deviation has a level prior over these multiples of the means' deviation.
_MISFITS = np.geomspace(0.01, 2, 24)
_ALLOWED_QUANTILE = 0.8


@dataclass(frozen=True)
class LeftOut:
    """For each of some arms: its own `mean`, the features' `predicted` one, and their variances.

    `error` is the fit's alone. `spread` is the variance of the true means, over all arms.
    """

    mean: FloatArray
    noise: FloatArray
    predicted: FloatArray
    error: FloatArray
    spread: float

    @classmethod
    def of(cls, setting: Setting, state: LiveState, arms: IntArray) -> "LeftOut":
        """Each of `arms` must have a reward."""
        history, estimates, noise = state.history, state.estimates, state.estimates.noise
        steady = noise.steadied(setting, estimates.shrunk, history.count)
        precision = history.count / noise.variance(setting, steady)
        weights = precision / (1 + precision * estimates.misfit)
        weights[state.leader] *= 1e-6
        fit, root = regress(setting.points, weights, history.mean, estimates.fitted)
        error, mean = squared_lengths(setting.points[arms] @ root), history.mean[arms]
        # An arm's residual and variance without it are those with it, over 1 − its leverage.
        rest = np.maximum(1 - weights[arms] * error, 1e-9)
        spread = float(estimates.shrunk.var() + estimates.shrunk_variance.mean())
        predicted = mean + (fit[arms] - mean) / rest
        return cls(mean, 1 / precision[arms], predicted, error / rest, spread)

    def allowed_misfit(self) -> float:
        """The variance of the true means about the fit that the rewards still allow."""
        misfits = np.square(_MISFITS) * self.spread
        variance = misfits[:, None] + self.noise + self.error
        deviance = np.log(variance) + np.square(self.mean - self.predicted) / variance
        log_posterior = np.log(_MISFITS) - deviance.sum(axis=1) / 2
        mass = np.cumsum(np.exp(log_posterior - log_posterior.max()))
        return float(np.interp(_ALLOWED_QUANTILE * mass[-1], mass, misfits))

    def posterior(self) -> tuple[FloatArray, FloatArray]:
        """Each arm's mean and variance, given that misfit. Tails are heavy: an arm that lies far
        from its prediction is allowed to stray further."""
        residual = self.mean - self.predicted
        stray = self.allowed_misfit() + self.error
        stray += np.maximum(np.square(residual) - self.noise - stray, 0) / 2
        trust = stray / (stray + self.noise)
        return self.predicted + trust * residual, trust * self.noise
