"""The size of gap to stake on."""

import numpy as np

from linbai.arrays import FloatArray

# Gaps in standard deviations of one reward. A gap g takes about 36 / g² rewards, so the prior is
# level (in log g) over experiments of a hundred to a million rewards, and tails off on both sides.
_GUESSES = np.geomspace(1e-5, 30, 38)
_LOG_PRIOR = -np.log1p(0.006 / _GUESSES) - np.log1p(_GUESSES / 0.6)
_TERMS = np.stack([_GUESSES, -np.square(_GUESSES) / 2])
_MOMENTS = np.stack([np.ones_like(_GUESSES), _GUESSES], axis=1)


def gap_to_stake_on(
    gap: FloatArray, variance: FloatArray, scale: FloatArray, tolerance: FloatArray
) -> FloatArray:
    """The posterior mean of a gap estimated as `gap` with `variance`, given that it is positive.

    Staking on this, phase after phase, follows a mixture of all fixed stakes, but needs no record
    per stake, and starts informed when the rival changes. `scale` is the unit of the prior.
    """
    precision = scale / variance
    log_posterior = np.array([gap * precision, scale * precision]).T @ _TERMS
    log_posterior += _LOG_PRIOR
    log_posterior -= log_posterior.max(axis=1, keepdims=True)
    mass, moment = (np.exp(np.maximum(log_posterior, -50)) @ _MOMENTS).T
    guess: FloatArray = scale * moment / mass
    if tolerance.any():
        # An arm that looks better than the leader has used up part of the tolerance.
        used = np.maximum(-gap, 0) * tolerance**2 / (tolerance**2 + 4 * variance)
        guess += np.maximum(tolerance - used, tolerance / 4)
    return guess
