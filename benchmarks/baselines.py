"""Well-known bandit algorithms to measure against."""

import numpy as np
from scipy.special import rel_entr

from linbai.arrays import FloatArray
from linbai.rewards import Gaussian
from linbai.simulation import Environment


def thompson_lost(rates: FloatArray, visitors: int, seed: int, updates: int = 100) -> float:
    """The clicks that Thompson sampling loses, from Beta(1, 1) priors updated in equal batches."""
    rng = np.random.default_rng(seed)
    shown, clicks = np.zeros((2, len(rates)), dtype=np.int64)
    for size in np.diff(np.linspace(0, visitors, updates + 1).round().astype(int)):
        draws = rng.beta(1 + clicks, 1 + shown - clicks, (size, len(rates)))
        batch = np.bincount(draws.argmax(axis=1), minlength=len(rates))
        shown, clicks = shown + batch, clicks + rng.binomial(batch, rates)
    return float(shown @ (rates.max() - rates))


def kl_lucb(
    environment: Environment, epsilon: float, seed: int, delta: float = 0.05
) -> tuple[int, int]:
    """The winner and the rewards used by KL-LUCB, for a reward with a range.

    Its exploration rate is log(K (1 + log t) / delta). A round adds 5% to the rewards of up to 50
    rivals with the highest upper bounds, and gives the leader as many as all of them.
    """
    reward, rng = environment.reward, np.random.default_rng(seed)
    assert not isinstance(reward, Gaussian)
    arms, width = len(environment.means), reward.max - reward.min
    count, total = np.zeros(arms, dtype=np.int64), np.zeros(arms)
    batch = np.ones(arms, dtype=np.int64)
    while True:
        count, total = count + batch, total + environment.draw(batch, rng).totals(arms)
        mean = np.clip((total / count - reward.min) / width, 0, 1)
        leader = int(mean.argmax())
        radius = np.log(arms * (1 + np.log(count.sum())) / delta) / count
        bound = _kl_bound(mean, radius, np.where(np.arange(arms) == leader, 0.0, 1.0))
        rivals = np.flatnonzero(bound > bound[leader] + epsilon / width)
        if not len(rivals):
            return leader, int(count.sum())
        rivals = rivals[np.argsort(-bound[rivals], kind="stable")[:50]]
        batch = np.zeros(arms, dtype=np.int64)
        batch[rivals] = np.ceil(0.05 * count[rivals])
        batch[leader] = batch.sum()


def _kl_bound(mean: FloatArray, radius: FloatArray, end: FloatArray) -> FloatArray:
    """The point between `mean` and `end` whose Bernoulli divergence from `mean` is `radius`."""
    near = mean
    for _ in range(16):
        middle = (near + end) / 2
        inside = rel_entr(mean, middle) + rel_entr(1 - mean, 1 - middle) < radius
        near, end = np.where(inside, middle, near), np.where(inside, end, middle)
    return end
