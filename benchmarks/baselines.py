"""Well-known bandit algorithms to measure against."""

import numpy as np

from linbai.arrays import FloatArray


def thompson_lost(rates: FloatArray, visitors: int, seed: int, updates: int = 100) -> float:
    """The clicks that Thompson sampling loses, from Beta(1, 1) priors updated in equal batches."""
    rng = np.random.default_rng(seed)
    shown, clicks = np.zeros((2, len(rates)), dtype=np.int64)
    for size in np.diff(np.linspace(0, visitors, updates + 1).round().astype(int)):
        draws = rng.beta(1 + clicks, 1 + shown - clicks, (size, len(rates)))
        batch = np.bincount(draws.argmax(axis=1), minlength=len(rates))
        shown, clicks = shown + batch, clicks + rng.binomial(batch, rates)
    return float(shown @ (rates.max() - rates))
